import keras
import numpy as np
import pytest
from scipy import stats

from cmbml.network.layers import ConcreteDense, build_network, gaussian_loss
from cmbml.network.settings import PAPER


def identity_layer(rate, width=50):
    layer = ConcreteDense(
        width,
        start_at_zero=True,
        weight_penalty=0.5,
        dropout_penalty=0.25,
        initial_dropout=rate,
        seed=1,
    )
    layer.build((None, width))
    layer.kernel.assign(np.eye(width))
    return layer, np.asarray(layer(np.ones((2000, width), np.float32)))


@pytest.mark.parametrize("rate", [0.1, 0.4])
def test_inputs_drop_at_the_rate_and_keep_their_mean(rate):
    _, outputs = identity_layer(rate)
    assert np.mean(outputs * (1 - rate) < 0.5) == pytest.approx(rate, abs=0.006)  # 4σ
    assert outputs.mean() == pytest.approx(1, abs=0.015)  # the soft edge leaves under 0.5%


def test_the_penalty_is_gal_hron_and_kendalls():
    layer, _ = identity_layer(0.2)
    expected = 0.5 * 50 / 0.8 - 0.25 * 50 * stats.bernoulli(0.2).entropy()
    assert float(layer.losses[0]) == pytest.approx(expected, rel=1e-5)


def test_the_loss_is_the_normal_log_likelihood_without_its_constant():
    targets, mean, log_variance = np.random.default_rng(0).normal(size=(3, 7, 5)).astype("f4")
    expected = -stats.norm(mean, np.exp(log_variance / 2)).logpdf(targets).mean(axis=1)
    loss = gaussian_loss(targets, np.hstack([mean, log_variance]))
    np.testing.assert_allclose(loss, expected - np.log(2 * np.pi) / 2, rtol=1e-4, atol=1e-6)


def test_the_papers_recipe_builds_its_figure_4():
    model = build_network(48, 31, 100_000, PAPER, seed=0)
    dense = [layer for layer in model.layers if layer.trainable_weights]
    assert all(isinstance(layer, ConcreteDense) for layer in dense)
    shapes = [tuple(layer.kernel.shape) for layer in dense]
    assert shapes == [(48, 1024), (1024, 1024), (1024, 31), (1024, 31)]
    assert dense[0].weight_penalty == pytest.approx(0.1**2 / 100_000 / 62)
    assert dense[0].dropout_penalty == pytest.approx(2 / 100_000 / 62)


def test_keras_can_save_the_model(tmp_path):
    model = build_network(4, 2, 100, PAPER.model_copy(update={"width": 8}), seed=0)
    model.save(tmp_path / "model.keras")
    inputs = np.ones((3, 4), np.float32)
    np.testing.assert_array_equal(
        keras.saving.load_model(tmp_path / "model.keras")(inputs), model(inputs)
    )
