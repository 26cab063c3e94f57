"""How close estimates come to the true full-sky spectra of simulated skies."""

from dataclasses import dataclass

import numpy as np

from cmbml.arrays import Array
from cmbml.estimators.base import Bins, Estimate
from cmbml.sky.theory import cosmic_variance_fraction, to_dl


@dataclass(frozen=True)
class Truth:
    """What is known about simulated skies, as D_ℓ in µK² of shape (n_skies, n_bins).

    Attributes
    ----------
    dl
        Each sky's own full-sky spectrum.
    theory
        The spectrum that each sky was drawn from.
    cv
        The standard deviation of `dl` about `theory`: the unit of errors "in CV".
    """

    dl: Array
    theory: Array
    cv: Array


def binned_truth(bins: Bins, cl: Array, theory: Array) -> Truth:
    """Average skies' spectra `cl` and their `theory`, both C_ℓ from ℓ = 0, over `bins`."""
    lmax = cl.shape[-1] - 1
    average = bins.matrix(lmax).T
    theory_dl = to_dl(np.asarray(theory[..., : lmax + 1], float))
    variance = (theory_dl * cosmic_variance_fraction(np.arange(lmax + 1))) ** 2
    dl = to_dl(np.asarray(cl, float)) @ average
    return Truth(
        dl,
        np.broadcast_to(theory_dl @ average, dl.shape),
        np.broadcast_to(np.sqrt(variance @ average**2), dl.shape),
    )


def rms(values: Array, axis: int | None = None) -> Array:
    """Return the root mean square."""
    return np.sqrt(np.mean(np.square(values), axis=axis))


def correlation_of(covariance: Array) -> Array:
    """Return the correlation matrix; a variable that never varies correlates with nothing."""
    sigma = np.sqrt(np.diag(covariance))
    return _ratio(covariance, np.outer(sigma, sigma))


def largest_off_diagonal(matrix: Array) -> float:
    """Return the largest magnitude off the diagonal, or zero if there is no such entry."""
    return float(np.abs(np.triu(matrix, 1)).max(initial=0))


def score_by_ell(estimate: Estimate, cl: Array, theory: Array) -> dict[str, Array]:
    """Compare estimates with the truth, over skies, in each multipole or bin.

    Parameters
    ----------
    estimate
        The estimates for two or more skies.
    cl
        Each sky's own Ĉ_ℓ in µK², of shape (n_skies, lmax + 1).
    theory
        The C_ℓ behind the skies in µK², from ℓ = 0: one spectrum, or one for each sky.

    Returns
    -------
    dict
        Arrays of shape (n_bins,). A residual is estimate minus truth, in CV.

        - ``error_cv``, ``bias_cv``, ``sem_cv``: the residuals' rms, mean, and its standard error.
        - ``stated_error_cv``: the rms of the error that the estimator claims.
        - ``coverage_68``, ``coverage_95``: the share of skies whose interval holds the truth.
        - ``log_error_cv``: the rms error in ln Ĉ_ℓ over √(2/(2ℓ+1)). Absent if any estimate is
          zero or negative.
        - ``covariance_cv``, of shape (n_bins, n_bins): the covariance of the estimates about
          their theory, in CV. A perfect estimator has the identity.
    """
    truth = binned_truth(estimate.bins, cl, theory)
    residual = (estimate.dl - truth.dl) / truth.cv
    scatter = (estimate.dl - truth.theory) / truth.cv
    scores = {
        "error_cv": rms(residual, axis=0),
        "bias_cv": residual.mean(axis=0),
        "sem_cv": residual.std(axis=0, ddof=1) / np.sqrt(len(residual)),
        "stated_error_cv": rms(estimate.dl_err / truth.cv, axis=0),
        "coverage_68": _coverage(truth.dl, estimate.dl_lo, estimate.dl_hi),
        "coverage_95": _coverage(truth.dl, *estimate.interval(0.95)),
        "covariance_cv": np.atleast_2d(np.cov(scatter, rowvar=False)),
    }
    if np.all(estimate.dl > 0):
        log_residual = np.log(estimate.dl / truth.dl) * truth.theory / truth.cv
        scores["log_error_cv"] = rms(log_residual, axis=0)
    return scores


def summarise(by_ell: dict[str, Array]) -> dict[str, float]:
    """Reduce the result of `score_by_ell` to the single numbers that `score` lists."""
    covariance = by_ell["covariance_cv"]
    scores = {
        "error_cv": rms(by_ell["error_cv"]),
        "stated_error_cv": rms(by_ell["stated_error_cv"]),
        "max_bias_cv": np.abs(by_ell["bias_cv"]).max(),
        "max_bias_sem": np.abs(_ratio(by_ell["bias_cv"], by_ell["sem_cv"])).max(),
        "coverage_68": by_ell["coverage_68"].mean(),
        "coverage_68_min": by_ell["coverage_68"].min(),
        "coverage_68_max": by_ell["coverage_68"].max(),
        "coverage_95": by_ell["coverage_95"].mean(),
        "max_correlation": largest_off_diagonal(correlation_of(covariance)),
        "variance_cv": np.diag(covariance).mean(),
    }
    if "log_error_cv" in by_ell:
        scores["log_error_cv"] = rms(by_ell["log_error_cv"])
    return {name: float(value) for name, value in scores.items()}


def score(estimate: Estimate, cl: Array, theory: Array) -> dict[str, float]:
    """Score estimates over skies and multipoles; the arguments are those of `score_by_ell`.

    Returns
    -------
    dict
        - ``error_cv``, ``stated_error_cv``, ``log_error_cv`` (if defined): rms over multipoles.
        - ``max_bias_cv``, ``max_bias_sem``: the worst mean residual, in CV and in standard errors.
        - ``coverage_68``, ``coverage_95``: over all multipoles.
        - ``coverage_68_min``, ``coverage_68_max``: of the least and the best covered multipole.
        - ``max_correlation``: the strongest between the estimates of two multipoles.
        - ``variance_cv``: the mean variance of the estimates, over cosmic variance.
    """
    return summarise(score_by_ell(estimate, cl, theory))


def _coverage(truth: Array, lo: Array, hi: Array) -> Array:
    return np.mean((lo <= truth) & (truth <= hi), axis=0)


def _ratio(numerator: Array, denominator: Array) -> Array:
    """Divide, taking a denominator of zero for the smallest one that rounding could leave."""
    return numerator / np.where(denominator > 0, denominator, np.finfo(float).eps)
