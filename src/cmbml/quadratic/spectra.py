"""The CMB's spectra on small scales, for lensing."""

from dataclasses import dataclass

import numpy as np

from cmbml.arrays import Array
from cmbml.sky.embedded import embedded_array

LMAX = 8000
_COSMOLOGY = {
    "H0": 67.5,
    "ombh2": 0.022,
    "omch2": 0.122,
    "mnu": 0.06,
    "tau": 0.06,
    "As": 2.1e-9,
    "ns": 0.965,
}


@dataclass(frozen=True, eq=False)
class LensingSpectra:
    """C_ℓ from ℓ = 0: the `unlensed` and `lensed` temperature in µK², and the `potential` φ.

    The estimator uses the lensed spectrum, the Wiener filter the potential's, and only
    simulations of lensing the unlensed one. Each is taken as zero past its end.
    """

    unlensed: Array
    lensed: Array
    potential: Array

    @property
    def convergence(self) -> Array:
        """C_ℓ of ``κ = ℓ² φ / 2``."""
        return self.potential * np.arange(len(self.potential)) ** 4.0 / 4


def default_spectra() -> LensingSpectra:
    """Return the copy of `camb_spectra` that ships with the package."""
    return LensingSpectra(*embedded_array("lensing_cl"))


def camb_spectra(lmax: int = LMAX) -> Array:
    """Compute the rows of `LensingSpectra` for a Planck-like cosmology, which takes seconds."""
    import camb

    parameters = camb.set_params(**_COSMOLOGY, lmax=lmax, lens_potential_accuracy=1)
    spectra = camb.get_results(parameters).get_cmb_power_spectra(
        parameters, lmax=lmax, CMB_unit="muK", raw_cl=True
    )
    return np.array(
        [spectra[k][:, 0] for k in ("unlensed_scalar", "lensed_scalar", "lens_potential")]
    )


def at_multipoles(table: Array, ell: Array) -> Array:
    """Interpolate a table that starts at ℓ = 0, with zero past its end."""
    return np.interp(ell, np.arange(len(table)), table, right=0)
