"""Small tables of numbers, from text or FITS, with whatever names the file gives the columns."""

import csv
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.io import fits

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.files.fits import naming, open_fits

MAX_BYTES = 20_000_000

_FITS_SUFFIXES = (".fits", ".fit", ".fits.gz", ".fit.gz")
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?"
_ROW_START = re.compile(rf'[\s,;]*"?{_NUMBER}"?\s*(?:$|[,;]|(?<=\s)"?[-+.\d])')


@dataclass(frozen=True)
class Columns:
    """A table: `values` is (rows, columns), and `names` carry any unit, or are all empty."""

    names: list[str]
    values: Array
    comments: str = ""
    from_fits: bool = False


def read_columns(path: Path) -> Columns:
    """Read a FITS table, or text separated by spaces, tabs, commas or semicolons."""
    path = Path(path)
    if path.name.lower().endswith(_FITS_SUFFIXES):
        return _read_fits(path)
    with naming(path):
        try:
            _check_size(path.stat().st_size)
            return _parse(path.read_text(encoding="utf-8-sig", errors="replace"))
        except (OSError, csv.Error) as error:
            raise InputError(getattr(error, "strerror", None) or "it is not a table") from error


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it is over the limit of {MAX_BYTES // 10**6} MB for a table")


def _read_fits(path: Path) -> Columns:
    with open_fits(path) as hdus:
        # Planck keeps a map's beam in the same file, after the map.
        for hdu in hdus:
            if isinstance(hdu, fits.BinTableHDU | fits.TableHDU) and "ORDERING" not in hdu.header:
                _check_size(hdu.size)
                names = [f"{column.name} {column.unit or ''}".strip() for column in hdu.columns]
                values = [np.ravel(hdu.data[column.name]) for column in hdu.columns]
                return Columns(names, np.column_stack(values).astype(float), from_fits=True)
        raise InputError("it holds a map or an image, but no table of multipoles")


def _parse(text: str) -> Columns:
    lines = text.splitlines()
    first = next((i for i, line in enumerate(lines) if _ROW_START.match(line)), None)
    if first is None:
        raise InputError("it holds no rows of numbers; expected a table in UTF-8 text, or .fits")
    separator = _separator(lines[first])
    numbered = enumerate(lines[first:], first + 1)
    rows = {number: cells for number, line in numbered if (cells := _row(line, separator))}
    width = statistics.mode(map(len, rows.values()))
    for number, cells in rows.items():
        if len(cells) != width:
            raise InputError(f"line {number} has {len(cells)} of the table's {width} columns")
    names = _names(lines[:first], separator, width)
    # Columns with no digit in them are blank, or notes.
    used = [i for i in range(width) if any(re.search(r"\d", row[i]) for row in rows.values())]
    values = [[_number(cells[i], number) for i in used] for number, cells in rows.items()]
    return Columns([names[i] for i in used], np.array(values), "\n".join(lines[:first]))


def _row(line: str, separator: str | None) -> list[str]:
    return _cells(re.sub(r"(^|\s)#.*", "", line), separator)


def _separator(line: str) -> str | None:
    row = line.partition("#")[0].strip()
    if ";" in row:
        return ";"
    # A comma after a blank-separated value is a decimal or thousands mark, which is refused.
    return "," if re.match(r",*[^\s,]+\s*,", row) else None


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return line.replace('"', " ").split()
    cells = next(csv.reader([line.rstrip(f"{separator} \t")], delimiter=separator), [])
    return [cell.strip(' \t"') for cell in cells]


def _number(cell: str, line: int) -> float:
    try:
        return float(cell.lower().replace("d", "e"))  # Fortran writes 1.0D+03
    except ValueError:
        raise InputError(
            f"line {line} holds {cell[:30]!r}, which is not a number such as 1234.5 or 1.2e3"
        ) from None


def _names(header: list[str], separator: str | None, count: int) -> list[str]:
    """Take the names from the last line above the numbers that has one for each column."""
    for line in reversed(header):
        line = re.sub(r"\b\d+:", "", line.lstrip("#% \t"))  # CLASS numbers its columns
        line = re.sub(r"\s+(?=[\[(])", "", line)  # a unit in brackets belongs to its name
        for names in (_cells(line, separator), line.split("\t"), re.split(r"[\s,]+", line.strip())):
            if len(names) == count:
                return names
    return [""] * count
