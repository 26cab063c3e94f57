"""What `qml` and `master` share: band powers solved linearly from quadratic forms."""

from abc import ABC, abstractmethod

import numpy as np

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.estimators.base import Bins, Estimate, gaussian_estimate, make_bins, to_correlation
from cmbml.sky.forms import Forms
from cmbml.sky.observation import Observation
from cmbml.sky.setup import Setup
from cmbml.sky.theory import cosmic_variance_fraction, to_dl

# Bins can be told apart if solving for the others inflates no bin's variance more than this.
_LARGEST_INFLATION = 10
_RIDGE = 1e-10


class Unbiased(ABC):
    """An estimator whose mean is the true spectrum, whatever that is."""

    name: str

    def __init__(self, setup: Setup, forms: Forms, bin_width: int) -> None:
        survey = setup.survey
        self.bins = make_bins(survey.lmax, bin_width)
        _require_resolved(setup, bin_width)
        reference = to_dl(survey.theory[: survey.l_top + 1])
        averaging = self.bins.matrix(survey.l_top)
        solution = self.solve(forms, band_members(setup, self.bins))[: len(self.bins)]
        self._weights = (averaging @ reference)[:, None] * solution
        self._noise_bias = forms.noise_bias
        self._windows = np.zeros_like(averaging)
        self._windows[:, 2:] = self._weights @ forms.response[:, :-1] / reference[2:]

        # The sky's own scatter about the theory is no error about the sky's own spectrum.
        scatter = (reference * cosmic_variance_fraction(np.arange(len(reference)))) ** 2
        shared = (self._windows * scatter) @ averaging.T
        covariance = self._weights @ forms.covariance @ self._weights.T
        total = covariance.sum(axis=0)
        own_scatter = shared + shared.T - (averaging * scatter) @ averaging.T
        self._total_variance = np.diagonal(covariance, axis1=1, axis2=2)
        self._own_scatter = np.diag(own_scatter)
        self._correlation = to_correlation(total - own_scatter)

    @abstractmethod
    def solve(self, forms: Forms, members: Array) -> Array:
        """Return the matrix from the forms to the binned bands, given `band_members`."""

    @abstractmethod
    def measure(self, observation: Observation) -> Array:
        """Return each sky's forms."""

    def estimate(self, observation: Observation) -> Estimate:
        """Estimate each sky's spectrum. Negative values are kept: clipping would bias the mean."""
        dl = (self.measure(observation) - self._noise_bias) @ self._weights.T
        amplitude = observation.filtered.amplitude_near(self.bins.ell)
        noise, cross, sky = self._total_variance
        variance = noise + amplitude * cross + amplitude**2 * (sky - self._own_scatter)
        return gaussian_estimate(
            self.name,
            self.bins,
            dl,
            np.sqrt(variance.clip(0)),
            observation,
            correlation=self._correlation,
            windows=self._windows,
        )


def band_members(setup: Setup, bins: Bins) -> Array:
    """Return which bands (columns) are in each bin (rows).

    After `bins` come bins as wide for the multipoles above lmax, and last the leak.
    """
    survey = setup.survey
    width = int(bins.hi[0] - bins.lo[0] + 1)
    above = make_bins(survey.l_top, min(width, survey.l_top - 1), start=survey.lmax + 1)
    extra = above.members(survey.l_top)[survey.lmax - 1 :]
    members = np.pad(np.vstack([bins.members(survey.l_top), extra])[:, 2:], (0, 1))
    members[-1, -1] = True
    return members.astype(float)


def _is_resolved(setup: Setup, width: int) -> bool:
    bins = make_bins(setup.survey.lmax, width)
    members = band_members(setup, bins)[: len(bins)]
    overlap = to_correlation(members @ setup.optimal.response @ members.T)
    inflation = np.diag(np.linalg.inv(overlap + _RIDGE * np.eye(len(overlap))))
    return bool(inflation.max() < _LARGEST_INFLATION)


def _require_resolved(setup: Setup, width: int) -> None:
    if not _is_resolved(setup, width):
        # One bin over all multipoles is always resolved.
        enough = next(w for w in range(width, setup.survey.lmax) if _is_resolved(setup, w))
        raise InputError(
            f"the mask keeps {setup.survey.f_sky:.0%} of the sky, on which multipoles in bins of "
            f"{width} cannot be told apart: use --bin-width {enough}"
        )
