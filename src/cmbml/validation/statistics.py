"""How far simulated spectra lie from what physics requires, as equivalent Gaussian deviations.

Each statistic is referred to its own distribution, not to a large-sample limit, so that one
threshold serves data sets of every size. Arrays have a row for each sky and a column for each ℓ.
"""

import numpy as np
from scipy import special

from cmbml.arrays import Array

_ROUNDING = 1e-9  # of the peak power; float32 leaves less than this where there should be none
_SPREAD_MARGIN = 10  # over √n: how far a sample's variance may fall short of the true one


def chi2_deviation(value: Array, dof: Array | float) -> Array:
    """Return the signed Gaussian deviation that is as rare as this value of χ²."""
    below = special.ndtri(special.chdtr(dof, value))
    above = -special.ndtri(special.chdtrc(dof, value))
    return np.where(value < dof, below, above)


def mean_deviation(ratio: Array, ell: Array) -> Array:
    """Test the mean of Ĉ_ℓ / C_ℓ: the sum over n skies is χ² with n (2ℓ+1) degrees of freedom."""
    dof = len(ratio) * (2 * ell + 1)
    return chi2_deviation(dof * ratio.mean(axis=0, dtype=float), dof)


def variance_deviation(ratio: Array, ell: Array) -> Array:
    """Test the scatter of Ĉ_ℓ / C_ℓ against cosmic variance.

    The cube root of a χ² variable is very nearly normal (Wilson and Hilferty 1931), and its mean
    and variance are known exactly.
    """
    half_dof = ell + 0.5
    mean, square = (special.poch(half_dof, k / 3) / half_dof ** (k / 3) for k in (1, 2))
    return spread_deviation((np.cbrt(ratio) - mean) / np.sqrt(square - mean**2))


def centre_deviation(normal: Array) -> Array:
    """Test the mean of what should be standard normal."""
    return normal.mean(axis=0, dtype=float) * np.sqrt(len(normal))


def spread_deviation(normal: Array) -> Array:
    """Test the mean square of what should be standard normal."""
    return chi2_deviation(np.square(normal).sum(axis=0, dtype=float), len(normal))


def masked_power_deviation(pseudo_cl: Array, expected: Array) -> Array:
    """Test the mean of masked spectra, from ℓ = 0.

    A mask leaves between 1 and 2ℓ+1 effective modes at each ℓ. Their number is taken from the
    skies' scatter, and on the low side, which widens the test.
    """
    count, floor = len(pseudo_cl), _ROUNDING * expected.max()
    ratio = (pseudo_cl + floor) / (expected + floor)
    variance = np.square(ratio - 1).mean(axis=0) * (1 + _SPREAD_MARGIN / np.sqrt(count))
    most = 2 * np.arange(len(expected)) + 1
    dof = count * np.maximum(2 / np.maximum(variance, 2 / most), 1)
    return chi2_deviation(dof * ratio.mean(axis=0), dof)


def excess_deviation(residual: Array, allowed: float) -> Array:
    """Test that the mean of a residual lies within ±`allowed`; its error is taken to be 1/√n."""
    mean = residual.mean(axis=0, dtype=float)
    return (mean - mean.clip(-allowed, allowed)) * np.sqrt(len(residual))
