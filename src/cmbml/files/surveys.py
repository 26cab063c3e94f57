"""A survey and its set-up, in one file."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from cmbml.files.archive import read_arrays, write_arrays
from cmbml.sky.forms import Forms
from cmbml.sky.setup import Setup
from cmbml.sky.survey import Survey

KIND = "survey set-up"
VERSION = 1

_PARTS = {"survey": Survey, "optimal": Forms, "pseudo": Forms}


def write_setup(path: Path, setup: Setup) -> None:
    """Write a set-up atomically."""
    arrays = _values(setup)
    for part in _PARTS:
        arrays |= {f"{part}.{name}": value for name, value in _values(arrays.pop(part)).items()}
    if setup.survey.is_binary:
        arrays["survey.mask"] = np.packbits(setup.survey.mask > 0)
    write_arrays(path, KIND, VERSION, arrays)


def read_setup(path: Path) -> Setup:
    """Read what `write_setup` wrote."""
    stored = read_arrays(path, KIND, VERSION)
    values: dict[str, Any] = {name: a if a.ndim else a.item() for name, a in stored.items()}
    if values["survey.mask"].dtype == np.uint8:
        values["survey.mask"] = np.unpackbits(values["survey.mask"]).astype(float)
    for part, kind in _PARTS.items():
        values[part] = kind(**{f.name: values.pop(f"{part}.{f.name}") for f in fields(kind)})
    return Setup(**values)


def _values(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}
