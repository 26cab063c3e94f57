"""Small members of the family of models, on any grid."""

import numpy as np
from hypothesis import strategies as st

from cmbml.quadratic.estimator import QuadraticEstimator
from cmbml.quadratic.grid import Grid
from cmbml.quadratic.matern import Matern, transport_phase
from cmbml.quadratic.model import Model, amplitude, curl, gradient, scalar

SPECTRUM, TARGET = Matern(nu=1.5, rho=0.8), Matern(nu=1.7, rho=0.75)
LINES = [Grid((48,), (2 * np.pi,)), Grid((45,), (5.0,))]
PLANES = [Grid((16, 16), (2 * np.pi,) * 2), Grid((15, 17), (5.0, 6.0)), Grid((13, 20), (4.0, 7.0))]


def multipliers(grid):
    """Return each model's g and ξ."""
    warp, phase = gradient(grid), transport_phase(grid, SPECTRUM, TARGET, 0.3)
    one, gain = scalar(grid), amplitude(grid, 0.5)
    models = {
        "warp": (warp, warp),
        "phase": (phase, warp),
        "twin": (amplitude(grid), one),
        "mixed": (gain + phase[:1], one),
        "m_over_d": (np.concatenate([phase, gain + warp[:1]]), np.concatenate([warp, one])),
        "amplitude_and_warp": (
            np.concatenate([warp, gain]),
            np.stack([np.concatenate([warp, 0 * one]), np.concatenate([0 * warp, one])]),
        ),
    }
    if grid.ndim == 2:
        models["curl"] = phase, curl(grid)
        models["gradient_and_curl"] = warp, np.stack([warp, curl(grid)])
    return models


CASES = [(name, grid) for grid in LINES + PLANES for name in multipliers(grid)]
CASE_IDS = [f"{name}-{'x'.join(map(str, grid.shape))}" for name, grid in CASES]


def model(name, grid, *, flat=False):
    density = np.ones(grid.half_shape) if flat else SPECTRUM.density(grid.radius, grid.ndim)
    return Model(grid, density, *multipliers(grid)[name])


def estimator(name, grid, **options):
    options = {"kmin": 0, "kmax": 0.8 * grid.nyquist} | options
    return QuadraticEstimator(model(name, grid), **options)


def smooth_potential(model, rng, size):
    """Draw the spectra of potentials whose θ is at most `size`."""
    grid = model.grid
    band = grid.band(0, 0.4 * grid.nyquist)
    potential = grid.draw(np.broadcast_to(band, model.potential_shape + band.shape), rng)
    return potential * size / np.abs(model.theta(potential)).max()


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@st.composite
def grids(draw):
    ndim = draw(st.integers(1, 2))
    shape = tuple(draw(st.integers(12, 60 if ndim == 1 else 18)) for _ in range(ndim))
    return Grid(shape, tuple(n * draw(st.floats(0.3, 0.4)) for n in shape))


@st.composite
def cases(draw):
    grid = draw(grids())
    return draw(st.sampled_from(sorted(multipliers(grid)))), grid


rngs = st.integers(0, 2**16).map(np.random.default_rng)
