"""Masks: changing their resolution, and stand-ins for the paper's. Masks are RING; 1 means keep."""

import numpy as np
from ducc0.healpix import Healpix_Base

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.sky.embedded import kq85_mask, wmap_v_map
from cmbml.sky.pixels import nside_of

BINARY_THRESHOLD = 0.5

# Pixels cut at Nside 16: 15.3% as in WMAP's Kp2 mask, and 12% as in Planck's Commander mask.
_STAND_IN_CUTS = {"kp2": 470, "planck_t": 369}
_CHUNK = 2**22


def regrid(values: Array, nside: int) -> Array:
    """Return a RING map at another Nside, in float64: averaged down, or repeated up."""
    own_nside = nside_of(len(values))
    if own_nside == nside:
        return np.asarray(values, dtype=float)
    fine = Healpix_Base(max(nside, own_nside), "RING")
    coarse = Healpix_Base(min(nside, own_nside), "RING")
    children = fine.npix() // coarse.npix()
    result = np.empty(12 * nside**2)
    step = max(1, _CHUNK // children)
    for start in range(0, coarse.npix(), step):
        nested = np.arange(start, min(start + step, coarse.npix()))
        parent = coarse.nest2ring(nested)
        child = fine.nest2ring(nested[:, None] * children + np.arange(children))
        if nside < own_nside:
            result[parent] = values[child].mean(axis=1, dtype=float)
        else:
            result[child] = values[parent, None]
    return result


def match_mask(mask: Array, nside: int) -> Array:
    """Return a mask at `nside`, in float64.

    Weights are averaged. A binary mask stays binary: it keeps a coarser pixel if it kept more
    than `BINARY_THRESHOLD` of its area.
    """
    matched = regrid(mask, nside)
    if len(matched) < len(mask) and np.all((mask == 0) | (mask == 1)):
        return (matched > BINARY_THRESHOLD).astype(float)
    return matched


def stand_in_mask(name: str, nside: int) -> Array:
    """Return WMAP's KQ85 mask ("kq85"), or a stand-in for one of the paper's masks.

    The stand-ins "kp2" and "planck_t" cut the same area as the originals. They take the Nside 16
    pixels that are brightest in WMAP's V band, among those that KQ85 rejects wholly.
    """
    if name == "kq85":
        return match_mask(kq85_mask(), nside)
    if name not in _STAND_IN_CUTS:
        raise InputError(f"no embedded mask is called {name!r}: use kp2, planck_t or kq85")
    brightness = np.where(regrid(kq85_mask(), 16) == 0, regrid(wmap_v_map(), 16), -np.inf)
    mask = np.ones_like(brightness)
    mask[np.argsort(brightness)[-_STAND_IN_CUTS[name] :]] = 0
    return match_mask(mask, nside)
