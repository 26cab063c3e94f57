"""What a model must show to become champion."""

from collections.abc import Mapping

import numpy as np

from cmbml.estimators.networks import TrainedModel
from cmbml.estimators.scores import score
from cmbml.sky.linear_model import build_linear_model
from cmbml.sky.observation import Observation
from cmbml.sky.simulate import Simulator, blocks

MAX_BIAS_CV = 0.1
COVERAGE_68 = (0.65, 0.72)
COMPARISON_SKIES = 2000


def gate_failure(scores: Mapping[str, float]) -> str | None:
    """Return the gate that a model fails, given its scores on skies like its training ones.

    The bias is in CV of the reference spectrum. In each sky's own CV even an exact posterior mean
    looks biased, because the unit is then correlated with the truth.
    """
    bias, coverage = (scores.get(name, np.nan) for name in ("max_bias_reference_cv", "coverage_68"))
    low, high = COVERAGE_68
    if not bias < MAX_BIAS_CV:
        return f"its bias of {bias:.3f} CV is not under {MAX_BIAS_CV}"
    if not low <= coverage <= high:
        return f"its 68% intervals cover {coverage:.1%}, outside {low:.0%} to {high:.0%}"
    return None


def challenge(champion: TrainedModel, challenger: TrainedModel) -> tuple[bool, str]:
    """Tell whether the challenger is no worse on the champion's test skies, and by how much.

    The models' own scores cannot decide: a narrower prior or less noise would win every time.
    """
    survey, other = champion.setup.survey, challenger.setup.survey
    if survey.lmax != other.lmax or not np.array_equal(survey.mask, other.mask):
        return False, "its mask or lmax is not the champion's, so no sky can test both"
    simulator = Simulator(build_linear_model(survey))
    tests = blocks(champion.seed, "test", COMPARISON_SKIES)
    skies = [simulator.draw(block, champion.prior) for block in tests]
    data, cl, theory = (
        np.concatenate([getattr(part, name) for part in skies]) for name in ("data", "cl", "theory")
    )
    held, new = (
        score(model.estimate(Observation(model.setup, data)), cl, theory)["error_cv"]
        for model in (champion, challenger)
    )
    return new <= held, f"its error is {new:.4f} CV against {held:.4f} on the champion's test skies"
