"""A survey's evaluation, as one archive whose names are paths into the nested result."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cmbml.estimators.base import Bins, Estimate
from cmbml.evaluation.results import Evaluation, NetworkFacts, RealSky, Result, SurveyFacts
from cmbml.files.archive import read_arrays, write_arrays

FILE = "evaluation.npz"
VERSION = 1
_KIND = "evaluation"


def write_evaluation(folder: Path, evaluation: Evaluation) -> None:
    """Write an evaluation into `folder`."""
    write_arrays(folder / FILE, _KIND, VERSION, dict(_leaves("", asdict(evaluation))))


def read_evaluation(folder: Path) -> Evaluation:
    """Read what `write_evaluation` wrote."""
    tree: dict[str, Any] = {}
    for path, array in read_arrays(folder / FILE, _KIND, VERSION).items():
        *parents, name = path.split("/")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = array if array.ndim else array.item()
    tree["survey"] = SurveyFacts(**tree["survey"])
    tree["network"] = NetworkFacts(**tree["network"])
    tree["results"] = {name: Result(**result) for name, result in tree["results"].items()}
    if "real_sky" in tree:
        tree["real_sky"] = sky = RealSky(**tree["real_sky"])
        for name, fields in tree["real_sky"].estimates.items():
            sky.estimates[name] = Estimate(**fields | {"bins": Bins(**fields["bins"])})
    return Evaluation(**tree)


def _leaves(prefix: str, tree: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(f"{prefix}{name}/", value)
        elif value is not None:
            yield prefix + name, value
