"""Users' maps as a stream of RING batches."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, groupby, islice
from os import PathLike

import numpy as np
from ducc0.healpix import Healpix_Base

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.sky.pixels import nside_of

Maps = Array | Iterable[Array]

_BATCH_PIXELS = 2**26
_BATCH_MAPS = 1024
_COPIED_SHARE = 4  # batches that must be copied together are this much smaller


def peek(maps: Maps) -> tuple[Array, Maps]:
    """Return the first map, and all the maps with none used up."""
    if isinstance(maps, np.ndarray | str | PathLike):
        return next(batches(maps))[0], maps
    first = list(islice(maps, 1))
    return next(batches(first))[0], chain(first, maps) if isinstance(maps, Iterator) else maps


def batches(maps: Maps) -> Iterator[Array]:
    """Yield arrays (n, npix) of bounded size. Those cut from a plain array are views of it."""
    if isinstance(maps, str | PathLike):
        raise InputError(f"maps are arrays: read {maps} first, as with healpy.read_map")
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
