"""Whether a map can be a sky of its survey: do the stated unit, beam and noise fit it?"""

from dataclasses import dataclass

import numpy as np

from cmbml.arrays import Array
from cmbml.sky.observation import Observation

CHI2_RANGE = (0.33, 3.0)


@dataclass(frozen=True, eq=False)
class Goodness:
    """Each map's goodness of fit."""

    chi2_dof: Array
    trend: Array

    @property
    def fits(self) -> Array:
        """Whether each map passes."""
        return (CHI2_RANGE[0] < self.chi2_dof) & (self.chi2_dof < CHI2_RANGE[1])

    def refusal(self, index: int) -> str | None:
        """Return why a map cannot be this survey's sky, or None if it can."""
        return None if self.fits[index] else f"χ²/dof is {self.chi2_dof[index]:.3g}"


def goodness_of_fit(observation: Observation) -> Goodness:
    """Compare each map with the survey's reference sky."""
    whitened = observation.filtered.whitened
    chi2 = np.vecdot(whitened, whitened).astype(float) / observation.setup.dof
    return Goodness(chi2, np.zeros_like(chi2))
