"""A trained network's scores on test skies, and the checks that it must pass to be used."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cmbml import progress
from cmbml.arrays import Array
from cmbml.estimators.networks import TrainedModel, make_examples
from cmbml.estimators.scores import rms, score
from cmbml.sky.observation import Observation

# Score: what a perfect model has, how far a model may be from it, and what n test skies add to
# that, times √n: a few standard errors.
_CHECKS = {
    "coverage_68": (0.6827, 0.02, 1.0),
    "coverage_95": (0.95, 0.015, 0.5),
    "coverage_68_min": (0.6827, 0.04, 2.5),
    "coverage_68_max": (0.6827, 0.04, 2.5),
    "max_mean_pull": (0.0, 0.05, 5.0),
    "error_vs_untrained": (0.0, 1.02, 1.0),
}


def score_model(model: TrainedModel, test: Mapping[str, Array]) -> TrainedModel:
    """Return the model with its scores on `test`: skies drawn as its training skies were.

    The scores are those of `score`, and:

    - ``skies``: their number.
    - ``max_bias_reference_cv``: the worst mean residual in CV of the reference spectrum. Unlike
      ``max_bias_cv``, which divides by each sky's own theory, it is zero for a true posterior.
    - ``max_mean_pull``: the worst mean of the residual over its predicted error.
    - ``error_vs_untrained``: the rms error over that of the network's starting point, which is
      least squares if it has a linear path.
    """
    progress.say("Scoring on the test skies")
    survey, scaling = model.setup.survey, model.network.scaling
    examples = make_examples(model.name, survey, test)
    prediction = model.predict(examples.inputs)
    # An observation only sets the errors with cosmic variance, which no score reads.
    blank = Observation(model.setup, np.zeros((1, (survey.l_in + 1) ** 2)))
    estimate = model.to_estimate(examples.inputs, prediction, blank)
    residual = prediction.mean - examples.targets
    scores = score(estimate, test["cl"], test.get("theory", survey.theory)) | {
        "skies": len(residual),
        "max_bias_reference_cv": score(estimate, test["cl"], survey.theory)["max_bias_cv"],
        "max_mean_pull": np.abs(np.mean(residual / prediction.sigma, axis=0)).max(),
        "error_vs_untrained": rms(residual / scaling.target_scale)
        / rms(scaling.scale(examples).targets),
    }
    return replace(model, scores={name: float(value) for name, value in scores.items()})


def failed_checks(scores: Mapping[str, float]) -> list[str]:
    """Return a phrase for each of `score_model`'s scores that is out of bounds or missing."""
    failures = []
    for name, (ideal, tolerance, scatter) in _CHECKS.items():
        value = scores.get(name, math.nan)
        reach = tolerance + scatter / math.sqrt(scores.get("skies", math.inf))
        if not abs(value - ideal) <= reach:
            bounds = f"{max(ideal - reach, 0):.3f} to {ideal + reach:.3f}"
            failures.append(f"{name} is {value:.3f}, outside {bounds}")
    return failures
