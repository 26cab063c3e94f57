"""Theory spectra and beams, in the layouts of CAMB, CLASS, HEALPix, Planck and WMAP."""

import re
from pathlib import Path

import numpy as np

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.files.atomic import atomic
from cmbml.files.columns import Columns, read_columns
from cmbml.files.fits import naming
from cmbml.sky.theory import reference_cl, to_cl, to_dl, unlike_the_cmb

_T_CMB_UK = 2.7255e6

# These match a column's name once it is in lower case and has lost all but letters and digits.
_ELL = re.compile("(l|ell|ells|multipole|multipolel|multipoleell)")
_TEMPERATURE = re.compile("([cd](l|ell)?)?(tt|temperature)|[cd](l|ell)s?(?![teb][eb])")
_OTHER_SPECTRUM = re.compile("([cd](l|ell)?)?(te(?!mp)|ee|bb|tb|eb|pp)")
_BEAM = re.compile("(intbeam|beam|b(l|ell)|temperature|t$|tt$)")
_SQUARED_BEAM = re.compile("(b(l|ell)?(2|sq)|w(l|ell)$)")


def read_theory(path: Path) -> Array:
    """Read a temperature spectrum, and return C_ℓ in µK² from ℓ = 0, with ℓ < 2 set to zero.

    The values are D_ℓ in µK² unless the file says otherwise: a column named ``cl`` or in HEALPix's
    FITS layout is C_ℓ, its name or FITS unit may say K², and CLASS marks its files dimensionless.
    """
    table = read_columns(path)
    with naming(path):
        healpix = table.from_fits and _plain(table.names[0]).startswith("temperature")
        ell, names, values = _split_multipoles(table, implied=healpix)
        column = _find(names, _TEMPERATURE)
        name = names[column]
        if _OTHER_SPECTRUM.match(name):
            raise InputError("it has no temperature column (TT)")
        spectrum = _positive_part(_by_multipole(ell, values[:, column], fill=0))
        scale = _microkelvin_squared(name, table.comments)
        is_cl = healpix or name.startswith(("cl", "cell", "ctt"))
        cl = (spectrum if is_cl else to_cl(spectrum)) * (scale or 1)
        if not (scale and name.startswith(("cl", "cell", "dl", "dell"))):
            _check_plausible(cl, "C_ℓ" if is_cl else "D_ℓ")
        return cl


def write_theory(path: Path, cl: Array) -> None:
    """Write C_ℓ in µK² from ℓ = 0 as a text table of D_ℓ from ℓ = 2, which `read_theory` reads."""
    rows = np.column_stack([np.arange(len(cl)), to_dl(cl)])[2:]
    with atomic(path) as draft:
        np.savetxt(draft, rows, fmt=["%d", "%.10e"], header="ell dl_uK2")


def read_beam(path: Path) -> Array:
    """Read a beam transfer function, and return B_ℓ (not its square) from ℓ = 0."""
    table = read_columns(path)
    with naming(path):
        implied = table.from_fits or (table.values.shape[1] == 1 and table.values[0, 0] == 1)
        ell, names, values = _split_multipoles(table, implied=implied)
        column = _find(names, _BEAM)
        if _SQUARED_BEAM.match(names[column]):
            raise InputError("its header says that it holds B_ℓ²; give B_ℓ, the square root")
        beam = _by_multipole(ell, values[:, column], fill=1)
        if not 0.5 < beam[2] < 1.5:
            raise InputError(f"B_2 is {beam[2]:.3g}, but a beam is near 1 at the lowest multipoles")
        return beam


def _plain(name: str) -> str:
    spelled = name.casefold().replace("ℓ", "l").replace("μ", "u").replace("²", "2")
    return re.sub("[^a-z0-9]", "", spelled)


def _find(names: list[str], pattern: re.Pattern[str]) -> int:
    return next((i for i, name in enumerate(names) if pattern.match(name)), 0)


def _split_multipoles(table: Columns, *, implied: bool) -> tuple[Array, list[str], Array]:
    """Return ℓ, and the other columns' names and values. `implied` lets rows count ℓ from 0."""
    names = [_plain(name) for name in table.names]
    named = next((i for i, name in enumerate(names) if _ELL.fullmatch(name)), None)
    if named is None and implied:
        return np.arange(len(table.values)), names, table.values
    if len(names) < 2:
        raise InputError("it has one column; put the multipole ℓ in a column before it")
    column = named or 0
    del names[column]
    return table.values[:, column], names, np.delete(table.values, column, axis=1)


def _by_multipole(ell: Array, values: Array, fill: float) -> Array:
    """Index `values` by ℓ from 0, with `fill` for the monopole and dipole, which are not used."""
    if not np.all(ell % 1 == 0):
        raise InputError(
            f"ℓ = {ell[ell % 1 != 0][0]:g} is not a whole number; the table needs a column of "
            "multipoles, and must not be binned"
        )
    order = np.argsort(ell)[np.count_nonzero(ell < 2) :]
    ell, values = ell[order], values[order]
    expected = np.arange(2, len(ell) + 2)
    if not len(ell) or not np.array_equal(ell, expected):
        due = expected[ell != expected][0] if len(ell) else 2
        fault = f"no row for ℓ = {due}" if due not in ell else "a multipole in two rows"
        raise InputError(f"it has {fault}; give each ℓ from 2 up once, unbinned")
    if not np.isfinite(values).all():
        raise InputError(f"the value at ℓ = {ell[~np.isfinite(values)][0]:g} is not finite")
    return np.concatenate([[fill, fill], values])


def _positive_part(spectrum: Array) -> Array:
    """Drop the tail of a spectrum that is zero-padded, or noisy far past the large scales."""
    end = 2 + int(np.argmax(np.append(spectrum[2:], 0) <= 0))
    if end < len(reference_cl()) and (end == 2 or spectrum[end:].any()):
        raise InputError(f"the spectrum is {spectrum[end]:g} at ℓ = {end}; a theory is positive")
    return spectrum[:end]


def _microkelvin_squared(name: str, comments: str) -> float | None:
    """Return the µK² in the column's unit, or None if the file states none."""
    if re.search(r"^#\s*dimensionless", comments, re.MULTILINE):
        return _T_CMB_UK**2  # CLASS's own format
    unit = re.search("(u|micro|m)?k(elvin)?(cmb)?(2|sq)", name)
    return {None: 1e12, "m": 1e6}.get(unit[1], 1.0) if unit else None


def _check_plausible(cl: Array, convention: str) -> None:
    if ratio := unlike_the_cmb(cl):
        raise InputError(
            f"read as {convention}, the spectrum is {ratio:.2g} times the CMB's; state what it "
            "holds by naming its column dl_uK2, cl_uK2, dl_K2 or cl_K2"
        )
