"""Users' maps as a stream of RING batches, and the signs that a map was masked before."""

import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, groupby, islice

import numpy as np
from ducc0.healpix import Healpix_Base

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.sky.pixels import nside_of

Maps = Array | Iterable[Array]

_BATCH_PIXELS = 2**26
_BATCH_MAPS = 1024
_COPIED_SHARE = 4  # batches that must be copied together are this much smaller
_CANDIDATES = 50_000
_PROBES = 512
_MOST_ZEROS = 0.03  # a map rounded to whole µK has 0.6%
_LOW_WEIGHT = 0.5


def peek(maps: Maps) -> tuple[Array, Maps]:
    """Return the first map, and all the maps with none used up."""
    if isinstance(maps, np.ndarray):
        return next(batches(maps))[0], maps
    first = list(islice(maps, 1))
    return next(batches(first))[0], chain(first, maps) if isinstance(maps, Iterator) else maps


def batches(maps: Maps) -> Iterator[Array]:
    """Yield arrays (n, npix) of bounded size. Those cut from a plain array are views of it."""
    if isinstance(maps, np.ndarray):
        if maps.ndim not in (1, 2) or not maps.size:
            raise InputError(f"maps must have the shape (npix,) or (n, npix), not {maps.shape}")
        rows = np.atleast_2d(maps)
        step = _batch_size(rows.shape[1])
        yield from (plain(rows[start : start + step]) for start in range(0, len(rows), step))
        return
    sky = None
    for (npix, dtype), alike in groupby(map(_one_map, maps), lambda one: (len(one), one.dtype)):
        size = _batch_size(_COPIED_SHARE * npix)
        for sky in alike:
            if size == 1:
                yield sky[None]
                continue
            # Each map is copied as it comes, since a generator may fill one buffer again and again.
            batch = np.empty((size, npix), dtype)
            for count, following in enumerate(chain([sky], islice(alike, size - 1))):
                batch[count] = following
            yield batch[: count + 1]
    if sky is None:
        raise InputError("there are no maps")


def _one_map(values: Array) -> Array:
    sky = plain(values)
    if sky.ndim != 1:
        raise InputError(f"each map in a sequence must have the shape (npix,), not {sky.shape}")
    return sky


def _batch_size(pixels: int) -> int:
    return min(max(1, _BATCH_PIXELS // max(1, pixels)), _BATCH_MAPS)


def plain(values: Array) -> Array:
    """Return an ordinary array of real numbers, with NaN where a masked array hides a pixel."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise InputError(f"expected an array of real numbers, not of {array.dtype}")
    return np.where(np.ma.getmask(values), np.nan, array) if np.ma.is_masked(values) else array


def to_ring(nested: Array) -> Array:
    """Reorder NESTED maps along their last axis."""
    return nested.take(_nested_numbers(nside_of(nested.shape[-1])), axis=-1)


@lru_cache(maxsize=1)
def _nested_numbers(nside: int) -> Array:
    return Healpix_Base(nside, "NEST").ring2nest(np.arange(12 * nside**2))


class MaskProbe:
    """A few hundred pixels of a mask, enough to see what has been done to a map already."""

    def __init__(self, mask: Array) -> None:
        candidates = np.arange(0, len(mask), len(mask) // _CANDIDATES | 1)
        weights = mask[candidates]

        def spread(chosen: Array) -> Array:
            return candidates[chosen][:: np.count_nonzero(chosen) // _PROBES + 1]

        self._cut, self._kept = spread(weights == 0), spread(weights > 0)
        self._low = spread((weights > 0) & (weights < _LOW_WEIGHT))
        self._high = spread(weights >= _LOW_WEIGHT)
        self._weighted = bool(np.any((weights > 0) & (weights < 1)))

    def fault(self, maps: Array) -> tuple[int, str] | None:
        """Return the index of the first map that some mask has been applied to, and the sign."""
        zeros = np.count_nonzero(maps.take(self._kept, axis=1) == 0, axis=1)
        index = int(np.argmax(zeros > _MOST_ZEROS * len(self._kept)))
        if zeros[index] > _MOST_ZEROS * len(self._kept):
            return index, (
                f"about {zeros[index] / len(self._kept):.0%} of the kept pixels are exactly zero, "
                "so the map was masked before: give a mask that cuts them"
            )
        return self._weighted_twice(maps) if self._weighted and len(self._cut) else None

    def _weighted_twice(self, maps: Array) -> tuple[int, str] | None:
        blank = ~maps.take(self._cut, axis=1).any(axis=1)
        if not blank.any():
            return None
        low, high = (np.abs(maps.take(pixels, axis=1)) for pixels in (self._low, self._high))
        if low.size and high.size:
            faded = blank & (low.mean(axis=1) < _LOW_WEIGHT * high.mean(axis=1))
            if faded.any():
                return int(np.argmax(faded)), (
                    "the map fades to zero as the mask's weights do: if it has been multiplied by "
                    "them, say so with --already-masked"
                )
        warnings.warn(
            "a map is zero wherever the weighted mask is; if it has been multiplied by the "
            "weights, say so with --already-masked",
            stacklevel=2,
        )
        return None
