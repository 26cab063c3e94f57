"""A small survey, and skies of it made by healpy alone, for the tests of what users call."""

import healpy as hp
import numpy as np

from cmbml.sky.beams import pixel_window_function
from cmbml.sky.theory import reference_cl

NSIDE, LMAX, FWHM = 16, 8, 300.0
SURVEY = {"fwhm_arcmin": FWHM, "lmax": LMAX}
ELL = np.arange(2, LMAX + 1)
TO_DL = ELL * (ELL + 1) / (2 * np.pi)
CV = TO_DL * reference_cl()[ELL] * np.sqrt(2 / (2 * ELL + 1))

HEIGHT = np.abs(hp.pix2vec(NSIDE, np.arange(12 * NSIDE**2))[2])
MASK = (HEIGHT > 0.15).astype(float)
WEIGHTS = np.clip((HEIGHT - 0.1) / 0.4, 0, 1)


def draw(count, seed=0, fwhm_arcmin=FWHM, pixel_window=True):
    """Return RING maps in µK, and each sky's own D_ℓ at `ELL`."""
    top = 4 * NSIDE
    rng = np.random.default_rng(seed)
    transfer = hp.gauss_beam(np.radians(fwhm_arcmin / 60), top)
    if pixel_window:
        transfer *= pixel_window_function(NSIDE, top)
    maps, spectra = [], []
    for _ in range(count):
        alm = rng.normal(size=(hp.Alm.getsize(top), 2)) @ [1, 1j] / np.sqrt(2)
        alm[: top + 1] = rng.normal(size=top + 1)
        alm = hp.almxfl(alm, np.sqrt(reference_cl()[: top + 1]))
        maps.append(hp.alm2map(hp.almxfl(alm, transfer), NSIDE, lmax=top))
        spectra.append(hp.alm2cl(alm)[ELL] * TO_DL)
    return np.array(maps), np.array(spectra)


def save(path, values, unit="uK", **options):
    """Write a map as users do, and return its path."""
    hp.write_map(
        path, values, **{"column_units": unit, "dtype": float, "overwrite": True} | options
    )
    return path
