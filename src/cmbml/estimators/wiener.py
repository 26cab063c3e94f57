"""The exact posterior of a sky's spectrum when the theory behind it is known."""

import numpy as np

from cmbml.estimators.base import Estimate, lognormal_estimate, make_bins, to_correlation
from cmbml.sky.harmonics import FIRST_SKY_MODE, sum_blocks, sum_by_ell
from cmbml.sky.observation import Observation
from cmbml.sky.setup import Setup
from cmbml.sky.theory import to_dl


class Wiener:
    """Fills what the mask hides with the reference spectrum, and so leans towards it.

    The mean and covariance are exact. Intervals are those of the log-normal with these moments.
    """

    name = "wiener"

    def __init__(self, setup: Setup, bin_width: int = 1) -> None:
        survey = setup.survey
        self.bins = make_bins(survey.lmax, bin_width)
        signal = setup.signal[:, : (survey.lmax + 1) ** 2 - FIRST_SKY_MODE].astype(float)
        self._posterior = np.eye(signal.shape[1]) - signal.T @ signal
        per_mode = to_dl(survey.theory)[survey.ell] / (2 * survey.ell + 1)
        self._weights = self.bins.matrix(survey.lmax)[:, 2:] * per_mode
        self._multipoles = [slice(ell**2 - 4, (ell + 1) ** 2 - 4) for ell in survey.ell]
        self._missing = (2 * survey.ell + 1 - setup.optimal.mean[: survey.lmax - 1]).clip(0)
        self._missing_covariance = 2 * sum_blocks(self._posterior**2, lmin=2)

    def estimate(self, observation: Observation) -> Estimate:
        """Return the posterior mean and covariance of each sky's spectrum."""
        mean = observation.filtered.wiener[:, : len(self._posterior)].astype(float)
        dl = (sum_by_ell(mean**2, lmin=2) + self._missing) @ self._weights.T
        cross = [
            sum_by_ell(mean[:, modes] @ self._posterior[modes] * mean, lmin=2)
            for modes in self._multipoles
        ]
        of_sums = 4 * np.stack(cross, axis=1) + self._missing_covariance
        covariance = self._weights @ of_sums @ self._weights.T
        log_variance = np.log1p(np.diagonal(covariance, axis1=1, axis2=2).clip(0) / dl**2)
        return lognormal_estimate(
            self.name,
            self.bins,
            np.log(dl) - log_variance / 2,
            np.sqrt(log_variance),
            observation,
            correlation=to_correlation(covariance),
        )
