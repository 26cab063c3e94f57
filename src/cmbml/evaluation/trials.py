"""Estimators tried on blocks of simulated skies, of which only sums are kept."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from cmbml.arrays import Array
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


@dataclass(frozen=True, eq=False)
class Bench:
    """A survey's skies, and the estimators that all see the same ones."""

    setup: Setup
    simulator: Simulator
    estimators: Sequence[Estimator]

    def measure(
        self,
        blocks: Sequence[Block],
        description: str,
        *,
        prior: Prior | None = None,
        scale: Array | None = None,
    ) -> dict[str, Arrays]:
        """Return `Tally.by_ell` for each estimator, on skies drawn as `Simulator.draw` does.

        CV is that of each sky's own theory, but `scale` does not change it. The entry `TRUTH`
        scores the skies' own spectra. A network also has "aleatoric" and "epistemic", which state
        only that part of its error, and "draw", which scores one pass with its predicted noise.
        """
        task = partial(self._tally_block, prior=prior, scale=scale)
        tallies = run_tasks(task, blocks, description=description, threads=True)
        total = reduce(lambda a, b: {name: a[name] + b[name] for name in a}, tallies)
        return {name: sums.by_ell() for name, sums in total.items()}

    def _tally_block(
        self, block: Block, prior: Prior | None, scale: Array | None
    ) -> dict[str, Tally]:
        skies = self.simulator.draw(block, prior, scale)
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


def responses(bench: Bench, blocks: Sequence[Block], change: float) -> dict[str, Arrays]:
    """Return, for each estimator, the share of a change in the skies' spectra that it recovers.

    The same skies are seen before and after the change, so their own scatter cancels.

    Returns
    -------
    dict
        For each estimator, "response_high" and "response_low" by multipole, for a spectrum scaled
        by 1 ± `change`, and "response_quadrupole" for ℓ = 2 alone, scaled by `LOW_QUADRUPOLE`.
    """
    scales = {
        "high": np.array([1 + change]),
        "low": np.array([1 - change]),
        "quadrupole": np.array([1, 1, LOW_QUADRUPOLE, 1]),
    }
    before = bench.measure(blocks, "Skies before the change")
    shares: dict[str, Arrays] = {estimator.name: {} for estimator in bench.estimators}
    for label, scale in scales.items():
        after = bench.measure(blocks, f"Changed skies ({label})", scale=scale)
        changed = slice(1) if label == "quadrupole" else slice(None)
        moved = {
            name: (after[name]["mean_cv"] - before[name]["mean_cv"])[changed] for name in after
        }
        for name, share in shares.items():
            share[f"response_{label}"] = moved[name] / moved[TRUTH]
    return shares
