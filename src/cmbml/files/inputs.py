"""The files of one `cmbml estimate` command, read as they are needed and checked together."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from cmbml import progress
from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.files.fits import naming
from cmbml.files.maps import SkyMap, read_map
from cmbml.sky.pixels import nside_of
from cmbml.sky.survey import check_limits


class MapFiles:
    """Maps in µK that are read one at a time, as often as they are iterated over.

    `options` go to `read_map`. All maps, and the mask, must be in one coordinate frame.
    """

    def __init__(self, paths: Sequence[Path], mask: SkyMap | None, **options: Any) -> None:
        for path in paths:
            if not path.exists():
                raise InputError(f"{path}: no such file")
        self._paths = paths
        self._options = options
        self._framed = (mask.path, mask.frame) if mask and mask.frame else None
        self._fields: dict[str, None] = {}
        self._units: dict[str | None, None] = {}
        self._first = self._values(paths[0])
        self.nside = nside_of(len(self._first))
        with naming(paths[0]):
            check_limits(self.nside)

    def __iter__(self) -> Iterator[Array]:
        yield self._first
        yield from map(self._values, progress.track(self._paths[1:], "Reading maps"))

    @property
    def provenance(self) -> dict[str, Any]:
        """The columns, units and frame of the maps read so far."""
        frame = self._framed[1] if self._framed else None
        return {"map_fields": list(self._fields), "map_units": list(self._units), "frame": frame}

    def _values(self, path: Path) -> Array:
        sky = read_map(path, **self._options)
        if sky.frame:
            other, frame = self._framed = self._framed or (path, sky.frame)
            if sky.frame != frame:
                raise InputError(
                    f"{path}: it is in {sky.frame} coordinates, but {other} is in {frame} ones; "
                    "rotate one of them"
                )
        self._fields[sky.field] = self._units[sky.unit] = None
        return sky.values


def read_to_lmax(read: Callable[[Path], Array], path: Path | None, lmax: int) -> Array | None:
    """Read a beam or a spectrum, if one is given, and refuse it by name if it is too short."""
    if path is None:
        return None
    values = read(path)
    if len(values) <= lmax:
        raise InputError(f"{path}: it stops at ℓ = {len(values) - 1}, short of lmax {lmax}")
    return values
