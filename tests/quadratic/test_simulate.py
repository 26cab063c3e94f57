"""Simulators are judged on a flat spectrum, since the estimator relies on the weakest modes."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from quadratic import direct, examples
from quadratic.examples import CASE_IDS, CASES, relative_error

from cmbml.errors import InputError
from cmbml.quadratic.grid import Grid
from cmbml.quadratic.simulate import Modulator, taylor_term


def simulation_error(name, grid, rng, size, **options):
    model = examples.model(name, grid, flat=True)
    potential, spectrum = examples.smooth_potential(model, rng, size), grid.draw(model.density, rng)
    modulator = Modulator(model, potential, **options)
    modulator.draw(rng)  # one field must leave nothing behind for the next
    return relative_error(modulator(spectrum), direct.field(model, potential, spectrum))


@pytest.mark.parametrize(("name", "grid"), CASES, ids=CASE_IDS)
def test_each_model_is_the_direct_sum(name, grid):
    assert simulation_error(name, grid, np.random.default_rng(0), 0.3) < 1e-6


@given(examples.grids(), st.floats(-3, 0.7), st.integers(3, 10), examples.rngs)
def test_a_phase_of_any_size_meets_the_tolerance(grid, log_size, digits, rng):
    tolerance = float(f"1e-{digits}")
    assert simulation_error("phase", grid, rng, 10**log_size, tolerance=tolerance) < tolerance


@pytest.mark.parametrize(
    ("name", "grid", "size"),
    [
        ("phase", Grid((1000,), (10.0,)), 5),  # phases of over 1000 radians
        ("curl", Grid((36, 33), (3.0, 3.0)), 2),
        ("warp", Grid((36, 33), (3.0, 3.0)), 10),  # several times round the grid
    ],
)
def test_large_potentials(name, grid, size):
    assert simulation_error(name, grid, np.random.default_rng(0), size) < 1e-6


@given(examples.cases(), st.integers(0, 3), examples.rngs)
def test_each_order_is_its_term_of_the_exponential(case, order, rng):
    model, grid = examples.model(*case, flat=True), case[1]
    potential, spectrum = examples.smooth_potential(model, rng, 1), grid.draw(model.density, rng)
    exponent = direct.theta(model, potential) @ direct.whole(grid, model.g)
    term = direct.waves(grid) * exponent**order / math.factorial(order)
    found = taylor_term(model, spectrum, model.theta(potential), order)
    assert relative_error(found.ravel(), term @ direct.whole(grid, spectrum)) < 1e-12


@pytest.mark.parametrize("name", ["warp", "phase", "twin"])
def test_no_potential_gives_the_stationary_field(name):
    grid = examples.PLANES[2]
    model = examples.model(name, grid, flat=True)
    spectrum = grid.draw(model.density, np.random.default_rng(0))
    found = Modulator(model, np.zeros(grid.half_shape))(spectrum)
    assert relative_error(found, np.fft.irfft2(spectrum, grid.shape, norm="forward")) < 1e-9


@pytest.mark.parametrize(("name", "size"), [("twin", 3), ("phase", 1e4), ("mixed", np.nan)])
def test_a_potential_past_the_limits_is_refused(name, size):
    model = examples.model(name, examples.LINES[0])
    with pytest.raises(InputError, match="too large to simulate"):
        Modulator(model, examples.smooth_potential(model, np.random.default_rng(0), size))
