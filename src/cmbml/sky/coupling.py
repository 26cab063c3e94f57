"""How a mask couples harmonic modes: W = Ω Σ_p w_p Y(p) Y(p)ᵀ.

Only the mask's multipoles up to the sum of the two band limits enter. So the pixel sum equals an
integral on a small Gauss-Legendre grid, at a cost that does not depend on Nside.
"""

from collections.abc import Callable

import ducc0
import numpy as np

from cmbml.arrays import Array
from cmbml.sky.harmonics import legendre_table, mode_ell, mode_order, pixel_sum, wave_table


def coupling_columns(
    mask: Array, l_rows: int, l_columns: int
) -> Callable[[int, int], tuple[Array, Array]]:
    """Return a function that gives the columns of W at one `mode_order`, from a lowest ℓ on.

    It returns their multipoles, and the columns as the rows of an array.
    """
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

    def columns(order: int, lmin: int) -> tuple[Array, Array]:
        m = (order + 1) // 2
        ell = np.arange(max(m, lmin), l_columns + 1)
        along_rings = (waves[: 2 * l_rows + 1] * waves[order]) @ weights.T
        rows = along_rings[row_order]
        rows *= row_legendre
        return ell, legendre[ell, m] @ rows.T

    return columns


def coupling_matrix(mask: Array, lmax: int) -> Array:
    """Return the square, symmetric W for ℓ = 0..lmax."""
    matrix = np.empty(((lmax + 1) ** 2,) * 2)
    columns = coupling_columns(mask, lmax, lmax)
    for order in range(2 * lmax + 1):
        ell, values = columns(order, 0)
        matrix[ell**2 + order] = values
    return matrix
