import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cmbml.network.calibration import fit_calibration
from cmbml.network.domain import fit_domain
from cmbml.network.examples import Examples, Scaling, fit_scaling
from cmbml.network.layers import build_network
from cmbml.network.prediction import Network, Prediction
from cmbml.network.settings import PAPER, Settings
from cmbml.network.training import export_weights

INPUTS = np.random.default_rng(0).normal(size=(40, 6))


@pytest.fixture(scope="module", params=[1, 3])
def pair(request):
    """A Keras model with random weights and dropout rates, and its NumPy twin."""
    model = build_network(6, 3, 100, Settings(depth=request.param, width=24), seed=0)
    rng = np.random.default_rng(1)
    for weight in model.trainable_weights:
        centre = -1.5 if weight.name == "logit" else 0
        weight.assign(rng.normal(centre, 0.2, weight.shape))
    unit = Scaling(np.zeros(6), np.eye(6), np.zeros(3), np.zeros((6, 3)), np.ones(3))
    return model, Network(unit, export_weights(model))


def test_numpy_gives_the_moments_of_the_keras_model(pair):
    model, network = pair
    passes = 10_000
    outputs = np.reshape(model(np.tile(INPUTS[:4], (passes, 1))), (passes, 4, 6))
    means, log_variances = np.split(outputs, 2, axis=-1)
    prediction = network.predict(INPUTS[:4], passes=passes, seed=0)
    assert np.abs((prediction.mean - means.mean(0)) / means.std(0)).max() < 5 / np.sqrt(passes)
    np.testing.assert_allclose(prediction.epistemic, means.std(0), rtol=0.06)
    np.testing.assert_allclose(prediction.aleatoric**2, np.exp(log_variances).mean(0), rtol=0.05)


@given(rows=st.lists(st.integers(0, 39), min_size=1, max_size=50))
def test_a_row_does_not_depend_on_its_batch(pair, rows):
    whole, part = (pair[1].predict(x, passes=1000, seed=0) for x in (INPUTS, INPUTS[rows]))
    np.testing.assert_allclose(part.mean, whole.mean[rows], atol=1e-5)
    np.testing.assert_allclose(part.sigma, whole.sigma[rows], rtol=1e-5)


def test_stratified_passes_have_less_noise_than_independent_ones(pair):
    runs = [pair[1].predict(INPUTS, passes=200, seed=seed) for seed in range(20)]
    scatter = np.std([run.mean for run in runs], axis=0) / runs[0].epistemic
    assert 0 < scatter.mean() < 0.75 / np.sqrt(200)


def test_only_dead_units_are_removed(pair):
    network = pair[1]
    bias = np.where(np.arange(24) < 5, -100, network.weights["hidden_0_bias"])
    network = Network(network.scaling, network.weights | {"hidden_0_bias": bias.astype("f4")})
    lean = network.without_dead_units(np.random.default_rng(2).normal(size=(2000, 6)), seed=0)
    assert lean.weights["hidden_0_kernel"].shape == (6, 19)
    before, after = (each.predict(INPUTS, passes=4000, seed=0) for each in (network, lean))
    assert np.abs((after.mean - before.mean) / before.epistemic).max() < 0.08
    np.testing.assert_allclose(after.sigma, before.sigma, rtol=0.05)


def test_a_network_with_no_live_unit_still_predicts(pair):
    network = pair[1]
    dead = {name: np.full(24, -100, "f4") for name in network.weights if name[-6:] == "0_bias"}
    lean = Network(network.scaling, network.weights | dead).without_dead_units(INPUTS, seed=0)
    assert np.isfinite(lean.predict(INPUTS, passes=4, seed=0).sigma).all()


@given(seed=st.integers(0, 1000))
def test_scaling_whitens_and_takes_out_the_linear_part(seed):
    rng = np.random.default_rng(seed)
    inputs = (
        rng.normal(size=(500, 4)) @ (rng.normal(size=(4, 4)) + 4 * np.eye(4)) * [1e-6, 1, 9, 1e6]
    )
    examples = Examples(inputs, inputs[:, 1:3] + 5 + 0.01 * rng.normal(size=(500, 2)))
    scaling = fit_scaling(examples, Settings())
    np.testing.assert_allclose(np.cov(scaling.scale(examples).inputs.T), np.eye(4), atol=1e-4)
    np.testing.assert_allclose(scaling.target_scale, 0.01, rtol=0.15)
    plain = fit_scaling(examples, PAPER).scale(examples)
    np.testing.assert_allclose(plain.inputs, (inputs - inputs.mean(0)) / inputs.std(0), atol=1e-5)


def test_constant_and_repeated_inputs_do_no_harm():
    column = np.random.default_rng(0).normal(size=(2, 200, 1))
    examples = Examples(np.hstack([column[0], column[0], np.ones((200, 1))]), column.sum(axis=0))
    scaled = fit_scaling(examples, Settings()).scale(examples)
    assert np.abs(scaled.inputs).max() < 5
    assert scaled.targets.std() == pytest.approx(1, abs=1e-3)


def test_calibration_finds_misstated_errors_and_their_correlation():
    covariance = [[4, 0.5], [0.5, 0.25]]
    targets = np.random.default_rng(0).multivariate_normal([0, 0], covariance, 20_000)
    prediction = Prediction(0 * targets, np.full_like(targets, 0.8), np.full_like(targets, 0.6))
    calibration = fit_calibration(prediction, targets, rescale=True)
    np.testing.assert_allclose(calibration.apply(prediction).sigma[0], [2, 0.5], rtol=0.02)
    assert calibration.correlation[0, 1] == pytest.approx(0.5, abs=0.02)
    assert np.all(fit_calibration(prediction, targets, rescale=False).error_scale == 1)


def test_the_domain_keeps_skewed_honest_rows_and_sees_a_small_shift_of_all():
    rng = np.random.default_rng(0)
    modes = 2 * np.arange(48) + 1
    train, fresh = np.log(rng.chisquare(modes, (2, 30_000, 48)))
    domain = fit_domain(train)
    assert np.mean(np.abs(domain.excess(fresh)) > 1) < 2e-4
    assert np.mean(domain.excess(fresh + 0.6) > 1) > 0.99
    assert np.mean(domain.excess(fresh - 0.6) < -1) > 0.99
