"""Beams and pixel windows, as amplitudes (not squared) from ℓ = 0."""

import numpy as np

from cmbml.arrays import Array
from cmbml.sky.embedded import embedded_array

NSIDES = (8, 16, 32, 64, 128, 256, 512, 1024, 2048)


def gaussian_beam(fwhm_arcmin: float, lmax: int) -> Array:
    """Return B_ℓ of a Gaussian beam."""
    sigma = np.radians(fwhm_arcmin / 60) / np.sqrt(8 * np.log(2))
    ell = np.arange(lmax + 1)
    return np.exp(-0.5 * ell * (ell + 1) * sigma**2)


def extend_beam(beam: Array, lmax: int) -> Array:
    """Trim a tabulated B_ℓ to `lmax`, or continue it as the Gaussian through its last value."""
    last = len(beam) - 1
    ell = np.arange(last + 1, lmax + 1)
    tail = np.clip(beam[-1], 0, 1) ** (ell * (ell + 1) / (last * (last + 1)))
    return np.concatenate([beam[: lmax + 1], tail])


def pixel_window_function(nside: int, lmax: int) -> Array:
    """Return the HEALPix pixel window, for `lmax` up to min(4 Nside, 256)."""
    return embedded_array("pixel_windows")[NSIDES.index(nside), : lmax + 1]
