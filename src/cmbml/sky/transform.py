"""From maps to the coefficients d = Ω Σ_p mask_p map_p Y(p), and the energy Ω Σ_p mask_p map_p².

Pixels are selected before they are multiplied, so that those under the mask may hold anything.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import ducc0
import numpy as np
from threadpoolctl import threadpool_limits

from cmbml.arrays import Array
from cmbml.sky.harmonics import legendre_table, pixel_sum, ring_geometry, to_real, wave_table
from cmbml.sky.pixels import nside_of

# For many small maps, matrix products beat a fast transform of each map several times over.
_FEWEST_FOR_PRODUCTS = 16
_LARGEST_NSIDE_FOR_PRODUCTS = 256
_PIXELS_IN_CACHE = 2**16


def masked_transform(maps: Array, mask: Array, lmax: int) -> tuple[Array, Array]:
    """Return the real coefficients (n, modes) and energies (n,) of RING maps (n, npix)."""
    nside = nside_of(len(mask))
    if len(maps) >= _FEWEST_FOR_PRODUCTS and nside <= _LARGEST_NSIDE_FOR_PRODUCTS:
        transform, threads = _by_products, ducc0.misc.thread_pool_size()
        step = min(_PIXELS_IN_CACHE // (4 * nside), -(-len(maps) // threads))
    else:
        transform, threads, step = _by_fast_transform, 1, 1  # it has threads of its own
    coefficients, energy = np.empty((len(maps), (lmax + 1) ** 2)), np.empty(len(maps))

    def fill(start: int) -> None:
        batch = slice(start, start + step)
        coefficients[batch], energy[batch] = transform(maps[batch], mask, lmax)

    starts = range(0, len(maps), step)
    if threads == 1:
        list(map(fill, starts))
    else:
        with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, starts))
    return coefficients, energy * (4 * np.pi / len(mask))


def _apply_mask(maps: Array, mask: Array) -> tuple[Array, Array]:
    """Return mask × maps in double precision, and Σ mask × maps²."""
    values = maps.astype(float)
    np.copyto(values, 0, where=mask == 0)
    energy = np.einsum("ij,ij,j->i", values, values, mask)
    values *= mask
    return values, energy


def _by_fast_transform(maps: Array, mask: Array, lmax: int) -> tuple[Array, Array]:
    masked, energy = _apply_mask(maps, mask)
    return to_real(pixel_sum(masked, lmax), lmax), energy


def _by_products(maps: Array, mask: Array, lmax: int) -> tuple[Array, Array]:
    starts, waves, legendre = _tables(nside_of(len(mask)), lmax)
    energy = np.zeros(len(maps))
    by_ring = np.empty((len(waves), 2 * lmax + 1, len(maps)))
    for ring, (start, table) in enumerate(zip(starts, waves, strict=True)):
        pixels = slice(start, start + table.shape[1])
        masked, ring_energy = _apply_mask(maps[:, pixels], mask[pixels])
        np.matmul(table, masked.T, out=by_ring[ring])
        energy += ring_energy
    modes = np.empty(((lmax + 1) ** 2, len(maps)))
    for order in range(2 * lmax + 1):
        m = (order + 1) // 2
        modes[np.arange(m, lmax + 1) ** 2 + order] = legendre[m:, m] @ by_ring[:, order]
    return modes.T, energy


@lru_cache(maxsize=1)
def _tables(nside: int, lmax: int) -> tuple[list[int], list[Array], Array]:
    """Return each ring's first pixel and waves, and the Legendre functions times a pixel's area."""
    rings = ring_geometry(nside)
    kinds = list(zip(rings["nphi"].tolist(), rings["phi0"].tolist(), strict=True))
    waves = {
        (n, phi0): wave_table(lmax, phi0 + np.arange(n) * 2 * np.pi / n) for n, phi0 in set(kinds)
    }
    legendre = legendre_table(lmax, rings["theta"]) * (np.pi / (3 * nside**2))
    return rings["ringstart"].tolist(), [waves[kind] for kind in kinds], legendre
