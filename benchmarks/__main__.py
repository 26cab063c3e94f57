"""Time cmbml beside its baselines, and write the results and docs/performance.md.

With no CASE, all of them run. The others keep the figures of their last run.
"""

import json
import os
import platform
from pathlib import Path
from typing import Annotated, Any

import typer
from jinja2 import Environment, StrictUndefined
from threadpoolctl import threadpool_info

from benchmarks.measure import CORES, in_new_process

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"

# Each case's module, and the least ratio to its baseline that it aims for.
CASES = {
    "simulate": ("simulation", 35),
    "train": ("network", 5),
    "predict": ("network", 2),
    "estimate_nside16": ("estimation", 2),
    "estimate_nside128": ("estimation", 2),
    "map_net": ("estimation", 500),
    "lensing": ("quadratic", 20),
    "phase_field": ("quadratic", 100),
}
WHOLE_RUNS = ("commands", "scale")  # these have no peer, and each has a file of its own


def main(cases: Annotated[list[str] | None, typer.Argument(metavar="CASE...")] = None) -> None:
    """Run each case in a new process, and keep its figures as soon as it ends."""
    known = [*CASES, *WHOLE_RUNS]
    if unknown := set(cases or ()) - set(known):
        raise typer.BadParameter(f"no case {', '.join(unknown)}; choose from {', '.join(known)}")
    for case in cases or known:
        if case.startswith("estimate_") and not os.environ.get("CMBML_NAMASTER_PYTHON"):
            print(f"Skipping {case}: CMBML_NAMASTER_PYTHON must name a Python that has NaMaster")
            continue
        print(f"Running {case}", flush=True)
        if case in CASES:
            module, target = CASES[case]
            found = in_new_process(f"benchmarks.{module}:{case}")
            found |= {"ratio": found["baseline_seconds"] / found["seconds"], "target": target}
            results = _read("results") | {case: found | {"machine": _machine()}}
            _write("results", {name: results[name] for name in CASES if name in results})
            print(f"{found['ratio']:.3g} times as fast as the baseline; the target is {target}")
        else:
            _write(case, in_new_process(f"benchmarks.{case}:{case}") | {"machine": _machine()})
    pages = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    pages.filters |= {"duration": _duration, "times": _times}
    template = pages.from_string((HERE / "performance.md.jinja").read_text())
    PAGE.write_text(template.render({name: _read(name) for name in ("results", *WHOLE_RUNS)}))


def _read(name: str) -> dict[str, Any]:
    path = HERE / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else {}


def _write(name: str, figures: dict[str, Any]) -> None:
    (HERE / f"{name}.json").write_text(json.dumps(figures, indent=1, ensure_ascii=False) + "\n")


def _machine() -> str:
    blas = next((pool for pool in threadpool_info() if pool["user_api"] == "blas"), {})
    return (
        f"{CORES} cores, {platform.system()} on {platform.machine()}, Python "
        f"{platform.python_version()}, OpenBLAS's {blas.get('architecture', 'unknown')} kernels"
    )


def _duration(seconds: float | None) -> str:
    if not seconds:
        return ""
    value, unit = (seconds, "s") if seconds >= 0.1 else (seconds * 1e3, "ms")
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×" if ratio >= 10 else f"{ratio:.2g}×"


if __name__ == "__main__":
    typer.run(main)
