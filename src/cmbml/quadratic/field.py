"""Estimating and simulating the potentials of a described field, with error bands."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.quadratic.bias import exact_bias, fast_bias
from cmbml.quadratic.coverage import Coverage, as_field
from cmbml.quadratic.description import FieldDescription
from cmbml.quadratic.estimator import QuadraticEstimator
from cmbml.quadratic.grid import Grid, gaussian_beam
from cmbml.quadratic.hidden import hidden_variance
from cmbml.quadratic.patch import Patch
from cmbml.quadratic.simulate import Modulator, observe

_EXACT_BIAS_MODES = 24


@dataclass(frozen=True, eq=False)
class FieldResult:
    """What `estimate_field` found. Maps are (*potential_shape, *shape)."""

    patch: Patch
    coefficients: Array
    description: FieldDescription

    @cached_property
    def prior(self) -> Array | None:
        """The potentials' densities on the estimator's grid, if the description has them."""
        return self.description.prior(self.patch.estimator.model.grid)

    @cached_property
    def potential(self) -> Array:
        """The unfiltered estimate of φ, from its lowest mode up to `lmax`."""
        return self.patch.to_map(self.coefficients)

    @cached_property
    def bias_density(self) -> Array | None:
        """The density of the second-order bias, on the estimator's modes; None without a prior."""
        if self.prior is None:
            return None
        estimator = self.patch.estimator
        if estimator.model.is_locally_invariant:
            return fast_bias(estimator, self.prior)
        return _interpolated_bias(estimator, self.prior)

    @cached_property
    def error(self) -> Array:
        """The rms error of `potential` at each pixel, about φ less its mean.

        It holds the noise and, given a prior, the second-order bias and the part of φ that lies
        past `lmax` or that edges and holes hide.
        """
        patch, prior = self.patch, self.prior
        if prior is None or self.bias_density is None:
            return np.sqrt(patch.noise_variance)
        grid = patch.estimator.model.grid
        density, hidden = grid.resize(self.bias_density), np.zeros(())
        if patch.mask.min() < 1:
            hidden = hidden_variance(patch, self.description)
        else:
            density = density + prior * (grid.radius > 0) * ~grid.resize(patch.estimator.estimated)
        even = np.expand_dims(grid.total(density) / grid.volume, grid.axes)
        return np.sqrt(patch.noise_variance + even + hidden)

    @property
    def rings(self) -> dict[str, Array]:
        """Spectra of φ: those of `Patch.ring_spectra`, and the ``bias`` if there is a prior."""
        return self.patch.ring_spectra(self.coefficients, prior=self.prior, bias=self.bias_density)


def field_estimator(
    description: FieldDescription, grid: Grid, noise_rms: float | None = None
) -> QuadraticEstimator:
    """Return the estimator of a described field on `grid`; `noise_rms` overrides its own."""
    model, prior = description.model(grid), description.prior(grid)
    kmin, kmax, lmax = description.band(grid)
    marginal = None
    if description.marginal and prior is not None and model.is_locally_invariant:
        from cmbml.quadratic.marginal import marginal_density

        marginal = marginal_density(model, prior)
    return QuadraticEstimator(
        model,
        kmin=kmin,
        kmax=kmax,
        lmax=lmax,
        noise=grid.white_density(description.noise_rms if noise_rms is None else noise_rms),
        beam=gaussian_beam(grid, description.beam_fwhm),
        marginal=marginal,
    )


def estimate_field(
    field: Array, description: FieldDescription, coverage: Coverage | None = None
) -> FieldResult:
    """Estimate the potentials of one field. A noise map overrides the description's noise."""
    field = as_field(field)
    coverage, grid = coverage or Coverage(), description.grid(field.shape)
    kmax = description.band(grid)[1]
    coverage.check(field)
    noise_rms = coverage.noise_rms(description.noise_rms)
    signal = description.spectrum.density(grid.radius, grid.ndim)
    density = signal * gaussian_beam(grid, description.beam_fwhm) ** 2
    grid = coverage.analysis_grid(grid, field, density + grid.white_density(noise_rms), kmax)
    patch = Patch(field_estimator(description, grid, noise_rms), field, coverage)
    return FieldResult(patch, patch.coefficients(field), description)


def simulate_field(description: FieldDescription, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw potentials from their priors, and return the observed field and the potentials."""
    grid = None if description.shape is None else description.grid(description.shape)
    prior = None if grid is None else description.prior(grid)
    if grid is None or prior is None:
        raise InputError("to be simulated, a model needs a shape, and a prior for each potential")
    potential = grid.draw(prior * (grid.radius > 0), rng)
    field = Modulator(description.model(grid), potential).draw(rng)
    beam = gaussian_beam(grid, description.beam_fwhm)
    return observe(grid, field, beam, description.noise_rms, rng), grid.inverse(potential)


def _interpolated_bias(estimator: QuadraticEstimator, prior: Array) -> Array:
    """Compute the exact bias at some modes along the longest axis, and interpolate in |l|."""
    modes = estimator.modes
    axis = int(np.argmax(modes.extent))
    highest = max(1, modes.reach(estimator.lmax)[axis])
    numbers = np.unique(np.geomspace(1, highest, _EXACT_BIAS_MODES).astype(int))
    along_axis = [tuple(int(j) * (i == axis) for i in range(modes.ndim)) for j in numbers]
    density = exact_bias(estimator, prior, along_axis).reshape(-1, len(numbers))
    logarithms = np.log(np.maximum(density, np.finfo(float).tiny))
    rows = [np.interp(modes.radius / modes.fundamental[axis], numbers, row) for row in logarithms]
    return np.exp(rows).reshape(estimator.variance().shape) * estimator.estimated
