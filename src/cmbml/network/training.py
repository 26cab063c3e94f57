"""Seeded training of a network, epoch by epoch."""

import math
import platform
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import cmbml
from cmbml.arrays import Array
from cmbml.network.examples import Examples, fit_scaling
from cmbml.network.layers import build_network, gaussian_loss
from cmbml.network.prediction import Network
from cmbml.network.settings import Settings
from cmbml.progress import track

History = dict[str, list[float]]

# Each network of a grid is traced once, which TensorFlow mistakes for one traced again and again.
tf.get_logger().addFilter(lambda record: "tf.function retracing" not in record.getMessage())


def train_network(
    train: Examples, validation: Examples, settings: Settings, seed: int
) -> tuple[Network, History]:
    """Train a network, and return it with its curves by epoch.

    The curves are `loss` and `validation_loss`, which are equation 18 for targets of unit
    variance, and each layer's `dropout_<layer>` rate. One seed gives one set of weights.
    """
    history: History = {}
    epochs = train_epochs(train, validation, settings, seed)
    for trained in track(epochs, "Training, epochs", settings.epochs):
        network, figures = trained
        for name, value in figures.items():
            history.setdefault(name, []).append(value)
    return network, history


def train_epochs(
    train: Examples, validation: Examples, settings: Settings, seed: int
) -> Iterator[tuple[Network, dict[str, float]]]:
    """Yield the network and the curves' new values after each epoch."""
    rng = np.random.default_rng(seed)
    scaling = fit_scaling(train, settings)
    to_unit_variance = float(np.log(scaling.target_scale / train.targets.std(axis=0)).mean())
    train, validation = scaling.scale(train), scaling.scale(validation)
    n_train, n_in = train.inputs.shape
    model = build_network(n_in, train.targets.shape[1], n_train, settings, int(rng.integers(2**30)))
    run_epoch = _epoch_function(model, train, settings)
    for _ in range(settings.epochs):
        loss = float(run_epoch(rng.permutation(n_train)))
        validation_loss = _mean_loss(model, validation)
        network = Network(scaling, export_weights(model))
        figures = {
            "loss": loss + to_unit_variance,
            "validation_loss": validation_loss + to_unit_variance,
        }
        yield network, figures | {f"dropout_{k}": v for k, v in network.dropout_rates().items()}


def export_weights(model: Any) -> dict[str, Array]:
    """Return a Keras model's weights under the names that `Network` reads."""
    return {
        f"{layer.name}_{weight.name}": np.asarray(weight.numpy())
        for layer in model.layers
        for weight in layer.trainable_weights
    }


def software_versions() -> dict[str, str]:
    """Return the versions of what trains a network."""
    libraries = {module.__name__: module.__version__ for module in (cmbml, np, keras, tf)}
    return libraries | {"python": platform.python_version()}


def _optimizer(settings: Settings, n_train: int) -> Any:
    rate = settings.learning_rate
    if settings.schedule == "cosine":
        steps = settings.epochs * math.ceil(n_train / settings.batch_size)
        return keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(rate, steps))
    return keras.optimizers.Adam(rate)


def _epoch_function(model: Any, train: Examples, settings: Settings) -> Any:
    """Return a graph that takes one step for each batch of an ordering, and gives the mean loss."""
    tf.config.experimental.enable_op_determinism()
    n_train, weights = len(train.inputs), model.trainable_weights
    optimizer = _optimizer(settings, n_train)
    optimizer.build(weights)
    inputs, targets = tf.constant(train.inputs), tf.constant(train.targets)

    def step(start: Any, order: Any, total: Any) -> tuple[Any, Any, Any]:
        batch = order[start : start + settings.batch_size]
        with tf.GradientTape() as tape:
            losses = gaussian_loss(tf.gather(targets, batch), model(tf.gather(inputs, batch)))
            cost = tf.reduce_mean(losses) + tf.add_n(model.losses)
        optimizer.apply(tape.gradient(cost, weights), weights)
        return start + settings.batch_size, order, total + tf.reduce_sum(losses)

    def epoch(order: Any) -> Any:
        state = tf.while_loop(
            lambda start, *_: start < n_train, step, (0, order, 0.0), parallel_iterations=1
        )
        return state[-1] / n_train

    return tf.function(epoch, autograph=False)


def _mean_loss(model: Any, examples: Examples) -> float:
    return float(np.mean(gaussian_loss(examples.targets, model(examples.inputs))))
