"""Real spherical harmonics.

A field is a vector of (lmax + 1)² real coefficients. Multipole ℓ fills positions ℓ² to ℓ² + 2ℓ,
in the order m = 0, cos φ, sin φ, cos 2φ, sin 2φ, and so on. The basis is orthonormal.
"""

import math
from functools import cache
from typing import Any

import ducc0
import numpy as np

from cmbml.arrays import Array
from cmbml.sky.pixels import nside_of

FIRST_SKY_MODE = 4  # the modes before it are the monopole and dipole


def mode_ell(lmax: int, lmin: int = 0) -> Array:
    """Return the multipole of each coefficient."""
    ell = np.arange(lmin, lmax + 1)
    return np.repeat(ell, 2 * ell + 1)


def mode_order(lmax: int) -> Array:
    """Return the place of each coefficient within its multipole, from 0 to 2ℓ."""
    return np.arange((lmax + 1) ** 2) - mode_ell(lmax) ** 2


def sum_by_ell(values: Array, lmin: int = 0) -> Array:
    """Sum the last axis, which holds whole multipoles from `lmin` on, over each multipole."""
    lmax = math.isqrt(values.shape[-1] + lmin**2) - 1
    return values @ _membership(lmax, lmin, values.dtype)


def sum_blocks(matrix: Array, lmin: int = 0) -> Array:
    """Sum a matrix between modes over each pair of multipoles."""
    return sum_by_ell(sum_by_ell(matrix, lmin).T, lmin).T


def power(modes: Array, lmin: int = 0) -> Array:
    """Return the spectrum, from `lmin` on, of the coefficients along the last axis."""
    ends = np.arange(lmin + 1, math.isqrt(modes.shape[-1] + lmin**2)) ** 2 - lmin**2
    parts = np.split(modes, ends, axis=-1)
    return np.stack([np.einsum("...i,...i", p, p) / p.shape[-1] for p in parts], axis=-1)


def to_real(alm: Array, lmax: int) -> Array:
    """Return real coefficients from complex ones in healpy's order, along the last axis."""
    position, factor = _packing(lmax)
    return np.take(alm.view(alm.real.dtype), position, axis=-1) * factor


def pixel_sum(maps: Array, lmax: int) -> Array:
    """Return Ω Σ_p map_p Y_ℓm(p) of RING maps (n, npix), as complex coefficients.

    This is healpy's `map2alm` with no iteration.
    """
    npix = maps.shape[-1]
    alm = ducc0.sht.adjoint_synthesis(
        map=maps[:, None], lmax=lmax, spin=0, nthreads=0, **ring_geometry(nside_of(npix))
    )
    return alm[:, 0] * (4 * np.pi / npix)


def legendre_table(lmax: int, theta: Array) -> Array:
    """Return Y_ℓm(θ, 0), indexed by ℓ, m and θ."""
    table = np.zeros((lmax + 1, lmax + 1, len(theta)))
    for ell in range(lmax + 1):
        unit = np.zeros((1, (ell + 1) * (ell + 2) // 2), dtype=complex)
        m = np.arange(ell + 1)
        unit[0, m * (2 * ell + 1 - m) // 2 + ell] = 1
        table[ell, : ell + 1] = ducc0.sht.alm2leg(alm=unit, lmax=ell, theta=theta)[0].real.T
    return table


def wave_table(mmax: int, phi: Array) -> Array:
    """Return 1, √2 cos φ, √2 sin φ, √2 cos 2φ, ... at each azimuth."""
    angle = np.outer(np.arange(1, mmax + 1), phi)
    pairs = np.sqrt(2) * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    return np.vstack([np.ones(len(phi)), pairs.reshape(-1, len(phi))])


@cache
def ring_geometry(nside: int) -> dict[str, Array]:
    """Return "theta", "nphi", "phi0" and "ringstart" of each HEALPix ring."""
    return ducc0.healpix.Healpix_Base(nside, "RING").sht_info()


@cache
def _membership(lmax: int, lmin: int, dtype: Any) -> Array:
    return (mode_ell(lmax, lmin)[:, None] == np.arange(lmin, lmax + 1)).astype(dtype)


@cache
def _packing(lmax: int) -> tuple[Array, Array]:
    ell, order = mode_ell(lmax), mode_order(lmax)
    m = (order + 1) // 2
    is_sine = (order > 0) & (order % 2 == 0)
    position = 2 * (m * (2 * lmax + 1 - m) // 2 + ell) + is_sine
    return position, np.where(m == 0, 1, np.where(is_sine, -np.sqrt(2), np.sqrt(2)))
