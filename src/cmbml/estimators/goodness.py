"""A test of whether the stated unit, beam and noise can be those of a map."""

from dataclasses import dataclass

import numpy as np

from cmbml.arrays import Array
from cmbml.sky.observation import Observation
from cmbml.sky.prior import Prior

CHI2_RANGE = (0.33, 3.0)
LARGEST_TREND = 4.5

# A trend that an unusual spectrum could explain is still put down to the beam if it exceeds
# cosmic variance and the small scales, far above the analysed ones, are off in the same direction.
_SUSPECT_TREND = 2.5
_FINE_POWER_FACTOR = 2.0
_SMALL_SCALE_VARIANCE = 8000.0  # µK², of the CMB above ℓ ≈ 200
_LEAK_POSITION = 1.3  # the leak's typical multipole, over l_top
_UNIT_ERROR = 1e3  # in power; the smallest mix-up of units is a million


@dataclass(frozen=True, eq=False)
class Goodness:
    """Each map's goodness of fit to the survey's reference sky.

    Attributes
    ----------
    chi2_dof
        χ² of the masked map over its expected value.
    trend
        The slope of ln(power / reference) against ℓ², in standard deviations of skies from the
        default `Prior`. A wrong Gaussian beam adds such a slope.
    tilted
        Whether the slope is too much for any sky.
    """

    chi2_dof: Array
    trend: Array
    tilted: Array

    @property
    def fits(self) -> Array:
        """Whether each map passes."""
        return (CHI2_RANGE[0] < self.chi2_dof) & (self.chi2_dof < CHI2_RANGE[1]) & ~self.tilted

    def refusal(self, index: int) -> str | None:
        """Return why a map cannot be this survey's sky, or None if it can."""
        if self.fits[index]:
            return None
        chi2, trend = self.chi2_dof[index], self.trend[index]
        if chi2 == 0:
            cause = "it is zero wherever the mask keeps it, so the mask may be inverted"
        elif self.tilted[index] and chi2 > 1 / _UNIT_ERROR and trend > 0:
            cause = (
                "it has too much small-scale power, so the beam is probably narrower than stated, "
                "the noise higher, or the pixel ordering wrong"
            )
        elif not 1 / _UNIT_ERROR < chi2 < _UNIT_ERROR:
            cause = (
                f"its values are {np.sqrt(chi2):.1g} times those of the CMB in µK, "
                "so the unit is probably wrong (see --unit)"
            )
        elif self.tilted[index]:
            cause = (
                "it has too little small-scale power, so the beam is probably wider than stated, "
                "or the noise lower"
            )
        else:
            cause = (
                f"it has too {'much' if chi2 > 1 else 'little'} power: check the unit, the beam, "
                "the noise and the theory, and that the mask covers the foregrounds"
            )
        return f"the map cannot be this survey's sky (χ²/dof {chi2:.3g}): {cause}"


def goodness_of_fit(observation: Observation) -> Goodness:
    """Compare each map's overall power, and its trend with ℓ, with the reference sky's."""
    whitened = observation.filtered.whitened
    chi2 = np.einsum("ij,ij->i", whitened, whitened).astype(float) / observation.setup.dof
    slope, cosmic_sigma, prior_sigma = _slope(observation)
    backed = np.sign(slope) * _fine_excess(observation) > np.log(_FINE_POWER_FACTOR)
    tilted = np.abs(slope) > np.where(
        backed, _SUSPECT_TREND * cosmic_sigma, LARGEST_TREND * prior_sigma
    )
    return Goodness(chi2, slope / prior_sigma, tilted)


def _slope(observation: Observation) -> tuple[Array, float, float]:
    """Return each sky's slope, and its scatter at the reference spectrum and under the prior."""
    setup = observation.setup
    optimal, l_top = setup.optimal, setup.survey.l_top
    # Each form has a mean near the number of modes that it measures.
    used = optimal.mean > 0.5
    mean = optimal.mean[used]
    response = optimal.response[used] / mean[:, None]
    cosmic = optimal.covariance.sum(axis=0)[np.ix_(used, used)] / np.outer(mean, mean)
    scatter = cosmic + Prior().multipole_sigma ** 2 * response @ response.T

    position = np.append(np.arange(2, l_top + 1) / l_top, _LEAK_POSITION) ** 2
    design = np.column_stack([response.sum(axis=1), response @ position])
    sigma = np.sqrt(np.diag(scatter))
    weights = np.linalg.pinv(design / sigma[:, None])[1] / sigma
    log_ratio = np.log((observation.filtered.forms[:, used] / mean).clip(1e-30))
    slope = (log_ratio + np.diag(cosmic) / 2) @ weights
    return slope, np.sqrt(weights @ cosmic @ weights), np.sqrt(weights @ scatter @ weights)


def _fine_excess(observation: Observation) -> Array | float:
    """Return ln(power above l_in / its expected value), or 0 where that tells nothing."""
    setup, survey = observation.setup, observation.setup.survey
    if observation.fine_power is None or survey.l_in > 2 * survey.nside:
        return 0.0
    seen = observation.fine_power.clip(1e-30) / observation.filtered.amplitude
    # A narrow beam also passes sky beyond the model's band limit: at most this much.
    beyond = 4 * np.pi * survey.mean_weight * survey.transfer[-1] ** 2 * _SMALL_SCALE_VARIANCE
    return np.log(seen / seen.clip(setup.fine_power, setup.fine_power + beyond))
