"""FITS tables, opened with one-line errors and read in pieces of bounded size."""

import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from cmbml.arrays import Array
from cmbml.errors import InputError

_PIECE_BYTES = 1 << 24


@contextmanager
def open_fits(path: Path) -> Iterator[Any]:
    """Yield the HDUs of a FITS file, which may be compressed. Errors in the block name the file."""
    # A Path, unlike a string, is never taken for a URL and fetched.
    with naming(path), warnings.catch_warnings():
        warnings.simplefilter("ignore", AstropyWarning)  # archives bend the standard's card rules
        try:
            with fits.open(Path(path), memmap=False) as hdus:
                yield hdus
        except InputError:
            raise
        except (OSError, EOFError, ValueError, TypeError, zlib.error, fits.VerifyError) as error:
            cause = getattr(error, "strerror", None) or "it is not a FITS file, or is damaged"
            raise InputError(cause) from error


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file in front of the input errors raised in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def keyword(hdu: Any, *names: str) -> str:
    """Return the first of these header values that is set, in upper case; empty if none is."""
    values = (str(hdu.header.get(name) or "").strip().upper() for name in names)
    return next(filter(None, values), "")


def column_size(hdu: Any, column: int) -> int:
    """Count the values in a column, whose rows may be vectors."""
    return int(hdu.header["NAXIS2"] * hdu.columns[column].format.repeat)


def read_pieces(hdu: Any, columns: Sequence[int]) -> Iterator[list[Array]]:
    """Yield successive flat pieces of some columns of a binary table, scaled, with nulls as NaN.

    Rows interleave the columns, so mapping the file would bring all of it into memory.
    """
    row = hdu.columns.dtype.newbyteorder(">")
    step = max(1, _PIECE_BYTES // row.itemsize)
    place = hdu.fileinfo()
    place["file"].seek(place["datLoc"])
    for start in range(0, hdu.header["NAXIS2"], step):
        size = min(step, hdu.header["NAXIS2"] - start) * row.itemsize
        piece = place["file"].read(size)
        if len(piece) < size:
            raise InputError("the file is truncated; copy or download it again")
        rows = np.frombuffer(piece, row)
        yield [_decode(rows[row.names[i]], hdu.columns[i]) for i in columns]


def _decode(stored: Array, column: Any) -> Array:
    kind = column.format.format
    if kind == "L":
        return (stored == ord("T")).ravel()
    if kind not in "BIJKED":
        raise InputError(f"column {column.name} has format {column.format}, not real numbers")
    values = stored.astype(stored.dtype.newbyteorder("=")).ravel()
    if column.null is not None:
        values = np.where(values == column.null, np.nan, values)
    if column.bscale not in (None, 1) or column.bzero:
        values = values * np.float64(column.bscale or 1) + np.float64(column.bzero or 0)
    return values
