"""Rebuild src/cmbml/data from CAMB and from the files of Debian's healpy-data package."""

import argparse
from pathlib import Path

import healpy as hp
import numpy as np
from astropy.io import fits

from cmbml.quadratic.spectra import camb_spectra
from cmbml.sky.beams import NSIDES
from cmbml.sky.theory import REFERENCE_LMAX, Cosmology, camb_cl

TARGET = Path(__file__).parents[1] / "src" / "cmbml" / "data"


def main(source: Path) -> None:
    """Write each array as a .npy file."""
    wmap = source / "test" / "data"
    v_map_mk = hp.read_map(wmap / "wmap_band_iqumap_r9_7yr_V_v4_udgraded32.fits")
    kq85 = hp.read_map(wmap / "wmap_temperature_analysis_mask_r9_7yr_v4_udgraded32.fits")
    np.save(TARGET / "wmap_v.npy", (1e3 * v_map_mk).astype("<f4"))
    np.save(TARGET / "kq85.npy", kq85.astype(bool))
    np.save(TARGET / "reference_cl.npy", camb_cl(Cosmology()))
    np.save(TARGET / "lensing_cl.npy", camb_spectra().astype("<f4"))

    windows = np.zeros((len(NSIDES), REFERENCE_LMAX + 1))
    for row, nside in zip(windows, NSIDES, strict=True):
        table = fits.getdata(source / "data" / f"pixel_window_n{nside:04d}.fits")
        window = table.field(0)[: len(row)]
        row[: len(window)] = window
    np.save(TARGET / "pixel_windows.npy", windows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the package's folder, which holds data and test")
    main(parser.parse_args().source)
