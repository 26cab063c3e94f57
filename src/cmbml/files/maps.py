"""HEALPix maps and masks in FITS files, as archives and healpy write them."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from ducc0.healpix import Healpix_Base

from cmbml import conventions
from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.files.atomic import atomic
from cmbml.files.fits import column_size, keyword, open_fits, read_pieces
from cmbml.sky.beams import NSIDES
from cmbml.sky.pixels import nside_of

_NESTED = {"RING": False, "NEST": True, "NESTED": True}
_FRAMES = {
    **dict.fromkeys(("G", "GAL", "GALACTIC"), "Galactic"),
    **dict.fromkeys(("E", "ECL", "ECLIPTIC"), "ecliptic"),
    **dict.fromkeys(("C", "Q", "CEL", "CELESTIAL", "EQU", "EQUATORIAL", "ICRS"), "equatorial"),
}
_TEMPERATURE_NAMES = ("I_STOKES", "TEMPERATURE", "T", "I", "SIGNAL")
_NOT_CMB = re.compile("rj|antenna|jy|km/s", re.IGNORECASE)


@dataclass(frozen=True)
class SkyMap:
    """One column of a HEALPix file.

    Attributes
    ----------
    values
        Shape (npix,), in RING order. A map is in µK with NaN at its missing pixels; a mask holds
        weights.
    path, field
        The file and the column.
    frame
        "Galactic", "ecliptic" or "equatorial"; None if the file does not say.
    unit
        The unit that a map was converted from.
    """

    values: Array
    path: Path
    field: str
    frame: str | None
    unit: str | None = None


def read_map(
    path: Path, *, field: str | None = None, unit: str | None = None, ordering: str | None = None
) -> SkyMap:
    """Read a temperature map, in µK and RING order.

    Parameters
    ----------
    path
        A HEALPix FITS file, full-sky or with explicit pixel numbers; it may be gzipped.
    field
        The column's name, or its number from 0. By default the temperature, or else the first.
    unit, ordering
        "K", "mK" or "uK", and "ring" or "nested". They replace what the header says, and are
        needed where it says nothing.
    """
    with open_fits(path) as hdus:
        hdu = _healpix_table(hdus)
        columns = _data_columns(hdu)
        usual = next((name for name in columns if name.upper() in _TEMPERATURE_NAMES), "0")
        column = _choose(columns, usual if field is None else field)
        unit = _unit(hdu, column, unit)
        sky_map = _read(path, hdu, column, _is_nested(hdu, ordering, "--ordering"))
    values = sky_map.values
    values *= conventions.unit_scale(unit)
    return replace(sky_map, unit=unit)


def read_mask(path: Path, *, field: str | None = None, ordering: str | None = None) -> SkyMap:
    """Read a mask at its own Nside, as weights in RING order; missing pixels are cut.

    The arguments are those of `read_map`, but a file with several columns needs `field`.
    """
    with open_fits(path) as hdus:
        hdu = _healpix_table(hdus)
        columns = _data_columns(hdu)
        if field is None and len(columns) > 1:
            raise InputError(f"choose the mask with --mask-field: it holds {', '.join(columns)}")
        column = _choose(columns, "0" if field is None else field)
        mask = _read(path, hdu, column, _is_nested(hdu, ordering, "--mask-ordering"))
        return replace(mask, values=conventions.mask_weights(mask.values))


def write_map(path: Path, values: Array, *, field: str, unit: str | None = None) -> None:
    """Write a Galactic RING map or mask, shape (npix,), as a HEALPix FITS file."""
    hdu = fits.BinTableHDU.from_columns([fits.Column(field, "D", unit, array=values)])
    hdu.header.update(
        PIXTYPE="HEALPIX",
        ORDERING="RING",
        COORDSYS="G",
        NSIDE=nside_of(len(values)),
        FIRSTPIX=0,
        LASTPIX=len(values) - 1,
        INDXSCHM="IMPLICIT",
        OBJECT="FULLSKY",
    )
    with atomic(path) as draft:
        hdu.writeto(draft)


def _healpix_table(hdus: Any) -> Any:
    for hdu in hdus:
        if isinstance(hdu, fits.BinTableHDU):
            return hdu
    shapes = [" × ".join(map(str, hdu.shape)) for hdu in hdus if hdu.is_image and hdu.shape]
    holds = f"an image of {shapes[0]} pixels" if shapes else "no binary table (is it truncated?)"
    raise InputError(f"it holds {holds}, but a HEALPix map is a binary table")


def _is_explicit(hdu: Any) -> bool:
    return keyword(hdu, "INDXSCHM", "OBJECT") in ("EXPLICIT", "PARTIAL")


def _data_columns(hdu: Any) -> dict[str, int]:
    columns = list(enumerate(hdu.columns.names))[_is_explicit(hdu) :]
    return {name: index for index, name in columns}


def _choose(columns: dict[str, int], field: str) -> int:
    for number, (name, index) in enumerate(columns.items()):
        if str(field).upper() in (name.upper(), str(number)):
            return index
    raise InputError(f"it has no column {field!r}, only {', '.join(columns) or 'pixel numbers'}")


def _unit(hdu: Any, column: int, stated: str | None) -> str:
    _nside(hdu, column)  # a table that is no map should not be asked for its unit
    written = str(hdu.columns[column].unit or hdu.header.get("BUNIT") or "").strip()
    if _NOT_CMB.search(written) or keyword(hdu, "TEMPTYPE") == "ANTENNA":
        what = written if _NOT_CMB.search(written) else "antenna temperature"
        raise InputError(f"the map is in {what}; convert it to thermodynamic CMB temperature")
    if stated is None and conventions.microkelvin_in(written) is None:
        says = f"gives the unit as {written!r}" if written else "gives no unit"
        raise InputError(f"the header {says}; state it with --unit K, mK or uK")
    return stated or written


def _is_nested(hdu: Any, stated: str | None, option: str) -> bool:
    ordering = stated.upper() if stated else keyword(hdu, "ORDERING")
    if ordering not in _NESTED:
        says = f"is {ordering!r}" if ordering else "is not in the header"
        raise InputError(f"the pixel ordering {says}; state it with {option} ring or nested")
    return _NESTED[ordering]


def _nside(hdu: Any, column: int) -> int:
    size = column_size(hdu, column)
    nside = int(hdu.header.get("NSIDE", 0))
    if nside <= 0 and _is_explicit(hdu):
        raise InputError("it lists pixel numbers, but the header has no NSIDE")
    nside = nside_of(12 * nside**2 if nside > 0 else size)
    if nside > NSIDES[-1]:
        raise InputError(f"Nside {nside} is over the limit of {NSIDES[-1]}; degrade it first")
    if size != 12 * nside**2 and not _is_explicit(hdu):
        raise InputError(f"it holds {size} values, but a map of Nside {nside} has {12 * nside**2}")
    return nside


def _read(path: Path, hdu: Any, column: int, nested: bool) -> SkyMap:
    nside = _nside(hdu, column)
    explicit = _is_explicit(hdu)
    precise = hdu.columns[column].format.format in "DJK"
    values = np.full(12 * nside**2, np.nan, np.float64 if precise else np.float32)
    listed = np.zeros(len(values) if explicit else 0, bool)
    bad_data = hdu.header.get("BAD_DATA")
    count = 0
    for piece, *numbers in read_pieces(hdu, [column, 0] if explicit else [column]):
        pixels = _checked(numbers[0], nside) if explicit else slice(count, count + len(piece))
        count += len(piece)
        if explicit:
            listed[pixels] = True
        missing = conventions.is_missing(piece)
        if isinstance(bad_data, int | float):
            missing |= piece == bad_data
        ring = Healpix_Base(nside, "NEST").nest2ring(np.r_[pixels]) if nested else pixels
        values[ring] = np.where(missing, np.nan, piece)
    if explicit and np.count_nonzero(listed) < count:
        raise InputError("it lists some pixels more than once")
    frame = _FRAMES.get(keyword(hdu, "COORDSYS", "COORD"))
    return SkyMap(values, Path(path), hdu.columns[column].name, frame)


def _checked(numbers: Array, nside: int) -> Array:
    if not np.all((numbers >= 0) & (numbers < 12 * nside**2) & (numbers % 1 == 0)):
        raise InputError(f"its first column does not hold pixel numbers of Nside {nside}")
    return numbers.astype(np.int64)
