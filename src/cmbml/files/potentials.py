"""The files that `cmbml quadratic` reads beside a field, and those that it writes."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cmbml import __version__
from cmbml.arrays import Array
from cmbml.conventions import mask_weights
from cmbml.errors import InputError
from cmbml.files.atomic import atomic
from cmbml.files.fits import naming
from cmbml.files.images import MAX_STACK_VALUES, SUFFIXES, Image, read_image
from cmbml.quadratic.coverage import Coverage

VERSION = 1
_MEANINGS = {
    "frequency": "mean angular frequency of the ring; for lensing, the multipole",
    "power": "spectral density of the estimate, noise included",
    "n0": "analytic noise density of a periodic, evenly observed field",
    "noise": "noise density of this estimate",
    "prior": "density that the potential is assumed to have",
    "bias": "density of the second-order bias under that prior",
}


def read_coverage(
    mask: Path | None,
    noise_map: Path | None,
    simulations: Path | int,
    *,
    periodic: bool | None,
    seed: int,
    convert: Callable[[Image], Image] = lambda image: image,
) -> Coverage:
    """Read a mask, a noise map and simulations; `convert` puts the last two in the field's unit."""
    weights = None
    if mask:
        values = read_image(mask).values
        with naming(mask):
            weights = mask_weights(values)
    return Coverage(
        mask=weights,
        noise_map=convert(read_image(noise_map)).values if noise_map else None,
        periodic=periodic,
        simulations=(
            convert(read_image(simulations, MAX_STACK_VALUES)).values
            if isinstance(simulations, Path)
            else simulations
        ),
        seed=seed,
    )


class Outputs:
    """Files that are checked before any work is done, and appear together or not at all.

    Parameters
    ----------
    out
        The main image.
    images
        Further images by name; None for those not wanted.
    beside
        Files named after `out`, by name: what replaces its suffix, in which ``{}`` is that suffix.
    inputs, overwrite
        An input is never replaced, and another file only with `overwrite`.
    """

    def __init__(
        self,
        out: Path,
        images: Mapping[str, Path | None],
        beside: Mapping[str, str],
        *,
        inputs: Iterable[Path | None],
        overwrite: bool,
    ) -> None:
        self.paths = {"out": out} | {name: path for name, path in images.items() if path}
        suffix, *_ = [_image_suffix(path) for path in self.paths.values()]
        stem = out.name.removesuffix(suffix)
        self.paths |= {key: out.with_name(stem + end.format(suffix)) for key, end in beside.items()}
        sources = [source for source in inputs if source and source.exists()]
        targets = [path.resolve() for path in self.paths.values()]
        for path in self.paths.values():
            if targets.count(path.resolve()) > 1:
                raise InputError(f"{path}: two results would go there; give each its own name")
            if path.exists():
                _check_replaceable(path, sources, overwrite)

    @contextmanager
    def drafts(self) -> Iterator[dict[str, Path]]:
        """Yield a path to write for each name, and move the files into place on success."""
        with ExitStack() as stack:
            yield {name: stack.enter_context(atomic(path)) for name, path in self.paths.items()}


def write_rings(path: Path, rings: Mapping[str, Array], quantity: str, **provenance: Any) -> None:
    """Write ring-averaged spectra as ECSV, with one row for each potential and ring.

    The header gets each part of the `provenance` that is not None.
    """
    from astropy.table import Table

    columns = {name: values.ravel() for name, values in rings.items()}
    if rings["frequency"].ndim > 1:
        columns = {"potential": np.indices(rings["frequency"].shape)[0].ravel()} | columns
    meanings = {name: _MEANINGS[name] for name in rings}
    meta = {"format": "cmbml potential spectra", "format_version": VERSION, "quantity": quantity}
    given = {key: value for key, value in provenance.items() if value is not None}
    meta |= {"software": f"cmbml {__version__}"} | json.loads(json.dumps(given, default=str))
    Table(columns, descriptions=meanings, meta=meta).write(path, format="ascii.ecsv")


def _image_suffix(path: Path) -> str:
    for suffix in SUFFIXES:
        if path.name.lower().endswith(suffix):
            return path.name[-len(suffix) :]
    raise InputError(f"{path}: the name of an image must end in {' or '.join(SUFFIXES)}")


def _check_replaceable(path: Path, sources: list[Path], overwrite: bool) -> None:
    if any(path.samefile(source) for source in sources):
        raise InputError(f"{path}: it is an input; write the result somewhere else")
    if not path.is_file():
        raise InputError(f"{path}: it is not an ordinary file; choose another name")
    if not overwrite:
        raise InputError(f"{path}: it exists; choose another name, or add --overwrite")
