"""Named arrays in one .npz file that states its kind and format version."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.files.atomic import atomic


def write_arrays(path: Path, kind: str, version: int, arrays: Mapping[str, Any]) -> None:
    """Write the file atomically. The same arrays give the same bytes."""
    with atomic(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, format_kind=kind, format_version=version, **arrays)


def read_arrays(path: Path, kind: str, version: int) -> dict[str, Array]:
    """Read all arrays, refusing a damaged file, another kind, or a version after `version`."""
    try:
        with path.open("rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file))
        found, found_version = str(arrays.pop("format_kind")), int(arrays.pop("format_version"))
    except (BadZipFile, EOFError, KeyError, ValueError, ZlibError) as error:
        raise InputError(f"{path}: damaged, or not a cmbml {kind} file ({error})") from error
    if found != kind:
        raise InputError(f"{path}: holds a {found}, not a {kind}")
    if found_version > version:
        raise InputError(
            f"{path}: its format version {found_version} is newer than this cmbml's {version}; "
            "upgrade cmbml"
        )
    return arrays
