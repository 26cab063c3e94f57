"""The claims of Chanda & Saha (2021), each with a test drawn from the paper's words.

The tests and their thresholds were written before any network was scored. A failing claim is a
finding: it is never a reason to edit a threshold.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cmbml.arrays import Array
from cmbml.estimators.scores import largest_correlation, rms
from cmbml.evaluation.results import Evaluation

LOW_ELL = 10  # "lower multipoles" end here; the paper gives no figure
HIGH_ELL = 21  # "higher multipoles" are those that the paper bins
UNCORRELATED_ELL = 24  # "the correlations are absent at lower multipoles up to ℓ ≲ 24"
ABSENT_CORRELATION = 0.1  # "all other regions have correlations less than 10%"
LARGEST_CORRELATION = 0.2  # "about 19%"
USUAL_SEM, WORST_SEM = 3, 4  # "below 3σ at almost all"; one is "slightly above 3σ"
CLOSE = 0.1  # "trace" and "equally good"
PRECISE_CV = 0.5  # three quarters of the cosmic variance explained


@dataclass(frozen=True)
class Finding:
    """What a test measured, in words, and whether the claim holds."""

    measured: str
    holds: bool


@dataclass(frozen=True)
class Claim:
    """The paper's words, the test in words, and the test; it gives None where it cannot apply."""

    words: str
    test: str
    judge: Callable[[Evaluation], Finding | None]


@dataclass(frozen=True)
class MaskClaim:
    """A claim about two masks; the test takes the survey with less sky first."""

    words: str
    test: str
    judge: Callable[[Evaluation, Evaluation], Finding]


def _unbiased(evaluation: Evaluation) -> Finding:
    binned = evaluation.net.binned
    pulls = np.abs(binned["difference"]) / binned["difference_sem"]
    beyond = int(np.sum(pulls >= USUAL_SEM))
    measured = f"{beyond} of {len(pulls)} bins; worst {pulls.max():.1f} SEM"
    return Finding(measured, beyond <= 1 and pulls.max() < WORST_SEM)


def _mean_traces_theory(evaluation: Evaluation) -> Finding:
    truth = evaluation.truth
    error = truth["cv"] / np.sqrt(evaluation.n_skies)
    worst = np.max(np.abs(evaluation.net.binned["mean"] - truth["theory"]) / error)
    return Finding(f"worst {worst:.1f} standard errors", worst < WORST_SEM)


def _traces_cosmic_variance(spread_cv: Array) -> Finding:
    measured = f"{spread_cv.min():.2f} to {spread_cv.max():.2f} CV"
    return Finding(measured, bool(np.all(np.abs(spread_cv - 1) <= CLOSE)))


def _precise_at_low_ell(evaluation: Evaluation) -> Finding:
    error = rms(evaluation.net.by_ell["error_cv"][evaluation.survey.ell <= LOW_ELL])
    return Finding(f"{error:.2f} CV", error < PRECISE_CV)


def _aleatoric_grows(evaluation: Evaluation) -> Finding | None:
    ell = evaluation.survey.ell
    aleatoric = evaluation.net.by_ell["aleatoric_cv"] * evaluation.survey.cv_dl
    if ell[-1] < HIGH_ELL:
        return None
    low, high = aleatoric[ell <= LOW_ELL].mean(), aleatoric[ell >= HIGH_ELL].mean()
    return Finding(f"{high:.0f} against {low:.0f} µK²", high > low)


def _positive(evaluation: Evaluation) -> Finding:
    shares = evaluation.net.by_ell["negative_share"]
    negative = round(shares.sum() * evaluation.n_skies)
    return Finding(f"{negative:,} of {len(shares) * evaluation.n_skies:,}", negative == 0)


def _binned_correlation(evaluation: Evaluation, up_to: float = np.inf) -> float:
    """Return the strongest correlation between two bins of the network's predictions."""
    kept = evaluation.truth["ell"] <= up_to
    return largest_correlation(evaluation.net.binned["covariance"][np.ix_(kept, kept)])


def _correlation_under(largest: float, limit: float) -> Finding:
    return Finding(f"{largest:.1%}", largest < limit)


def _little_correlation_at_high_ell(evaluation: Evaluation) -> Finding | None:
    if evaluation.survey.ell[-1] <= UNCORRELATED_ELL:
        return None
    return _correlation_under(_binned_correlation(evaluation), LARGEST_CORRELATION)


def _lower_everywhere(network: Array, master: Array, unit: str) -> Finding:
    ratio = network / master
    measured = f"lower in {np.sum(ratio < 1)} of {len(ratio)} {unit}; worst ratio {ratio.max():.2f}"
    return Finding(measured, bool(np.all(ratio < 1)))


