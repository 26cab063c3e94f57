"""Values from a separate float64 implementation, which must reproduce to the digits given.

Three of E3's are those of the direct sum for the marginal spectrum, which takes too long for a
test. That implementation's low-rank sum was lower by one in the last digit: 1.0234 for the ratio at
mode 170, and 3.9677e-8 and 5.6645e-11 for the bias.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from ruamel.yaml import YAML

from cmbml.quadratic.bias import exact_bias, expected_coefficients, fast_bias, second_order_bias
from cmbml.quadratic.description import FieldDescription
from cmbml.quadratic.estimator import QuadraticEstimator
from cmbml.quadratic.field import field_estimator
from cmbml.quadratic.grid import Grid
from cmbml.quadratic.lensing import Instrument, lensing_estimator, to_potential
from cmbml.quadratic.matern import Matern, cut_locus, transport, transport_phase
from cmbml.quadratic.model import Model, amplitude, curl, gradient, scalar
from cmbml.quadratic.spectra import default_spectra

LINE, PLANE = Grid((256,), (2 * np.pi,)), Grid((24, 24), (2 * np.pi,) * 2)
SPECTRA = {LINE: Matern(nu=2, rho=0.2), PLANE: Matern(nu=1.5, rho=0.8)}
TARGETS = {LINE: Matern(nu=2.1, rho=0.2), PLANE: Matern(nu=1.7, rho=0.75)}
PRIORS = {
    LINE: Matern(nu=3, rho=2 * np.pi / 10, sigma=0.03),
    PLANE: Matern(nu=5, rho=0.3 * np.pi, sigma=0.5),
}
E1 = Matern(nu=2, rho=0.05), Matern(nu=2.1, rho=0.05)
E3 = Matern(nu=1.5, rho=0.015 * 2 * np.pi), Matern(nu=1.7, rho=0.014 * 2 * np.pi)
MODE_NUMBERS = [1, 2, 5, 10, 20]


def assert_digits(found, printed):
    """Round what was found to as many digits as each of the printed numbers has."""
    numbers = printed.split()
    digits = [len(n.split("e")[0].replace(".", "").lstrip("0")) for n in numbers]
    rounded = [float(f"{x:.{n - 1}e}") for x, n in zip(np.ravel(found), digits, strict=True)]
    assert rounded == [float(number) for number in numbers]


def phase(grid):
    return transport_phase(grid, SPECTRA[grid], TARGETS[grid], 1.5)


@pytest.mark.parametrize(
    ("grid", "g", "xi", "n0_and_bias"),
    [
        (LINE, gradient, scalar, "5.434752e-4 3.612923e-6"),
        (LINE, amplitude, scalar, "3.163903e-6 5.585526e-3"),
        (LINE, phase, gradient, "5.667810e-2 1.631639e-7"),
        (PLANE, gradient, gradient, "6.657030e-3 3.007481e-2"),
        (PLANE, phase, curl, "2.386908e+1 3.782409e-4"),
    ],
)
def test_small_models(grid, g, xi, n0_and_bias):
    model = Model(grid, SPECTRA[grid].density(grid.radius, grid.ndim), g(grid), xi(grid))
    mode, kmax = ((3,), 115) if grid is LINE else ((2, 1), 8.999)
    estimator = QuadraticEstimator(model, kmin=1, kmax=kmax)
    (bias,) = exact_bias(estimator, PRIORS[grid].density(grid.radius, grid.ndim), [mode])
    assert_digits([estimator.variance()[mode], bias], n0_and_bias)

    potential = np.zeros(grid.half_shape)
    potential[mode] = 1e-6
    up, down = (expected_coefficients(estimator, sign * potential) for sign in (1, -1))
    assert (up - down)[mode] / 2 == pytest.approx(1e-6, rel=1e-7, abs=0)


def test_matern_densities_and_transport():
    r = np.array([1.0, 10, 100, 1000])
    assert_digits(E1[0].density(r, 1), "0.08323900937 0.07713584451 2.410495141e-3 4.787097574e-8")
    assert_digits(transport(*E1, r, 1), "0.9971040594 9.967165103 97.57436979 888.6848603")
    r[-1] = 200
    assert_digits(E3[0].density(r, 2), "0.02780263435 0.01976040003 2.810260905e-5 9.917062382e-7")
    assert_digits(transport(*E3, r, 2), "1.071381944 10.66992966 95.70263608 178.3194909")


def test_cut_loci():
    lines = [experiment(name)[0].cut_locus(Grid((10000,), (10,))) for name in ("e1", "e2")]
    assert_allclose(lines, [7.5733, 1.0819], 1e-4)  # these came from the lattice's differences
    planes = [cut_locus(*E3, 1.5, 2, highest) for highest in (200 * 2**0.5, 180)]
    assert_digits(planes, "6.304 7.709")


@cache
def experiment(name):
    """Return the description, estimator and prior of one of the pipeline's experiments."""
    params = YAML(typ="safe").load(Path(__file__).parents[2] / "params.yaml")
    model = params["quadratic"]["e4" if name == "twin" else name]["model"]
    if name == "twin":
        model["potentials"][0]["modulation"] = {"kind": "amplitude"}
    description = FieldDescription.model_validate(model)
    grid = description.grid(description.shape)
    return description, field_estimator(description, grid), description.prior(grid)


def along_axis(values, numbers):
    return values[numbers] if values.ndim == 1 else values[numbers, 0]


