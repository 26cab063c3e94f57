"""Fast simulation of a modulated field, to all orders in θ or one order at a time."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from ducc0 import fft, nufft

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.quadratic.grid import ALL_THREADS, Grid
from cmbml.quadratic.model import Model

DEFAULT_TOLERANCE = 1e-6
_WARP_TOLERANCE = 1e-10  # costs little more than a loose one


class Modulator:
    """Turns stationary fields into the model's, for one potential.

    Parameters
    ----------
    model
        The field.
    potential
        The spectrum of φ, (*potential_shape, *half_shape).
    tolerance
        The relative rms error allowed in a field whose spectrum is flat, from 1e-10 to 1e-3.
    """

    def __init__(
        self, model: Model, potential: Array, *, tolerance: float = DEFAULT_TOLERANCE
    ) -> None:
        if not 1e-10 <= tolerance <= 1e-3:
            raise InputError(f"the tolerance must be from 1e-10 to 1e-3, not {tolerance:g}")
        self.model = model
        self.theta = model.theta(potential)
        self._series = None if model.is_warp else _NodeSeries(model, self.theta, tolerance)

    def __call__(self, spectrum: Array) -> Array:
        """Return ``sum_k exp(i k.x + θ(x).g_k) z_k`` for the spectrum z of one field."""
        if self._series:
            return self._series(spectrum)
        return warp(self.model.grid, spectrum, self.theta)

    def draw(self, rng: np.random.Generator) -> Array:
        """Return one random field, with neither beam nor noise."""
        return self(self.model.grid.draw(self.model.density, rng))


def warp(grid: Grid, spectrum: Array, displacement: Array) -> Array:
    """Evaluate a field at ``x + displacement``, (ndim, *shape), by a non-uniform FFT."""
    points = (grid.x + displacement).reshape(grid.ndim, -1).T * grid.fundamental
    values = nufft.u2nu(
        grid=grid.unfold(spectrum * grid.paired),
        coord=np.ascontiguousarray(points),
        forward=False,
        epsilon=_WARP_TOLERANCE,
        nthreads=ALL_THREADS,
        fft_order=True,
    )
    return values.real.reshape(grid.shape)


def taylor_term(model: Model, spectrum: Array, theta: Array, order: int) -> Array:
    """Return the part of the modulated field that is of this order in θ, (m, *shape).

    For lensing, order 1 is ``∇T.∇φ``. `spectrum` may be a batch, (..., *half_shape).
    """
    grid = model.grid
    total = np.zeros(spectrum.shape[: -grid.ndim] + grid.shape)
    for factors in map(list, combinations_with_replacement(range(len(theta)), order)):
        repeats = math.prod(math.factorial(factors.count(p)) for p in set(factors))
        derivative = grid.inverse(spectrum * np.prod(model.g[factors], axis=0))
        total += np.prod(theta[factors], axis=0) / repeats * derivative
    return total


def observe(
    grid: Grid, fields: Array, beam: Array, noise_rms: float, rng: np.random.Generator
) -> Array:
    """Smooth fields by `beam`, and add to them all one draw of independent noise in each pixel."""
    return grid.convolve(fields, beam) + noise_rms * rng.standard_normal(grid.shape)


class _NodeSeries:
    """Interpolates between fields of constant θ, each of which is one FFT."""

    def __init__(self, model: Model, theta: Array, tolerance: float) -> None:
        from cmbml.quadratic.nodes import make_nodes

        self._grid = model.grid
        self._nodes = [
            make_nodes(part.ravel(), g, tolerance) for part, g in zip(theta, model.g, strict=True)
        ]
        self._half_done = np.zeros(model.grid.shape, complex)
        self._field = np.empty(model.grid.shape, complex)

    def __call__(self, spectrum: Array) -> Array:
        grid = self._grid
        # The field is the real part of the sum over half the plane.
        one_sided = spectrum * grid.multiplicity * grid.paired
        values = self._evaluate(one_sided, np.arange(grid.size), range(len(self._nodes)))
        for nodes in self._nodes:
            values *= nodes.carrier
        return values.real.reshape(grid.shape)

    def _evaluate(self, spectrum: Array, pixels: Array, components: Sequence[int]) -> Array:
        if not components:
            return self._synthesise(spectrum).take(pixels)
        nodes = self._nodes[components[0]]
        width = len(nodes.weights)
        order = np.argsort(nodes.first[pixels], kind="stable")
        pixels = pixels[order]
        first = nodes.first[pixels]
        numbers = np.arange(first[-1] + width, dtype=first.dtype)
        starts, stops = (np.searchsorted(first, numbers - n, side="right") for n in (width, 0))
        values = np.empty((width, len(pixels)), complex)
        spans = zip(starts.tolist(), stops.tolist(), nodes.modulate(spectrum), strict=False)
        for node, (start, stop, modulated) in enumerate(spans):
            if start < stop:
                values[node % width, start:stop] = self._evaluate(
                    modulated, pixels[start:stop], components[1:]
                )
        values *= nodes.weights.take(pixels, axis=1)
        result = np.empty(len(pixels), complex)
        result[order] = values.sum(axis=0)
        return result

    def _synthesise(self, spectrum: Array) -> Array:
        used = self._half_done[..., : spectrum.shape[-1]]
        if self._grid.ndim == 2:
            fft.c2c(spectrum, axes=[0], forward=False, out=used, nthreads=ALL_THREADS)
        else:
            used[:] = spectrum
        return fft.c2c(
            self._half_done, axes=[-1], forward=False, out=self._field, nthreads=ALL_THREADS
        )
