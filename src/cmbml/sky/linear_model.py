"""The linear model of a survey: d = K a + leak + noise.

`a` holds the sky's real harmonic coefficients up to `l_top`, and `d` those of the masked map up to
`l_in`. The leak is the sky above `l_top`, which the mask scatters down.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cmbml import progress
from cmbml.arrays import Array
from cmbml.sky.coupling import coupling_columns, coupling_matrix
from cmbml.sky.harmonics import FIRST_SKY_MODE, mode_ell
from cmbml.sky.survey import Survey
from cmbml.threads import map_threads

_SHARES = 16  # of the leak's modes; more would take less memory and more time


@dataclass(frozen=True, eq=False)
class LinearModel:
    """The matrices of the model, all square in the modes of `d`.

    Attributes
    ----------
    coupling
        The mask's coupling of modes, W.
    leak
        The covariance of the leak at the reference spectrum, in µK².
    white
        The covariance of masked white noise of unit power.
    """

    survey: Survey
    coupling: Array
    leak: Array
    white: Array

    @cached_property
    def signal(self) -> Array:
        """K √C_ℓ: what a unit-variance sky mode, from ℓ = 2 to `l_top`, adds to `d`."""
        ell = mode_ell(self.survey.l_top, lmin=2)
        amplitude = self.survey.transfer * np.sqrt(self.survey.theory)
        return self.coupling[:, FIRST_SKY_MODE : FIRST_SKY_MODE + len(ell)] * amplitude[ell]

    @cached_property
    def sky_covariance(self) -> Array:
        """The covariance of `d` at the reference spectrum, without noise."""
        return self.signal @ self.signal.T + self.leak


def build_linear_model(survey: Survey) -> LinearModel:
    """Compute a survey's linear model. It takes a few seconds at lmax = 32."""
    coupling = coupling_matrix(survey.mask, survey.l_in)
    white = coupling if survey.is_binary else coupling_matrix(survey.mask**2, survey.l_in)
    return LinearModel(survey, coupling, _leak_covariance(survey), white)


def _leak_covariance(survey: Survey) -> Array:
    size = (survey.l_in + 1) ** 2
    covariance = np.zeros((size, size))
    if survey.sky_lmax <= survey.l_in:
        return covariance
    amplitude = survey.transfer * np.sqrt(survey.theory)
    columns = coupling_columns(survey.mask, survey.l_in, survey.sky_lmax)

    def share(orders: range) -> Array:
        parts = (columns(order, survey.l_in + 1) for order in orders)
        factor = np.vstack([values * amplitude[ell, None] for ell, values in parts])
        return factor.T @ factor

    shares = [range(first, 2 * survey.sky_lmax + 1, _SHARES) for first in range(_SHARES)]
    description = "Coupling the mask to small scales"
    for part in progress.track(map_threads(share, shares), description, _SHARES):
        covariance += part
    return covariance
