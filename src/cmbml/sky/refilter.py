"""The Wiener filter for a spectrum other than the reference, which differs from sky to sky.

At the reference spectrum the sky's posterior is `wiener + hidden @ z`, with z standard normal. For
a spectrum `ratio` times the reference only z has to be solved for, and its precision is
I + hiddenᵀ (1/ratio - 1) hidden. That matrix is small and well conditioned.
"""

import numpy as np

from cmbml.arrays import Array


def refilter(
    hidden: Array,
    start: Array,
    excess: Array,
    force: Array,
    *,
    steps: int,
    tolerance: float = 0.0,
) -> Array:
    """Move skies along the hidden modes, by conjugate gradients for all of them at once.

    Parameters
    ----------
    hidden
        `Setup.hidden`, with shape (modes, k).
    start
        The skies to move, (n, modes).
    excess
        1/ratio - 1 for each sky and mode.
    force
        The right-hand side of the equations for the move in z, (n, k).
    steps, tolerance
        The solver stops after `steps`, or once no sky's rms residual exceeds `tolerance`.
    """
    tiny = np.finfo(force.dtype).tiny
    sky, residual, direction = start.copy(), force.copy(), force
    norm = np.vecdot(residual, residual)
    for step in range(steps):
        move = direction @ hidden.T
        pull = move * excess
        curvature = np.vecdot(direction, direction) + np.vecdot(move, pull)
        length = (norm / np.maximum(curvature, tiny))[:, None]
        move *= length
        sky += move
        if step == steps - 1:
            break
        residual -= length * (direction + pull @ hidden)
        previous, norm = norm, np.vecdot(residual, residual)
        if norm.max() <= tolerance**2 * hidden.shape[1]:
            break
        direction = residual + (norm / np.maximum(previous, tiny))[:, None] * direction
    return sky
