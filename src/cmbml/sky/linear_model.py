"""The linear model of a survey: d = K a + leak + noise.

`a` holds the sky's real harmonic coefficients up to `l_top`, and `d` those of the masked map up to
`l_in`. The leak is the sky above `l_top`, which the mask scatters down.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from cmbml import progress
from cmbml.arrays import Array
from cmbml.sky.coupling import coupling_columns, coupling_matrix
from cmbml.sky.harmonics import FIRST_SKY_MODE, mode_ell
from cmbml.sky.survey import Survey

_ORDERS_AT_ONCE = 32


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
    amplitude = (survey.transfer * np.sqrt(survey.theory))[mode_ell(survey.sky_lmax)]
    parts = (
        columns[positions >= size] * amplitude[positions[positions >= size], None]
        for positions, columns in coupling_columns(survey.mask, survey.l_in, survey.sky_lmax)
    )
    groups = range(0, 2 * survey.sky_lmax + 1, _ORDERS_AT_ONCE)
    for _ in progress.track(groups, "Coupling the mask to small scales"):
        columns = np.vstack(list(islice(parts, _ORDERS_AT_ONCE)))
        covariance += columns.T @ columns
    return covariance
