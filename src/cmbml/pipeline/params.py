"""`params.yaml`, read once into typed objects.

A block is checked when it is asked for, and the code that defines it is imported only then, so a
stage depends on no more than it uses. The `check` stage asks for every block before work starts.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from cmbml.errors import InputError
from cmbml.pipeline import paths
from cmbml.pipeline.sections import (
    CosmologyParams,
    File,
    MaskParams,
    Name,
    Network,
    PriorParams,
    Seed,
    SetupParams,
    SkyCounts,
)
from cmbml.problems import first_problem

if TYPE_CHECKING:
    from cmbml.evaluation.settings import EvaluateSettings
    from cmbml.network.search import Grid
    from cmbml.network.settings import Settings
    from cmbml.quadratic.experiments.settings import Experiment


def refusal(key: str, cause: str) -> InputError:
    """Return the error for a parameter, named by its dotted key."""
    return InputError(f"{paths.PARAMS}: {key}: {cause}")


@contextmanager
def naming(key: str) -> Iterator[None]:
    """Put an `InputError` raised inside the block down to the parameter at `key`."""
    try:
        yield
    except InputError as error:
        raise refusal(key, str(error)) from error


@dataclass(frozen=True)
class Params:
    """The pipeline's parameters. Each accessor raises `InputError`, naming a bad key."""

    document: dict[str, Any]

    @property
    def seed(self) -> int:
        """The seed of all skies and networks."""
        return self.read("seed", Seed)

    @property
    def cosmology(self) -> CosmologyParams:
        """What CAMB is given."""
        return self.read("theory.cosmology", CosmologyParams)

    @property
    def theory_file(self) -> Path:
        """The table of the spectrum that skies are drawn from."""
        return self.read("theory.file", File)

    @property
    def masks(self) -> MaskParams:
        """The source of the paper's two masks."""
        return self.read("masks", MaskParams)

    @property
    def surveys(self) -> list[str]:
        """The surveys' names, in the file's order."""
        return list(self.read("surveys", dict[Name, Any]))

    def setup(self, survey: str) -> SetupParams:
        """Return a survey's mask, beam, noise and band limits."""
        return self.read(f"surveys.{survey}.setup", SetupParams)

    def network(self, survey: str) -> Network:
        """Return the kind of network that is trained for a survey."""
        return self.read(f"surveys.{survey}.network", Network)

    def has_stand_in_mask(self, survey: str) -> bool:
        """Return whether a survey's mask stands in for one of the paper's."""
        papers = [paths.MASKS[name] for name in paths.PAPER_MASKS]
        return self.masks.source == "stand_in" and self.setup(survey).mask in papers

    @property
    def skies(self) -> SkyCounts:
        """The size of each split."""
        return self.read("skies", SkyCounts)

    def prior(self, network: str) -> PriorParams | None:
        """Return the prior of a network's training skies, or None if they share one theory."""
        return self.read(f"prior.{network}", PriorParams if network == "map_net" else None)

    def search_survey(self, network: str) -> str:
        """Return the survey on whose skies a network's grid is searched."""
        return self.read(f"search.{network}.survey", Name)

    def grid(self, network: str) -> "Grid":
        """Return the grid that is searched for a network."""
        from cmbml.network.search import Grid

        return self.read(f"search.{network}.grid", Grid)

    def training(self, network: str, best: "Settings") -> "Settings":
        """Return a network's final settings: `best`, the search's, where the file gives none."""
        key = f"train.{network}"
        searched = best.model_dump()
        given = {
            name: searched.get(name) if value is None else value
            for name, value in self.read(key, dict[str, Any]).items()
        }
        return _validate(key, type(best), searched | given)

    @property
    def evaluate(self) -> "EvaluateSettings":
        """The binning and the response test."""
        from cmbml.evaluation.settings import EvaluateSettings

        return self.read("evaluate", EvaluateSettings)

    @property
    def experiments(self) -> list[str]:
        """The names of the experiments with the quadratic estimator, in the file's order."""
        return list(self.read("quadratic", dict[Name, Any]))

    def experiment(self, name: str) -> "Experiment":
        """Return the settings of one of `experiments`, whose type depends on its ``kind``."""
        from cmbml.quadratic.experiments.settings import KINDS, Kind

        key = f"quadratic.{name}"
        block = self.read(key, dict[str, Any])
        kind = _validate(f"{key}.kind", Kind, block.get("kind"))
        return _validate(key, KINDS[kind], block)

    def read(self, key: str, kind: Any) -> Any:
        """Return the value at a dotted key, as the type `kind`."""
        value: Any = self.document
        for name in key.split("."):
            if not isinstance(value, dict) or name not in value:
                raise refusal(key, "is missing")
            value = value[name]
        return _validate(key, kind, value)

    def refuse_unknown(self, key: str, known: Collection[str]) -> None:
        """Refuse any but the `known` names in the block at `key`, which is "" for the top."""
        for name in self.read(key, dict[Any, Any]) if key else self.document:
            if name not in known:
                raise refusal(
                    f"{key}.{name}".lstrip("."), f"is unknown; expected one of {', '.join(known)}"
                )


def _validate(key: str, kind: Any, value: Any) -> Any:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        keys, cause = first_problem(error, value)
        raise refusal(".".join([key, *keys]), cause) from error


def load_params(path: Path = paths.PARAMS) -> Params:
    """Read the parameters, with the YAML dialect that DVC uses."""
    try:
        document = YAML(typ="safe", pure=True).load(path)
    except FileNotFoundError as error:
        raise InputError(f"{path} is not here: run stages from the project's root") from error
    except YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no parameters")
    return Params(document)
