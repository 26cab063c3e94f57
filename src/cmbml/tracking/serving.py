"""A model folder as an MLflow pyfunc that carries this package's code, and no pickle."""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ParamSchema, ParamSpec, Schema, TensorSpec

import cmbml
from cmbml.analysis import Analysis
from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.files.models import CARD_FILE, NETWORK_FILE, SETUP_FILE, read_model
from cmbml.result import SPECTRA
from cmbml.sky.survey import Survey

# All that estimating needs. Inferred requirements would name cmbml, which is on no registry.
_REQUIREMENTS = (
    "mlflow", "ducc0", "numpy", "platformdirs", "propcache", "pydantic", "scipy", "threadpoolctl",
)  # fmt: skip


class SpectrumModel:
    """What `mlflow models serve` and `mlflow.pyfunc.load_model` call."""

    def __init__(self, folder: Path) -> None:
        self._analysis = Analysis.of_model(read_model(folder))

    def predict(self, model_input: Array, params: dict[str, Any]) -> dict[str, Array]:
        """Estimate the spectra of maps of shape (n, npix), as `cmbml estimate` does."""
        try:
            result = self._analysis.estimate(model_input, unit=params["unit"], nest=params["nest"])
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error
        spectra = {name: np.asarray(getattr(result, name), float) for name in SPECTRA}
        ell = np.tile(np.asarray(result.ell, np.int64), (len(model_input), 1))
        return {"ell": ell, **spectra, "chi2_dof": np.asarray(result.chi2_dof, float)}


def _load_pyfunc(path: str) -> SpectrumModel:
    """Load a saved model. MLflow looks this function up by its name."""
    return SpectrumModel(Path(path))


def save_pyfunc(folder: Path, target: Path) -> None:
    """Write an MLflow model at `target`, with the model folder as its data/model."""
    survey = read_model(folder).setup.survey
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "model")
        data.mkdir()
        for name in (CARD_FILE, SETUP_FILE, NETWORK_FILE):
            shutil.copyfile(folder / name, data / name)
        mlflow.pyfunc.save_model(
            str(target),
            loader_module=__name__,
            data_path=str(data),
            code_paths=[str(Path(cmbml.__file__).parent)],
            signature=_signature(survey),
            input_example=_example_map(survey),
            pip_requirements=[f"{name}=={version(name)}" for name in _REQUIREMENTS],
        )


def _signature(survey: Survey) -> ModelSignature:
    real, by_ell = np.dtype(np.float64), (-1, len(survey.ell))
    outputs: list[Any] = [
        TensorSpec(np.dtype(np.int64), by_ell, "ell"),
        *(TensorSpec(real, by_ell, name) for name in SPECTRA),
        TensorSpec(real, (-1,), "chi2_dof"),
    ]
    return ModelSignature(
        Schema([TensorSpec(real, (-1, len(survey.mask)))]),
        Schema(outputs),
        ParamSchema([ParamSpec("unit", "string", "uK"), ParamSpec("nest", "boolean", False)]),
    )


def _example_map(survey: Survey) -> Array:
    """Simulate one map of the survey in µK, with shape (1, npix)."""
    import healpy

    rng = np.random.default_rng(0)
    count = healpy.Alm.getsize(survey.sky_lmax)
    alm = (rng.normal(size=count) + 1j * rng.normal(size=count)) / np.sqrt(2)
    alm[: survey.sky_lmax + 1] = rng.normal(size=survey.sky_lmax + 1)  # those of m = 0 are real
    sky = healpy.alm2map(healpy.almxfl(alm, np.sqrt(survey.theory) * survey.transfer), survey.nside)
    noise = np.sqrt(survey.noise_cl * len(sky) / (4 * np.pi))
    return (sky + rng.normal(scale=noise, size=len(sky)))[None]
