"""The `train` and `predict` cases: `spectrum_net` on the paper's survey, beside plain Keras."""

import time
from functools import cache
from typing import Any

import numpy as np

from benchmarks.measure import product_seconds
from cmbml.arrays import Array
from cmbml.estimators.networks import make_examples
from cmbml.estimators.scores import rms
from cmbml.fitting import simulate_split
from cmbml.network.examples import Examples, Scaling, fit_scaling
from cmbml.network.prediction import Network
from cmbml.network.settings import PAPER, Settings
from cmbml.sky.linear_model import build_linear_model
from cmbml.sky.masks import stand_in_mask
from cmbml.sky.setup import build_setup
from cmbml.sky.simulate import pseudo_spectra
from cmbml.sky.survey import make_survey

TRAINING_SKIES = 100_000
HELD_OUT_SKIES = 10_000
BASELINE_EPOCHS = 10
SETTINGS = Settings()
SEED = 0

_STEPS_PER_CALL = 50  # spares Keras most of its overhead for each step
_BASELINE_BATCH = 500  # the fastest of 250 to 10,000: its activations stay in the cache
_LARGEST_DISAGREEMENT = 0.02  # in units of the predicted error


def train() -> dict[str, Any]:
    """Time the way to the best validation loss of ten epochs of the paper's recipe."""
    start = time.perf_counter()
    from cmbml.network.training import train_epochs

    setup_seconds = time.perf_counter() - start
    training, validation = _examples()
    target, best_epoch, baseline_seconds = _fit_with_keras(training, validation)

    start = time.perf_counter()
    epochs = enumerate(train_epochs(training, validation, SETTINGS, SEED), 1)
    losses = ((epoch, figures["validation_loss"]) for epoch, (_, figures) in epochs)
    epoch, loss = next((pair for pair in losses if pair[1] <= target), (None, None))
    seconds = time.perf_counter() - start
    if epoch is None:
        raise RuntimeError(f"training never reached the baseline's validation loss, {target:.4f}")
    return {
        "work": f"2 × {SETTINGS.width} network on {TRAINING_SKIES:,} skies, to the baseline's "
        f"best validation loss in {BASELINE_EPOCHS} epochs",
        "seconds": seconds,
        "baseline": f"the paper's recipe in Keras's fit, timed to its best epoch ({best_epoch})",
        "baseline_seconds": baseline_seconds,
        "setup_seconds": setup_seconds,
        "floor_seconds": 3 * epoch * product_seconds(TRAINING_SKIES, _full_shapes(training)),
        "agreement": f"validation loss {loss:.4f} after epoch {epoch}, against {target:.4f}",
    }


def predict() -> dict[str, Any]:
    """Time the dropout passes over held-out skies, against a loop of Keras model calls."""
    from cmbml.network.training import train_network

    training, validation = _examples()
    trained, _ = train_network(training, validation, SETTINGS, SEED)
    start = time.perf_counter()
    network = trained.without_dead_units(training.inputs, SEED)
    setup_seconds = time.perf_counter() - start

    start = time.perf_counter()
    ours = network.predict(validation.inputs, passes=SETTINGS.passes, seed=SEED)
    seconds = time.perf_counter() - start
    mean, sigma, baseline_seconds = _predict_with_keras(trained, validation.inputs)

    means, errors = rms((ours.mean - mean) / sigma), rms(ours.sigma / sigma - 1)
    if max(means, errors) > _LARGEST_DISAGREEMENT:
        raise RuntimeError(f"means differ from Keras's by {means:.3f}σ, and errors by {errors:.1%}")
    shapes = [kernel.shape for name, kernel in network.weights.items() if _is_dropped(name)]
    alive = " and ".join(str(shape[1]) for shape in shapes[: SETTINGS.depth])
    return {
        "work": f"{SETTINGS.passes} dropout passes on {HELD_OUT_SKIES:,} skies; {alive} of each "
        f"layer's {SETTINGS.width} units are left once those that never fire are removed",
        "seconds": seconds,
        "baseline": "a compiled loop of Keras model calls",
        "baseline_seconds": baseline_seconds,
        "setup_seconds": setup_seconds,
        "floor_seconds": product_seconds(SETTINGS.passes * HELD_OUT_SKIES, shapes),
        "agreement": f"means within {means:.3f}σ and errors within {errors:.1%}, rms",
    }


