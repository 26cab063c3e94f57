"""From maps to the coefficients d = Ω Σ_p mask_p map_p Y(p), and the energy Ω Σ_p mask_p map_p².

Pixels are selected before they are multiplied, so that those under the mask may hold anything.
"""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from cmbml.arrays import Array
from cmbml.sky.harmonics import legendre_table, pixel_sum, ring_geometry, to_real, wave_table
from cmbml.sky.pixels import nside_of

# For many small maps, matrix products beat a fast transform of each map several times over.
FEWEST_FOR_PRODUCTS = 32
_LARGEST_NSIDE_FOR_PRODUCTS = 256
_RINGS_AT_ONCE = 4  # memory is read faster in longer runs


def masked_transform(
    maps: Array, mask: Array, lmax: int, precision: Any = np.float64
) -> tuple[Array, Array]:
    """Return the real coefficients (n, modes) and energies (n,) of RING maps (n, npix).

    A `precision` of float32 is used where it is faster; the coefficients' dtype shows whether.
    """
    nside = nside_of(len(mask))
    if len(maps) >= FEWEST_FOR_PRODUCTS and nside <= _LARGEST_NSIDE_FOR_PRODUCTS:
        tables = _tables(nside, lmax, precision)
        coefficients, energy = _by_products(maps, _Weights(mask, precision), *tables)
    else:
        weights = _Weights(mask, np.float64)
        parts = [_by_fast_transform(sky[None], weights, lmax) for sky in maps]
        coefficients, energy = map(np.concatenate, zip(*parts, strict=True))
    return coefficients, energy * (4 * np.pi / len(mask))


class _Weights:
    """A mask, ready to be applied in one precision."""

    def __init__(self, mask: Array, precision: Any) -> None:
        self._values = mask.astype(precision, copy=False)
        self._kept = np.negative(mask > 0, dtype=f"i{self._values.itemsize}")  # every bit set
        self._is_binary = np.array_equal(mask, mask > 0)

    def apply(self, maps: Array, pixels: slice) -> tuple[Array, Array]:
        """Return mask × maps and Σ mask × maps², over a run of pixels."""
        values = maps[:, pixels].astype(self._values.dtype, order="C")
        bits = values.view(self._kept.dtype)
        bits &= self._kept[pixels]  # as fast as multiplying by zero, which would keep NaN
        masked = values if self._is_binary else values * self._values[pixels]
        return masked, np.vecdot(values, masked)


def _by_fast_transform(maps: Array, weights: _Weights, lmax: int) -> tuple[Array, Array]:
    masked, energy = weights.apply(maps, slice(None))
    return to_real(pixel_sum(masked, lmax), lmax), energy


def _by_products(
    maps: Array,
    weights: _Weights,
    rings: list[tuple[slice, Array, Array]],
    orders: list[tuple[Array, Array]],
) -> tuple[Array, Array]:
    """Sum along each ring, then over the rings. Half a turn changes the sign of odd waves alone."""
    dtype, energy = orders[0][1].dtype, np.zeros(len(maps))
    by_ring = np.empty((len(rings), len(orders), len(maps)), dtype)
    for first in range(0, len(rings), _RINGS_AT_ONCE):
        group = rings[first : first + _RINGS_AT_ONCE]
        masked, group_energy = weights.apply(maps, slice(group[0][0].start, group[-1][0].stop))
        energy += group_energy
        for (_, even, odd), sums in zip(group, by_ring[first:], strict=False):
            half = even.shape[1]
            near, far, masked = masked[:, :half], masked[:, half : 2 * half], masked[:, 2 * half :]
            np.matmul(even, (near + far).T, out=sums[: len(even)])
            np.matmul(odd, (near - far).T, out=sums[len(even) :])
    modes = np.empty((sum(len(rows) for rows, _ in orders), len(maps)), dtype)
    for index, (rows, legendre) in enumerate(orders):
        modes[rows] = legendre @ by_ring[:, index]
    return np.ascontiguousarray(modes.T), energy


@lru_cache(maxsize=2)
def _tables(
    nside: int, lmax: int, precision: Any
) -> tuple[list[tuple[slice, Array, Array]], list[tuple[Array, Array]]]:
    """Return each ring's pixels and waves, and each wave's modes and Legendre functions.

    The waves cover half a ring, and those of even m come first.
    """
    geometry = ring_geometry(nside)
    m = (np.arange(2 * lmax + 1) + 1) // 2

    @cache
    def waves(count: int, phi0: float) -> tuple[Array, Array]:
        table = wave_table(lmax, phi0 + np.arange(count // 2) * 2 * np.pi / count).astype(precision)
        return table[m % 2 == 0], table[m % 2 == 1]

    columns = (geometry[name].tolist() for name in ("ringstart", "nphi", "phi0"))
    rings = [(slice(at, at + n), *waves(n, phi0)) for at, n, phi0 in zip(*columns, strict=True)]
    legendre = (legendre_table(lmax, geometry["theta"]) * np.pi / (3 * nside**2)).astype(precision)
    return rings, [
        (np.arange(m[order], lmax + 1) ** 2 + order, legendre[m[order] :, m[order]])
        for order in np.argsort(m % 2, kind="stable")
    ]
