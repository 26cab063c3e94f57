"""How close estimates come to the true full-sky spectra of simulated skies."""

from dataclasses import dataclass

import numpy as np

from cmbml.arrays import Array
from cmbml.estimators.base import Estimate, to_correlation
from cmbml.sky.theory import cosmic_variance_fraction, to_dl

_ROUNDING = np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums over skies. Tallies add, so any number of skies can be scored in fixed memory."""

    count: int
    sums: dict[str, Array]

    def __add__(self, other: "Tally") -> "Tally":
        sums = {name: total + other.sums[name] for name, total in self.sums.items()}
        return Tally(self.count + other.count, sums)

    def by_ell(self) -> dict[str, Array]:
        """Return the scores of each multipole or bin, for two or more skies.

        Returns
        -------
        dict
            Arrays of shape (bins,), or (bins, bins) for a covariance. A residual is estimate minus
            truth, in CV.

            - ``error_cv``, ``bias_cv``, ``sem_cv``, ``residual_covariance_cv``: the residuals' rms,
              their mean and its standard error, and their covariance.
            - ``mean_cv``, ``covariance_cv``: of estimate minus theory, in CV. A perfect estimator
              has zero and the identity.
            - ``stated_error_cv``: the rms of the error that the estimator claims.
            - ``coverage_68``, ``coverage_95``: the share of skies whose interval holds the truth.
            - ``negative_share``: the share of estimates under zero.
            - ``log_error_cv``: the rms error in ln Ĉ_ℓ over √(2/(2ℓ+1)), if all estimates are
              positive.
        """
        mean = {name: total / self.count for name, total in self.sums.items()}

        def covariance(name: str) -> Array:
            centred = mean[f"{name}_products"] - np.outer(mean[name], mean[name])
            return centred * self.count / (self.count - 1)

        scores = {
            "error_cv": np.sqrt(np.diag(mean["residual_products"])),
            "bias_cv": mean["residual"],
            "sem_cv": np.sqrt(np.diag(covariance("residual")).clip(0) / self.count),
            "residual_covariance_cv": covariance("residual"),
            "mean_cv": mean["scatter"],
            "covariance_cv": covariance("scatter"),
            "stated_error_cv": np.sqrt(mean["stated_squared"]),
            **{name: mean[name] for name in ("coverage_68", "coverage_95", "negative_share")},
        }
        if np.isfinite(mean["log_squared"]).all():
            scores["log_error_cv"] = np.sqrt(mean["log_squared"])
        return scores


def tally(estimate: Estimate, cl: Array, theory: Array) -> Tally:
    """Compare estimates with the truth, in the estimate's bins.

    Parameters
    ----------
    estimate
        The estimates for some skies.
    cl
        Each sky's own Ĉ_ℓ in µK², of shape (skies, lmax + 1).
    theory
        The C_ℓ behind the skies in µK², from ℓ = 0: one spectrum, or one for each sky. Its cosmic
        variance sets the unit CV.
    """
    ell = np.arange(cl.shape[-1])
    average = estimate.bins.matrix(len(ell) - 1).T
    theory_dl = to_dl(np.asarray(theory[..., ell], float))
    cv = np.sqrt((theory_dl * cosmic_variance_fraction(ell)) ** 2 @ average**2)
    truth, expected = to_dl(np.asarray(cl, float)) @ average, theory_dl @ average
    residual, scatter = (estimate.dl - truth) / cv, (estimate.dl - expected) / cv
    log_ratio = np.log(np.where(estimate.dl > 0, estimate.dl, np.nan) / truth)
    lo, hi = estimate.interval(0.95)
    by_sky = {
        "residual": residual,
        "scatter": scatter,
        "stated_squared": (estimate.dl_err / cv) ** 2,
        "log_squared": (log_ratio * expected / cv) ** 2,
        "coverage_68": (estimate.dl_lo <= truth) & (truth <= estimate.dl_hi),
        "coverage_95": (lo <= truth) & (truth <= hi),
        "negative_share": estimate.dl < 0,
    }
    products = {"residual_products": residual.T @ residual, "scatter_products": scatter.T @ scatter}
    return Tally(len(cl), {name: values.sum(axis=0) for name, values in by_sky.items()} | products)


def summarise(by_ell: dict[str, Array]) -> dict[str, float]:
    """Reduce the result of `Tally.by_ell` to the single numbers that `score` lists."""
    bias, covariance = np.abs(by_ell["bias_cv"]), by_ell["covariance_cv"]
    errors = ("error_cv", "log_error_cv", "stated_error_cv")
    scores = {
        **{name: rms(by_ell[name]) for name in errors if name in by_ell},
        "max_bias_cv": bias.max(),
        "max_bias_sem": np.max(bias / by_ell["sem_cv"].clip(_ROUNDING)),
        "coverage_68": by_ell["coverage_68"].mean(),
        "coverage_68_min": by_ell["coverage_68"].min(),
        "coverage_68_max": by_ell["coverage_68"].max(),
        "coverage_95": by_ell["coverage_95"].mean(),
        "max_correlation": largest_correlation(covariance),
        "variance_cv": np.diag(covariance).mean(),
    }
    return {name: float(value) for name, value in scores.items()}


def score_by_ell(estimate: Estimate, cl: Array, theory: Array) -> dict[str, Array]:
    """Return `Tally.by_ell` for estimates that are all at hand; see `tally` for the arguments."""
    return tally(estimate, cl, theory).by_ell()


def score(estimate: Estimate, cl: Array, theory: Array) -> dict[str, float]:
    """Score estimates over skies and multipoles; see `tally` for the arguments.

    Returns
    -------
    dict
        - ``error_cv``, ``stated_error_cv``, ``log_error_cv`` (if defined): rms over multipoles.
        - ``max_bias_cv``, ``max_bias_sem``: the worst mean residual, in CV and in standard errors.
        - ``coverage_68``, ``coverage_95``: over all multipoles.
        - ``coverage_68_min``, ``coverage_68_max``: of the least and the most covered multipole.
        - ``max_correlation``: the strongest between the estimates of two multipoles.
        - ``variance_cv``: the mean variance of the estimates, over cosmic variance.
    """
    return summarise(score_by_ell(estimate, cl, theory))


def rms(values: Array) -> float:
    """Return the root mean square."""
    return float(np.sqrt(np.mean(np.square(values))))


def largest_correlation(covariance: Array) -> float:
    """Return the size of the strongest correlation between two variables, or zero for one alone."""
    return float(np.abs(np.triu(to_correlation(covariance), 1)).max(initial=0))
