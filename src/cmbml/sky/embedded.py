"""The data that ships with the package. `scripts/embed_data.py` makes it; LICENSE credits it."""

from importlib.resources import files

import numpy as np

from cmbml.arrays import Array

WMAP_FWHM_ARCMIN = 21.0
WMAP_NOISE_UK_ARCMIN = 440.0  # 4 µK in each pixel at Nside 32


def embedded_array(name: str) -> Array:
    """Return one of the package's arrays, as float64."""
    with (files("cmbml") / "data" / f"{name}.npy").open("rb") as file:
        return np.load(file).astype(float)


def wmap_v_map() -> Array:
    """Return WMAP's seven-year V-band map, not foreground-cleaned: µK, Nside 32, RING, Galactic."""
    return embedded_array("wmap_v")


def kq85_mask() -> Array:
    """Return WMAP's KQ85 temperature mask: 1 to keep, Nside 32, RING, Galactic."""
    return embedded_array("kq85")
