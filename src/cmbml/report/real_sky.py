"""The report's section on the real WMAP sky."""

import numpy as np

from cmbml.estimators.scores import rms
from cmbml.evaluation.results import RealSky, SurveyFacts
from cmbml.report.sections import Part, Plot, Section, Table
from cmbml.report.spectrum import spectrum_figure
from cmbml.sky.theory import to_cl

_TITLE = "WMAP 7-year V band, KQ85 mask"
_TABULATED = 4  # the lowest multipoles
_FIGURES = (
    ("real_sky", ("qml", "map_net", "gibbs"), "the estimators that let the spectrum vary"),
    ("real_sky_others", ("master", "linear", "spectrum_net", "wiener"), "the other estimators"),
)


def real_sky_section(survey: SurveyFacts, sky: RealSky) -> Section:
    """Show the embedded map's spectrum by every estimator that accepted it."""
    parts: list[Part] = [
        f"This is WMAP's V-band map, not cleaned of foregrounds, which the survey {survey.name} "
        f"describes. Against that survey's theory, beam and noise, χ²/dof is {sky.chi2_dof:.2f}.",
        *(f"The map was refused by {name}: {why}." for name, why in sky.refusals.items()),
    ]
    theory = to_cl(np.pad(survey.theory_dl, (survey.ell[0], 0)))
    for figure_name, names, description in _FIGURES:
        if series := {name: sky.estimates[name] for name in names if name in sky.estimates}:
            caption = (
                f"The real sky by {description}. Bars are 68% intervals for this sky's own "
                "spectrum; the band is the scatter of skies about the theory."
            )
            parts.append(Plot(figure_name, spectrum_figure(series, theory, _TITLE), caption))
    if sky.estimates:
        parts.append(_low_multipoles(survey, sky))
    return Section("The real sky", parts)


def _low_multipoles(survey: SurveyFacts, sky: RealSky) -> Table:
    gibbs = sky.estimates.get("gibbs")
    rows = [["theory", *(f"{dl:.0f}" for dl in survey.theory_dl[:_TABULATED]), "–"]]
    for name, estimate in sky.estimates.items():
        low = zip(estimate.dl[0, :_TABULATED], estimate.dl_err[0], strict=False)
        distance = f"{rms((estimate.dl - gibbs.dl) / survey.cv_dl):.2f}" if gibbs else "–"
        rows.append([name, *(f"{dl:.0f} ± {error:.0f}" for dl, error in low), distance])
    return Table(
        "Dℓ in µK² at the lowest multipoles, and the rms distance over all multipoles from gibbs, "
        "which samples the exact posterior that map_net learns.",
        ["Estimator", *(f"ℓ = {ell}" for ell in survey.ell[:_TABULATED]), "From gibbs [CV]"],
        rows,
    )
