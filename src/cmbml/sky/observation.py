"""Masked maps, reduced to what the estimators read."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from propcache import cached_property  # Python 3.11's own makes all threads wait on one lock

from cmbml.arrays import Array
from cmbml.sky.harmonics import FIRST_SKY_MODE, power, sum_by_ell
from cmbml.sky.setup import Setup
from cmbml.sky.transform import masked_transform

_SMALLEST_AMPLITUDE = 0.05
# A map's energy over its sky's. A louder monopole or dipole would drown the sky in rounding.
_LOUDEST_IN_SINGLE_PRECISION = 100
_NEARBY = 5  # multipoles: few enough to follow a tilt, and enough to average out their scatter


@dataclass(frozen=True, eq=False)
class Filtered:
    """Optimally filtered skies, from their whitened data u with shape (n, len(setup.leak))."""

    setup: Setup
    whitened: Array

    @cached_property
    def wiener(self) -> Array:
        """Each sky's Wiener-filtered modes from ℓ = 2, in units of the reference √C_ℓ."""
        return self.whitened @ self.setup.signal

    @cached_property
    def forms(self) -> Array:
        """Each sky's optimal quadratic forms: one for each ℓ from 2, and one for the leak."""
        leak = np.square(self.whitened) @ self.setup.leak
        return np.column_stack([sum_by_ell(np.square(self.wiener), lmin=2), leak]).astype(float)

    @cached_property
    def amplitude(self) -> Array:
        """Each sky's overall power, relative to the reference spectrum."""
        return self._amplitude(np.ones(self.forms.shape[1]))

    def amplitude_near(self, ell: Array) -> Array:
        """Return each sky's power around each of `ell`, relative to the reference spectrum."""
        distance = np.arange(2, self.setup.survey.l_top + 2)[:, None] - ell
        return self._amplitude(np.exp(-0.5 * (distance / _NEARBY) ** 2))

    def _amplitude(self, weights: Array) -> Array:
        optimal = self.setup.optimal
        fitted = (self.forms - optimal.noise_bias) @ weights / (optimal.response.sum(1) @ weights)
        return np.maximum(fitted, _SMALLEST_AMPLITUDE)


@dataclass(frozen=True, eq=False)
class Observation:
    """Skies seen through one survey, from the masked maps' coefficients d, shape (n, modes).

    `energy` is each map's Ω Σ mask map², which skies that were never maps do without.
    """

    setup: Setup
    coefficients: Array
    energy: Array | None = None

    def __len__(self) -> int:
        return len(self.coefficients)

    def scaled(self, factor: float) -> "Observation":
        """Return the observation of the maps times `factor`."""
        if factor == 1:
            return self
        energy = None if self.energy is None else self.energy * factor**2
        return Observation(self.setup, self.coefficients * factor, energy)

    @cached_property
    def offsets(self) -> Array:
        """The coefficients of each map's fitted monopole and dipole, with shape (n, 4)."""
        return self.coefficients @ self.setup.offset_fit.T.astype(self.coefficients.dtype)

    @cached_property
    def cleaned(self) -> Array:
        """The coefficients without their monopole and dipole, in single precision."""
        added = self.offsets @ self.setup.offsets.T.astype(self.coefficients.dtype)
        return np.subtract(self.coefficients, added, out=added).astype(np.float32, copy=False)

    @cached_property
    def fine_power(self) -> Array | None:
        """The energy that each map, without its monopole and dipole, has beyond `l_in`."""
        if self.energy is None:
            return None
        low = slice(FIRST_SKY_MODE)
        in_offsets = np.vecdot(self.offsets, self.coefficients[:, low] + self.cleaned[:, low])
        return self.energy - in_offsets - np.vecdot(self.cleaned, self.cleaned)

    @cached_property
    def pseudo_cl(self) -> Array:
        """The masked maps' spectra as `anafast` gives them, (n, l_in + 1): the paper's input."""
        return power(self.cleaned @ self.setup.anafast.T)

    @cached_property
    def filtered(self) -> Filtered:
        """The skies after the optimal filter."""
        return Filtered(self.setup, self.cleaned @ self.setup.whitening.T)


def observe(setup: Setup, maps: Array) -> Observation:
    """Mask and transform RING maps in µK, shape (n, npix). Masked pixels may hold anything."""
    transform = partial(masked_transform, maps, setup.survey.mask, setup.survey.l_in)
    coefficients, energy = transform(np.float32)
    observation = Observation(setup, coefficients, energy)
    if coefficients.dtype == np.float32:
        sky = np.vecdot(observation.cleaned, observation.cleaned)
        if not np.all(energy <= _LOUDEST_IN_SINGLE_PRECISION * sky):
            return Observation(setup, *transform(np.float64))
    return observation
