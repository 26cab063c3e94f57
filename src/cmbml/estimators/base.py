"""What all estimators share: their interface, their bins and their result."""

from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any, Protocol

import numpy as np

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.sky.observation import Observation
from cmbml.sky.survey import Survey
from cmbml.sky.theory import cosmic_variance_fraction, to_dl


@dataclass(frozen=True, eq=False)
class Bins:
    """Runs of multipoles, from `lo` to `hi` inclusive. A bin's value is the plain mean of D_ℓ."""

    lo: Array
    hi: Array

    def __len__(self) -> int:
        return len(self.lo)

    @property
    def ell(self) -> Array:
        """The bins' centres: integers when all bins are single multipoles."""
        return self.lo if np.array_equal(self.lo, self.hi) else (self.lo + self.hi) / 2

    def members(self, lmax: int) -> Array:
        """Return whether each ℓ = 0..lmax is in each bin, with shape (bins, lmax + 1)."""
        ell = np.arange(lmax + 1)
        return (self.lo[:, None] <= ell) & (ell <= self.hi[:, None])

    def matrix(self, lmax: int) -> Array:
        """Return the matrix that takes D_ℓ for ℓ = 0..lmax to the bins' values."""
        return self.members(lmax) / (self.hi - self.lo + 1)[:, None]


def make_bins(lmax: int, width: int = 1, start: int = 2) -> Bins:
    """Bin ℓ = 2..lmax: singly below `start`, then by `width`. The last bin takes the remainder."""
    if not 1 <= width <= max(1, lmax - 1):
        raise InputError(f"the bin width must be from 1 to {max(1, lmax - 1)}, not {width}")
    wide = np.arange(start, max(lmax + 2 - width, min(start, lmax) + 1), width)
    lo = np.concatenate([np.arange(2, min(start, lmax + 1)), wide])
    return Bins(lo, np.append(lo[1:] - 1, lmax))


@dataclass(frozen=True, eq=False)
class Estimate:
    """Estimates of each sky's own full-sky D_ℓ in µK². The five spectra are (maps, bins).

    Attributes
    ----------
    dl, dl_err
        The estimate, and its standard error about this sky's spectrum.
    dl_lo, dl_hi
        The 68% interval.
    dl_err_total
        The error about the theory: `dl_err` and the cosmic variance of the reference spectrum,
        scaled to the map's overall amplitude.
    correlation
        Of the errors in `dl_err`: (bins, bins), or one such matrix for each map.
    windows
        The weights of D_ℓ from ℓ = 0 in each bin.
    skewed
        Whether intervals are symmetric in ln D_ℓ rather than in D_ℓ.
    details
        Arrays particular to the estimator, with one row for each map.
    """

    method: str
    bins: Bins
    dl: Array
    dl_err: Array
    dl_lo: Array
    dl_hi: Array
    dl_err_total: Array
    correlation: Array
    windows: Array
    skewed: bool = False
    details: dict[str, Array] = field(default_factory=dict)

    @property
    def ell(self) -> Array:
        """The bins' central multipoles."""
        return self.bins.ell

    def covariance(self, index: int = 0) -> Array:
        """Return one map's covariance in µK⁴, cosmic variance included."""
        correlation = self.correlation if self.correlation.ndim == 2 else self.correlation[index]
        covariance = correlation * np.outer(self.dl_err[index], self.dl_err[index])
        np.fill_diagonal(covariance, self.dl_err_total[index] ** 2)
        return covariance

    def interval(self, level: float) -> tuple[Array, Array]:
        """Return the central interval of probability `level`, scaled from the 68% one."""
        if not 0 < level < 1:
            raise InputError(f"the level is a probability, such as 0.95, not {level}")
        sigmas = NormalDist().inv_cdf((1 + level) / 2)
        lo, hi = (np.log(end) if self.skewed else end for end in (self.dl_lo, self.dl_hi))
        centre, reach = (lo + hi) / 2, sigmas * (hi - lo) / 2
        if self.skewed:
            return np.exp(centre - reach), np.exp(centre + reach)
        return centre - reach, centre + reach


class Estimator(Protocol):
    """Anything that turns masked skies into spectra."""

    @property
    def name(self) -> str:
        """The estimator's name in tables and figures."""

    def estimate(self, observation: Observation) -> Estimate:
        """Estimate the spectrum of every sky in `observation`."""


def cosmic_variance(survey: Survey, bins: Bins) -> Array:
    """Return the variance of each bin's full-sky value at the reference spectrum."""
    dl = to_dl(survey.theory[: survey.lmax + 1])
    sigma = dl * cosmic_variance_fraction(np.arange(len(dl)))
    return bins.matrix(survey.lmax) ** 2 @ sigma**2


def to_correlation(covariance: Array) -> Array:
    """Return the correlation matrices of covariance matrices in the last two axes."""
    sigma = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1).clip(1e-30))
    return covariance / (sigma[..., :, None] * sigma[..., None, :])


def gaussian_estimate(
    method: str,
    bins: Bins,
    dl: Array,
    dl_err: Array,
    observation: Observation,
    **fields: Any,
) -> Estimate:
    """Build an estimate with symmetric intervals, uncorrelated errors and flat windows.

    `fields` replace those defaults, by the names of `Estimate`.
    """
    survey = observation.setup.survey
    variance = np.outer(observation.filtered.amplitude**2, cosmic_variance(survey, bins))
    defaults: dict[str, Any] = {
        "dl_lo": dl - dl_err,
        "dl_hi": dl + dl_err,
        "dl_err_total": np.sqrt(dl_err**2 + variance),
        "correlation": np.eye(len(bins)),
        "windows": bins.matrix(survey.lmax),
    }
    return Estimate(method, bins, dl, np.broadcast_to(dl_err, dl.shape), **(defaults | fields))


def lognormal_estimate(
    method: str,
    bins: Bins,
    mean_log_dl: Array,
    sigma: Array,
    observation: Observation,
    **fields: Any,
) -> Estimate:
    """Build an estimate from the mean and width of a normal posterior for ln D_ℓ."""
    dl = np.exp(mean_log_dl + sigma**2 / 2)
    ends = {"dl_lo": np.exp(mean_log_dl - sigma), "dl_hi": np.exp(mean_log_dl + sigma)}
    dl_err = dl * np.sqrt(np.expm1(sigma**2))
    return gaussian_estimate(method, bins, dl, dl_err, observation, skewed=True, **ends, **fields)
