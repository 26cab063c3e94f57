"""The family of non-stationary fields, and the multipliers that pick out its members."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.quadratic.grid import Grid


@dataclass(frozen=True, eq=False)
class Model:
    """The field ``Z(x) = sum_k exp(i k.x + θ(x).g_k) z_k``, with ``θ_k = ξ_k φ_k``.

    The potential φ is the unknown. `g` and `xi` must be spectra of real fields: an even real part
    and an odd imaginary part. Their values at the Nyquist frequency are taken as zero.

    Attributes
    ----------
    grid
        The pixels of the field.
    density
        Spectral density of the stationary field ``z``, of shape `grid.half_shape`.
    g
        Modulation, (m, *half_shape). Its imaginary part acts on phases, its real part on
        amplitudes.
    xi
        (m, *half_shape) for one potential, or (potentials, m, *half_shape) for several.
    """

    grid: Grid
    density: Array
    g: Array
    xi: Array

    def __post_init__(self) -> None:
        half = self.grid.half_shape
        shapes = self.density.shape, self.g.shape[1:], self.xi.shape[-len(half) - 1 :]
        if shapes != (half, half, self.g.shape) or self.xi.ndim > len(half) + 2:
            raise InputError(
                f"density, g and xi need shapes {half}, (m, *{half}) and ([potentials,] m, *{half})"
                f", not {self.density.shape}, {self.g.shape} and {self.xi.shape}"
            )
        for name in ("density", "g", "xi"):
            values = np.where(self.grid.paired, getattr(self, name), 0)
            _check_real_field(name, values, self.grid)
            object.__setattr__(self, name, values)
        if np.any(self.density < 0):
            raise InputError("the spectral density must not be negative")

    @property
    def potential_shape(self) -> tuple[int, ...]:
        """``()`` for a lone potential, else ``(potentials,)``."""
        return self.xi.shape[: -self.grid.ndim - 1]

    @property
    def xi_stack(self) -> Array:
        """`xi` as (potentials, m, *half_shape), even for a lone potential."""
        return self.xi.reshape(-1, *self.g.shape)

    @cached_property
    def is_locally_invariant(self) -> bool:
        """Whether the covariance depends on θ only through ``θ(x) - θ(y)``."""
        return not np.any(self.g.real)

    @cached_property
    def is_warp(self) -> bool:
        """Whether the field is ``z(x + θ(x))``."""
        return np.array_equal(self.g, gradient(self.grid) * self.grid.paired)

    def theta(self, potential: Array) -> Array:
        """Return θ(x), (m, *shape), for the spectrum of φ, (*potential_shape, *half_shape)."""
        stack = self.grid.resize(potential).reshape(-1, 1, *self.grid.half_shape)
        return self.grid.inverse(np.sum(self.xi_stack * stack, axis=0))

    def theta_density(self, prior: Array) -> Array:
        """Return θ's cross-densities, (m, m, *half_shape), for independent potentials."""
        stack = prior.reshape(-1, *self.grid.half_shape)
        return np.einsum("ip...,iq...,i...->pq...", self.xi_stack, self.xi_stack.conj(), stack)


def _check_real_field(name: str, values: Array, grid: Grid) -> None:
    """Check the one column in which the half layout holds both k and -k."""
    if not np.all(np.isfinite(values)):
        raise InputError(f"{name} must be finite at every frequency")
    column = values[..., 0]
    mirror = np.roll(column[..., ::-1], 1, axis=-1) if grid.ndim == 2 else column
    if np.abs(column - mirror.conj()).max() > 1e-9 * np.abs(column).max():
        raise InputError(f"{name} needs an even real part and an odd imaginary part in k")


def gradient(grid: Grid) -> Array:
    """Return ``i k``: as ξ a gradient potential, and as g a warp."""
    return 1j * grid.k


def curl(grid: Grid) -> Array:
    """Return ξ for a curl potential, ``(i k_2, -i k_1)``."""
    if grid.ndim != 2:
        raise InputError("a curl potential needs a field of 2 dimensions")
    return 1j * np.stack([grid.k[1], -grid.k[0]])


def scalar(grid: Grid) -> Array:
    """Return ξ for ``θ = φ``, which has one component."""
    return np.ones((1, *grid.half_shape))


def amplitude(grid: Grid, power: float = 1.0) -> Array:
    """Return ``g = |k|^power``. A power of 1 is the warp's non-invariant twin."""
    return grid.radius[np.newaxis] ** power
