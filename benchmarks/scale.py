"""The `scale` case: one survey's real stages, at the default number of skies and at ten times it.

On its own: python -m benchmarks.scale [SURVEY]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from cmbml.pipeline.params import load_params

FACTOR = 10
MEMORY_LIMIT_GB = 6
STAGES = ("simulate", "validate", "train")

_BYTES_IN_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def scale(survey: str = "kp2") -> dict[str, Any]:
    """Measure each stage's time and peak memory at both sizes."""
    params = load_params(Path(__file__).parents[1] / "params.yaml")
    network, counts = params.network(survey), params.skies.model_dump()
    params.document["search"][network]["survey"] = survey
    sizes = {}
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for factor in (1, FACTOR):
            skies = {split: factor * count for split, count in counts.items()}
            YAML(typ="safe").dump(params.document | {"skies": skies}, root / "params.yaml")
            if factor == 1:
                for stage in (["theory"], ["masks"], ["setup", survey]):
                    _run_stage(root, *stage)
            sizes[factor] = {stage: _run_stage(root, stage, survey) for stage in STAGES[:2]}
            if factor == 1:  # the search has a budget of its own, which does not grow
                _run_stage(root, "search", network)
            sizes[factor]["train"] = _run_stage(root, "train", survey)

    small, large = (sum(stage["seconds"] for stage in size.values()) for size in sizes.values())
    return {
        "work": f"simulate, validate and train {survey} on {sum(skies.values()):,} skies",
        "seconds": large,
        "baseline": f"{FACTOR} times the time for {sum(counts.values()):,} skies",
        "baseline_seconds": FACTOR * small,
        "peak_gb": max(stage["peak_gb"] for stage in sizes[FACTOR].values()),
        "limit_gb": MEMORY_LIMIT_GB,
        "stages": {f"{factor}x": size for factor, size in sizes.items()},
    }


def _run_stage(root: Path, *stage: str) -> dict[str, float]:
    """Run a stage as DVC would, but with no cluster, and with an MLflow store of its own."""
    env = {name: value for name, value in os.environ.items() if name != "CMBML_DASK_SCHEDULER"}
    env["MLFLOW_TRACKING_URI"] = f"sqlite:///{root}/mlflow.db"
    command = [sys.executable, "-m", "cmbml", "stage", *stage]
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=root, env=env, stdout=sys.stderr) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"the stage {' '.join(stage)} failed")
    return {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_gb": usage.ru_maxrss * _BYTES_IN_RSS_UNIT / 1e9,
    }


if __name__ == "__main__":
    print(json.dumps(scale(*sys.argv[1:]), indent=1))
