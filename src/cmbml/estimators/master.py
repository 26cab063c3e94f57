"""MASTER: the masked map's spectrum, decoupled (Hivon et al. 2002)."""

import numpy as np

from cmbml.arrays import Array
from cmbml.estimators.unbiased import Unbiased
from cmbml.sky.forms import Forms
from cmbml.sky.harmonics import FIRST_SKY_MODE, sum_by_ell
from cmbml.sky.observation import Observation
from cmbml.sky.setup import Setup


class Master(Unbiased):
    """Inverts the coupling matrix, which here is an exact sum over pixels."""

    name = "master"

    def __init__(self, setup: Setup, bin_width: int = 1) -> None:
        super().__init__(setup, setup.pseudo, bin_width)

    def solve(self, forms: Forms, members: Array) -> Array:
        """Invert the binned coupling matrix, with the leak following the bands above lmax."""
        shapes = members[:-1].copy()
        brightness = shapes[len(self.bins) :] @ forms.response.sum(axis=0)
        shapes[len(self.bins) :, -1] = brightness / brightness.sum()
        # Each multipole counts alike within its bin, as in a mean of D_ℓ.
        binning = members[:-1, :-1] / forms.mean
        return np.linalg.solve(binning @ forms.response @ shapes.T, binning)

    def measure(self, observation: Observation) -> Array:
        """Return (2ℓ+1) times the masked maps' spectra."""
        modes = observation.cleaned[:, FIRST_SKY_MODE : (observation.setup.survey.l_top + 1) ** 2]
        return sum_by_ell(np.square(modes, dtype=float), lmin=2)
