"""Least squares from the masked spectrum to the full-sky one: the paper's network, made linear."""

from dataclasses import dataclass

import numpy as np

from cmbml.arrays import Array
from cmbml.estimators.base import Estimate, gaussian_estimate, make_bins, to_correlation
from cmbml.sky.observation import Observation
from cmbml.sky.survey import Survey
from cmbml.sky.theory import to_dl


@dataclass(frozen=True, eq=False)
class Linear:
    """D_ℓ = pseudo_cl @ weights + intercept, with the covariance of its training residuals."""

    weights: Array
    intercept: Array
    covariance: Array
    name: str = "linear"

    def estimate(self, observation: Observation) -> Estimate:
        """Estimate each sky's spectrum."""
        return gaussian_estimate(
            self.name,
            make_bins(observation.setup.survey.lmax),
            observation.pseudo_cl @ self.weights + self.intercept,
            np.sqrt(np.diag(self.covariance)),
            observation,
            correlation=to_correlation(self.covariance),
        )


def fit_linear(survey: Survey, pseudo_cl: Array, cl: Array) -> Linear:
    """Fit the estimator to simulated masked (n, l_in + 1) and full-sky (n, lmax + 1) spectra."""
    inputs = pseudo_cl.shape[1]
    both = np.hstack([pseudo_cl, to_dl(cl)[:, survey.ell]])
    mean, covariance = both.mean(axis=0), np.cov(both, rowvar=False)
    scale = np.sqrt(np.diag(covariance))[:inputs, None]
    cross = covariance[:inputs, inputs:]
    weights = (
        np.linalg.lstsq(to_correlation(covariance[:inputs, :inputs]), cross / scale)[0] / scale
    )
    residual = covariance[inputs:, inputs:] - cross.T @ weights
    return Linear(weights, mean[inputs:] - mean[:inputs] @ weights, residual)
