"""The simulate stage: a survey's skies, written shard by shard as the workers return them."""

import shutil
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from cmbml.estimators.map_features import map_examples
from cmbml.files.atomic import atomic
from cmbml.files.datasets import Family, Manifest, Spectra, write_manifest, write_split
from cmbml.files.surveys import read_setup
from cmbml.parallel import run_tasks
from cmbml.pipeline import paths
from cmbml.pipeline.params import Params
from cmbml.sky.linear_model import build_linear_model
from cmbml.sky.prior import Prior
from cmbml.sky.simulate import Block, blocks, pseudo_spectra

Draw = Callable[[Block], Spectra]


def run(params: Params, survey: str) -> None:
    """Write the skies of one theory and, if the survey's network has a prior, those of many."""
    seed, counts = params.seed, params.skies.model_dump()
    spread = params.prior(params.network(survey))
    prior = Prior(**spread.model_dump()) if spread else None
    setup = read_setup(paths.setup(survey))
    model = build_linear_model(setup.survey)
    families: dict[Family, Draw] = {"fixed": pseudo_spectra(model, setup)}
    if prior:
        families["prior"] = map_examples(model, setup, prior)

    _remove_killed_drafts(paths.skies(survey))
    with atomic(paths.skies(survey)) as folder:
        widths = {
            family: _simulate(folder, family, draw, seed, counts)
            for family, draw in families.items()
        }
        write_manifest(folder, Manifest(seed=seed, counts=counts, prior=prior, widths=widths))


def _simulate(
    folder: Path, family: Family, draw: Draw, seed: int, counts: dict[str, int]
) -> dict[str, int]:
    """Write every split of one family, sending `draw` to the workers only once."""
    splits = {split: blocks(seed, split, count) for split, count in counts.items()}
    tasks = [block for split in splits.values() for block in split]
    results = run_tasks(draw, tasks, description=f"Blocks of {family} skies", threads=True)
    for split, its_blocks in splits.items():
        widths = write_split(folder, family, split, islice(results, len(its_blocks)))
    next(results, None)  # lets the workers shut down
    return widths


def _remove_killed_drafts(target: Path) -> None:
    """Free the space that a run took if it was killed before it could clean up."""
    for draft in target.parent.glob(f".partial-*/{target.name}"):
        shutil.rmtree(draft.parent)
