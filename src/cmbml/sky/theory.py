"""Theory spectra, and conversions between C_ℓ and D_ℓ. Spectra are in µK² and start at ℓ = 0."""

from dataclasses import dataclass

import numpy as np

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.sky.embedded import embedded_array

REFERENCE_LMAX = 256
_PLAUSIBLE_FACTOR = 10  # about the best fit; the nearest mix-up, C_ℓ for D_ℓ, is about 50


@dataclass(frozen=True)
class Cosmology:
    """Flat ΛCDM. The defaults are Planck's 2018 best fit; `ln_10_10_as` is ln(10¹⁰ A_s)."""

    ombh2: float = 0.022383
    omch2: float = 0.12011
    h: float = 0.6732
    tau: float = 0.0543
    ns: float = 0.96605
    ln_10_10_as: float = 3.0448


def camb_cl(cosmology: Cosmology, lmax: int = REFERENCE_LMAX) -> Array:
    """Return the lensed temperature spectrum C_ℓ for ℓ = 0..lmax, computed with CAMB."""
    import camb

    try:
        parameters = camb.set_params(
            ombh2=cosmology.ombh2,
            omch2=cosmology.omch2,
            H0=100 * cosmology.h,
            tau=cosmology.tau,
            ns=cosmology.ns,
            As=np.exp(cosmology.ln_10_10_as) * 1e-10,
            lmax=max(lmax, 1000),  # lensing draws on smaller scales
        )
        spectra = camb.get_results(parameters).get_lensed_scalar_cls(lmax, "muK", raw_cl=True)
    except (camb.CAMBError, camb.CAMBValueError) as error:
        raise InputError(f"CAMB cannot use {cosmology}: {error}") from error
    return spectra[:, 0].copy()


def reference_cl() -> Array:
    """Return C_ℓ of the default `Cosmology` for ℓ = 0..256, without running CAMB."""
    return embedded_array("reference_cl")


def to_dl(cl: Array) -> Array:
    """Return D_ℓ = ℓ(ℓ+1) C_ℓ / 2π along the last axis."""
    ell = np.arange(cl.shape[-1])
    return cl * (ell * (ell + 1) / (2 * np.pi))


def to_cl(dl: Array) -> Array:
    """Return C_ℓ from D_ℓ along the last axis, with C_0 = 0."""
    factor = to_dl(np.ones(dl.shape[-1]))
    factor[0] = np.inf
    return dl / factor


def cosmic_variance_fraction(ell: Array) -> Array:
    """Return the standard deviation of a full-sky Ĉ_ℓ over its mean."""
    return np.sqrt(2 / (2 * ell + 1))


def unlike_the_cmb(cl: Array) -> float | None:
    """Return a spectrum's typical ratio to the best fit, if that suggests another unit."""
    top = min(len(cl), 33)
    ratio = float(np.median(cl[2:top] / reference_cl()[2:top]))
    return None if 1 / _PLAUSIBLE_FACTOR < ratio < _PLAUSIBLE_FACTOR else ratio
