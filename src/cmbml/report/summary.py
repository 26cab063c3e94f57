"""The report's first sections: how the estimators compare, and whether they can be trusted."""

from collections.abc import Sequence

from cmbml.evaluation.results import LIMIT, LOW_QUADRUPOLE, Evaluation
from cmbml.report import comparison
from cmbml.report.sections import Part, Plot, Section, Table

ROLES = {
    "master": "Pseudo-spectrum, decoupled: the paper's baseline",
    "linear": "Least squares from the masked spectrum: what the paper's network has to beat",
    "spectrum_net": "The paper's network, from the masked spectrum, trained on one theory",
    "qml": "Quadratic maximum likelihood: unbiased for any spectrum, with no training",
    "map_net": "A network on spectra of the optimally filtered map, trained on many theories",
    "wiener": "The exact posterior when the theory is known: no estimator has a lower error",
}

# The heading and the format of each score.
_COLUMNS = {
    "error_cv": ("Error [CV]", ".3f"),
    "log_error_cv": ("Error in ln Ĉℓ [CV]", ".3f"),
    "max_bias_cv": ("Worst bias [CV]", ".3f"),
    "max_bias_sem": ("Worst bias [SEM]", ".1f"),
    "coverage_68": ("In 68% interval", ".1%"),
    "coverage_95": ("In 95% interval", ".1%"),
    "max_correlation": ("Largest correlation", ".2f"),
    "covariance_vs_master": ("Variance over master's", ".3f"),
    "response_high": ("Spectrum raised", ".0%"),
    "response_low": ("Spectrum lowered", ".0%"),
    "response_quadrupole": ("Quadrupole lowered", ".0%"),
}


def comparison_section(evaluations: Sequence[Evaluation]) -> Section:
    """Open with one figure and one table of every estimator on every survey."""
    figure = Plot(
        "comparison",
        comparison.overview_figure(evaluations),
        "How far each estimator is from a sky's own full-sky spectrum, in units of cosmic variance "
        "(CV): the rms over test skies and unbinned multipoles. Shorter is better; "
        "a bar with an arrow is cut short.",
    )
    table = _score_table(
        "All estimators of a survey see the same test skies, drawn from one theory. The limit is "
        "highlighted. SEM is the standard error of a mean over the skies.",
        evaluations,
        [
            *("error_cv", "max_bias_cv", "max_bias_sem", "coverage_68"),
            *("max_correlation", "covariance_vs_master"),
        ],
    )
    by_ell = Plot("error", comparison.error_figure(evaluations), "The same errors, by multipole.")
    remarks = [text for evaluation in evaluations for text in _remarks(evaluation)]
    parts: list[Part] = [figure, table, *remarks, *_caveats(evaluations), by_ell]
    return Section("The estimators side by side", [*parts, *_glossary(evaluations)])


def calibration_section(evaluations: Sequence[Evaluation]) -> Section:
    """Show whether the stated errors are the actual ones."""
    parts: list[Part] = [
        Plot(
            "calibration",
            comparison.calibration_figure(evaluations),
            "How often the stated interval holds the sky's own spectrum. Above the band it is too "
            "wide, and below it too narrow.",
        )
    ]
    if with_prior := [evaluation for evaluation in evaluations if evaluation.net.on_prior]:
        parts += [
            "A posterior is unbiased and calibrated over its prior, not at any one spectrum. So "
            "map_net is also judged on skies that each have their own theory, drawn from its "
            f"prior. There {LIMIT} assumes the wrong theory, and is no limit.",
            _score_table(
                "Skies of the prior. The logarithm is undefined where an estimate is negative.",
                with_prior,
                ["error_cv", "log_error_cv", "max_bias_cv", "coverage_68", "coverage_95"],
                prefix="prior_",
            ),
        ]
    uncertainty = Plot(
        "uncertainty",
        comparison.uncertainty_figure(evaluations),
        "The parts of each network's stated error. The aleatoric part is the noise that it "
        "predicts; the epistemic part is the spread of its dropout passes.",
    )
    return Section("Calibration", [*parts, uncertainty])


def response_section(evaluations: Sequence[Evaluation]) -> Section:
    """Show whether the estimators follow a sky whose spectrum is not the expected one."""
    change = f"{evaluations[0].response_change:.0%}"
    return Section(
        "Response to another spectrum",
        [
            "An estimator can score well by returning the theory that it was built on. To tell, "
            f"the same skies are observed again with the whole spectrum {change} higher, with it "
            f"{change} lower, and with {LOW_QUADRUPOLE:.0%} of the quadrupole.",
            Plot(
                "response",
                comparison.response_figure(evaluations),
                "The change in the mean estimate over the change in the skies' own spectra, "
                "averaged over the raised and the lowered spectrum. It is itself noisy where an "
                "estimator's error is many times cosmic variance.",
            ),
            _score_table(
                "The share of each change that is recovered, averaged over the changed multipoles.",
                evaluations,
                ["response_high", "response_low", "response_quadrupole"],
            ),
        ],
    )


