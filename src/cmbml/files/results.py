"""Estimated spectra as ECSV, SACC and figures."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cmbml.errors import InputError
from cmbml.files.atomic import atomic
from cmbml.result import SPECTRA, Result
from cmbml.sky.theory import to_dl

VERSION = 1
MAX_SACC_MAPS = 500  # each map costs two FITS extensions

_SUFFIXES = {"out": (".ecsv",), "sacc": (".fits", ".sacc"), "plot": (".png", ".pdf", ".svg")}
_MEANINGS = {
    "ell": "multipole, or the centre of a bin",
    "dl": "this sky's full-sky ell (ell + 1) C_ell / 2 pi, with beam and pixel window removed",
    "dl_err": "1 sigma about this sky's own spectrum",
    "dl_lo": "lower end of the 68% interval",
    "dl_hi": "upper end of the 68% interval",
    "dl_err_total": "1 sigma about the theory, with cosmic variance",
    "ell_lo": "first multipole of the bin",
    "ell_hi": "last multipole of the bin",
    "chi2_dof": "the map's goodness of fit",
}


@dataclass(frozen=True)
class Outputs:
    """Where the table, the SACC file and the figure go; None for those not wanted."""

    out: Path | None = None
    sacc: Path | None = None
    plot: Path | None = None

    @property
    def paths(self) -> dict[str, Path]:
        """The files that are wanted, by kind."""
        return {kind: path for kind, path in vars(self).items() if path}

    def check(self, maps: int, inputs: Iterable[Path] = ()) -> None:
        """Refuse paths that would lose a file or cannot be used, so that no work is wasted."""
        existing = [path for path in self.paths.values() if path.exists()]
        for source in inputs:
            for path in existing:
                if source.exists() and path.samefile(source):
                    raise InputError(f"{path}: it is an input; write the result somewhere else")
        for kind, path in self.paths.items():
            if path.suffix.lower() not in _SUFFIXES[kind]:
                raise InputError(f"{path}: --{kind} must end in {' or '.join(_SUFFIXES[kind])}")
            if path in existing and not path.is_file():
                raise InputError(f"{path}: --{kind} must name an ordinary file")
        if self.sacc and self.sacc in existing and not _is_replaceable_by_sacc(self.sacc):
            raise InputError(f"{self.sacc}: it exists and is not a SACC file; choose another name")
        if self.sacc and maps > MAX_SACC_MAPS:
            raise InputError(f"--sacc holds at most {MAX_SACC_MAPS} maps, not {maps}; use --out")

    def write(self, result: Result) -> None:
        """Write every file, moving them into place only once all are complete."""
        self.check(len(result.names))
        writers = {"out": _write_ecsv, "sacc": _write_sacc, "plot": _write_plot}
        with ExitStack() as drafts:
            for kind, path in self.paths.items():
                try:
                    writers[kind](drafts.enter_context(atomic(path)), result)
                except OSError as error:
                    raise InputError(
                        f"{path}: cannot write it: {error.strerror or error}"
                    ) from error


def to_table(result: Result) -> Any:
    """Return an astropy table with one row for each map and bin, in the order of the maps."""
    from astropy.table import Table

    maps, bins = result.dl.shape
    columns = {
        "map": np.repeat(result.names, bins),
        "ell": np.tile(result.ell, maps),
        **{name: getattr(result, name).astype(float).ravel() for name in SPECTRA},
        "ell_lo": np.tile(result.bins.lo, maps),
        "ell_hi": np.tile(result.bins.hi, maps),
        "chi2_dof": np.repeat(result.chi2_dof, bins),
    }
    units = dict.fromkeys(SPECTRA, "uK2")
    return Table(columns, units=units, descriptions=_MEANINGS, meta=_header(result))


def _header(result: Result) -> dict[str, Any]:
    return {"format": "cmbml spectrum", "format_version": VERSION, **result.provenance}


def _is_replaceable_by_sacc(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(2 * 2880)
    return not start or b"SACC" in start


def _write_ecsv(path: Path, result: Result) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        to_table(result).write(file, format="ascii.ecsv")


def _write_sacc(path: Path, result: Result) -> None:
    """Write band powers as C_ℓ, as SACC expects, with windows that act on a theory C_ℓ."""
    import sacc

    ell = np.arange(result.windows.shape[1])
    to_cl = 2 * np.pi / (result.ell * (result.ell + 1))
    windows = sacc.BandpowerWindow(ell, to_dl(result.windows).T * to_cl)
    data = sacc.Sacc()
    for index, (name, dl) in enumerate(zip(result.names, result.dl, strict=True)):
        tracer = f"map_{index}"
        data.add_tracer(
            "Map",
            tracer,
            quantity="cmb_temperature",
            spin=0,
            ell=ell,
            beam=np.ones(len(ell)),  # the beam has been removed
            map_unit="uK_CMB",
        )
        data.add_ell_cl("cl_00", tracer, tracer, result.ell, dl * to_cl, window=windows)
        data.metadata[tracer] = json.dumps(name)  # FITS holds only ASCII
    scale = np.outer(to_cl, to_cl)
    data.add_covariance([result.covariance(index) * scale for index in range(len(result.dl))])
    data.metadata.update(convention="C_ell in uK^2", provenance=json.dumps(_header(result)))
    data.save_fits(str(path))


def _write_plot(path: Path, result: Result) -> None:
    from cmbml.report.spectrum import result_figure
    from cmbml.report.style import save_figure

    save_figure(result_figure(result), path)
