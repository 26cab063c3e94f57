"""Closing the holes and the edges of a real patch, so that its Fourier transform does not ring."""

import math
from functools import cached_property

import numpy as np
from ducc0 import fft

from cmbml.arrays import Array
from cmbml.quadratic.grid import ALL_THREADS, Grid

_MAX_ITERATIONS = 1000
_CHI2_PER_RIM_PIXEL = 0.02  # the search stops once a step gains less than this
_WEAK_CORRELATION = 0.3
_SINGLE_PRECISION_RANGE = (
    1e9  # of the density; below it, rounding adds far less to χ² than stopping
)


class Filler:
    """Replaces masked pixels by their conditional mean, and tapers those of fractional weight.

    The inverse covariance times such a filled field is zero in the holes, and elsewhere equals the
    inverse-variance filter of the kept pixels.

    Parameters
    ----------
    grid, mask
        The mask has the grid's shape: 0 for a hole, up to 1 for full weight.
    density
        The data's spectral density, positive at every mode.
    """

    def __init__(self, grid: Grid, mask: Array, density: Array) -> None:
        self._grid, self._mask, self._kept = grid, mask, mask > 0
        self._holes = np.flatnonzero(~self._kept)
        self._tapered = np.any(self._kept & (mask < 1))
        self._rim = sum(np.sum(self._kept != np.roll(self._kept, 1, axis)) for axis in grid.axes)
        self._precision = np.where(grid.radius > 0, 1 / density, 0)  # the mean is left free
        self._root = np.sqrt(density)

    def fill(self, field: Array) -> Array:
        """Return a field of the grid's shape, less its mean, with its holes filled."""
        filled = np.where(self._kept, field - field[self._kept].mean(), 0)
        if len(self._holes):
            filled.flat[self._holes] = self._solve(filled)
        return filled

    def taper(self, filled: Array) -> Array:
        """Apply an apodised mask to the whitened field, from which no power can leak."""
        if not self._tapered:
            return filled
        white = self._grid.convolve(filled, np.sqrt(self._precision))
        return self._grid.convolve(white * self._mask, self._root)

    def _solve(self, field: Array) -> Array:
        """Minimise χ² over the holes by conjugate gradients.

        The root of the density is a much better preconditioner here than the density itself.
        """
        weigh, precondition = self._operators
        weighted = self._grid.convolve(field, self._precision)
        chi2 = np.vdot(field, weighted)
        residual = -weighted.take(self._holes)
        values, direction, previous = np.zeros_like(residual), np.zeros_like(residual), np.inf
        for _ in range(_MAX_ITERATIONS):
            descent = precondition(residual)
            size = float(residual @ descent)
            if not size > 0:
                break
            direction = descent + size / previous * direction
            change = weigh(direction)
            step, previous = size / (direction @ change), size
            values += step * direction
            residual -= step * change
            chi2 -= step * size
            if step * size < _CHI2_PER_RIM_PIXEL * self._rim * chi2 / self._grid.size:
                break
        return values

    @cached_property
    def _operators(self) -> list["_HoleConvolution"]:
        spread = self._root.max() ** 2 * self._precision.max()
        dtype = np.float32 if spread < _SINGLE_PRECISION_RANGE else np.float64
        transfers = self._precision, self._root
        return [_HoleConvolution(self._grid, self._holes, each, dtype) for each in transfers]


class _HoleConvolution:
    """Convolves a field that is zero outside the holes, and reads the result in the holes.

    Nearly all of a patch's time is spent here, so it works in place.
    """

    def __init__(self, grid: Grid, holes: Array, transfer: Array, dtype: type) -> None:
        self._holes, self._gain = holes, transfer.max()
        self._transfer: Array = (transfer / self._gain).astype(dtype)
        self._field, self._result = np.zeros((2, *grid.shape), dtype)
        self._spectrum = np.empty(grid.half_shape, np.result_type(dtype, np.complex64))

    def __call__(self, values: Array) -> Array:
        scale = np.abs(values).max() or 1.0  # any unit must fit in single precision
        self._field.reshape(-1)[self._holes] = values / scale
        fft.r2c(self._field, inorm=2, out=self._spectrum, nthreads=ALL_THREADS)
        self._spectrum *= self._transfer
        fft.c2r(
            self._spectrum,
            lastsize=self._field.shape[-1],
            forward=False,
            out=self._result,
            nthreads=ALL_THREADS,
            allow_overwriting_input=True,
        )
        return self._result.take(self._holes) * np.float64(scale * self._gain)


def padded_grid(grid: Grid, density: Array) -> Grid:
    """Extend a grid by a gap across which a field of this density can join its far edge."""
    covariance = grid.inverse(density * (grid.radius > 0))
    shape = []
    for axis, n in enumerate(grid.shape):
        line = np.moveaxis(covariance, axis, 0).reshape(n, -1)[:, 0]
        reach = int(np.argmax(line < _WEAK_CORRELATION * line[0]))
        shape.append(fft.good_size(n + max(8, min(2 * reach, n // 2)), True))
    return grid.extended(tuple(shape))


def edges_join(grid: Grid, field: Array, density: Array, kmax: float) -> bool:
    """Tell whether a field is periodic: once whitened, it is no louder at its edges than inside."""
    band = grid.band(0, kmax) & (density > 0)
    power = grid.convolve(field, band / np.sqrt(np.where(band, density, 1))) ** 2
    resolved = 2 * grid.reach(kmax) + 1
    for axis, n in enumerate(grid.shape):
        width = min(math.ceil(n / resolved[axis]), n // 4)
        seam = power.take(range(-width, width), axis)
        independent = 2 * resolved.prod() / resolved[axis]
        if seam.mean() > power.mean() * (1 + 20 / math.sqrt(independent)):
            return False
    return True
