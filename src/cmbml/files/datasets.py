"""Data sets of simulated skies: their spectra, in shards, and the seed that makes them again.

A data set is a folder with `manifest.json` and, for each family of skies, shards named
`<family>/<split>-<number>.npz`. The family "fixed" is drawn from one theory, and "prior" from many.
"""

import json
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.files.archive import read_arrays, write_arrays
from cmbml.sky.prior import Prior
from cmbml.sky.simulate import BLOCK, Block, blocks

Family = Literal["fixed", "prior"]
Spectra = dict[str, Array]

MANIFEST = "manifest.json"
VERSION = 1
BLOCKS_PER_SHARD = 20
_SHARD_KIND = "skies"


class Manifest(BaseModel):
    """What a data set holds.

    Attributes
    ----------
    seed, counts
        The seed of the skies, and their number in each split.
    prior
        What the "prior" family was drawn from, if there is one.
    widths
        For each family, the number of columns of each of its arrays.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: int = VERSION
    seed: int
    counts: dict[str, PositiveInt]
    prior: Prior | None
    widths: dict[Family, dict[str, PositiveInt]]

    @property
    def training_family(self) -> Family:
        """The family that the survey's network learns from."""
        return "prior" if self.prior else "fixed"

    def blocks(self, split: str) -> list[Block]:
        """Return the blocks from which a `Simulator` draws a split's skies again, in order."""
        return blocks(self.seed, split, self.counts[split])


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Describe the data set in `folder`."""
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n")


def read_manifest(folder: Path) -> Manifest:
    """Read the description of the data set in `folder`."""
    path = folder / MANIFEST
    try:
        document = json.loads(path.read_bytes())
        if document["version"] <= VERSION:
            return Manifest.model_validate(document)
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: run `dvc checkout` or simulate again") from error
    raise InputError(
        f"{path} has format {document['version']}, newer than {VERSION}: upgrade cmbml"
    )


def write_split(
    folder: Path, family: Family, split: str, results: Iterable[Mapping[str, Array]]
) -> dict[str, int]:
    """Write one split from its blocks' arrays, a shard at a time, and return the arrays' widths."""
    remaining = iter(results)
    shards = iter(lambda: list(islice(remaining, BLOCKS_PER_SHARD)), [])
    for number, parts in enumerate(shards):
        arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        write_arrays(_shard_path(folder, family, split, number), _SHARD_KIND, VERSION, arrays)
    return {name: array.shape[1] for name, array in arrays.items()}


def read_split(
    folder: Path, split: str, family: Family = "fixed", *, limit: int | None = None
) -> Spectra:
    """Read one split, or its first `limit` skies, and check every array against its contract.

    Returns
    -------
    dict
        float32 arrays with a row for each sky. "cl" is the sky's own Ĉ_ℓ, in µK² from ℓ = 0. The
        fixed family adds "pseudo_cl", and the prior family "theory" and "features".
    """
    from cmbml.validation.contracts import check_array

    manifest = read_manifest(folder)
    count = min(manifest.counts[split], limit or manifest.counts[split])
    widths = manifest.widths[family]
    spectra = {name: np.empty((count, width), np.float32) for name, width in widths.items()}
    shard_size = BLOCKS_PER_SHARD * BLOCK
    for number, start in enumerate(range(0, count, shard_size)):
        path = _shard_path(folder, family, split, number)
        shard = read_arrays(path, _SHARD_KIND, VERSION)
        rows = min(shard_size, manifest.counts[split] - start)
        for name, width in widths.items():
            if name not in shard:
                raise InputError(f"{path} has no array {name}: simulate again")
            check_array(shard[name], (rows, width), f"{path}: {name}", signed=name == "features")
            spectra[name][start : start + rows] = shard[name][: count - start]
    return spectra


def _shard_path(folder: Path, family: Family, split: str, number: int) -> Path:
    return folder / family / f"{split}-{number:04}.npz"
