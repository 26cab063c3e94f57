"""The report's section on the quadratic estimator, and its file of DVC metrics."""

import json
from collections.abc import Sequence
from pathlib import Path

from cmbml.files.experiments import Record
from cmbml.report.experiment_figures import experiment_plots
from cmbml.report.sections import Part, Section, Table

MEANINGS = {
    "slope": "Regression of the estimate on the truth; 1 is ideal",
    "correlation": "Correlation of the Wiener-filtered κ with the truth",
    "error_over_n0": "Squared error over the analytic noise, averaged over modes",
    "variance_over_n0": "Variance among fields over the analytic noise, averaged over modes",
    "lensing_left": "Squared distance from the unlensed map after delensing, over that before",
    "all_orders_bias": "Power of the bias over the signal's, for data lensed to all orders",
    "linear_bias": "The same, for data lensed to first order",
    "second_bias": "The same, for data lensed to second order",
    "first_first_power": "Power of q[d₁, d₁] over the signal's",
    "zeroth_second_power": "Power of 2q[d₀, d₂] over the signal's",
    "term_iii_power": "Power of their sum, term III, over the signal's",
    "all_orders_slope": "Regression of the mean estimate on the truth, for all-order data",
    "linear_slope": "The same, for first-order data",
    "second_slope": "The same, for second-order data",
    "parts_correlation": "Correlation of the two parts of term III",
    "largest_gradient": "Largest gradient of θ",
    "cut_locus": "Gradient at which the local spectrum folds; expect a large bias beyond it",
    "invariant_noise": "Power of the noise over the prior's, for the warp",
    "invariant_bias": "Power of the bias over the prior's, for the warp",
    "twin_noise": "Power of the noise over the prior's, for the twin",
    "twin_bias": "Power of the bias over the prior's, for the twin",
}
_INTRODUCTION = (
    "A non-stationary field has correlated Fourier modes, and the quadratic estimator reads the "
    "potential φ behind them from a single field. These are the experiments of Anderes and "
    "Guinness (arXiv:1603.03496) and of their talk, on new random draws. Lensing is scored on the "
    "convergence κ = −∇²φ/2 at 40 ≤ L ≤ 500, and the other fields on the modes shown."
)


def experiments_section(records: Sequence[Record]) -> Section:
    """Show each experiment's figures and scores."""
    parts: list[Part] = [_INTRODUCTION]
    for record in records:
        scores = record.run.metrics.items()
        rows = [[score, f"{value:.4g}", MEANINGS[score]] for score, value in scores]
        table = Table(f"The scores of {record.name}.", ["Score", "Value", "Meaning"], rows)
        parts += [*experiment_plots(record), table]
    return Section("The quadratic estimator", parts)


def write_scores(path: Path, records: Sequence[Record]) -> None:
    """Write ``{experiment: {score: value}}``, to the digits that the page shows."""
    scores = {
        record.name: {score: float(f"{value:.4g}") for score, value in record.run.metrics.items()}
        for record in records
    }
    path.write_text(json.dumps(scores, indent=1, allow_nan=False) + "\n")
