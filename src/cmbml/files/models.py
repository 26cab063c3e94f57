"""Model folders: a trained network with its survey, in JSON and plain arrays."""

import json
import os
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from cmbml.errors import InputError
from cmbml.estimators.base import make_bins
from cmbml.estimators.networks import TrainedModel
from cmbml.files.archive import read_arrays, write_arrays
from cmbml.files.atomic import atomic
from cmbml.files.runs import RUN_FILE, Run, content_hash, write_run
from cmbml.files.surveys import read_setup, write_setup
from cmbml.network.calibration import Calibration
from cmbml.network.domain import Domain
from cmbml.network.examples import Scaling
from cmbml.network.prediction import Network
from cmbml.network.settings import Kind, Settings
from cmbml.sky.prior import Prior

VERSION = 1
CARD_FILE = "model.json"
SETUP_FILE = "setup.npz"
NETWORK_FILE = "network.npz"

_ARRAYS = "network"


class ModelCard(BaseModel):
    """What model.json says about a model; `TrainedModel` describes the fields that it shares.

    Attributes
    ----------
    survey
        A summary for readers. The mask, beam and reference spectrum are in setup.npz.
    checksums
        SHA-256 of the folder's array files.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings")

    version: int = VERSION
    kind: Kind
    survey: dict[str, int | float | str]
    prior: Prior | None
    settings: Settings
    seed: int
    scores: dict[str, float]
    history: dict[str, list[float]]
    software: dict[str, str]
    checksums: dict[str, str]


def check_destination(folder: Path) -> None:
    """Refuse a path where a model would replace anything but an empty folder or another model."""
    parent = next((path for path in folder.resolve().parents if path.exists()), folder)
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"{folder} cannot be written: {parent} is not a writable folder")
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file: name a new folder for the model")
    names = {entry.name for entry in folder.iterdir()}
    if others := sorted(names - {CARD_FILE, SETUP_FILE, NETWORK_FILE, RUN_FILE}):
        raise InputError(
            f"{folder} holds {others[0]}, which is no part of a model: name a new folder"
        )
    if names:
        read_card(folder)
    if folder.samefile("."):
        raise InputError(f"{folder} is the working directory: name a new folder for the model")


def write_model(folder: Path, model: TrainedModel, run: Run | None = None) -> None:
    """Write a model folder atomically, with its training `run` if given.

    The same model gives the same bytes. An earlier model in `folder` is replaced.
    """
    check_destination(folder)
    with atomic(folder) as draft:
        write_setup(draft / SETUP_FILE, model.setup)
        write_arrays(draft / NETWORK_FILE, _ARRAYS, VERSION, _arrays(model))
        (draft / CARD_FILE).write_text(_card(model, draft).model_dump_json(indent=1) + "\n")
        if run is not None:
            write_run(draft, run)


def read_card(folder: Path) -> ModelCard:
    """Read a model's description, without its arrays."""
    path = folder / CARD_FILE
    if not path.is_file():
        cause = f"it has no {CARD_FILE}" if folder.exists() else "it does not exist"
        raise InputError(f"{folder} is not a model folder: {cause}")
    try:
        document = json.loads(path.read_bytes())
        if document["version"] <= VERSION:
            return ModelCard.model_validate(document)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or does not describe a cmbml model") from error
    raise InputError(
        f"{path} has format {document['version']}, newer than {VERSION}: upgrade cmbml"
    )


def read_model(folder: Path) -> TrainedModel:
    """Read a model folder, refusing one that is incomplete, altered or of a newer format."""
    card = read_card(folder)
    for name in (SETUP_FILE, NETWORK_FILE):
        path = folder / name
        if not path.is_file() or content_hash(path) != card.checksums.get(name):
            raise InputError(
                f"{path} is missing, truncated or altered: copy or fit the model again"
            )
    setup = read_setup(folder / SETUP_FILE)
    parts: dict[str, dict[str, Any]] = {}
    for key, array in read_arrays(folder / NETWORK_FILE, _ARRAYS, VERSION).items():
        part, _, name = key.partition(".")
        parts.setdefault(part, {})[name] = array
    return TrainedModel(
        name=card.kind,
        setup=setup,
        prior=card.prior,
        settings=card.settings,
        seed=card.seed,
        network=Network(Scaling(**parts["scaling"]), parts["weights"]),
        calibration=Calibration(**parts["calibration"]),
        domain=Domain(**parts["domain"]),
        bins=make_bins(setup.survey.lmax),
        history=card.history,
        software=card.software,
        scores=card.scores,
    )


def _arrays(model: TrainedModel) -> dict[str, Any]:
    parts = {
        "weights": model.network.weights,
        "scaling": vars(model.network.scaling),
        "calibration": vars(model.calibration),
        "domain": vars(model.domain),
    }
    return {f"{part}.{name}": array for part in parts for name, array in parts[part].items()}


def _card(model: TrainedModel, folder: Path) -> ModelCard:
    survey = model.setup.survey
    summary = ("nside", "lmax", "sky_lmax", "f_sky", "noise_uk_arcmin", "key")
    return ModelCard(
        kind=model.name,
        survey={name: getattr(survey, name) for name in summary},
        prior=model.prior,
        settings=model.settings,
        seed=model.seed,
        scores=model.scores,
        history=model.history,
        software=model.software,
        checksums={name: content_hash(folder / name) for name in (SETUP_FILE, NETWORK_FILE)},
    )
