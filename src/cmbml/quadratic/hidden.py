"""The part of a potential that a patch's edges and holes hide from the estimate."""

import math
from collections.abc import Callable

import numpy as np
from ducc0.fft import good_size

from cmbml.arrays import Array
from cmbml.progress import track
from cmbml.quadratic.description import FieldDescription
from cmbml.quadratic.patch import Patch

_DRAWS = {1: 256, 2: 48}  # by the number of dimensions


def hidden_variance(patch: Patch, description: FieldDescription) -> Array:
    """Return the variance, over the prior, of the mean estimate's error at each pixel.

    The error is about the potential less its mean over the patch. Past an open edge the potential
    goes on, so it is drawn on a wider grid: the patch cannot tell, for one, a gradient
    potential's linear trend.
    """
    grid = patch.estimator.model.grid
    wider = grid
    if grid.shape != patch.shape:
        factor = 1 + 1 / grid.ndim
        wider = grid.extended(tuple(good_size(math.ceil(n * factor), True) for n in grid.shape))
    model, prior = description.model(wider), description.prior(wider)
    assert prior is not None
    mean_estimate, rng = _linear_response(patch), np.random.default_rng(0)
    total = np.zeros_like(patch.noise_variance)
    for _ in track(range(_DRAWS[grid.ndim]), "Error band"):
        potential = wider.draw(prior, rng)
        truth = patch.crop(wider.inverse(potential))
        truth -= truth.mean(axis=grid.axes, keepdims=True)
        total += (mean_estimate(patch.pad(patch.crop(model.theta(potential)))) - truth) ** 2
    return total / _DRAWS[grid.ndim]


def _linear_response(patch: Patch) -> Callable[[Array], Array]:
    """Return the map from a smooth θ, (m, *grid.shape), to its mean estimate on the patch.

    On a periodic field the estimator convolves θ with a short kernel, and so reads it from the
    differences between nearby pixels. Here each such pair is weighted by the mask at both ends.
    """
    estimator, mask = patch.estimator, patch.mask
    grid, modes = estimator.model.grid, estimator.modes
    kernel = estimator.pair_sums(estimator.weight)
    kernel *= np.exp(-((2 * modes.radius / estimator.kmax) ** 4))  # a sharp cut would ring
    whole = kernel.reshape(*kernel.shape[:2], -1)[..., 0].real
    own = np.multiply.outer(whole, mask) - grid.inverse(kernel * grid.forward(mask, modes))
    # The response is symmetric, and only a phase is read from differences alone.
    is_phase = ~estimator.model.g.real.any(axis=grid.axes)
    mixed = np.outer(is_phase, ~is_phase)
    own[mixed] = own.swapaxes(0, 1)[mixed]

    def mean_estimate(theta: Array) -> Array:
        others = grid.inverse(np.sum(kernel * grid.forward(mask * theta, modes), axis=1))
        products = grid.forward(mask * (others + np.sum(own * theta, axis=1)), modes)
        return patch.to_map(estimator.unmix(products) / patch.response)

    return mean_estimate
