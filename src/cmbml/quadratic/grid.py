"""Periodic grids in one and two dimensions, and their Fourier transforms.

A field is ``f(x) = sum_k f_k exp(i k.x)``. Its spectrum ``f_k`` is stored as by `numpy.fft.rfftn`,
with the non-negative frequencies of the last axis only. A smaller grid of the same extent holds the
lowest of those modes, and transforms to or from such a grid skip the rest.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from ducc0 import fft

from cmbml.arrays import Array
from cmbml.errors import InputError

MIN_SIDE = 8
MAX_PIXELS = 4096**2
ALL_THREADS = 0
_ROUNDING = 1e-12
_PIXELS_AT_ONCE = 2**17  # so that the modes that a transform skips never leave the cache


def check_shape(shape: tuple[int, ...]) -> None:
    """Raise `InputError` unless a field of this shape can be analysed or simulated."""
    if len(shape) not in (1, 2) or min(shape) < MIN_SIDE:
        raise InputError(
            f"a field needs 1 or 2 axes of at least {MIN_SIDE} pixels, but the shape is {shape}"
        )
    if math.prod(shape) > MAX_PIXELS:
        raise InputError(
            f"a field of shape {shape} is over the limit of {MAX_PIXELS:,} pixels; split it up"
        )


@dataclass(frozen=True)
class Grid:
    """A periodic grid of `shape` pixels that spans `extent` along each axis."""

    shape: tuple[int, ...]
    extent: tuple[float, ...]

    def __post_init__(self) -> None:
        if self.ndim not in (1, 2) or len(self.extent) != self.ndim:
            raise InputError(
                f"a grid has 1 or 2 axes and an extent for each, not shape {self.shape} "
                f"and extent {self.extent}"
            )
        if min(self.shape) < 1 or not all(0 < length < math.inf for length in self.extent):
            raise InputError(f"shape {self.shape} and extent {self.extent} must be positive")

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self.shape)

    @property
    def axes(self) -> tuple[int, ...]:
        """The axes that the grid occupies in a batch."""
        return tuple(range(-self.ndim, 0))

    @property
    def size(self) -> int:
        """The number of pixels."""
        return math.prod(self.shape)

    @property
    def volume(self) -> float:
        """The length or area; a density divided by it is the power of one mode."""
        return math.prod(self.extent)

    @property
    def half_shape(self) -> tuple[int, ...]:
        """The shape of a spectrum."""
        return (*self.shape[:-1], self.shape[-1] // 2 + 1)

    @property
    def fundamental(self) -> Array:
        """The step in angular frequency along each axis."""
        return 2 * np.pi / np.array(self.extent)

    @property
    def nyquist(self) -> float:
        """The highest angular frequency that every axis resolves."""
        return float(np.min(self.fundamental * self.shape) / 2)

    @property
    def x(self) -> Array:
        """Pixel positions, (ndim, *shape)."""
        lines = [np.arange(n) * size / n for n, size in zip(self.shape, self.extent, strict=True)]
        return np.stack(np.meshgrid(*lines, indexing="ij", copy=False))

    @cached_property
    def k(self) -> Array:
        """Angular frequencies, (ndim, *half_shape)."""
        modes = [np.fft.ifftshift(np.arange(n) - n // 2) for n in self.shape[:-1]]
        modes.append(np.arange(self.half_shape[-1]))
        lines = [mode * step for mode, step in zip(modes, self.fundamental, strict=True)]
        return np.stack(np.meshgrid(*lines, indexing="ij", copy=False))

    @cached_property
    def radius(self) -> Array:
        """The length of each frequency, which on the flat sky is the multipole."""
        return np.sqrt(np.sum(self.k**2, axis=0))

    @cached_property
    def paired(self) -> Array:
        """False at the Nyquist frequency of an even axis, where k and -k are the same mode."""
        keep = np.ones(self.half_shape, bool)
        for axis, n in enumerate(self.shape):
            if n % 2 == 0:
                np.moveaxis(keep, axis, 0)[n // 2] = False
        return keep

    @property
    def multiplicity(self) -> Array:
        """How many modes of the whole plane each stored mode stands for: 1 or 2."""
        column = np.arange(self.half_shape[-1])
        return np.broadcast_to(np.where(2 * column % self.shape[-1], 2, 1), self.half_shape)

    def extended(self, shape: tuple[int, ...]) -> "Grid":
        """Return a grid of another `shape`, with pixels of the same size."""
        return Grid(shape, tuple((np.array(self.extent) * shape / self.shape).tolist()))

    def band(self, kmin: float, kmax: float) -> Array:
        """Select the modes with ``kmin <= |k| <= kmax``, but for the mean and Nyquist's."""
        inside = (self.radius >= kmin * (1 - _ROUNDING)) & (self.radius <= kmax * (1 + _ROUNDING))
        return inside & (self.radius > 0) & self.paired

    def reach(self, frequency: float) -> Array:
        """Return the highest paired mode number up to `frequency` along each axis."""
        modes = (frequency * (1 + _ROUNDING) / self.fundamental).astype(int)
        return np.minimum(modes, (np.array(self.shape) - 1) // 2)

    def forward(self, fields: Array, onto: "Grid | None" = None) -> Array:
        """Transform real fields (..., *shape) to spectra, on this grid or the smaller `onto`."""
        onto = onto or self
        spectra = _analyse_rows(np.asarray(fields), min(onto.half_shape[-1], self.half_shape[-1]))
        if self.ndim == 2:
            fft.c2c(spectra, axes=[-2], inorm=2, out=spectra, nthreads=ALL_THREADS)
        return onto.resize(spectra)

    def inverse(self, spectra: Array) -> Array:
        """Transform spectra, on this grid or a smaller one, to real fields (..., *shape)."""
        columns = min(spectra.shape[-1], self.half_shape[-1])
        rows = self._embed(spectra, np.complex128, columns)
        if self.ndim == 2:
            fft.c2c(rows, axes=[-2], forward=False, out=rows, nthreads=ALL_THREADS)
        return _synthesise_rows(rows, self.shape[-1])

    def convolve(self, fields: Array, transfer: Array) -> Array:
        """Multiply the spectra of `fields` by `transfer`, which is on this grid."""
        return self.inverse(self.forward(fields) * transfer)

    def resize(self, spectra: Array) -> Array:
        """Crop, or pad with zeros, the spectra of another grid of the same extent."""
        if spectra.shape[-self.ndim :] == self.half_shape:
            return spectra
        return self._embed(spectra, spectra.dtype, self.half_shape[-1])

    def _embed(self, spectra: Array, dtype: type | np.dtype[np.generic], width: int) -> Array:
        result: Array = np.zeros((*spectra.shape[: -self.ndim], *self.shape[:-1], width), dtype)
        columns = slice(min(spectra.shape[-1], width))
        if self.ndim == 1:
            result[..., columns] = spectra[..., columns]
            return result
        rows = min(spectra.shape[-2], self.shape[0])
        result[..., : (rows + 1) // 2, columns] = spectra[..., : (rows + 1) // 2, columns]
        if rows > 1:
            result[..., -(rows // 2) :, columns] = spectra[..., -(rows // 2) :, columns]
        return result

    def unfold(self, spectra: Array) -> Array:
        """Return spectra over the whole plane, (..., *shape), as `numpy.fft.fftn` stores them."""
        negative = spectra[..., (self.shape[-1] - 1) // 2 : 0 : -1].conj()
        if self.ndim == 2:
            negative = np.roll(negative[..., ::-1, :], 1, axis=-2)
        return np.concatenate([spectra, negative], axis=-1)

    def draw(self, density: Array, rng: np.random.Generator) -> Array:
        """Draw the spectrum of a Gaussian field for each density in (..., *half_shape)."""
        white = rng.standard_normal(density.shape[: -self.ndim] + self.shape)
        return self.forward(white) * np.sqrt(density * (self.size / self.volume))

    def white_density(self, pixel_rms: float) -> float:
        """Return the density of white noise that has this standard deviation in a pixel."""
        return pixel_rms**2 * self.volume / self.size

    def power(self, spectra: Array) -> Array:
        """Return the periodogram of spectra, as a density."""
        return self.volume * np.abs(spectra) ** 2

    def total(self, values: Array) -> Array:
        """Sum an even function of frequency, (..., *half_shape), over the whole plane."""
        return np.sum(values * self.multiplicity, axis=self.axes)

    def profile(self, values: Array, edges: Array, where: Array) -> Array:
        """Average `values` (..., *half_shape) over the modes `where` in each ring of `edges`.

        Ring ``i`` holds ``edges[i] < |k| <= edges[i + 1]``. An empty ring gives NaN.
        """
        ring = np.searchsorted(edges * (1 + _ROUNDING), self.radius[where])
        weight = self.multiplicity[where]

        def ring_sums(row: Array) -> Array:
            return np.bincount(ring, row * weight, len(edges) + 1)[1:-1]

        with np.errstate(invalid="ignore"):
            return np.apply_along_axis(ring_sums, -1, values[..., where]) / ring_sums(np.ones(1))


def gaussian_beam(grid: Grid, fwhm: float) -> Array:
    """Return the transfer function of a Gaussian beam, whose width is in the grid's unit."""
    return np.exp(-((grid.radius * fwhm) ** 2) / (16 * math.log(2)))


def _analyse_rows(fields: Array, columns: int) -> Array:
    """Transform the last axis, and keep its lowest `columns` modes."""
    length = fields.shape[-1]
    rows, step = fields.reshape(-1, length), max(1, _PIXELS_AT_ONCE // length)
    if len(rows) <= step or columns > length // 2:
        spectra = fft.r2c(np.asarray(fields, float), axes=[-1], inorm=2, nthreads=ALL_THREADS)
        return spectra[..., :columns]
    spectra, whole = (
        np.empty((len(rows), columns), complex),
        np.empty((step, length // 2 + 1), complex),
    )
    for start in range(0, len(rows), step):
        block = np.asarray(rows[start : start + step], float)
        done = fft.r2c(block, axes=[-1], inorm=2, out=whole[: len(block)], nthreads=ALL_THREADS)
        spectra[start : start + step] = done[:, :columns]
    return spectra.reshape(*fields.shape[:-1], columns)


def _synthesise_rows(spectra: Array, length: int) -> Array:
    """Undo `_analyse_rows`, with zeros for the modes that it dropped."""
    columns = spectra.shape[-1]
    options = {"axes": [-1], "lastsize": length, "forward": False, "nthreads": ALL_THREADS}
    if columns > length // 2:
        return fft.c2r(spectra, **options)
    rows, step = spectra.reshape(-1, columns), max(1, _PIXELS_AT_ONCE // length)
    fields = np.empty((len(rows), length))
    whole = np.zeros((min(step, len(rows)), length // 2 + 1), complex)
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        whole[: len(block), :columns] = block
        fft.c2r(whole[: len(block)], out=fields[start : start + step], **options)
    return fields.reshape(*spectra.shape[:-1], length)