@pytest.mark.parametrize(
    ("name", "numbers", "ratios"),
    [
        ("e1", [100, 1000, 4000], "0.99995 1.00777 1.02816"),
        ("e2", [100, 1000, 4000], "0.99757 1.37367 2.65442"),
        ("e3", [10, 50, 100, 170], "0.9935 1.0118 0.9900 1.0235"),
    ],
)
def test_marginal_spectra(name, numbers, ratios):
    _, estimator, _ = experiment(name)
    marginal, plain = estimator.data_density, estimator.model.density
    assert_digits(along_axis(marginal, numbers) / along_axis(plain, numbers), ratios)


@pytest.mark.parametrize(
    ("name", "densities"),
    [
        ("e1", "2.9478e-1 1.5230e-1 6.1569e-3 3.3645e-5 3.7139e-8"),
        ("e3", "5.3752e-1 2.6153e-1 7.8982e-3 2.6879e-5 1.5977e-8"),
        ("e4", "8.5858e-4 6.2383e-4 1.1767e-4 5.8807e-6 9.0016e-8"),
    ],
)
def test_priors(name, densities):
    assert_digits(along_axis(experiment(name)[2], MODE_NUMBERS), densities)


@pytest.mark.parametrize(
    ("name", "densities"),
    [
        ("e1", "1.7372e-1 1.0859e-2 2.7815e-4 1.7400e-5 1.0895e-6"),
        ("e2", "1.3479e-2 8.4247e-4 2.1571e-5 1.3486e-6 8.4341e-8"),
        ("e3", "2.4489e-1 1.5451e-2 4.0701e-4 2.6687e-5 1.8380e-6"),
        ("e4", "2.5257e-4 6.3162e-5 1.0115e-5 2.5325e-6 6.3476e-7"),
        ("twin", "7.5277e-10 7.5338e-10 7.5518e-10 7.5811e-10 7.6368e-10"),
    ],
)
def test_noise(name, densities):
    assert_digits(along_axis(experiment(name)[1].variance(), MODE_NUMBERS), densities)


@pytest.mark.parametrize(
    ("name", "densities"),
    [
        ("e1", "3.8405e-2 1.8284e-3 2.3242e-5 1.6787e-6 3.2325e-9"),
        ("e2", "1.4612 6.9565e-2 8.8440e-4 6.3886e-5 1.2305e-7"),
        ("e3", "2.7918e-2 1.3470e-3 7.8692e-6 3.9678e-8 5.6646e-11"),
        ("e4", "5.6976e-5 1.2116e-5 1.3626e-6 2.9788e-7 9.1819e-9"),
        ("twin", "2.0972 1.8271 7.6192e-1 7.7981e-2 1.0241e-3"),
    ],
)
def test_bias(name, densities):
    _, estimator, prior = experiment(name)
    modes = [(j, 0)[: prior.ndim] for j in MODE_NUMBERS]
    assert_digits(exact_bias(estimator, prior, modes), densities)


@pytest.mark.parametrize(
    ("name", "highest", "tolerance"), [("e1", 25, 7e-4), ("e2", 25, 7e-4), ("e3", 10, 5e-3)]
)
def test_the_fast_bias_is_near_the_exact_one(name, highest, tolerance):
    _, estimator, prior = experiment(name)
    numbers = list(range(1, highest + 1))
    exact = exact_bias(estimator, prior, [(j, 0)[: prior.ndim] for j in numbers])
    assert_allclose(along_axis(fast_bias(estimator, prior), numbers), exact, tolerance)


@pytest.mark.parametrize(("name", "draws", "highest"), [("e1", 200, 100), ("e3", 20, 25)])
def test_the_sampled_variance_of_stationary_data(name, draws, highest):
    _, estimator, _ = experiment(name)
    grid, modes, rng = estimator.model.grid, estimator.modes, np.random.default_rng(0)
    fields = [grid.inverse(grid.draw(estimator.data_density, rng)) for _ in range(draws)]
    band = modes.band(0, highest * grid.fundamental[0])
    ratio = modes.power(estimator.coefficients(fields))[:, band] / estimator.variance()[band]
    assert ratio.mean() == pytest.approx(1, abs=0.05)  # 7 standard errors


@pytest.mark.parametrize(("name", "norms"), [("e4", "5.952e-3 5.944e-3"), ("twin", "4.670 1.576")])
def test_local_invariance_is_what_keeps_the_bias_small(name, norms):
    _, estimator, _ = experiment(name)
    grid = estimator.model.grid
    y = grid.x[0]
    shape = np.cos(2 * y) + 0.7 * np.sin(3 * y) + 0.4 * np.cos(5 * y + 1)
    potential = grid.forward(1e-3 * shape / shape.std())
    exact = expected_coefficients(estimator, potential)[1:21] - potential[1:21]
    second = second_order_bias(estimator, potential, [(j,) for j in range(1, 21)])
    assert_digits(np.linalg.norm([exact, second], axis=1) / np.linalg.norm(potential), norms)


def test_lensing_spectra_and_noise():
    spectra, instrument = default_spectra(), Instrument(1, 10)
    at_1000 = [cl[1000] for cl in (spectra.unlensed, spectra.lensed, spectra.potential)]
    assert_digits(at_1000, "6.332e-3 6.547e-3 4.348e-20")
    grid = instrument.grid((1024, 1024))
    estimator = lensing_estimator(grid, instrument, spectra.lensed, lmin=100, lmax=3000)
    n0 = estimator.variance() * to_potential(estimator.modes) ** 2
    assert_digits(along_axis(n0, [5, 25, 50]), "2.473e-15 5.532e-18 3.998e-19")
