"""What the validation examples say about a network's errors."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from cmbml.arrays import Array
from cmbml.network.prediction import Prediction

# Each level of coverage, and its weight: the square of its response to a change of scale.
_LEVELS = {0.6827: 0.484**2, 0.95: 0.229**2}


@dataclass(frozen=True)
class Calibration:
    """A factor on each output's predicted error (n_out,), and the errors' correlation matrix."""

    error_scale: Array
    correlation: Array

    def apply(self, prediction: Prediction) -> Prediction:
        """Return the prediction with its errors scaled."""
        scale = self.error_scale
        return Prediction(
            prediction.mean, scale * prediction.aleatoric, scale * prediction.epistemic
        )


def fit_calibration(prediction: Prediction, targets: Array, *, rescale: bool) -> Calibration:
    """Compare predictions with their `targets` (n, n_out).

    With `rescale`, each factor brings the 68% and the 95% intervals' coverage as close to those
    levels as one factor can. Without it the factors are 1.
    """
    pulls = (prediction.mean - targets) / prediction.sigma
    needed = [
        np.quantile(np.abs(pulls), level, axis=0) / NormalDist().inv_cdf((1 + level) / 2)
        for level in _LEVELS
    ]
    best = np.average(needed, axis=0, weights=list(_LEVELS.values()))
    error_scale = best if rescale else np.ones_like(best)
    return Calibration(error_scale, np.atleast_2d(np.corrcoef(pulls, rowvar=False)))
