"""The bias of the quadratic estimate: at second order in φ, exact and fast, and to all orders."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from ducc0 import fft

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.quadratic.estimator import QuadraticEstimator
from cmbml.quadratic.grid import Grid

Mode = tuple[int, ...]
_PIXELS_AT_ONCE = 2**17


def exact_bias(estimator: QuadraticEstimator, prior: Array, modes: Sequence[Mode]) -> Array:
    """Return the density of the second-order bias at `modes`, (*potential_shape, len(modes)).

    `prior` is the density of each Gaussian potential. A mode is a tuple of whole numbers of
    cycles across the grid, and costs a few FFTs.
    """
    grid = estimator.model.grid
    power = grid.unfold(prior.reshape(-1, *grid.half_shape)) / grid.volume
    densities = [
        2 * grid.volume * _contract(np.abs(kernel) ** 2, power, grid, mode)
        for mode, kernel in zip(modes, _kernels(estimator, modes), strict=True)
    ]
    return np.transpose(densities).reshape(*estimator.model.potential_shape, -1)


def second_order_bias(
    estimator: QuadraticEstimator, potential: Array, modes: Sequence[Mode]
) -> Array:
    """Return the second-order bias at `modes` for one potential, given as its spectrum."""
    grid = estimator.model.grid
    phi = grid.unfold(potential.reshape(-1, *grid.half_shape))
    terms = [
        _contract(kernel, phi, grid, mode)
        for mode, kernel in zip(modes, _kernels(estimator, modes), strict=True)
    ]
    return np.transpose(terms).reshape(*estimator.model.potential_shape, -1)


def fast_bias(estimator: QuadraticEstimator, prior: Array) -> Array:
    """Approximate `exact_bias` at every mode of `estimator.modes` at once.

    Under local invariance the bias is quadratic in the gradient of θ. The approximation is good
    where φ varies much more slowly than the field.
    """
    model, grid, modes = estimator.model, estimator.model.grid, estimator.modes
    if not model.is_locally_invariant:
        raise InputError("the fast bias needs a purely imaginary g; use exact_bias for this model")
    count = len(model.g) * grid.ndim  # the entries of θ's gradient, indexed below by a, b, c, e
    curvature = _curvature(estimator).reshape(count, count, -1, *modes.half_shape)
    densities = np.einsum("pq...,r...,s...->prqs...", model.theta_density(prior), grid.k, grid.k)
    covariance = grid.inverse(densities.reshape(count, count, *grid.half_shape) / grid.volume)
    total = np.zeros(curvature.shape[2:])
    for a, c in np.ndindex(count, count):
        products = grid.forward(covariance[a, c] * covariance, modes)
        total += np.einsum(
            "bi...,ei...,be...->i...", curvature[a], curvature[c].conj(), products
        ).real
    return np.maximum(grid.volume / 2 * total, 0).reshape(estimator.variance().shape)


def expected_coefficients(estimator: QuadraticEstimator, potential: Array) -> Array:
    """Return the mean estimate given φ's spectrum, to all orders and free of sampling noise.

    It takes two estimates for each mode of the field, so it suits small grids.
    """
    model, grid = estimator.model, estimator.model.grid
    coordinates = np.concatenate([grid.x, model.theta(potential)]).reshape(-1, grid.size)
    exponents = np.concatenate([1j * grid.k, model.g]).reshape(len(coordinates), -1).T
    amplitudes = np.sqrt(model.density * grid.multiplicity / grid.volume).reshape(-1, 1)
    total = np.zeros(estimator.variance().shape, complex)
    step = max(1, _PIXELS_AT_ONCE // grid.size)
    for i in range(0, len(exponents), step):
        waves = amplitudes[i : i + step] * np.exp(exponents[i : i + step] @ coordinates)
        fields = np.concatenate([waves.real, waves.imag]).reshape(-1, *grid.shape)
        total += estimator.pair(estimator.weight * grid.forward(fields, estimator.modes)).sum(0)
    return total


def _partner(values: Array, grid: Grid, mode: Mode) -> Array:
    """Turn ``A[a]`` into ``A[mode - a]``, over the whole plane."""
    return np.roll(np.flip(values, grid.axes), [j + 1 for j in mode], grid.axes)


def _contract(kernel: Array, values: Array, grid: Grid, mode: Mode) -> Array:
    """Sum ``kernel[i, j, k, o] values[j, o] values[k, mode - o]`` over j, k and o."""
    pairs = values[:, None] * _partner(values, grid, mode)
    return kernel.reshape(len(kernel), -1) @ pairs.ravel()


def _kernels(estimator: QuadraticEstimator, modes: Sequence[Mode]) -> Iterator[Array]:
    """Yield, for each mode l, the weight of ``φ^j_o φ^k_(l-o)`` in the bias of potential i."""
    model, grid = estimator.model, estimator.model.grid
    g, xi = grid.unfold(model.g), grid.unfold(model.xi_stack)
    power = grid.unfold(model.density) / grid.volume
    weight = grid.unfold(grid.resize(estimator.weight))
    unmixing = grid.unfold(grid.resize(estimator.unmixing)).reshape(xi.shape)
    h = g * power
    # The two first-order terms times each other, and the second-order term times the field.
    first = fft.c2c((g.conj()[:, None] * h).astype(complex), axes=grid.axes, forward=False)
    second = (g[:, None] * h).conj()
    for mode in modes:
        at: tuple[Any, ...] = (..., *mode)
        pairs = np.tensordot(unmixing[at], h + _partner(h, grid, mode), axes=1)
        pairs *= weight * _partner(weight, grid, mode) / 2
        spread = fft.c2c(pairs, axes=grid.axes, forward=False)[:, None, None]
        kernel = fft.c2c(spread * first, axes=grid.axes, inorm=2)
        kernel += np.sum(pairs[:, None, None] * second, axis=grid.axes, keepdims=True)
        yield np.einsum("ipq...,jp...,kq...->ijk...", kernel, xi, _partner(xi, grid, mode))


def _curvature(estimator: QuadraticEstimator) -> Array:
    """Apply the estimator's weights to ``d²(g_p conj(g_q) c) / dk_r dk_s``, indexed p, r, q, s."""
    model, grid, modes = estimator.model, estimator.model.grid, estimator.modes
    eta = model.g.imag
    moments = grid.unfold(eta[:, None] * eta * model.density / grid.volume)
    shape = (len(eta), grid.ndim) * 2
    result = np.empty(shape + estimator.variance().shape, complex)
    for p, r, q, s in np.ndindex(shape):
        derivative = modes.resize(_second_difference(moments[p, q], grid, r, s))
        result[p, r, q, s] = estimator.pair(estimator.weight * derivative, estimator.weight)
    return result


def _second_difference(values: Array, grid: Grid, r: int, s: int) -> Array:
    # Differentiating by FFT instead would ring, because of the zeros at the Nyquist frequency.
    if r == s:
        difference = np.roll(values, -1, r) - 2 * values + np.roll(values, 1, r)
    else:
        along_r = np.roll(values, -1, r) - np.roll(values, 1, r)
        difference = (np.roll(along_r, -1, s) - np.roll(along_r, 1, s)) / 4
    return difference[..., : grid.half_shape[-1]] / (grid.fundamental[r] * grid.fundamental[s])