@cache
def _examples() -> tuple[Examples, Examples]:
    survey = make_survey(stand_in_mask("kp2", 16), fwhm_arcmin=540, sky_lmax=32)
    model = build_linear_model(survey)
    simulate = pseudo_spectra(model, build_setup(model))
    training, validation = (
        make_examples("spectrum_net", survey, simulate_split(simulate, SEED, split, count))
        for split, count in (("train", TRAINING_SKIES), ("validation", HELD_OUT_SKIES))
    )
    return training, validation


def _keras_model(scaling: Scaling, settings: Settings) -> Any:
    from cmbml.network.layers import build_network

    return build_network(*scaling.regression.shape, TRAINING_SKIES, settings, SEED)


def _fit_with_keras(training: Examples, validation: Examples) -> tuple[float, int, float]:
    """Return the best validation loss without the penalties, its epoch, and the time to it."""
    import keras

    from cmbml.network.layers import gaussian_loss

    start, times = time.perf_counter(), []
    recipe = PAPER.model_copy(update={"width": SETTINGS.width})
    scaling = fit_scaling(training, recipe)
    training, validation = scaling.scale(training), scaling.scale(validation)
    keras.utils.set_random_seed(SEED)
    model = _keras_model(scaling, recipe)
    model.compile(
        "adam", gaussian_loss, metrics=[gaussian_loss], steps_per_execution=_STEPS_PER_CALL
    )
    clock = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: times.append(time.perf_counter())
    )
    losses = model.fit(
        training.inputs,
        training.targets,
        batch_size=recipe.batch_size,
        epochs=BASELINE_EPOCHS,
        validation_data=(validation.inputs, validation.targets),
        callbacks=[clock],
        verbose=0,
    ).history["val_gaussian_loss"]
    best = int(np.argmin(losses))
    return losses[best], best + 1, times[best] - start


def _predict_with_keras(network: Network, inputs: Array) -> tuple[Array, Array, float]:
    """Return the predicted mean and error, and the time that they took once traced."""
    import tensorflow as tf

    scaling = network.scaling
    model = _keras_model(scaling, SETTINGS)
    for layer in model.layers:
        for weight in layer.trainable_weights:
            weight.assign(network.weights[f"{layer.name}_{weight.name}"])
    call = tf.function(model)
    call(scaling.scale_inputs(inputs[:_BASELINE_BATCH]))

    start = time.perf_counter()
    scaled, parts = scaling.scale_inputs(inputs), []
    for first in range(0, len(scaled), _BASELINE_BATCH):
        batch = tf.constant(scaled[first : first + _BASELINE_BATCH])
        outputs = np.stack([call(batch) for _ in range(SETTINGS.passes)])
        means, log_variances = np.split(outputs, 2, axis=-1)
        parts.append([means.mean(0), np.sqrt(means.var(0) + np.exp(log_variances).mean(0))])
    mean, sigma = np.concatenate(parts, axis=1) * scaling.target_scale
    return mean + scaling.offset(scaled), sigma, time.perf_counter() - start


def _is_dropped(name: str) -> bool:
    return name.endswith("_kernel") and name != "linear_kernel"


def _full_shapes(examples: Examples) -> list[tuple[int, ...]]:
    widths = [examples.inputs.shape[1], *[SETTINGS.width] * SETTINGS.depth]
    return list(zip(widths, [*widths[1:], 2 * examples.targets.shape[1]], strict=True))
