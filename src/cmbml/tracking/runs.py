"""Logging run folders to MLflow, each once however often it is offered."""

import hashlib
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from cmbml.files.runs import RUN_FILE, Run, content_hash, read_run
from cmbml.tracking.store import Store, StoreError, open_store, project_root

CONTENT_TAG = "cmbml.content"


def log_run(folder: Path) -> None:
    """Log a run folder to the store unless it is there already.

    A store that fails costs a warning and no work: the folder holds everything, and
    ``cmbml publish`` logs it later.
    """
    try:
        with open_store() as store:
            record_run(store, folder)
    except StoreError as error:
        print(f"warning: {error}. `cmbml publish {folder}` logs the run later.", file=sys.stderr)


def record_run(store: Store, folder: Path) -> tuple[str, bool]:
    """Log a run folder, and return the run's id and whether anything was missing."""
    run = read_run(folder)
    files = [folder / RUN_FILE, *_artifacts(run, folder)]
    key = hashlib.sha256("".join(map(content_hash, files)).encode()).hexdigest()
    return _record(store, run, folder, key, {})


def comparison_page(store: Store, run_ids: list[str]) -> str:
    """Return the address, relative to the UI's, that sets these runs side by side."""
    runs, experiments = (quote(json.dumps(ids)) for ids in (run_ids, [store.experiment_id]))
    return f"#/compare-runs?runs={runs}&experiments={experiments}"


def _artifacts(run: Run, folder: Path) -> list[Path]:
    own = [folder / name for name in run.artifacts]
    return own + [path for child in run.children for path in _artifacts(child, folder)]


def _record(
    store: Store, run: Run, folder: Path, key: str, tags: dict[str, str]
) -> tuple[str, bool]:
    """Log a run and its children. Finishing comes last, so an interrupted upload is resumed."""
    info = _find(store, key)
    if info and (info.status == "FINISHED" or info.lifecycle_stage == "deleted"):
        return info.run_id, False
    client = store.client
    if info is None:
        tags = tags | run.tags | _provenance() | {CONTENT_TAG: key}
        tags |= {_key(f"data.{path}"): digest for path, digest in run.data.items()}
        info = client.create_run(store.experiment_id, tags=tags, run_name=run.name).info
    _log_numbers(client, info, run)
    for name in run.artifacts:
        client.log_artifact(info.run_id, folder / name, name.rpartition("/")[0] or None)
    parent = {"mlflow.parentRunId": info.run_id}
    children = [
        _record(store, replace(child, data=run.data | child.data), folder, f"{key}.{i}", parent)[0]
        for i, child in enumerate(run.children)
    ]
    if children:
        link = f"[Compare the {len(children)} child runs]({comparison_page(store, children)})"
        client.set_tag(info.run_id, "mlflow.note.content", link)
    client.set_terminated(info.run_id)
    return info.run_id, True


def _find(store: Store, key: str) -> Any:
    from mlflow.entities import ViewType

    query = f"tags.`{CONTENT_TAG}` = '{key}'"
    found = store.client.search_runs([store.experiment_id], query, ViewType.ALL, max_results=1)
    return found[0].info if found else None


def _log_numbers(client: Any, info: Any, run: Run) -> None:
    """Stamp the metrics with the run's start, so that sending them twice stores them once."""
    from mlflow.entities import Metric, Param

    series = {name: [value] for name, value in run.metrics.items()} | run.curves
    metrics = [
        Metric(_key(name), value, info.start_time, step)
        for name, values in series.items()
        for step, value in enumerate(values)
    ]
    params = [Param(_key(name), str(value)) for name, value in run.params.items()]
    client.log_batch(info.run_id, metrics, params)


def _key(name: str) -> str:
    """Replace the characters that MLflow refuses in the name of a metric, parameter or tag."""
    return re.sub(r"[^\w .-]", "_", name.replace("/", "."))


def _provenance() -> dict[str, str]:
    tags = _git_state(project_root()) | {"mlflow.source.name": "cmbml"}
    if "DVC_EXP_NAME" in os.environ:
        tags["dvc.experiment"] = os.environ["DVC_EXP_NAME"]
    if "DVC_EXP_BASELINE_REV" in os.environ:  # the checkout may have moved on since the queueing
        tags["mlflow.source.git.commit"] = os.environ["DVC_EXP_BASELINE_REV"]
    return tags


@cache
def _git_state(root: Path) -> dict[str, str]:
    command = ["git", "describe", "--always", "--abbrev=40", "--dirty", "--exclude=*"]
    try:
        described = subprocess.check_output(command, cwd=root, stderr=subprocess.DEVNULL, text=True)
    except (OSError, subprocess.CalledProcessError):  # `cmbml fit` also runs outside git
        return {}
    commit, _, dirty = described.strip().partition("-")
    return {"mlflow.source.git.commit": commit, "mlflow.source.git.dirty": str(bool(dirty)).lower()}
