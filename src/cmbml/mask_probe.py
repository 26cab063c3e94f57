"""The signs that a map was masked before, from a few hundred of its pixels."""

import warnings

import numpy as np

from cmbml.arrays import Array
from cmbml.conventions import is_missing
from cmbml.sky.harmonics import ring_geometry
from cmbml.sky.pixels import nside_of

Fault = tuple[int, str]  # the index of the first map at fault, and the sign

_CANDIDATES = 50_000
_PROBES = 512
_RUNS = 300
_FEWEST_RUNS = 50
_MOST_BLANK = 0.03  # a map rounded to whole µK has 0.6% of zeros
_FLAT = 1e-4  # of the map's usual roughness
_LOW_WEIGHT = 0.5
_UNFADED = 0.75  # a map's size at the low weights, over that at the high ones


class MaskProbe:
    """Some pixels of a mask, enough to see what has been done to a map already."""

    def __init__(self, mask: Array) -> None:
        candidates = np.arange(0, len(mask), len(mask) // _CANDIDATES | 1)
        weights = mask[candidates]

        def spread(chosen: Array, count: int = _PROBES) -> Array:
            return candidates[chosen][:: np.count_nonzero(chosen) // count + 1]

        self._cut, self._kept = spread(weights == 0), spread(weights > 0)
        self._low = spread((weights > 0) & (weights < _LOW_WEIGHT))
        self._high = spread(weights >= _LOW_WEIGHT)
        self._weighted = bool(np.any((weights > 0) & (weights < 1)))
        runs, turns = _ring_runs(spread(weights > 0, _RUNS), nside_of(len(mask)))
        whole = mask[runs].all(axis=0)
        self._runs, self._bend = runs[:, whole], 1 + 2 * np.cos(turns[whole])

    def fault(self, maps: Array) -> Fault | None:
        """Find a map that some mask has been applied to."""
        for how, share in (
            ("are exactly zero", np.mean(maps.take(self._kept, axis=1) == 0, axis=1)),
            ("hold only a monopole and dipole", self._flat_share(maps)),
        ):
            if (index := _first(share > _MOST_BLANK)) is not None:
                return index, (
                    f"about {share[index]:.0%} of the kept pixels {how}, so the map was masked "
                    "before: give a mask that cuts them"
                )
        return self._weighted_twice(maps) if self._weighted and len(self._cut) else None

    def unweighted(self, maps: Array) -> Fault | None:
        """Find a map that was said to be multiplied by the weights, and is not."""
        if not self._weighted:
            return None
        cut = maps.take(self._cut, axis=1)
        index = _first(((cut != 0) & ~is_missing(cut)).any(axis=1) | (self._fade(maps) > _UNFADED))
        cause = "the map does not fade to zero as the mask's weights do: drop --already-masked"
        return None if index is None else (index, cause)

    def _flat_share(self, maps: Array) -> Array:
        """Return the share of runs along a ring that follow ``a + b cos(φ - c)`` exactly."""
        if len(self._bend) < _FEWEST_RUNS:
            return np.zeros(len(maps))
        a, b, c, d = maps.take(self._runs, axis=1).astype(float).swapaxes(0, 1)
        roughness = np.abs(d - a - self._bend * (c - b))
        flat = roughness <= _FLAT * roughness.mean(axis=1, keepdims=True)
        return np.mean(flat & ((b != c) | (a == b)), axis=1)  # rounding makes peaks symmetric

    def _fade(self, maps: Array) -> Array:
        """Return each map's size at the low weights over that at the high; NaN if it lacks one."""
        low, high = (
            np.abs(maps.take(pixels, axis=1)).sum(axis=1) / np.float64(len(pixels))
            for pixels in (self._low, self._high)
        )
        return low / high

    def _weighted_twice(self, maps: Array) -> Fault | None:
        blank = ~maps.take(self._cut, axis=1).any(axis=1)
        if not blank.any():
            return None
        if (index := _first(blank & (self._fade(maps) < _LOW_WEIGHT))) is not None:
            return index, (
                "the map fades to zero as the mask's weights do: if it has been multiplied by "
                "them, say so with --already-masked"
            )
        warnings.warn(
            "a map is zero wherever the weighted mask is; if it has been multiplied by the "
            "weights, say so with --already-masked",
            stacklevel=2,
        )
        return None


def _first(faulty: Array) -> int | None:
    return int(np.argmax(faulty)) if faulty.any() else None


def _ring_runs(starts: Array, nside: int) -> tuple[Array, Array]:
    """Return four pixels along the ring from each start, (4, n), and the azimuth between them.

    They are degrees apart, over which no sky is as smooth as a dipole.
    """
    geometry, stride = ring_geometry(nside), max(1, nside // 32)
    firsts, counts = (geometry[name].astype(int) for name in ("ringstart", "nphi"))
    ring = np.searchsorted(firsts, starts, side="right") - 1
    steps = starts - firsts[ring] + stride * np.arange(4)[:, None]
    return firsts[ring] + steps % counts[ring], 2 * np.pi * stride / counts[ring]
