"""A network's inputs and targets, and the affine maps that bring them to unit scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cmbml.arrays import Array
from cmbml.network.settings import Settings

_SMALLEST_EIGENVALUE = 1e-6  # of the inputs' correlation matrix; below it lies float32 rounding


@dataclass(frozen=True)
class Examples:
    """Inputs (n, n_in) and the targets (n, n_out) to be learned from them."""

    inputs: Array
    targets: Array

    def first(self, count: int) -> Self:
        """Return the first `count` examples."""
        return type(self)(self.inputs[:count], self.targets[:count])


@dataclass(frozen=True)
class Scaling:
    """The fixed maps on either side of a network.

    The layers see ``x = (inputs - input_mean) @ input_matrix``, and their output `y` stands for
    ``target_mean + x @ regression + target_scale * y``.
    """

    input_mean: Array
    input_matrix: Array
    target_mean: Array
    regression: Array
    target_scale: Array

    def scale_inputs(self, inputs: Array) -> Array:
        """Return what the layers see, as float32."""
        return ((inputs - self.input_mean) @ self.input_matrix).astype(np.float32)

    def offset(self, scaled_inputs: Array) -> Array:
        """Return the targets for which an output of zero stands."""
        return self.target_mean + scaled_inputs @ self.regression

    def scale(self, examples: Examples) -> Examples:
        """Return the examples as the layers see them, as float32."""
        inputs = self.scale_inputs(examples.inputs)
        targets = (examples.targets - self.offset(inputs)) / self.target_scale
        return Examples(inputs, targets.astype(np.float32))


def fit_scaling(train: Examples, settings: Settings) -> Scaling:
    """Find the scaling that `settings` asks for, from the training examples alone."""
    input_mean = train.inputs.mean(axis=0, dtype=np.float64)
    target_mean = train.targets.mean(axis=0, dtype=np.float64)
    inputs, residuals = train.inputs - input_mean, train.targets - target_mean
    spread = inputs.std(axis=0)
    matrix = np.diag(np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0))
    if settings.whiten:
        values, vectors = np.linalg.eigh(np.cov(inputs @ matrix, rowvar=False))
        matrix = matrix @ (vectors / np.sqrt(values.clip(_SMALLEST_EIGENVALUE))) @ vectors.T
    regression = np.zeros((len(input_mean), len(target_mean)))
    if settings.linear_path:
        inputs = inputs @ matrix
        regression = np.linalg.lstsq(inputs, residuals, rcond=np.sqrt(_SMALLEST_EIGENVALUE))[0]
        residuals -= inputs @ regression
    return Scaling(input_mean, matrix, target_mean, regression, residuals.std(axis=0))
