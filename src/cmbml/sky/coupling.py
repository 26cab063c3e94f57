"""How a mask couples harmonic modes: W = Ω Σ_p w_p Y(p) Y(p)ᵀ.

Only the mask's multipoles up to the sum of the two band limits enter. So the pixel sum equals an
integral on a small Gauss-Legendre grid, at a cost that does not depend on Nside.
"""

from collections.abc import Iterator

import ducc0
import numpy as np

from cmbml.arrays import Array
from cmbml.sky.harmonics import legendre_table, mode_ell, mode_order, pixel_sum, wave_table


def coupling_columns(mask: Array, l_rows: int, l_columns: int) -> Iterator[tuple[Array, Array]]:
    """Yield the positions of some columns of W, and those columns as the rows of an array."""
    reach = l_rows + l_columns
    n_theta, n_phi = reach + 1, 2 * reach + 1
    smooth_mask = ducc0.sht.synthesis_2d(
        alm=pixel_sum(mask[None], reach), spin=0, lmax=reach, geometry="GL",
        ntheta=n_theta, nphi=n_phi,
    )[0]  # fmt: skip
    weights = smooth_mask * ducc0.misc.GL_weights(n_theta, n_phi)[:, None]
    legendre = legendre_table(max(l_rows, l_columns), ducc0.misc.GL_thetas(n_theta))
    waves = wave_table(max(l_rows, l_columns), np.linspace(0, 2 * np.pi, n_phi, endpoint=False))

    row_order = mode_order(l_rows)
    row_legendre = legendre[mode_ell(l_rows), (row_order + 1) // 2]
    for order in range(2 * l_columns + 1):
        m = (order + 1) // 2
        along_rings = (waves[: 2 * l_rows + 1] * waves[order]) @ weights.T
        rows = along_rings[row_order]
        rows *= row_legendre
        yield np.arange(m, l_columns + 1) ** 2 + order, legendre[m : l_columns + 1, m] @ rows.T


def coupling_matrix(mask: Array, lmax: int) -> Array:
    """Return the square, symmetric W for ℓ = 0..lmax."""
    matrix = np.empty(((lmax + 1) ** 2,) * 2)
    for positions, columns in coupling_columns(mask, lmax, lmax):
        matrix[positions] = columns
    return matrix
