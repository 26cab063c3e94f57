"""Estimated spectra as plain text."""

from cmbml.result import Result
from cmbml.sky.theory import to_dl

_HEADINGS = ("D_ℓ", "error", "68% from", "to", "with CV", "theory")
_LEGEND = (
    "D_ℓ = ℓ(ℓ+1)C_ℓ/2π in µK². The error is about this sky's own spectrum; CV is cosmic variance."
)


def describe(result: Result, tables: int) -> str:
    """Say what was analysed and how, then tabulate the first `tables` maps."""
    shown = min(tables, len(result.names))
    paragraphs = ["\n".join([*_settings(result), _LEGEND])]
    paragraphs += [_table(result, index) for index in range(shown)]
    if shown < len(result.names):
        paragraphs.append(
            f"{len(result.names) - shown} more maps are in the table file. Over all maps, χ²/dof "
            f"runs from {result.chi2_dof.min():.2f} to {result.chi2_dof.max():.2f}."
        )
    return "\n\n".join(paragraphs)


def _settings(result: Result) -> list[str]:
    survey, facts = result.survey, result.provenance
    lines = [
        f"{result.method} at Nside {survey.nside}, with f_sky {survey.f_sky:.3f} and noise of "
        f"{survey.noise_uk_arcmin:g} µK arcmin; column {', '.join(facts['map_fields'])}, "
        f"in {', '.join(facts['map_units'])}."
    ]
    if "mask_nside" in facts:
        threshold = facts.get("mask_threshold")
        lines.append(
            f"The mask had f_sky {facts['mask_f_sky']:.3f} at Nside {facts['mask_nside']}"
            + (f", and was averaged and rounded at {threshold}." if threshold else ".")
        )
    if "missing_pixels_cut" in facts:
        lines.append(f"{facts['missing_pixels_cut']} missing pixels were added to the mask.")
    return lines


def _table(result: Result, index: int) -> str:
    title = f"{result.names[index]}: χ²/dof {result.chi2_dof[index]:.2f}"
    if "rhat" in result.details:
        title += f", largest R-hat {result.details['rhat'][index].max():.3f}"
    lmax = result.survey.lmax
    spectra = (result.dl, result.dl_err, result.dl_lo, result.dl_hi, result.dl_err_total)
    theory = result.bins.matrix(lmax) @ to_dl(result.survey.theory[: lmax + 1])
    columns = [*(spectrum[index] for spectrum in spectra), theory]
    rows = [title, "ℓ".rjust(7) + "".join(heading.rjust(10) for heading in _HEADINGS)]
    for lo, hi, *values in zip(result.bins.lo, result.bins.hi, *columns, strict=True):
        label = str(lo) if lo == hi else f"{lo}-{hi}"
        rows.append(label.rjust(7) + "".join(f" {value:9.1f}" for value in values))
    return "\n".join(rows)
