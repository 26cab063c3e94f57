"""The Keras layer, loss and architecture."""

import math
from typing import Any

import keras
from keras import ops

from cmbml.network.settings import HEADS, TEMPERATURE, Settings

_EPSILON = 1e-7  # keeps the logit of a uniform draw finite


@keras.saving.register_keras_serializable("cmbml")
class ConcreteDense(keras.layers.Layer):
    """A dense layer whose inputs drop out at a learned rate (Gal, Hron and Kendall 2017).

    Dropout is always on, since predictions sample it too. The layer adds the loss
    ``weight_penalty ‖W‖²/(1 − p) + dropout_penalty K (p ln p + (1 − p) ln(1 − p))``,
    where `p` is the rate and `K` the number of inputs.
    """

    def __init__(
        self,
        units: int,
        *,
        activation: str | None = None,
        start_at_zero: bool,
        weight_penalty: float,
        dropout_penalty: float,
        initial_dropout: float,
        seed: int,
        **layer: Any,
    ) -> None:
        super().__init__(**layer)
        self.units = units
        self.activation = keras.activations.get(activation)
        self.kernel_initializer = (
            "zeros" if start_at_zero else keras.initializers.GlorotUniform(seed)
        )
        self.weight_penalty = weight_penalty
        self.dropout_penalty = dropout_penalty
        self.initial_dropout = initial_dropout
        self.seeds = keras.random.SeedGenerator(seed + 1)

    def build(self, input_shape: tuple[int, ...]) -> None:
        """Make the dense weights and the logit of the dropout rate."""
        logit = math.log(self.initial_dropout / (1 - self.initial_dropout))
        self.logit = self.add_weight((), keras.initializers.Constant(logit), name="logit")
        shape = input_shape[-1], self.units
        self.kernel = self.add_weight(shape, self.kernel_initializer, name="kernel")
        self.bias = self.add_weight(shape[1:], "zeros", name="bias")

    def call(self, inputs: Any) -> Any:
        """Drop inputs softly, rescale the rest, and apply the dense layer."""
        rate = ops.sigmoid(self.logit)
        entropy = -rate * ops.log_sigmoid(self.logit) - (1 - rate) * ops.log_sigmoid(-self.logit)
        self.add_loss(
            self.weight_penalty * ops.sum(ops.square(self.kernel)) / (1 - rate)
            - self.dropout_penalty * inputs.shape[-1] * entropy
        )
        uniform = keras.random.uniform(ops.shape(inputs), _EPSILON, 1 - _EPSILON, seed=self.seeds)
        kept = ops.sigmoid((self.logit + ops.log(uniform / (1 - uniform))) * (-1 / TEMPERATURE))
        return self.activation((inputs * kept) @ self.kernel / (1 - rate) + self.bias)


def gaussian_loss(targets: Any, outputs: Any) -> Any:
    """Return Chanda and Saha's equation 18 for each example.

    `outputs` (n, 2 n_out) holds the means and then the log variances of `targets` (n, n_out).
    """
    mean, log_variance = ops.split(outputs, 2, axis=-1)
    return 0.5 * ops.mean(ops.exp(-log_variance) * ops.square(mean - targets) + log_variance, -1)


def build_network(n_in: int, n_out: int, n_train: int, settings: Settings, seed: int) -> Any:
    """Return the Keras model from inputs (n, n_in) to means and log variances (n, 2 n_out).

    The penalties' usual coefficients, l²/N and 2/N for `n_train` = N, go with a loss that is
    summed over outputs and has no ½. Equation 18 is that loss over 2 n_out, and so are they here.
    """
    per_example = 1 / (n_train * 2 * n_out)
    seeds = iter(range(seed, seed + 2 * (settings.depth + 2), 2))  # a layer uses two

    def concrete(name: str, units: int, activation: str | None = None) -> ConcreteDense:
        return ConcreteDense(
            units,
            name=name,
            activation=activation,
            # Heads of zeros leave the untrained network at the least-squares solution.
            start_at_zero=settings.linear_path and activation is None,
            weight_penalty=settings.length_scale**2 * per_example,
            dropout_penalty=2 * per_example,
            initial_dropout=settings.initial_dropout,
            seed=next(seeds),
        )

    hidden = inputs = keras.Input((n_in,))
    for layer in range(settings.depth):
        hidden = concrete(f"hidden_{layer}", settings.width, "relu")(hidden)
    heads = [concrete(name, n_out)(hidden) for name in HEADS]
    outputs = keras.layers.Concatenate()(heads)
    if settings.linear_path:
        linear = keras.layers.Dense(
            2 * n_out, use_bias=False, kernel_initializer="zeros", name="linear"
        )
        outputs += linear(inputs)
    return keras.Model(inputs, outputs)
