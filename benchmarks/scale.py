"""One survey's real stages, at the default number of skies and at ten times it."""

import tempfile
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from benchmarks.measure import run_python
from cmbml.pipeline.params import load_params

SURVEY = "kp2"
FACTOR = 10


def scale() -> dict[str, Any]:
    """Measure each stage's time and peak memory at both sizes."""
    params = load_params(Path(__file__).parents[1] / "params.yaml")
    network, counts = params.network(SURVEY), params.skies.model_dump()
    params.document["search"][network]["survey"] = SURVEY
    sizes = []
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)

        def run(*stage: str) -> dict[str, float]:
            return run_python(root, "-m", "cmbml", "stage", *stage)

        for factor in (1, FACTOR):
            skies = {split: factor * count for split, count in counts.items()}
            YAML(typ="safe").dump(params.document | {"skies": skies}, root / "params.yaml")
            if factor == 1:
                for stage in (["theory"], ["masks"], ["setup", SURVEY]):
                    run(*stage)
            stages = {stage: run(stage, SURVEY) for stage in ("simulate", "validate")}
            if factor == 1:  # the search has a budget of its own, which does not grow
                run("search", network)
            stages["train"] = run("train", SURVEY)
            sizes.append({"skies": sum(skies.values()), "stages": stages})
    return {"survey": SURVEY, "sizes": sizes}
