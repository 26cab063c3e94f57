"""Run folders: what a stage did, in files that travel with its outputs and name no store."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import field, replace
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from cmbml.errors import InputError
from cmbml.files.atomic import atomic

RUN_FILE = "run.json"
VERSION = 1


def _flatten(values: Any) -> Any:
    """Join the keys of nested mappings with dots."""

    def leaves(prefix: str, mapping: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        for key, value in mapping.items():
            if isinstance(value, Mapping):
                yield from leaves(f"{prefix}{key}.", value)
            else:
                yield f"{prefix}{key}", value

    return dict(leaves("", values)) if isinstance(values, Mapping) else values


def _inside_folder(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"{name} lies outside the run's folder")
    return name


@dataclass(frozen=True, config=ConfigDict(ser_json_inf_nan="strings", extra="forbid"))
class Run:
    """One run. Leave times and durations out: a run is known by its content.

    Attributes
    ----------
    name
        What the run is called in a list of runs, such as ``train wmap map_net``.
    params, metrics
        Settings and final numbers. The keys of nested mappings are joined with dots.
    curves
        Numbers by epoch.
    tags
        Labels to filter by, such as the survey.
    artifacts
        Figures and other files, as paths relative to the run's folder.
    children
        The points of a search.
    data
        SHA-256 of each input, by path. `write_run` fills it in.
    """

    name: str
    params: Annotated[dict[str, Any], BeforeValidator(_flatten)] = field(default_factory=dict)
    metrics: Annotated[dict[str, float], BeforeValidator(_flatten)] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    artifacts: list[Annotated[str, AfterValidator(_inside_folder)]] = field(default_factory=list)
    children: list["Run"] = field(default_factory=list)
    data: dict[str, str] = field(default_factory=dict)


_RUN = TypeAdapter(Run)


def content_hash(path: Path) -> str:
    """Return the SHA-256 of a file, or of the names and contents of a folder's visible files."""
    if path.is_dir():
        entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
        listing = json.dumps({entry.name: content_hash(entry) for entry in entries})
        return hashlib.sha256(listing.encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_run(folder: Path, run: Run, *, data: Iterable[Path] = ()) -> None:
    """Write `folder`/run.json, with the hashes of the files and folders in `data`.

    The paths in `data` are recorded as given, so make them relative to the project.
    """
    run = replace(run, data=run.data | {path.as_posix(): content_hash(path) for path in data})
    document = {"version": VERSION, "run": json.loads(_RUN.dump_json(run))}
    with atomic(folder / RUN_FILE) as draft:
        draft.write_text(json.dumps(document, indent=1) + "\n")


def read_run(folder: Path) -> Run:
    """Read `folder`/run.json."""
    path = folder / RUN_FILE
    try:
        document = json.loads(path.read_bytes())
        version = document["version"]
        if version <= VERSION:
            return _RUN.validate_python(document["run"])
    except ValidationError as error:
        raise InputError(f"{path} is damaged: {error.errors()[0]['msg']}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: rerun the stage that writes it") from error
    raise InputError(f"{path} has format {version}, newer than {VERSION}: upgrade cmbml")
