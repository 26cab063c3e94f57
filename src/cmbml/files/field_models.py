"""Field models in YAML, and the tables of spectra that the quadratic estimator takes."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.files.columns import read_columns
from cmbml.files.fits import naming
from cmbml.problems import first_problem
from cmbml.quadratic.description import FieldDescription
from cmbml.quadratic.spectra import default_spectra

VERSION = 1
MAX_BYTES = 100_000
_PLAUSIBLE_FACTOR = 10


def read_field_model(path: Path) -> FieldDescription:
    """Read a model. A spectrum given as a file name is a table, relative to the model's folder."""
    with naming(path):
        document = _read_yaml(path)
        version = document.pop("version", VERSION)
        if version != VERSION:
            raise InputError(f"it has version {version}, but this cmbml reads {VERSION}; upgrade")
        if isinstance(document.get("spectrum"), str):
            document["spectrum"] = _read_density(path.parent / document["spectrum"])
        try:
            return FieldDescription.model_validate(document)
        except ValidationError as error:
            keys, cause = first_problem(error, document)
            raise InputError(f"{'.'.join(keys)}: {cause}" if keys else cause) from error


def model_files(path: Path) -> list[Path]:
    """Return a model's own file, and the table that it names if there is one."""
    with naming(path):
        spectrum = _read_yaml(path).get("spectrum")
    return [path, path.parent / spectrum] if isinstance(spectrum, str) else [path]


def read_potential_spectrum(path: Path) -> Array:
    """Read CAMB's column PP, ``[ℓ(ℓ+1)]² C_ℓ / 2π``, and return C_ℓ of φ from ℓ = 0."""
    table = read_columns(path)
    names = [re.sub("[^a-z]", "", name.lower()) for name in table.names]
    column = next((i for i, name in enumerate(names) if re.search("pp$|phiphi$", name)), None)
    with naming(path):
        if column is None and len(names) != 2:
            raise InputError("it needs the multipole first, and a column named PP or just one more")
        rows = table.values[table.values[:, 0] >= 2]
        ell, scaled = rows[:, 0], rows[:, column or 1]
        if not (len(ell) and np.all(np.diff(ell) > 0) and ell[0] <= 40 and 200 <= ell[-1] < 1e5):
            raise InputError("its multipoles must increase, from 40 or less to 200 or more")
        if not np.all(np.isfinite(scaled) & (scaled >= 0)):
            raise InputError("the spectrum must be finite and not negative")
        every = np.arange(2.0, ell[-1] + 1)
        cl = np.interp(every, ell, scaled) * 2 * np.pi / (every * (every + 1)) ** 2
        cl = np.concatenate([[0, 0], cl])
        ratio = np.median(cl[40:200] / default_spectra().potential[40:200])
        if not 1 / _PLAUSIBLE_FACTOR < ratio < _PLAUSIBLE_FACTOR:
            raise InputError(
                f"read as [ℓ(ℓ+1)]² C_ℓ/2π, the potential's spectrum is {ratio:.2g} times ΛCDM's"
            )
        return cl


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES // 1000} kB for a model")
        document = YAML(typ="safe", pure=True).load(path)
    except OSError as error:
        raise InputError(error.strerror) from error
    except (YAMLError, RecursionError) as error:
        raise InputError(f"it is not valid YAML: {error}") from error
    if not isinstance(document, dict):
        raise InputError("a model is a YAML mapping with extent, spectrum and potentials")
    return document


def _read_density(path: Path) -> dict[str, list[float]]:
    values = read_columns(path).values
    if values.shape[1] != 2:
        raise InputError(
            f"{path} has {values.shape[1]} columns, not 2: angular frequency and spectral density"
        )
    k, density = values[np.argsort(values[:, 0])].T
    return {"k": k.tolist(), "values": density.tolist()}
