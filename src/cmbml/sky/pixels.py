"""HEALPix geometry."""

import math

import numpy as np

from cmbml.errors import InputError


def nside_of(npix: int) -> int:
    """Return the Nside of a full-sky map with `npix` pixels."""
    nside = math.isqrt(npix // 12)
    if 12 * nside**2 != npix or nside.bit_count() != 1:
        raise InputError(f"{npix} pixels are not a HEALPix map: 12 Nside², with Nside a power of 2")
    return nside


def pixel_arcmin(nside: int) -> float:
    """Return the square root of a pixel's area. Noise in µK arcmin is this times µK a pixel."""
    return float(60 * np.degrees(np.sqrt(np.pi / 3) / nside))
