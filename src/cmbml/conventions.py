"""What users' maps mean: temperature units, missing pixels and a mask's weights."""

import re

import numpy as np

from cmbml.arrays import Array
from cmbml.errors import InputError

# HEALPix marks a missing pixel with -1.6375e30. No temperature comes near this size in any unit,
# and the mark stays above it after someone has converted the map or multiplied it by a weight.
LARGEST_VALUE = 1e15

_PREFIXES = {"": 1e6, "m": 1e3, "milli": 1e3, "u": 1.0, "mu": 1.0, "micro": 1.0, "μ": 1.0}
_CMB_UNIT = re.compile(f"({'|'.join(_PREFIXES)})k(?:elvin)?(?:cmb|thermo|thermodynamic)?")


def microkelvin_in(unit: str) -> float | None:
    """Return the µK in one of a unit such as ``K_CMB`` or ``mK,thermodynamic``, or None."""
    match = _CMB_UNIT.fullmatch(re.sub(r"[\s_,.$\\(){}\[\]-]", "", unit.casefold()))
    return _PREFIXES[match[1]] if match else None


def unit_scale(unit: str) -> float:
    """Return the factor that converts to µK from a unit that the user has stated."""
    scale = microkelvin_in(unit)
    if scale is None:
        raise InputError(f"unit {unit!r} is not a CMB temperature; use K, mK or uK")
    return scale


def is_missing(values: Array) -> Array:
    """Mark the pixels that hold NaN, an infinity or HEALPix's UNSEEN, however rescaled."""
    return ~((values > -LARGEST_VALUE) & (values < LARGEST_VALUE))


def mask_weights(values: Array) -> Array:
    """Return a mask as floating-point weights, with its missing pixels cut."""
    weights = np.where(is_missing(values), np.float32(0), values)
    if weights.min() < 0:
        raise InputError(f"a mask holds weights of 0 or more, not {weights.min():.3g}")
    if not weights.any():
        raise InputError("the mask is 0 everywhere; 1 must mean keep and 0 cut")
    return weights
