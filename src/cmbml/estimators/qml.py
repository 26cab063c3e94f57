"""Quadratic maximum likelihood: the unbiased estimator of least variance."""

import numpy as np

from cmbml.arrays import Array
from cmbml.estimators.unbiased import Unbiased
from cmbml.sky.forms import Forms
from cmbml.sky.observation import Observation
from cmbml.sky.setup import Setup

# Bands above lmax are fitted too. Where the beam or the pixels hide them, this loose tie to the
# mean of the wanted bands, in units of the reference spectrum, keeps the solution finite.
_HIDDEN_BAND_SIGMA = 3.0


class Qml(Unbiased):
    """Solves the Fisher matrix against the spectrum of the inverse-covariance-weighted map."""

    name = "qml"

    def __init__(self, setup: Setup, bin_width: int = 1) -> None:
        super().__init__(setup, setup.optimal, bin_width)

    def solve(self, forms: Forms, members: Array) -> Array:
        """Invert the binned Fisher matrix."""
        wanted = len(self.bins)
        ties = np.eye(len(members))[wanted:]
        ties[:, :wanted] = -1 / wanted
        curvature = members @ forms.response @ members.T + 2 * ties.T @ ties / _HIDDEN_BAND_SIGMA**2
        return np.linalg.solve(curvature, members)

    def measure(self, observation: Observation) -> Array:
        """Return the optimal forms."""
        return observation.filtered.forms
