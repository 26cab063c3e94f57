"""Hu and Okamoto's estimate of flat-sky lensing from temperature, as one `Model`.

The potential of that model is the convergence, ``κ = -∇²φ / 2``. Angles are in radians, so a
frequency is a multipole, and temperatures are in µK.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.quadratic.coverage import Coverage, as_field
from cmbml.quadratic.estimator import QuadraticEstimator, check_band
from cmbml.quadratic.grid import Grid, check_shape, gaussian_beam
from cmbml.quadratic.model import Model, gradient
from cmbml.quadratic.patch import Patch
from cmbml.quadratic.simulate import Modulator, observe, warp
from cmbml.quadratic.spectra import LensingSpectra, at_multipoles, default_spectra

ARCMIN = math.pi / 10800
_MAX_SIDE_DEGREES = 180
_POWER_TOLERANCE = 1.5  # the CMB's spectrum is known well


@dataclass(frozen=True, eq=False)
class Instrument:
    """Square pixels, white noise, and a Gaussian beam or a table `beam` of B_ℓ from ℓ = 0."""

    pixel_arcmin: float
    noise_uk_arcmin: float = 0.0
    fwhm_arcmin: float = 0.0
    beam: Array | None = None

    def __post_init__(self) -> None:
        if not 1e-3 <= self.pixel_arcmin <= 600:
            raise InputError(f"pixel_arcmin must be from 0.001 to 600, not {self.pixel_arcmin:g}")
        for name in ("noise_uk_arcmin", "fwhm_arcmin"):
            if not 0 <= getattr(self, name) < 1e6:
                raise InputError(f"{name} must be from 0 to 1e6, not {getattr(self, name):g}")
        if self.beam is not None and self.fwhm_arcmin:
            raise InputError("give the beam as a width or as a table, not both")

    @property
    def pixel_noise(self) -> float:
        """The noise of one pixel, in µK."""
        return self.noise_uk_arcmin / self.pixel_arcmin

    def grid(self, shape: tuple[int, ...]) -> Grid:
        """Return the grid of a map of this shape."""
        if len(shape) != 2:
            raise InputError(f"a temperature map has 2 axes, but the shape is {shape}")
        check_shape(shape)
        if max(shape) * self.pixel_arcmin > _MAX_SIDE_DEGREES * 60:
            raise InputError(
                f"{max(shape)} pixels of {self.pixel_arcmin:g} arcminutes are no flat patch of "
                "sky; check the pixel size"
            )
        return Grid(shape, tuple(n * self.pixel_arcmin * ARCMIN for n in shape))

    def transfer(self, grid: Grid) -> Array:
        """Return the beam at each mode of a grid."""
        if self.beam is None:
            return gaussian_beam(grid, self.fwhm_arcmin * ARCMIN)
        return at_multipoles(self.beam, grid.radius)


@dataclass(frozen=True, eq=False)
class LensingResult:
    """What `reconstruct` found. Each map is on the pixels of the input, and made when asked for."""

    patch: Patch
    temperature: Array
    coefficients: Array
    prior: Array

    @cached_property
    def kappa(self) -> Array:
        """The unfiltered convergence."""
        return self.patch.to_map(self.coefficients)

    @cached_property
    def wiener_coefficients(self) -> Array:
        """The spectrum of the Wiener-filtered convergence."""
        return self.coefficients * self.patch.wiener(self.prior)

    @property
    def potential(self) -> Array:
        """The Wiener-filtered potential φ, in square radians."""
        return self.patch.to_map(
            self.wiener_coefficients * to_potential(self.patch.estimator.modes)
        )

    @property
    def delensed(self) -> Array:
        """The map with the Wiener-filtered deflection undone; NaN in the holes.

        Only the Wiener-filtered CMB is moved, since the noise was never lensed.
        """
        patch, estimator = self.patch, self.patch.estimator
        grid, total = estimator.model.grid, estimator.data_density
        share = 1 - estimator.noise / np.where(total > 0, total, 1)
        cmb = grid.forward(patch.fill(self.temperature)) * share * grid.paired
        moved = warp(grid, cmb, -estimator.model.theta(self.wiener_coefficients))
        change = patch.crop(moved) - patch.to_map(cmb)
        return np.where(patch.kept, self.temperature + change, np.nan)

    @property
    def rings(self) -> dict[str, Array]:
        """Spectra of κ; see `Patch.ring_spectra`."""
        return self.patch.ring_spectra(self.coefficients, prior=self.prior)


def lensing_model(grid: Grid, cl: Array) -> Model:
    """Return ``T(x + ∇φ)`` for a temperature spectrum `cl`, with κ as the potential."""
    return Model(
        grid, at_multipoles(cl, grid.radius), gradient(grid), gradient(grid) * to_potential(grid)
    )


def lensing_estimator(
    grid: Grid, instrument: Instrument, lensed_cl: Array, *, lmin: float, lmax: float
) -> QuadraticEstimator:
    """Return the estimator of κ up to `lmax` from the multipoles `lmin` to `lmax` of a map."""
    _check_tables(instrument, lensed_cl, lmax)
    return QuadraticEstimator(
        lensing_model(grid, lensed_cl),
        kmin=lmin,
        kmax=lmax,
        noise=grid.white_density(instrument.pixel_noise),
        beam=instrument.transfer(grid),
    )


def reconstruct(
    temperature: Array,
    instrument: Instrument,
    *,
    lmin: float,
    lmax: float,
    coverage: Coverage | None = None,
    spectra: LensingSpectra | None = None,
) -> LensingResult:
    """Estimate the lensing of one map in µK, from its multipoles `lmin` to `lmax`.

    A noise map in `coverage` takes the place of the instrument's noise level.
    """
    coverage, spectra = coverage or Coverage(), spectra or default_spectra()
    temperature = as_field(temperature)
    grid = instrument.grid(temperature.shape)
    check_band(grid, lmin, lmax, lmax)
    coverage.check(temperature)
    pixel_noise = coverage.noise_rms(instrument.pixel_noise)
    instrument = replace(instrument, noise_uk_arcmin=pixel_noise * instrument.pixel_arcmin)
    density = at_multipoles(spectra.lensed, grid.radius) * instrument.transfer(grid) ** 2
    grid = coverage.analysis_grid(
        grid, temperature, density + grid.white_density(pixel_noise), lmax
    )
    estimator = lensing_estimator(grid, instrument, spectra.lensed, lmin=lmin, lmax=lmax)
    patch = Patch(estimator, temperature, coverage, power_tolerance=_POWER_TOLERANCE)
    prior = at_multipoles(spectra.convergence, estimator.modes.radius)
    return LensingResult(patch, temperature, patch.coefficients(temperature), prior)


@dataclass(frozen=True, eq=False)
class LensedSky:
    """A simulated periodic patch. Both temperature maps have the same beam and the same noise."""

    kappa: Array
    lensed: Array
    unlensed: Array


def simulate_lensing(
    shape: tuple[int, ...],
    instrument: Instrument,
    rng: np.random.Generator,
    spectra: LensingSpectra | None = None,
) -> LensedSky:
    """Draw a convergence and a CMB, lens the CMB to all orders, and observe it."""
    spectra, grid = spectra or default_spectra(), instrument.grid(shape)
    model = lensing_model(grid, spectra.unlensed)
    kappa = draw_convergence(grid, spectra, rng)
    cmb = grid.draw(model.density, rng)
    skies = np.stack([Modulator(model, kappa)(cmb), grid.inverse(cmb)])
    observed = observe(grid, skies, instrument.transfer(grid), instrument.pixel_noise, rng)
    return LensedSky(grid.inverse(kappa), *observed)


def draw_convergence(grid: Grid, spectra: LensingSpectra, rng: np.random.Generator) -> Array:
    """Draw the spectrum of a Gaussian κ."""
    return grid.draw(at_multipoles(spectra.convergence, grid.radius) * grid.paired, rng)


def to_potential(grid: Grid) -> Array:
    """Return ``φ_ℓ / κ_ℓ``."""
    return 2 / np.where(grid.radius > 0, grid.radius, np.inf) ** 2


def _check_tables(instrument: Instrument, lensed_cl: Array, lmax: float) -> None:
    for name, table in (("temperature spectrum", lensed_cl), ("beam", instrument.beam)):
        if table is not None and len(table) - 1 < lmax:
            raise InputError(
                f"the {name} stops at ℓ = {len(table) - 1}; lower lmax ({lmax:g}) to that, "
                "or give a longer table"
            )
