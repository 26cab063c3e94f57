"""dvc.yaml against what each stage imported and read in a real run."""

import json
from collections import defaultdict
from fnmatch import fnmatch
from pathlib import Path

import pytest
from small_project import traces

pytestmark = pytest.mark.slow

# Editing these cannot change a result.
PLUMBING = [
    "src/cmbml/*__init__.py",
    "src/cmbml/arrays.py",
    "src/cmbml/cli/*",
    "src/cmbml/errors.py",
    "src/cmbml/files/atomic.py",
    "src/cmbml/parallel.py",
    "src/cmbml/pipeline/paths.py",
    "src/cmbml/problems.py",
    "src/cmbml/progress.py",
    "src/cmbml/threads.py",
    "src/cmbml/tracking/*",
    "params.yaml",
]
# These only put the stages in order.
VERDICTS = ["data/checked.txt", "data/validated/*"]
PACKAGE_DATA = "src/cmbml/data"


def matches(path, patterns):
    return any(fnmatch(path, pattern) for pattern in patterns)


def within(path, places):
    return any(Path(path).is_relative_to(place) for place in places)


def paths_of(stage, field):
    return {entry["path"] for entry in stage.get(field, [])}


def read_stages(project):
    """Return each stage's entry in dvc.lock, with the `files` and `keys` that it read."""
    stages = {name: stage for name, stage in project.lock().items() if name != "publish"}
    for stage in stages.values():
        command = stage["cmd"].partition("cmbml ")[2]
        trace = json.loads((traces(project.root) / f"{command}.json").read_text())
        files = {path for path in trace["files"] if not matches(path, PLUMBING)}
        stage["files"] = {path for path in files if not within(path, paths_of(stage, "outs"))}
        stage["keys"] = set(trace["params"])
    return stages


def source_files(root, places):
    """Return the files that make up these files and folders, other than plumbing."""
    found = (path for place in places for path in [root / place, *(root / place).rglob("*")])
    names = {str(path.relative_to(root)) for path in found if path.is_file()}
    return {name for name in names if not matches(name, PLUMBING)}


def code_used(project, stages):
    """Return the code of each kind of stage, over all the surveys that it ran for."""
    used = defaultdict(set)
    for name, stage in stages.items():
        code = {path for path in stage["files"] if within(path, ["src"])}
        if "src/cmbml/sky/embedded.py" in code:  # which of its files it opens depends on the survey
            code |= source_files(project.root, [PACKAGE_DATA])
        used[name.partition("@")[0]] |= code
    return used


@pytest.fixture(scope="module")
def stages(reproduced):
    return read_stages(reproduced)


def test_each_stage_declares_exactly_the_code_that_it_uses(reproduced, stages):
    used, edits = code_used(reproduced, stages), set()
    for name, stage in stages.items():
        kind = name.partition("@")[0]
        places = [path for path in paths_of(stage, "deps") if within(path, ["src"])]
        declared = source_files(reproduced.root, places)
        edits |= {f"{kind}: add {path}" for path in used[kind] - declared}
        edits |= {f"{kind}: remove {path}" for path in declared - used[kind]}
    assert not edits, "\n".join(["Edit the deps in dvc.yaml:", *sorted(edits)])


def test_each_stage_declares_exactly_the_data_that_it_reads(stages):
    for name, stage in stages.items():
        deps = paths_of(stage, "deps")
        assert [p for p in stage["files"] if not within(p, [*deps, "src"])] == [], name
        data = [dep for dep in deps if not within(dep, ["src"]) and not matches(dep, VERDICTS)]
        assert [d for d in data if not any(within(p, [d]) for p in stage["files"])] == [], name


def test_each_stage_declares_exactly_the_parameters_that_it_reads(stages):
    for name, stage in stages.items():
        declared = set(stage.get("params", {}).get("params.yaml", []))
        read = (
            {key.partition(".")[0] for key in stage["keys"]} if name == "check" else stage["keys"]
        )
        assert declared == read, name


def test_simulation_depends_on_no_code_of_training_or_reporting(reproduced, stages):
    later = [f"src/cmbml/{name}" for name in ("network", "evaluation", "report", "quadratic")]
    used = code_used(reproduced, stages)
    assert [p for kind in ("setup", "simulate") for p in used[kind] if within(p, later)] == []


def test_every_stage_waits_for_the_check_and_all_training_for_the_gate(stages):
    checked = {"data/checked.txt"}
    waiting = {name: stage for name, stage in stages.items() if name != "check"}
    for _ in stages:
        for name, stage in list(waiting.items()):
            if any(within(out, paths_of(stage, "deps")) for out in checked):
                checked |= paths_of(waiting.pop(name), "outs")
    assert list(waiting) == []
    for name in ("search@spectrum_net", "train@kp2"):
        assert "data/validated/kp2.txt" in paths_of(stages[name], "deps")
