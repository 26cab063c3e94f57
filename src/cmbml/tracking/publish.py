"""Bringing a store up to date with the run and model folders on disk."""

from collections.abc import Sequence
from pathlib import Path

from cmbml import progress
from cmbml.errors import InputError
from cmbml.files.models import CARD_FILE
from cmbml.files.runs import RUN_FILE
from cmbml.pipeline import paths
from cmbml.tracking.registry import register_model
from cmbml.tracking.runs import record_run
from cmbml.tracking.store import Store, checkout_around, shown_uri

_OUTPUTS = ("models/*", "models/*/*", "data/*/*", "reports/*")


def find_folders(given: Sequence[Path]) -> list[Path]:
    """Return the `given` run and model folders, or if there are none, those of the pipeline."""
    for folder in given:
        if not _holds_results(folder):
            raise InputError(f"{folder} holds neither a {RUN_FILE} nor a {CARD_FILE}")
    if given:
        return list(given)
    root = checkout_around(Path.cwd())
    found = [
        folder
        for pattern in _OUTPUTS
        for folder in sorted(root.glob(pattern))
        if _holds_results(folder) and "/." not in str(folder.relative_to(root))  # unfinished
    ]
    if not found:
        raise InputError(
            f"{root} holds no results: run `make repro` or `dvc pull`, or name a folder"
        )
    return found


def publish_folders(store: Store, folders: Sequence[Path]) -> list[str]:
    """Log each folder's run and register its model, unless done before. Return the runs' ids."""
    runs = [folder for folder in folders if (folder / RUN_FILE).is_file()]
    models = [folder for folder in folders if (folder / CARD_FILE).is_file()]
    logged = {folder.resolve(): record_run(store, folder) for folder in runs}
    new_models = 0
    for folder in map(Path.resolve, models):
        training = checkout_around(folder) / paths.training_run(folder.name)
        run_id, _ = logged.get(folder) or logged.get(training) or (None, False)
        if news := register_model(store, folder, run_id):
            progress.say(news)
            new_models += 1
    new_runs = sum(is_new for _, is_new in logged.values())
    progress.say(
        f"{shown_uri()}: {new_runs} of {len(runs)} runs and {new_models} of {len(models)} models "
        "were new."
    )
    return [run_id for run_id, _ in logged.values()]


def _holds_results(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (RUN_FILE, CARD_FILE))
