"""Flat fields as .npy files or FITS images."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from cmbml.arrays import Array
from cmbml.conventions import microkelvin_in, unit_scale
from cmbml.errors import InputError
from cmbml.files.fits import keyword, naming, open_fits
from cmbml.quadratic.grid import MAX_PIXELS

VERSION = 1
SUFFIXES = (".npy", ".fits", ".fit", ".fits.gz")
MAX_STACK_VALUES = 2**29
_VERSION_CARD = "CMBMLVER"


@dataclass(frozen=True)
class Image:
    """Pixels as float64, without axes of length 1, and the unit and sky coordinates if stated."""

    path: Path
    values: Array
    unit: str = ""
    wcs: Any = None

    def in_microkelvin(self, unit: str | None, default: str = "uK") -> "Image":
        """Convert from `unit` if it is given, or else the header's, or else `default`."""
        scale = unit_scale(unit) if unit else microkelvin_in(self.unit or default)
        if scale is None:
            raise InputError(
                f"{self.path}: its unit, {self.unit}, is not a CMB temperature; "
                "convert it, or give --unit K, mK or uK"
            )
        return replace(self, values=self.values * scale, unit="uK")

    def pixel_arcmin(self, stated: float | None = None) -> float:
        """Return the side of the square pixels. A `stated` one must agree with the header's."""
        if self.wcs is None:
            if stated is not None:
                return stated
            raise InputError(f"{self.path}: it does not state its pixel size; give --pixel-arcmin")
        width, height = (side.to_value("arcmin") for side in self.wcs.proj_plane_pixel_scales())
        if not math.isclose(width, height, rel_tol=0.01):
            raise InputError(
                f"{self.path}: its pixels are {width:.3g} by {height:.3g} arcminutes, "
                "but must be square; resample it"
            )
        side = math.sqrt(width * height)
        if stated is not None and not math.isclose(stated, side, rel_tol=0.02):
            raise InputError(
                f"{self.path}: its header gives pixels of {side:.3g} arcminutes, not {stated:g}; "
                "drop --pixel-arcmin, or correct the header"
            )
        return side if stated is None else stated


def read_image(path: Path, max_values: int = MAX_PIXELS) -> Image:
    """Read a .npy array, or the first image of a FITS file."""
    if path.suffix.lower() != ".npy":
        return _read_fits(path, max_values)
    with naming(path):
        try:
            stored = np.lib.format.open_memmap(path, mode="r")
        except (OSError, ValueError, EOFError) as error:
            cause = getattr(error, "strerror", None) or "it is damaged, or no .npy array of numbers"
            raise InputError(cause) from error
        _check_size(stored.shape, max_values)
        return Image(path, _pixels(stored))


def write_image(path: Path, values: Array, *, unit: str = "", wcs: Any = None) -> None:
    """Write pixels in the format of the path's suffix. Only FITS keeps the unit and coordinates."""
    if path.suffix.lower() == ".npy":
        with path.open("wb") as file:
            np.save(file, values)
        return
    header = wcs.to_header(relax=True) if wcs else fits.Header()
    header[_VERSION_CARD] = VERSION, "format version of cmbml's images"
    if unit:
        header["BUNIT"] = unit
    fits.writeto(path, values, header)


def flat_sky(shape: tuple[int, ...], pixel_arcmin: float) -> Any:
    """Return the coordinates of a patch that is centred on the origin of the sky."""
    from astropy.wcs import WCS

    wcs = WCS(naxis=2)
    wcs.wcs.ctype = ["RA---CAR", "DEC--CAR"]
    wcs.wcs.cdelt = [-pixel_arcmin / 60, pixel_arcmin / 60]
    wcs.wcs.crpix = [(n + 1) / 2 for n in reversed(shape)]
    return wcs


def _read_fits(path: Path, max_values: int) -> Image:
    from astropy.wcs import WCS

    with open_fits(path) as hdus:
        hdu = next((hdu for hdu in hdus if hdu.is_image and hdu.header.get("NAXIS")), None)
        if hdu is None:
            raise InputError("it holds no image; project a HEALPix map onto a flat patch first")
        if hdu.header.get(_VERSION_CARD, VERSION) > VERSION:
            raise InputError(f"its format is newer than this cmbml's, {VERSION}; upgrade cmbml")
        _check_size(hdu.shape, max_values)
        wcs = WCS(hdu.header)
        celestial = wcs.celestial if wcs.has_celestial else None
        return Image(path, _pixels(hdu.data), keyword(hdu, "BUNIT"), celestial)


def _check_size(shape: tuple[int, ...], max_values: int) -> None:
    if not 0 < math.prod(shape) <= max_values:
        raise InputError(f"its shape is {shape}, but it must hold 1 to {max_values:,} values")


def _pixels(stored: Array) -> Array:
    if stored.dtype.kind not in "biuf":
        raise InputError(f"it holds values of type {stored.dtype}, not real numbers")
    return np.array(stored.squeeze(), float, order="C")
