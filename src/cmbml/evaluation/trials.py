"""Estimators tried on blocks of simulated skies, of which only sums are kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cmbml.estimators.base import Estimator
from cmbml.estimators.scores import Tally, tally
from cmbml.evaluation.results import LOW_QUADRUPOLE, Arrays
from cmbml.parallel import run_tasks
from cmbml.sky.observation import Observation
from cmbml.sky.prior import Prior
from cmbml.sky.setup import Setup
from cmbml.sky.simulate import Block, Simulator
from cmbml.sky.theory import to_dl

TRUTH = "truth"
UNCERTAINTY_PARTS = ("aleatoric", "epistemic")

Measured = dict[str, Arrays]
"""`Tally.by_ell` for each estimator."""


@dataclass(frozen=True)
class Trial:
    """Some skies, as `Simulator.draw` takes them. `scale` does not change the unit CV."""

    blocks: Sequence[Block]
    prior: Prior | None = None
    scale: Sequence[float] = (1.0,)


@dataclass(frozen=True, eq=False)
class Bench:
    """A survey's skies, and the estimators that all see the same ones."""

    setup: Setup
    simulator: Simulator
    estimators: Sequence[Estimator]

    def measure(self, trials: Mapping[str, Trial]) -> dict[str, Measured]:
        """Score the estimators in each trial.

        The entry `TRUTH` scores the skies' own spectra. A network adds "aleatoric" and
        "epistemic", which state only that part of its error, and "draw", which scores one pass
        with its predicted noise.
        """
        labels = [label for label, trial in trials.items() for _ in trial.blocks]
        tasks = [(block, t.prior, t.scale) for t in trials.values() for block in t.blocks]
        results = run_tasks(self._tally_block, tasks, description="Blocks of skies", threads=True)
        totals: dict[str, dict[str, Tally]] = {label: {} for label in trials}
        for label, tallies in zip(labels, results, strict=True):
            total = totals[label]
            total |= {name: total[name] + t if name in total else t for name, t in tallies.items()}
        return {
            label: {name: sums.by_ell() for name, sums in total.items()}
            for label, total in totals.items()
        }

    def _tally_block(self, task: tuple[Block, Prior | None, Sequence[float]]) -> dict[str, Tally]:
        block, prior, scale = task
        skies = self.simulator.draw(block, prior, np.array(scale))
        observation = Observation(self.setup, skies.data)
        estimates = {}
        for estimator in self.estimators:
            estimates[estimator.name] = estimate = estimator.estimate(observation)
            if "draw" in estimate.details:
                estimates["draw"] = replace(estimate, dl=estimate.details["draw"])
                for part in UNCERTAINTY_PARTS:
                    estimates[part] = replace(estimate, dl_err=estimate.details[part])
        estimates[TRUTH] = replace(estimate, dl=to_dl(skies.cl)[:, estimate.ell])
        theory = skies.theory if prior else self.setup.survey.theory
        return {name: tally(estimate, skies.cl, theory) for name, estimate in estimates.items()}


def response_trials(blocks: Sequence[Block], change: float) -> dict[str, Trial]:
    """Return the same skies before and after each change, so that their own scatter cancels."""
    return {
        "unchanged": Trial(blocks),
        "high": Trial(blocks, scale=[1 + change]),
        "low": Trial(blocks, scale=[1 - change]),
        "quadrupole": Trial(blocks, scale=[1, 1, LOW_QUADRUPOLE, 1]),
    }


def response(measured: Mapping[str, Measured], estimator: str) -> Arrays:
    """Return the share of each change in `response_trials` that an estimator recovers.

    Returns
    -------
    dict
        "response_high" and "response_low" by multipole, and "response_quadrupole" for ℓ = 2.
    """
    shares = {}
    for label, changed in (("high", slice(None)), ("low", slice(None)), ("quadrupole", slice(1))):
        found, true = (
            measured[label][name]["mean_cv"] - measured["unchanged"][name]["mean_cv"]
            for name in (estimator, TRUTH)
        )
        shares[f"response_{label}"] = found[changed] / true[changed]
    return shares
