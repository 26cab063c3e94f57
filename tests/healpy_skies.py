"""Skies made by healpy alone, to test against."""

import healpy as hp
import numpy as np

from cmbml.sky.beams import pixel_window_function
from cmbml.sky.theory import cosmic_variance_fraction, to_dl


def draw_alm(rng, cl):
    ell, m = hp.Alm.getlm(len(cl) - 1)
    real, imaginary = rng.standard_normal((2, len(ell)))
    return np.sqrt(cl[ell]) * np.where(m == 0, real, (real + 1j * imaginary) / np.sqrt(2))


def healpy_skies(rng, cl, nside, fwhm_arcmin, count, noise_uk=0.0):
    """Return maps, and the spectrum of each one's full sky. `cl` may have a row for each."""
    lmax = cl.shape[-1] - 1
    transfer = hp.gauss_beam(np.radians(fwhm_arcmin / 60), lmax) * pixel_window_function(
        nside, lmax
    )
    alms = [draw_alm(rng, row) for row in np.broadcast_to(cl, (count, lmax + 1))]
    maps = np.array([hp.alm2map(hp.almxfl(alm, transfer), nside) for alm in alms])
    return maps + noise_uk * rng.standard_normal(maps.shape), np.array(list(map(hp.alm2cl, alms)))


def residuals(estimate, cl):
    """Return the estimate minus the binned truth."""
    return estimate.dl - to_dl(cl) @ estimate.bins.matrix(cl.shape[-1] - 1).T


def cv_unit(theory, ell):
    return to_dl(theory)[..., ell] * cosmic_variance_fraction(ell)


def to_complex(modes):
    """Return healpy's coefficients from real ones, by the definition of the real basis."""
    lmax = int(np.sqrt(len(modes))) - 1
    ell, m = hp.Alm.getlm(lmax)
    waves = (modes[ell**2 + 2 * m - 1] - 1j * modes[ell**2 + 2 * m]) / np.sqrt(2)
    return np.where(m == 0, modes[ell**2], waves)
