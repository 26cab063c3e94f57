"""A trained network's predictions, in NumPy alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cmbml.arrays import Array
from cmbml.network.examples import Examples, Scaling
from cmbml.network.settings import HEADS, TEMPERATURE
from cmbml.threads import map_threads

_ACTIVATIONS_AT_ONCE = 2**19  # 2 MB a layer: large enough for BLAS, small enough for the cache
_ROWS_TO_FIND_DEAD_UNITS = 10_000
_NEGLIGIBLE = 1e-7  # a smaller factor is below float32 rounding, and breeds slow subnormals


@dataclass(frozen=True)
class Prediction:
    """The mean of each target, and the two parts of its standard deviation; all (n, n_out)."""

    mean: Array
    aleatoric: Array
    epistemic: Array

    @property
    def sigma(self) -> Array:
        """The total standard deviation."""
        return np.hypot(self.aleatoric, self.epistemic)


@dataclass(frozen=True)
class Network:
    """The scaling and weights of a trained network.

    Each Concrete-dropout layer has ``<layer>_kernel``, ``<layer>_bias`` and ``<layer>_logit``;
    the layers are ``hidden_0``, ``hidden_1``, ..., ``mean`` and ``log_variance``. A linear path
    has ``linear_kernel``.
    """

    scaling: Scaling
    weights: dict[str, Array]

    def dropout_rates(self) -> dict[str, float]:
        """Return each layer's learned dropout rate."""
        return {
            name.removesuffix("_logit"): float(1 / (1 + np.exp(-logit)))
            for name, logit in self.weights.items()
            if name.endswith("_logit")
        }

    def predict(self, inputs: Array, *, passes: int, seed: int) -> Prediction:
        """Predict from `inputs` (n, n_in), as in Chanda and Saha's section 4.

        Each pass drops units and adds noise of the predicted variance. All rows share the seeded
        draws, so a row's answer does not depend on the others. Noise that rows share would show
        as a bias, so dropout is stratified over the passes, and the noise is scaled to unit
        variance and added with both signs, which leaves the mean alone.
        """
        rng = np.random.default_rng(seed)
        factors = self.dropout_factors(rng, passes)
        noise_squared = rng.standard_normal((passes, 1, len(self.scaling.target_scale))) ** 2
        noise_squared = (noise_squared / noise_squared.mean(axis=0)).astype(np.float32)
        scaled = self.scaling.scale_inputs(inputs)
        rows = max(1, _ACTIVATIONS_AT_ONCE // max(factor.size for factor in factors.values()))

        def moments_from(start: int) -> Array:
            means, log_variances = self.forward(scaled[start : start + rows], factors)
            noise_variance = np.mean(np.exp(log_variances) * noise_squared, axis=0)
            return np.array([means.mean(0), np.sqrt(noise_variance), means.std(0)], float)

        moments = np.hstack(list(map_threads(moments_from, range(0, len(scaled), rows))))
        mean, aleatoric, epistemic = moments * self.scaling.target_scale
        return Prediction(self.scaling.offset(scaled) + mean, aleatoric, epistemic)

    def without_dead_units(self, inputs: Array, seed: int) -> Self:
        """Remove the hidden units that the training `inputs` never turn on, to predict faster."""
        inputs = inputs[:_ROWS_TO_FIND_DEAD_UNITS]
        factors = self.dropout_factors(np.random.default_rng(seed), len(inputs))
        weights, hidden = dict(self.weights), self.scaling.scale_inputs(inputs)[:, None]
        layers = self._hidden_layers()
        readers = [[layer] for layer in layers[1:]] + [list(HEADS)]
        for layer, following in zip(layers, readers, strict=True):
            hidden = self._dense(layer, hidden, factors).clip(0)
            alive = hidden.any(axis=(0, 1))
            for part in ("kernel", "bias"):
                weights[f"{layer}_{part}"] = weights[f"{layer}_{part}"].compress(alive, axis=-1)
            for reader in following:
                weights[f"{reader}_kernel"] = weights[f"{reader}_kernel"][alive]
        return type(self)(self.scaling, weights)

    def centred(self, train: Examples, *, passes: int, seed: int) -> Self:
        """Shift the means, so that `predict` has no mean residual on the training examples.

        The loss weights each example by its predicted variance, which leaves the plain mean a
        little off. Each pass sees its own share of the examples, so this costs one pass in all.
        """
        factors = self.dropout_factors(np.random.default_rng(seed), passes)
        scaled = self.scaling.scale(train)
        residuals = []
        for index in range(min(passes, len(scaled.inputs))):
            one_pass = {layer: factor[index : index + 1] for layer, factor in factors.items()}
            means, _ = self.forward(scaled.inputs[index::passes], one_pass)
            residuals.append(np.mean(means[0] - scaled.targets[index::passes], axis=0, dtype=float))
        bias = (self.weights["mean_bias"] - np.mean(residuals, axis=0)).astype(np.float32)
        return type(self)(self.scaling, self.weights | {"mean_bias": bias})

    def dropout_factors(self, rng: np.random.Generator, passes: int) -> dict[str, Array]:
        """Draw the factors (passes, 1, inputs) on each layer's inputs, from a Latin hypercube."""
        factors = {}
        for layer, rate in sorted(self.dropout_rates().items()):
            shape = (passes, 1, len(self.weights[f"{layer}_kernel"]))
            strata = rng.permuted(np.broadcast_to(np.arange(passes)[:, None, None], shape), axis=0)
            uniform = (strata + rng.random(shape)) / passes
            logit = self.weights[f"{layer}_logit"] + np.log(uniform / (1 - uniform))
            kept = 0.5 - 0.5 * np.tanh(logit / (2 * TEMPERATURE))
            factors[layer] = (np.where(kept > _NEGLIGIBLE, kept, 0) / (1 - rate)).astype(np.float32)
        return factors

    def forward(self, scaled: Array, factors: dict[str, Array]) -> tuple[Array, Array]:
        """Return the layers' means and log variances (passes, n, n_out) for each dropout pass."""
        hidden = scaled
        for layer in self._hidden_layers():
            hidden = self._dense(layer, hidden, factors)
            np.maximum(hidden, 0, out=hidden)
        means, log_variances = (self._dense(head, hidden, factors) for head in HEADS)
        if "linear_kernel" in self.weights:
            to_mean, to_log_variance = np.hsplit(scaled @ self.weights["linear_kernel"], 2)
            means += to_mean
            log_variances += to_log_variance
        return means, log_variances

    def _hidden_layers(self) -> list[str]:
        return sorted(set(self.dropout_rates()) - set(HEADS))

    def _dense(self, layer: str, inputs: Array, factors: dict[str, Array]) -> Array:
        dropped = inputs * factors[layer]
        outputs = np.tensordot(dropped, self.weights[f"{layer}_kernel"], axes=1)
        outputs += self.weights[f"{layer}_bias"]
        return outputs