def _score_table(
    caption: str, evaluations: Sequence[Evaluation], scores: Sequence[str], prefix: str = ""
) -> Table:
    rows: list[list[str]] = []
    limits = []
    for evaluation in evaluations:
        rows.append([evaluation.survey.title])
        for name, result in evaluation.fair_results.items():
            is_limit = name == LIMIT and not prefix and "error_cv" in scores
            if is_limit:
                limits.append(len(rows))
            values = [(result.scores.get(prefix + key), _COLUMNS[key][1]) for key in scores]
            cells = ["–" if value is None else format(value, spec) for value, spec in values]
            rows.append([f"{name} (limit)" if is_limit else name, *cells])
    header = ["Estimator", *(_COLUMNS[key][0] for key in scores)]
    return Table(caption, header, rows, limits)


def _remarks(evaluation: Evaluation) -> list[str]:
    title = evaluation.survey.title
    refused = [
        f"On {title}, {name} is not scored: {why}." for name, why in evaluation.refusals.items()
    ]
    errors = {name: result.scores["error_cv"] for name, result in evaluation.fair_results.items()}
    return [f"On {title}, {describe_gain(evaluation.network.name, errors)}", *refused]


def describe_gain(network: str, errors: dict[str, float]) -> str:
    """Say what a network gains over `linear`, and how much of that `qml` has without training."""
    linear, ours = errors["linear"], errors[network]
    direction = "lower" if ours < linear else "higher"
    text = (
        f"{network} has an error of {ours:.3f} CV, {abs(ours / linear - 1):.2%} {direction} than "
        f"that of least squares on the masked spectrum ({linear:.3f})."
    )
    if network != "map_net" or "qml" not in errors:
        return text
    qml = errors["qml"]
    if ours >= linear:
        return f"{text} With no training, qml scores {qml:.3f}."
    if qml >= linear:
        return f"{text} With no training, qml has none of that gain: it scores {qml:.3f}."
    if qml <= ours:
        return f"{text} With no training, qml already has all of that gain: it scores {qml:.3f}."
    share = (linear - qml) / (linear - ours)
    return f"{text} With no training, qml already has {share:.0%} of that gain ({qml:.3f})."


def _caveats(evaluations: Sequence[Evaluation]) -> list[str]:
    caveats = []
    if any(evaluation.network.name == "map_net" for evaluation in evaluations):
        caveats.append(
            "Any gain that qml shares with map_net comes from filtering the map, not from the "
            f"network. On these skies linear, spectrum_net and {LIMIT} are also told "
            "the true theory, and map_net's prior is centred on it; master and qml are unbiased "
            "whatever it is. The response, below, shows what leaning on the theory costs."
        )
    if ideal := [e.survey.name for e in evaluations if e.survey.is_ideal]:
        caveats.append(
            f"No limit is given for {', '.join(ideal)}. A noiseless, band-limited sky can be "
            f"continued under a small mask almost exactly, so the error of {LIMIT} there says "
            "nothing about real data, and is no gain."
        )
    if any(evaluation.survey.stand_in for evaluation in evaluations):
        caveats.append(
            "A stand-in mask is not the paper's. It cuts as much sky as the original, where WMAP's "
            "V band is brightest."
        )
    return caveats


def _glossary(evaluations: Sequence[Evaluation]) -> list[Table]:
    surveys = [
        [
            e.survey.title,
            str(e.survey.nside),
            f"{e.survey.f_sky:.1%}",
            f"{e.survey.noise_uk_arcmin:g}",
            str(e.survey.sky_lmax),
            f"{e.survey.ell[0]} to {e.survey.ell[-1]}",
            f"{e.n_skies:,}",
        ]
        for e in evaluations
    ]
    header = ["Survey", "Nside", "Sky kept", "Noise [µK arcmin]", "Sky up to ℓ", "Estimated ℓ"]
    used = {name for evaluation in evaluations for name in evaluation.results}
    roles = [[name, role] for name, role in ROLES.items() if name in used]
    return [
        Table("The surveys.", [*header, "Test skies"], surveys),
        Table("The estimators.", ["Estimator", "What it is"], roles),
    ]
