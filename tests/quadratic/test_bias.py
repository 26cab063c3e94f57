import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from quadratic import direct, examples
from quadratic.examples import CASE_IDS, CASES, relative_error

from cmbml.errors import InputError
from cmbml.quadratic.bias import exact_bias, expected_coefficients, fast_bias, second_order_bias
from cmbml.quadratic.grid import Grid, gaussian_beam
from cmbml.quadratic.matern import Matern

MODES = {1: [(1,), (3,), (4,)], 2: [(2, 1), (-1, 2), (1, 3)]}


@pytest.mark.parametrize(("name", "grid"), CASES, ids=CASE_IDS)
def test_the_second_order_bias_is_the_even_part_of_the_mean(name, grid):
    estimator = examples.estimator(name, grid, noise=1e-3, beam=gaussian_beam(grid, 0.3))
    size = 2e-3 / np.abs(estimator.model.g).max()  # above rounding, and below the fourth order
    potential = examples.smooth_potential(estimator.model, np.random.default_rng(0), size)
    even = sum(direct.mean_estimate(estimator, sign * potential) for sign in (1, -1)) / 2
    modes = MODES[grid.ndim]
    found = second_order_bias(estimator, potential, modes)
    assert relative_error(found, even[..., *np.transpose(modes)]) < 1e-5


@given(examples.cases(), examples.rngs)
def test_the_all_order_mean_is_the_direct_one(case, rng):
    estimator = examples.estimator(*case, beam=gaussian_beam(case[1], 0.3))
    potential = examples.smooth_potential(estimator.model, rng, 0.1)
    expected = direct.mean_estimate(estimator, potential)
    assert relative_error(expected_coefficients(estimator, potential), expected) < 1e-9


@pytest.mark.parametrize("name", ["mixed", "amplitude_and_warp"])
def test_the_bias_spectrum_is_the_bias_s_mean_square_over_the_prior(name):
    grid, rng = examples.LINES[1], np.random.default_rng(0)
    estimator, modes = examples.estimator(name, grid), [(2,), (3,)]
    prior = grid.band(0, 12) * np.ones((*estimator.model.potential_shape, 1))
    draws = [second_order_bias(estimator, grid.draw(prior, rng), modes) for _ in range(1500)]
    ratio = grid.power(np.array(draws)).mean(axis=0) / exact_bias(estimator, prior, modes)
    assert_allclose(ratio, 1, 0.15)  # the standard error is about 0.04


def test_the_fast_bias_of_joint_potentials_is_near_the_exact_one():
    grid = Grid((96, 81), (20.0, 18.0))
    estimator = examples.estimator("gradient_and_curl", grid, noise=3e-3)
    prior = np.stack([Matern(nu=6, rho=rho).density(grid.radius, 2) for rho in (9, 12)])
    modes = [(1, 0), (2, 1), (-1, 2)]
    fast = fast_bias(estimator, prior)[..., *np.transpose(modes)]
    assert_allclose(fast, exact_bias(estimator, prior, modes), 0.05)


def test_the_fast_bias_refuses_a_model_that_is_not_locally_invariant():
    grid = examples.LINES[0]
    with pytest.raises(InputError, match="use exact_bias"):
        fast_bias(examples.estimator("twin", grid), np.ones(grid.half_shape))
