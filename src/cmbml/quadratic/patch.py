"""The quadratic estimate on a real patch: with edges, holes or uneven noise."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.progress import track
from cmbml.quadratic.coverage import Coverage
from cmbml.quadratic.estimator import QuadraticEstimator
from cmbml.quadratic.fill import Filler
from cmbml.quadratic.simulate import taylor_term

_PROBED_MODES = 2000  # enough to measure the response to about 1%
_FULL_WEIGHT_POWER = 16  # the mask to this power picks out its top, also if it has no plateau
_RINGS = 24
_STREAM = 1  # keeps the simulations independent of a field that was drawn from the same seed


class Patch:
    """Fills a field's holes, estimates, subtracts the mean field and restores unit response.

    A periodic field with no mask, noise map or simulations of its own needs none of this, and
    gets the plain estimate.

    Parameters
    ----------
    estimator
        Its grid may be larger than the fields'; the extra pixels are one more hole.
    example, coverage
        A field, whose power is checked before the costly simulations, and how it was observed.
    power_tolerance
        A field is refused if its power in the band is off the model's by more than this factor.

    Attributes
    ----------
    mask
        The weights, on the estimator's grid.
    simulations
        How many went into the mean field.
    mean_field
        The mean raw estimate when there is no potential, on `estimator.modes`.
    response
        The factor by which holes lower the raw estimate of each potential where the mask is 1.
    noise_density
        The estimate's noise, mode by mode: N0, or what the simulations gave.
    noise_variance
        The same, pixel by pixel.
    """

    def __init__(
        self,
        estimator: QuadraticEstimator,
        example: Array,
        coverage: Coverage,
        *,
        power_tolerance: float = 3.0,
    ) -> None:
        self.estimator = estimator
        self.shape = shape = example.shape
        self._grid, self._modes = estimator.model.grid, estimator.modes
        self._window: tuple[Any, ...] = (..., *map(slice, shape))
        self._rng = np.random.default_rng([coverage.seed, _STREAM])
        self.mask = self.pad(coverage.weights(shape))
        self._noise_map = coverage.noise_map
        # Power outside the band is never trusted to be lower than the lowest inside it.
        floor = self._modes.resize(estimator.data_density)[estimator.band].min()
        self._filler = Filler(self._grid, self.mask, np.maximum(estimator.data_density, floor))
        count = float(self._modes.total(estimator.band))
        self._power_tolerance = power_tolerance * math.exp(5 * math.sqrt(2 / count))

        self.simulations, self._power = 0, count / self._modes.volume
        self.noise_density = estimator.variance()
        self.mean_field = np.zeros(self.noise_density.shape, complex)
        self.response = np.ones(self.noise_density.shape[: -len(shape)] + (1,) * len(shape))
        total = self._modes.total(self.noise_density) / self._modes.volume
        self.noise_variance = np.multiply.outer(total, np.ones(shape))
        uneven = self._noise_map is not None or isinstance(coverage.simulations, np.ndarray)
        if uneven or self.mask.min() < 1:
            self._power = sum(self._band_power(self._filter(self._draw())) for _ in range(2)) / 2
            self._raw("the field", example)
            self._calibrate(coverage.simulations)

    @property
    def kept(self) -> Array:
        """True at the fields' pixels that are not holes."""
        return self.crop(self.mask) > 0

    @property
    def extent(self) -> Array:
        """The lengths of the fields' sides."""
        return np.array(self._grid.extended(self.shape).extent)

    def coefficients(self, field: Array) -> Array:
        """Return the estimate's spectrum for one field, on `estimator.modes`."""
        return (self._raw("the field", field) - self.mean_field) / self.response

    def estimate(self, field: Array) -> Array:
        """Return the estimate for one field, (*potential_shape, *shape)."""
        return self.to_map(self.coefficients(field))

    def to_map(self, spectra: Array) -> Array:
        """Transform spectra on the estimator's grid, or on its modes, to the fields' pixels."""
        return self.crop(self._grid.inverse(spectra))

    def crop(self, fields: Array) -> Array:
        """Drop the padding from fields on the estimator's grid."""
        return fields[self._window]

    def pad(self, fields: Array) -> Array:
        """Put fields, (..., *shape), on the estimator's grid, with zeros in the padding."""
        ndim = self._grid.ndim
        if fields.shape[-ndim:] != self.shape:
            raise InputError(f"the field has shape {fields.shape}, not {self.shape}")
        padded = np.zeros(fields.shape[:-ndim] + self._grid.shape)
        padded[self._window] = fields
        return padded

    def fill(self, field: Array) -> Array:
        """Return a field on the estimator's grid, less its mean, with its holes filled."""
        if field.ndim != self._grid.ndim:
            raise InputError(f"a patch takes one field at a time, but the shape is {field.shape}")
        return self._filler.fill(self.pad(field))

    def wiener(self, prior: Array) -> Array:
        """Return the Wiener factor for potentials of density `prior`, given the noise found."""
        band = self._probe_band()
        ratio = self.noise_density[..., band] / self.estimator.variance()[..., band]
        return self.estimator.wiener(prior / ratio.mean(axis=-1).reshape(self.response.shape))

    def ring_spectra(self, coefficients: Array, **others: Array | None) -> dict[str, Array]:
        """Average densities over rings of frequency; each is (*potential_shape, rings).

        The keys are ``frequency``, ``power`` (of the estimate), ``n0`` (the analytic noise of a
        periodic, even field), ``noise`` (of this one), and those of `others` that are not None.
        """
        modes, estimator = self._modes, self.estimator
        step = modes.fundamental.min()
        edges = np.unique(np.geomspace(1, estimator.lmax / step + 1, _RINGS + 1).round() - 0.5)
        densities = {
            "frequency": np.broadcast_to(modes.radius, coefficients.shape),
            "power": modes.power(coefficients) / np.mean(self.mask**4),
            "n0": estimator.variance(),
            "noise": self.noise_density,
        } | {name: modes.resize(other) for name, other in others.items() if other is not None}
        rings = modes.profile(np.stack(list(densities.values())), edges * step, estimator.estimated)
        filled = np.isfinite(rings.reshape(-1, len(edges) - 1)[0])
        return dict(zip(densities, rings[..., filled], strict=True))

    def _filter(self, field: Array) -> Array:
        return self.estimator.filter(self._filler.taper(self.fill(field)))

    def _band_power(self, filtered: Array) -> float:
        """Sum, over the band, the data's power divided by the density that the model expects."""
        weight = self.estimator.weight
        ratio = np.abs(filtered) ** 2 / np.where(weight > 0, weight, 1)
        return float(self._modes.total(ratio) / self._modes.volume)

    def _raw(self, name: str, field: Array) -> Array:
        filtered = self._filter(field)
        ratio = self._band_power(filtered) / self._power
        if not 1 / self._power_tolerance < ratio < self._power_tolerance:
            raise InputError(
                f"{name} has {ratio:.3g} times the power that the model expects in the band; "
                "check the unit, the pixel size, the beam, the noise level and the mask"
            )
        return self.estimator.pair(filtered)

    def _draw(self) -> Array:
        """Simulate a field that has no potential."""
        estimator = self.estimator
        if self._noise_map is None:
            return self.to_map(self._grid.draw(estimator.data_density, self._rng))
        signal = self._grid.draw(np.maximum(estimator.data_density - estimator.noise, 0), self._rng)
        noise_rms = np.where(self.kept, self._noise_map, 0)
        return self.to_map(signal) + noise_rms * self._rng.standard_normal(self.shape)

    def _calibrate(self, simulations: int | Array) -> None:
        fields: Iterable[Array]
        if isinstance(simulations, np.ndarray):
            count, fields = len(simulations), simulations
        else:
            count, fields = simulations, (self._draw() for _ in range(simulations))
        power, squares = np.zeros_like(self.noise_density), np.zeros_like(self.noise_variance)
        for number, field in enumerate(track(fields, "Mean field", count), 1):
            raw = self._raw(f"simulation {number}", field)
            self.mean_field += raw / count
            power += self._modes.power(raw) / count
            squares += self.to_map(raw) ** 2 / count
        self.simulations, self.response = count, self._measure_response()
        # The mean field's own noise is 1/count of one field's, and is subtracted with it.
        scale = (count + 1) / (count - 1) / self.response**2
        power -= self._modes.power(self.mean_field)
        self.noise_density = scale * power / np.mean(self.mask**4)
        self.noise_variance = scale * (squares - self.to_map(self.mean_field) ** 2)

    def _probe_band(self) -> Array:
        """Select the potential's large scales, where it is measured best."""
        estimated, radius = self.estimator.estimated, self._modes.radius
        return estimated & (radius <= max(self.estimator.kmax / 8, 4 * radius[estimated].min()))

    def _measure_response(self) -> Array:
        """Compare the first-order response to smooth potentials with a periodic field's.

        Dividing by the root of N0 makes the estimate nearly local, as the convergence is for
        lensing, so that the two can be compared at the pixels of full weight.
        """
        if self.mask.min() == 1:
            return self.response
        estimator, model, grid = self.estimator, self.estimator.model, self._grid
        band = self._probe_band()
        whiten = 1 / np.sqrt(np.where(estimator.estimated, estimator.variance(), np.inf))
        weight = (self.mask / self.mask.max()) ** _FULL_WEIGHT_POWER
        probes = np.clip(_PROBED_MODES / (self._modes.total(band) * weight.mean()), 2, 32)
        cross, auto = np.zeros_like(self.response), np.zeros_like(self.response)
        for _ in track(range(int(probes)), "Response"):
            theta = model.theta(self._modes.draw(estimator.variance() * band, self._rng))
            spectrum = grid.draw(model.density, self._rng)
            terms = [taylor_term(model, spectrum, theta, order) for order in (0, 1)]
            fields = grid.convolve(np.stack(terms), estimator.beam)
            ideal = grid.inverse(whiten * band * estimator.pair(*estimator.filter(fields)))
            masked = grid.inverse(whiten * estimator.pair(*map(self._filter, self.crop(fields))))
            cross += np.sum(weight * ideal * masked, grid.axes, keepdims=True)
            auto += np.sum(weight * (self.mask * ideal) ** 2, grid.axes, keepdims=True)
        return cross / auto
