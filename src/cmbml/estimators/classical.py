"""The estimators that need no training, by name."""

from collections.abc import Callable

from cmbml.errors import InputError
from cmbml.estimators.base import Estimator
from cmbml.estimators.gibbs import Gibbs
from cmbml.estimators.master import Master
from cmbml.estimators.qml import Qml
from cmbml.estimators.wiener import Wiener
from cmbml.sky.setup import Setup

METHODS: dict[str, Callable[[Setup, int], Estimator]] = {
    "qml": Qml,
    "master": Master,
    "wiener": Wiener,
    "gibbs": Gibbs,
}


def make_estimator(name: str, setup: Setup, bin_width: int = 1) -> Estimator:
    """Return one of `METHODS`, ready for the maps of a survey."""
    if name not in METHODS:
        raise InputError(f"unknown method {name!r}: use one of {', '.join(METHODS)}")
    return METHODS[name](setup, bin_width)
