"""Files for the `commands` case, on masks and grids that nothing was tuned to."""

from pathlib import Path

import healpy as hp
import numpy as np
from astropy.io import fits
from ruamel.yaml import YAML

from cmbml.arrays import Array
from cmbml.sky.beams import pixel_window_function
from cmbml.sky.masks import stand_in_mask
from cmbml.sky.theory import reference_cl

MANY = 1000
FIELD_SHAPES = {"small": [189, 230], "large": [601, 726]}

_SKY_LMAX = 256
_PLANCK_COLUMNS = ["I_STOKES", "Q_STOKES", "U_STOKES", "TMASK", "PMASK"]
_PLANCK_COLUMNS += [f"{name}_INP" for name in _PLANCK_COLUMNS[:3]]


def sky(nside: int, fwhm_arcmin: float) -> Array:
    """Draw a RING map in µK."""
    lmax = min(_SKY_LMAX, 3 * nside - 1)
    beam = hp.gauss_beam(np.radians(fwhm_arcmin / 60), lmax) * pixel_window_function(nside, lmax)
    return hp.alm2map(hp.almxfl(hp.synalm(reference_cl()[: lmax + 1]), beam), nside)


def tapered_mask(nside: int) -> Array:
    """Return weights that fall smoothly to zero at a tilted band."""
    height = np.abs(np.array([0.3, 0.5, 0.81]) @ hp.pix2vec(nside, np.arange(12 * nside**2)))
    return np.clip((height - 0.2) / 0.15, 0, 1)


def write_inputs(folder: Path) -> None:
    """Write every map, mask and field model."""

    def save(name: str, values: Array) -> None:
        hp.write_map(folder / f"{name}.fits", values, column_units="uK", dtype=np.float32)

    np.random.seed(0)  # noqa: NPY002 (healpy draws from the global generator)
    for nside in (128, 512):
        save(f"sky{nside}", sky(nside, 60))
    save("galaxy", stand_in_mask("kq85", 128))
    save("tapered", tapered_mask(256))
    for index in range(MANY):
        save(f"many{index}", sky(128, 60))
    _write_planck_layout(folder / "planck.fits")

    for name, shape in FIELD_SHAPES.items():
        modulation = {"kind": "transport", "target": {"nu": 1.7, "rho": 3.7}, "t0": 1.5}
        prior = {"nu": 5, "rho": 30, "sigma": 100}
        model = {
            "shape": shape,
            "extent": shape,
            "spectrum": {"nu": 1.5, "rho": 4},
            "potentials": [{"modulation": modulation, "xi": "gradient", "prior": prior}],
        }
        YAML(typ="safe").dump(model, folder / f"{name}.yaml")
    for name, shape in {"small": (301, 420), "large": (950, 1331)}.items():
        rows, columns = np.indices(shape)
        np.save(folder / f"holes_{name}.npy", np.hypot(rows % 97 - 48, columns % 83 - 41) > 6)


def _write_planck_layout(path: Path) -> None:
    """Write 1.6 GB as Planck's third release does: eight NESTED columns at Nside 2048, in K."""
    nside = 2048
    table = np.zeros(12 * nside**2, [(name, ">f4") for name in _PLANCK_COLUMNS])
    table["I_STOKES"] = hp.reorder(sky(nside, 5), r2n=True) * 1e-6
    table["TMASK"] = hp.reorder(stand_in_mask("kq85", nside), r2n=True)
    extension = fits.BinTableHDU(table)
    extension.header.update(PIXTYPE="HEALPIX", ORDERING="NESTED", NSIDE=nside, TUNIT1="K_CMB")
    extension.writeto(path)