def _lower_variance(evaluation: Evaluation) -> Finding | None:
    if not (master := evaluation.results.get("master")):
        return None
    ours, theirs = (np.diag(result.binned["covariance"]) for result in (evaluation.net, master))
    return _lower_everywhere(ours, theirs, "bins")


def _lower_error(evaluation: Evaluation) -> Finding | None:
    if not (master := evaluation.results.get("master")):
        return None
    errors = evaluation.net.by_ell["error_cv"], master.by_ell["error_cv"]
    return _lower_everywhere(*errors, "multipoles")


def _less_low_high_coupling(evaluation: Evaluation) -> Finding | None:
    ell, master = evaluation.truth["ell"], evaluation.results.get("master")
    if not master or ell[-1] < HIGH_ELL or ell[0] > LOW_ELL:
        return None
    block = np.ix_(ell <= LOW_ELL, ell >= HIGH_ELL)
    ours, theirs = (np.abs(r.binned["covariance"][block]).mean() for r in (evaluation.net, master))
    return Finding(f"ratio {ours / theirs:.2g}", ours < theirs)


def _equally_good(less_sky: Evaluation, more_sky: Evaluation) -> Finding:
    errors = [evaluation.net.scores["error_cv"] for evaluation in (less_sky, more_sky)]
    return Finding(f"{errors[0]:.3f} and {errors[1]:.3f} CV", max(errors) / min(errors) < 1 + CLOSE)


def _more_sky_correlates_less(less_sky: Evaluation, more_sky: Evaluation) -> Finding:
    before, after = _binned_correlation(less_sky), _binned_correlation(more_sky)
    return Finding(f"{before:.1%} and {after:.1%}", after < before)


CLAIMS: Sequence[Claim] = (
    Claim(
        "The mean difference from the truth “is below 3σ at almost all of the multipoles”",
        f"At most one bin is past {USUAL_SEM} SEM, and none is past {WORST_SEM}",
        _unbiased,
    ),
    Claim(
        "The mean prediction “traces” the theory",
        f"Every bin is within {WORST_SEM} standard errors of a perfect estimator's mean",
        _mean_traces_theory,
    ),
    Claim(
        "The standard deviations of the unbinned predictions “trace the cosmic variance”",
        f"Within {CLOSE:.0%} at every multipole, for the mean over passes that the paper defines",
        lambda e: _traces_cosmic_variance(np.sqrt(np.diag(e.net.by_ell["covariance_cv"]))),
    ),
    Claim(
        "The same, read generously",
        f"Within {CLOSE:.0%} at every multipole, for one pass with its predicted noise added",
        lambda e: _traces_cosmic_variance(e.net.by_ell["draw_spread_cv"]),
    ),
    Claim(
        "“The estimates are very precise at lower multipoles”",
        f"The error for ℓ ≤ {LOW_ELL} is under {PRECISE_CV} CV",
        _precise_at_low_ell,
    ),
    Claim(
        "There is “higher aleatoric uncertainty at larger multipoles”",
        f"Its mean in µK² is higher for ℓ ≥ {HIGH_ELL} than for ℓ ≤ {LOW_ELL}",
        _aleatoric_grows,
    ),
    Claim(
        "The network “does not output negative” spectra",
        "No prediction is negative",
        _positive,
    ),
    Claim(
        "“The correlations are absent at lower multipoles”",
        f"All are under {ABSENT_CORRELATION:.0%} for ℓ ≤ {UNCORRELATED_ELL}",
        lambda e: _correlation_under(_binned_correlation(e, UNCORRELATED_ELL), ABSENT_CORRELATION),
    ),
    Claim(
        "Higher multipoles have “a maximum correlation of about 19%”",
        f"All correlations between bins are under {LARGEST_CORRELATION:.0%}",
        _little_correlation_at_high_ell,
    ),
    Claim(
        "“Significantly lower covariances at all multipoles” than pseudo-spectra",
        "The variance is lower than that of master in every bin",
        _lower_variance,
    ),
    Claim(
        "“Noticeably lesser uncertainties … at all multipoles” than pseudo-spectra",
        "The error is lower than that of master at every multipole",
        _lower_error,
    ),
    Claim(
        "“The low-high coupling … is much lower” than with pseudo-spectra",
        f"The mean size of covariances between ℓ ≤ {LOW_ELL} and ℓ ≥ {HIGH_ELL} is under master's",
        _less_low_high_coupling,
    ),
)

MASK_CLAIMS: Sequence[MaskClaim] = (
    MaskClaim(
        "With either mask “the estimations are equally good”",
        f"The errors with the largest and the smallest mask are within {CLOSE:.0%}",
        _equally_good,
    ),
    MaskClaim(
        "Correlations “are overall lower” with the smaller mask",
        "The largest correlation is lower with the smallest mask than with the largest",
        _more_sky_correlates_less,
    ),
)
