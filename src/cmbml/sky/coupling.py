"""How a mask couples harmonic modes: W = Ω Σ_p w_p Y(p) Y(p)ᵀ.

Only the mask's multipoles up to the sum of the two band limits enter. So the pixel sum equals an
integral on a small Gauss-Legendre grid, at a cost that does not depend on Nside.
"""

from collections.abc import Iterator

import ducc0
import numpy as np

from cmbml.arrays import Array
from cmbml.sky.harmonics import mode_ell, pixel_sum


def coupling_columns(mask: Array, l_rows: int, l_columns: int) -> Iterator[tuple[Array, Array]]:
    """Yield the positions of some columns of W, and those columns as the rows of an array."""
    reach = l_rows + l_columns
    n_theta, n_phi = reach + 1, 2 * reach + 1
    smooth_mask = ducc0.sht.synthesis_2d(
        alm=pixel_sum(mask[None], reach), spin=0, lmax=reach, geometry="GL",
        ntheta=n_theta, nphi=n_phi,
    )[0]  # fmt: skip
    weights = smooth_mask * ducc0.misc.GL_weights(n_theta, n_phi)[:, None]
    legendre = _legendre(max(l_rows, l_columns), ducc0.misc.GL_thetas(n_theta))
    waves = _waves(max(l_rows, l_columns), n_phi)

    row_ell = mode_ell(l_rows)
    row_order = np.arange(len(row_ell)) - row_ell**2
    row_legendre = legendre[row_ell, (row_order + 1) // 2]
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


def _legendre(lmax: int, theta: Array) -> Array:
    """Return Y_ℓm(θ, 0), indexed by ℓ, m and θ."""
    table = np.zeros((lmax + 1, lmax + 1, len(theta)))
    for ell in range(lmax + 1):
        unit = np.zeros((1, (ell + 1) * (ell + 2) // 2), dtype=complex)
        m = np.arange(ell + 1)
        unit[0, m * (2 * ell + 1 - m) // 2 + ell] = 1
        table[ell, : ell + 1] = ducc0.sht.alm2leg(alm=unit, lmax=ell, theta=theta)[0].real.T
    return table


def _waves(mmax: int, n_phi: int) -> Array:
    """Return 1, √2 cos φ, √2 sin φ, √2 cos 2φ, ... on a ring."""
    angle = np.outer(np.arange(1, mmax + 1), np.arange(n_phi) * (2 * np.pi / n_phi))
    pairs = np.sqrt(2) * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    return np.vstack([np.ones(n_phi), pairs.reshape(-1, n_phi)])
