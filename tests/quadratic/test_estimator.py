import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from quadratic import direct, examples
from quadratic.examples import CASE_IDS, CASES, relative_error

from cmbml.errors import InputError
from cmbml.quadratic.estimator import QuadraticEstimator
from cmbml.quadratic.grid import Grid, gaussian_beam
from cmbml.quadratic.model import Model, gradient

every_case = pytest.mark.parametrize(("name", "grid"), CASES, ids=CASE_IDS)


def instrument(grid):
    return {"noise": grid.white_density(0.1), "beam": gaussian_beam(grid, 0.4)}


@given(examples.cases(), st.floats(0.5, 1), examples.rngs)
def test_it_is_the_sum_over_pairs_of_modes(case, share, rng):
    name, grid = case
    options, kmax = instrument(grid), share * grid.nyquist
    estimator = examples.estimator(name, grid, kmin=1.2, kmax=kmax, **options)
    model, data = estimator.model, rng.standard_normal(grid.shape)
    weight = grid.band(1.2, kmax) * grid.volume
    weight /= model.density + options["noise"] / options["beam"] ** 2
    deconvolved = np.fft.irfftn(np.fft.rfftn(data) / options["beam"], grid.shape, grid.axes)
    for mode in [(1,), (2,)] if grid.ndim == 1 else [(1, 0), (-2, 1), (0, 2)]:
        coefficient, n0 = direct.estimate(model, deconvolved, weight, mode)
        assert_allclose(estimator.coefficients(data)[..., *mode], coefficient.squeeze(), 1e-8)
        assert_allclose(estimator.variance()[..., *mode], n0.squeeze(), 1e-8)


@every_case
def test_the_response_is_one(name, grid):
    estimator = examples.estimator(name, grid, **instrument(grid))
    potential = examples.smooth_potential(estimator.model, np.random.default_rng(0), 1e-5)
    up, down = (direct.mean_estimate(estimator, sign * potential) for sign in (1, -1))
    assert relative_error(grid.resize(up - down) / 2, potential) < 1e-6


@pytest.mark.parametrize("name", ["amplitude_and_warp", "gradient_and_curl"])
def test_one_joint_potential_does_not_leak_into_the_other(name):
    estimator = examples.estimator(name, examples.PLANES[2])
    potential = examples.smooth_potential(estimator.model, np.random.default_rng(0), 1e-5)
    potential[1] = 0
    up, down = (direct.mean_estimate(estimator, sign * potential) for sign in (1, -1))
    assert np.abs(up - down)[1].max() < 1e-6 * np.abs(potential).max()


def sampled_variance_ratio(estimator, density, expected):
    """Return the ratio for each potential. Its standard error is under 1%."""
    grid, rng = estimator.model.grid, np.random.default_rng(1)
    densities = np.broadcast_to(density, (400_000 // grid.size, *grid.half_shape))
    spectra = estimator.coefficients(grid.inverse(grid.draw(densities, rng)))
    power = estimator.modes.power(spectra).mean(axis=0)
    return np.mean(power[..., estimator.estimated] / expected[..., estimator.estimated], axis=-1)


@every_case
def test_the_variance_of_stationary_data_is_n0(name, grid):
    options = instrument(grid)
    estimator = examples.estimator(name, grid, **options)
    density = estimator.model.density * options["beam"] ** 2 + options["noise"]
    assert_allclose(sampled_variance_ratio(estimator, density, estimator.variance()), 1, 0.05)


@pytest.mark.parametrize("name", ["phase", "m_over_d", "gradient_and_curl"])
def test_the_variance_with_mismatched_weights(name):
    grid = examples.PLANES[1]
    estimator = examples.estimator(name, grid, **instrument(grid))
    density = estimator.data_density * (1 + grid.radius / 3)
    assert_allclose(
        sampled_variance_ratio(estimator, density, estimator.variance(density)), 1, 0.05
    )


@given(examples.cases(), examples.rngs)
def test_a_batch_is_its_fields_one_by_one(case, rng):
    estimator, grid = examples.estimator(*case), case[1]
    fields = rng.standard_normal((2, 3, *grid.shape)).astype(np.float32)
    batch = estimator.estimate(fields)
    assert batch.shape == (2, 3, *estimator.model.potential_shape, *grid.shape)
    assert relative_error(batch[1, 2], estimator.estimate(fields[1, 2])) < 1e-12


@given(examples.cases(), examples.rngs)
def test_it_follows_a_shift_and_ignores_an_offset(case, rng):
    estimator, grid = examples.estimator(*case), case[1]
    field = rng.standard_normal(grid.shape)
    moved = estimator.estimate(np.roll(field, 3, grid.axes) + 5)
    assert relative_error(moved, np.roll(estimator.estimate(field), 3, grid.axes)) < 1e-9


@given(examples.cases(), examples.rngs)
def test_the_two_input_form_is_the_cross_term(case, rng):
    estimator = examples.estimator(*case)
    x, y = rng.standard_normal((2, *case[1].shape))
    cross = (estimator.coefficients(x + y) - estimator.coefficients(x - y)) / 4
    assert relative_error(estimator.pair(estimator.filter(x), estimator.filter(y)), cross) < 1e-9


def test_modes_that_no_pair_reaches_are_left_at_zero():
    grid = Grid((128,), (2 * np.pi,))
    estimator = examples.estimator("warp", grid, kmin=20, kmax=24, lmax=50)
    reached = [*range(1, 5), *range(40, 49)]
    assert np.flatnonzero(estimator.estimated).tolist() == reached
    field = np.random.default_rng(0).standard_normal(grid.shape)
    assert np.flatnonzero(estimator.coefficients(field)).tolist() == reached


def test_bad_input_is_refused():
    grid = examples.PLANES[0]
    estimator = examples.estimator("warp", grid)
    with pytest.raises(InputError, match=r"shape \(16, 15\)"):
        estimator.estimate(np.ones((16, 15)))
    with pytest.raises(InputError, match="NaN"):
        estimator.estimate(np.where(np.eye(16), np.nan, 1))
    for options, cause in [
        ({"kmax": 8.5}, "past this grid's Nyquist frequency, 8"),
        ({"lmax": 9}, "Nyquist"),
        ({"kmin": 7}, "above the lower"),
        ({"kmax": np.nan}, "above the lower"),
        ({"beam": 0.0}, "signal plus noise must be positive"),
    ]:
        with pytest.raises(InputError, match=cause):
            examples.estimator("warp", grid, **options)


def test_potentials_that_cannot_be_told_apart_are_refused():
    grid = examples.PLANES[0]
    warp = gradient(grid)
    model = Model(grid, examples.SPECTRUM.density(grid.radius, 2), warp, np.stack([warp, 2 * warp]))
    with pytest.raises(InputError, match="do not determine the potential"):
        QuadraticEstimator(model, kmin=1, kmax=6)
