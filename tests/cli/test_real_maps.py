import numpy as np
import pytest
from astropy.table import Table


@pytest.fixture
def distance(sky_data):
    """The rms over ℓ = 2..29 of a table minus Planck's published spectrum, in cosmic variance."""
    ell, published = np.loadtxt(next(sky_data.glob("spectra/*TT-full*")))[:28, :2].T
    theory = np.loadtxt(next(sky_data.glob("spectra/*theory*")))[:28, 1]
    sigma = theory * np.sqrt(2 / (2 * ell + 1))

    def measure(table):
        rows = min(len(table), len(ell))
        return np.sqrt(np.mean(((table["dl"][:rows] - published[:rows]) / sigma[:rows]) ** 2))

    return measure


@pytest.mark.parametrize(("nside", "fwhm_arcmin", "limit"), [(128, 60, 0.65), (16, 640, 1.0)])
def test_planck_maps_give_plancks_spectrum(command, sky_data, distance, nside, fwhm_arcmin, limit):
    maps = [
        sky_data / f"maps/planck2018_{name}_nside{nside}.fits" for name in ("commander", "sevem")
    ]
    mask = sky_data / f"masks/planck2018_common_nside{nside}.fits"
    options = ("--mask", mask, "--fwhm-arcmin", fwhm_arcmin, "--out", "planck.ecsv")
    assert "--unit" in command("estimate", *maps, *options).error
    assert command("estimate", *maps, *options, "--unit", "uK").error is None
    table = Table.read("planck.ecsv")
    for path in maps:
        assert distance(table[table["map"] == str(path)]) < limit


def test_the_ilc_maps_wrong_unit_is_caught(command, sky_data, distance):
    arguments = (
        *("estimate", sky_data / "maps/wmap3_ilc_nside64.fits", "--fwhm-arcmin", 134),
        *("--mask", sky_data / "masks/planck2018_common_nside128.fits", "--out", "ilc.ecsv"),
    )
    error = command(*arguments).error
    assert "wmap3_ilc_nside64.fits" in error
    assert "--unit" in error
    assert command(*arguments, "--unit", "mK").error is None
    assert distance(Table.read("ilc.ecsv")) < 1.0
