"""A field model in plain settings, as written in a YAML file."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.quadratic.estimator import check_band
from cmbml.quadratic.grid import Grid, check_shape
from cmbml.quadratic.matern import Matern, cut_locus, transport_phase
from cmbml.quadratic.model import Model, amplitude, curl, gradient, scalar
from cmbml.quadratic.settings import NonNegative, Positive, Settings

_DEFAULT_BAND = 0.9  # of the Nyquist frequency: modulation aliases the modes above it
_XI = {"gradient": gradient, "curl": curl, "scalar": scalar}


class Tabulated(Settings):
    """A spectral density at increasing angular frequencies; zero past the last."""

    k: tuple[NonNegative, ...] = Field(min_length=2)
    values: tuple[Positive, ...]

    @model_validator(mode="after")
    def _check_rows(self) -> Self:
        if len(self.k) != len(self.values) or np.any(np.diff(self.k) <= 0):
            raise ValueError("the frequencies must increase, and each needs one density")
        return self

    def density(self, radius: Array, ndim: int) -> Array:
        """Interpolate the logarithm of the density."""
        return np.exp(np.interp(radius, self.k, np.log(self.values), right=-np.inf))


class Warp(Settings):
    """``g = i k``: the field is displaced by θ."""

    kind: Literal["warp"]


class Transport(Settings):
    """A phase modulation under which the spectrum becomes `target` where θ has the slope `t0`."""

    kind: Literal["transport"]
    target: Matern
    t0: Positive


class Amplitude(Settings):
    """``g = |k|^power``: the field's amplitude is multiplied by ``exp(θ |k|^power)``."""

    kind: Literal["amplitude"]
    power: Annotated[float, Field(ge=0, le=4)] = 1.0


def _spectrum_kind(value: object) -> str:
    is_table = isinstance(value, Tabulated) or (isinstance(value, dict) and "k" in value)
    return "table" if is_table else "matern"


Spectrum = Annotated[
    Annotated[Matern, Tag("matern")] | Annotated[Tabulated, Tag("table")],
    Discriminator(_spectrum_kind),
]
Modulation = Annotated[Warp | Transport | Amplitude, Field(discriminator="kind")]


class Potential(Settings):
    """One unknown: how it makes θ, what θ does to the field, and its prior if it has one."""

    modulation: Modulation
    xi: Literal["gradient", "curl", "scalar"]
    prior: Matern | None = None


class FieldDescription(Settings):
    """A field, its potentials and how to analyse it; docs/quadratic.md has every key."""

    extent: tuple[Positive, ...] = Field(min_length=1, max_length=2)
    shape: tuple[int, ...] | None = None
    spectrum: Spectrum
    potentials: tuple[Potential, ...] = Field(min_length=1, max_length=4)
    noise_rms: NonNegative = 0.0
    beam_fwhm: NonNegative = 0.0
    kmin: NonNegative = 0.0
    kmax: Positive | None = None
    lmax: Positive | None = None
    marginal: bool = True

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if len({potential.prior is None for potential in self.potentials}) > 1:
            raise ValueError("give a prior for every potential, or for none")
        for potential in self.potentials:
            _check_potential(potential, len(self.extent), self.spectrum)
        if self.shape is not None:
            self.band(self.grid(self.shape))
        return self

    def grid(self, shape: tuple[int, ...]) -> Grid:
        """Return the grid of a field of this shape."""
        if len(shape) != len(self.extent) or self.shape not in (None, shape):
            raise InputError(
                f"the field has shape {shape}, but the model has extent {list(self.extent)}"
                + (f" and shape {list(self.shape)}" if self.shape else ": one length for each axis")
            )
        check_shape(shape)
        return Grid(shape, self.extent)

    def band(self, grid: Grid) -> tuple[float, float, float]:
        """Return `kmin`, `kmax` and `lmax`, with the defaults for this grid."""
        kmax = self.kmax or _DEFAULT_BAND * grid.nyquist
        limits = self.kmin, kmax, self.lmax or kmax
        check_band(grid, *limits)
        if isinstance(self.spectrum, Tabulated):
            first, last = self.spectrum.k[0], self.spectrum.k[-1]
            lowest = max(self.kmin, grid.fundamental.min())
            if last < kmax or (first > lowest and not math.isclose(first, lowest, rel_tol=1e-3)):
                raise InputError(
                    f"the spectrum's table runs from {first:g} to {last:g}, but the band from "
                    f"{lowest:g} to {kmax:g}; extend the table, or set kmin and kmax"
                )
        return limits

    def model(self, grid: Grid) -> Model:
        """Return the model on a grid. Potentials with equal modulations add up to one θ."""
        modulations = dict.fromkeys(potential.modulation for potential in self.potentials)
        blocks = {modulation: self._g(modulation, grid) for modulation in modulations}
        xi = [
            np.concatenate(
                [
                    _XI[potential.xi](grid) if potential.modulation == modulation else 0 * g
                    for modulation, g in blocks.items()
                ]
            )
            for potential in self.potentials
        ]
        density = self.spectrum.density(grid.radius, grid.ndim)
        return Model(grid, density, np.concatenate(list(blocks.values())), _stack(xi))

    def prior(self, grid: Grid) -> Array | None:
        """Return the potentials' densities on a grid, or None if they have no priors."""
        priors = [potential.prior for potential in self.potentials if potential.prior]
        if not priors:
            return None
        return _stack([prior.density(grid.radius, grid.ndim) * grid.paired for prior in priors])

    def cut_locus(self, grid: Grid) -> float | None:
        """Return the gradient of θ past which to expect a large bias, for one phase modulation."""
        modulation, *others = {potential.modulation for potential in self.potentials}
        if others or isinstance(modulation, Amplitude):
            return None
        if isinstance(modulation, Warp):
            return 1.0
        assert isinstance(self.spectrum, Matern)
        highest = grid.radius[grid.paired].max()
        return cut_locus(self.spectrum, modulation.target, modulation.t0, grid.ndim, highest)

    def _g(self, modulation: Modulation, grid: Grid) -> Array:
        if isinstance(modulation, Transport):
            assert isinstance(self.spectrum, Matern)
            return transport_phase(grid, self.spectrum, modulation.target, modulation.t0)
        return gradient(grid) if isinstance(modulation, Warp) else amplitude(grid, modulation.power)


def _stack(arrays: list[Array]) -> Array:
    """Give several potentials an axis, and a lone one none."""
    return arrays[0] if len(arrays) == 1 else np.stack(arrays)


def _check_potential(potential: Potential, ndim: int, spectrum: Matern | Tabulated) -> None:
    modulation = potential.modulation
    if isinstance(modulation, Transport) and not isinstance(spectrum, Matern):
        raise ValueError("a transport modulation needs a Matérn spectrum")
    allowed = ["gradient", "scalar" if ndim == 1 else "curl"]
    if isinstance(modulation, Amplitude) and ndim == 2:
        allowed = ["scalar"]
    if potential.xi not in allowed:
        raise ValueError(
            f"xi for a {ndim}-d {modulation.kind} must be {' or '.join(allowed)}, "
            f"not {potential.xi}"
        )
