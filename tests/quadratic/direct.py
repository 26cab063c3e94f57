"""The model and the estimator as plain sums over pixels and modes, with no FFT of the package's."""

import numpy as np


def whole(grid, half):
    """Spread real fields' half spectra over the whole plane, and flatten it."""
    fields = np.fft.irfftn(half, grid.shape, grid.axes)
    return np.fft.fftn(fields, axes=grid.axes).reshape(*half.shape[: -grid.ndim], -1)


def waves(grid):
    """Return exp(i k.x), as (pixels, modes)."""
    index = np.indices(grid.shape).reshape(grid.ndim, -1)
    return np.exp(2j * np.pi * (index.T / grid.shape) @ index)


def theta(model, potential):
    """Return θ, as (pixels, m)."""
    grid = model.grid
    phi = whole(grid, potential).reshape(-1, 1, grid.size)
    return (waves(grid) @ np.sum(whole(grid, model.xi_stack) * phi, axis=0).T).real


def modulated_waves(model, potential):
    """Return exp(i k.x + θ(x).g_k), as (pixels, modes)."""
    return waves(model.grid) * np.exp(theta(model, potential) @ whole(model.grid, model.g))


def field(model, potential, spectrum):
    grid = model.grid
    values = modulated_waves(model, potential) @ whole(grid, spectrum * grid.paired)
    return values.real.reshape(grid.shape)


def mean_estimate(estimator, potential):
    """Average the estimate over fields exactly, by summing it over a root of their covariance."""
    model, grid = estimator.model, estimator.model.grid
    power = np.abs(whole(grid, model.density)) / grid.volume
    root = (modulated_waves(model, potential) * np.sqrt(power)).T
    fields = np.concatenate([root.real, root.imag]).reshape(-1, *grid.shape)
    seen = np.fft.rfftn(fields, axes=grid.axes) * estimator.beam
    return estimator.coefficients(np.fft.irfftn(seen, grid.shape, grid.axes)).sum(axis=0)


def estimate(model, data, weight, mode):
    """Return the joint estimate at one mode and its N0, by summing over the pairs a + b = l."""
    grid = model.grid
    index = np.indices(grid.shape).reshape(grid.ndim, -1)
    partner = np.ravel_multi_index(tuple(np.array(mode)[:, None] - index), grid.shape, mode="wrap")
    h = whole(grid, model.g * model.density) / grid.volume
    xi = whole(grid, model.xi_stack)[..., np.ravel_multi_index(mode, grid.shape, mode="wrap")]
    coupling = xi @ (h + h[:, partner]).conj()
    w, y = whole(grid, weight).real, waves(grid).conj().T @ data.ravel() / grid.size
    weighted = coupling.conj() * w * w[partner] / 2
    inverse = np.linalg.inv(weighted @ coupling.T)
    return inverse @ weighted @ (y * y[partner]), grid.volume * np.diag(inverse).real
