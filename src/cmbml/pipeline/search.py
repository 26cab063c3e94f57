"""The search stage: a grid of settings, judged on validation skies. It resumes if interrupted."""

import shutil
from functools import partial
from pathlib import Path

import joblib

import cmbml.network
from cmbml.estimators.networks import make_examples
from cmbml.files.atomic import atomic
from cmbml.files.datasets import read_manifest, read_split
from cmbml.files.runs import Run, content_hash, write_run
from cmbml.files.surveys import read_setup
from cmbml.network.examples import Examples
from cmbml.network.search import Trial, best_trial, run_trial
from cmbml.network.settings import MAP_NET, Settings
from cmbml.parallel import run_tasks
from cmbml.pipeline import paths
from cmbml.pipeline.params import Params
from cmbml.pipeline.sections import Network
from cmbml.progress import say
from cmbml.tracking.runs import log_run


def run(params: Params, network: Network) -> None:
    """Write a run with a child for each point, and the settings of the best."""
    grid, name, seed = params.grid(network), params.search_survey(network), params.seed
    survey, skies = read_setup(paths.setup(name)).survey, paths.skies(name)
    family = read_manifest(skies).training_family
    train = make_examples(network, survey, read_split(skies, "train", family, limit=grid.skies))
    validation = make_examples(network, survey, read_split(skies, "validation", family))
    points = grid.points(MAP_NET if network == "map_net" else Settings())
    work = paths.WORK / "search" / network
    trials = resume_trials(points, train, validation, seed, work)

    best = best_trial(trials.values())
    tags = {"survey": name, "estimator": network}
    parent = Run(
        f"search {name} {network}",
        params={"seed": seed, "grid": grid.model_dump(), "best": best.settings.model_dump()},
        metrics={"best_validation_loss": best.validation_loss},
        tags={"stage": "search", **tags},
        children=[_child(point, trial, trial is best, tags) for point, trial in trials.items()],
    )
    with atomic(paths.search(network)) as folder:
        write_run(folder, parent, data=[paths.setup(name), skies])
        chosen = folder / paths.best_settings(network).name
        chosen.write_text(best.settings.model_dump_json(indent=1) + "\n")
    shutil.rmtree(work)
    log_run(paths.search(network))


def resume_trials(
    points: dict[str, Settings], train: Examples, validation: Examples, seed: int, work: Path
) -> dict[str, Trial]:
    """Return each point's trial, keeping it in `work` as it ends and running none twice.

    A kept trial is named by all that went into it: settings, examples, seed and code.
    """
    code = [content_hash(path) for path in sorted(Path(cmbml.network.__path__[0]).glob("*.py"))]
    shared = joblib.hash((train, validation, seed, code))
    files = {
        name: work / f"{joblib.hash((shared, settings.model_dump_json()))}.json"
        for name, settings in points.items()
    }
    left = [name for name, file in files.items() if not file.exists()]
    if len(left) < len(points):
        say(f"Resuming the search: {len(points) - len(left)} of {len(points)} points are done")
    task = partial(run_trial, train=train, validation=validation, seed=seed)
    results = run_tasks(task, [points[name] for name in left], description="Points of the grid")
    for name, trial in zip(left, results, strict=True):
        with atomic(files[name]) as draft:
            draft.write_text(trial.model_dump_json())
    return {name: Trial.model_validate_json(file.read_bytes()) for name, file in files.items()}


def _child(name: str, trial: Trial, is_best: bool, tags: dict[str, str]) -> Run:
    return Run(
        name,
        params=trial.settings.model_dump(),
        curves=trial.history,
        tags={"stage": "search point", "best": str(is_best).lower(), **tags},
    )
