"""What `cmbml.estimate` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.estimators.base import Estimate
from cmbml.sky.survey import Survey

SPECTRA = ("dl", "dl_err", "dl_lo", "dl_hi", "dl_err_total")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Result(Estimate):
    """The spectra of some maps, D_ℓ in µK² with shape (maps, bins), and how they were made.

    Attributes
    ----------
    chi2_dof, trend
        Each map's goodness of fit, shape (maps,).
    names
        Each map's name, or else its index.
    survey
        The mask, transfer function, reference spectrum and noise that were used.
    provenance
        Plain values that go into the files' headers.
    """

    chi2_dof: Array
    trend: Array
    names: Sequence[str] | range
    survey: Survey
    provenance: dict[str, Any]

    def __repr__(self) -> str:
        maps, bins = self.dl.shape
        return f"<Result of {self.method}: {maps} maps, {bins} bins to ℓ = {self.survey.lmax}>"

    def table(self) -> Any:
        """Return an astropy table with units, and one row for each map and bin."""
        from cmbml.files.results import to_table

        return to_table(self)

    def write(
        self,
        out: Path | str | None = None,
        *,
        sacc: Path | str | None = None,
        plot: Path | str | None = None,
    ) -> None:
        """Write the table as ECSV, a SACC file and a figure: all those asked for, or none."""
        from cmbml.files.results import Outputs

        if not (out or sacc or plot):
            raise InputError("name a file to write: out, sacc or plot")
        Outputs(*(Path(path) if path else None for path in (out, sacc, plot))).write(self)


def concatenate(parts: Sequence[Estimate]) -> Estimate:
    """Join one estimator's estimates of successive batches."""
    first = parts[0]
    by_map = (*SPECTRA, "correlation") if first.correlation.ndim == 3 else SPECTRA
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in by_map
    }
    details = {key: np.concatenate([part.details[key] for part in parts]) for key in first.details}
    return replace(first, details=details, **joined)
