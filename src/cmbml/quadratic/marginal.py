"""The spectrum of a phase-modulated field, averaged over a Gaussian potential."""

import numpy as np
from scipy.linalg import blas, lu_factor, lu_solve

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.progress import track
from cmbml.quadratic.model import Model

_SAMPLE = 500
_SPACED_LAGS = 2000  # in two dimensions the short lags differ most, and need a dense sample
_MAX_RANK = 800
_TABLE_ENTRIES = 2**26  # 512 MB; a larger grid takes several passes
_LAGS_AT_ONCE = 2048


def marginal_density(model: Model, prior: Array) -> Array:
    """Return the field's density averaged over independent potentials of density `prior`.

    The covariance at lag r is ``sum_k c_k exp(i k.r) E(r, k)``, where ``E = exp(-η Σ(r) η / 2)``
    and Σ is the variance of ``θ(r) - θ(0)``. E has low rank, so a few of its rows, each costing
    one FFT, stand for all.
    """
    if not model.is_locally_invariant:
        raise InputError("the marginal spectrum needs a purely imaginary g")
    grid, eta = model.grid, model.g.imag
    theta_covariance = grid.inverse(model.theta_density(prior).real / grid.volume)
    theta_covariance = theta_covariance.reshape(len(eta) ** 2, -1)
    # The covariance is even in the lag, so it too fits the half layout.
    half = np.arange(grid.size).reshape(grid.shape)[..., : grid.half_shape[-1]].ravel()
    lags = (theta_covariance[:, half] - theta_covariance[:, :1]).T
    frequencies = (eta[:, None] * eta).reshape(len(eta) ** 2, -1)

    # The weights divide by the weakest modes, which therefore set the tolerance.
    power = model.density / grid.volume
    tolerance = np.clip(1e-4 * power[power > 0].min() / power.max(), 1e-13, 1e-8)
    rows, columns = _skeleton(lags, frequencies, tolerance)
    core = lu_factor(np.exp(rows @ columns).T)

    covariance = np.zeros(len(half))
    per_pass = _TABLE_ENTRIES // len(rows)
    for start in track(range(0, len(half), per_pass), "Marginal spectrum"):
        part = slice(start, start + per_pass)
        table = np.empty((len(rows), len(half[part])))
        for row, line in zip(rows, table, strict=True):
            damping = np.exp(row @ frequencies).reshape(grid.half_shape)
            line[:] = grid.inverse(power * damping).ravel()[half[part]]
        for first in range(0, table.shape[1], _LAGS_AT_ONCE):
            block = slice(first, first + _LAGS_AT_ONCE)
            mixture = lu_solve(core, np.exp(lags[part][block] @ columns).T, check_finite=False)
            covariance[part][block] = np.einsum("ir,ir->r", mixture, table[:, block])
    whole = grid.unfold(covariance.reshape(grid.half_shape))
    return grid.forward(whole).real * grid.volume


def _skeleton(lags: Array, frequencies: Array, tolerance: float) -> tuple[Array, Array]:
    """Choose lags and frequencies by fully pivoted cross approximation of a sample of E."""
    rng = np.random.default_rng(0)
    lags, frequencies = _sample(lags, _SPACED_LAGS, rng), _sample(frequencies.T, _SAMPLE, rng)
    residual = np.asfortranarray(np.exp(lags @ frequencies.T))
    rows: list[int] = []
    columns: list[int] = []
    while True:
        column, row = divmod(int(blas.idamax(residual.ravel("F"))), len(lags))
        pivot = residual[row, column]
        if abs(pivot) < tolerance:
            return lags[rows], frequencies[columns].T
        if len(rows) > _MAX_RANK:
            raise InputError("the prior is too wide for the marginal spectrum; check its sigma")
        rows.append(row)
        columns.append(column)
        left, right = residual[:, column].copy(), residual[row].copy()
        residual = blas.dger(-1 / pivot, left, right, a=residual, overwrite_a=True)


def _sample(points: Array, spaced: int, rng: np.random.Generator) -> Array:
    """Take some points at random, and up to `spaced` more geometrically in order of size."""
    if len(points) <= 2 * _SAMPLE:
        return points
    order = np.argsort(np.sum(points**2, axis=1))
    ranks = np.geomspace(1, len(points), spaced).round().astype(int) - 1
    return points[np.union1d(order[ranks], rng.choice(len(points), _SAMPLE, replace=False))]
