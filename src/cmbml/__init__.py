"""Full-sky CMB spectra from masked maps, and quadratic estimates of non-stationarity."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from cmbml.errors import InputError

if TYPE_CHECKING:
    from cmbml.api import Analysis, Result, estimate, prepare

__all__ = ["Analysis", "InputError", "Result", "estimate", "prepare"]
__version__ = "0.1.0"

# These libraries read their settings on import, so the settings come before any of our modules.
for _name, _value in {
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",
}.items():
    os.environ.setdefault(_name, _value)


def __getattr__(name: str) -> object:
    # The interface needs NumPy and more, which `cmbml --help` should not wait for.
    if name in __all__:
        return getattr(import_module("cmbml.api"), name)
    raise AttributeError(f"module 'cmbml' has no attribute {name!r}")
