import healpy as hp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cmbml.errors import InputError
from cmbml.sky.beams import gaussian_beam, pixel_window_function
from cmbml.sky.masks import match_mask, regrid, stand_in_mask
from cmbml.sky.survey import make_survey
from cmbml.sky.theory import Cosmology, camb_cl, reference_cl, to_cl, to_dl

FULL = np.ones(3072)
NSIDES = st.sampled_from([1, 4, 8, 32])


def test_camb_gives_the_embedded_spectrum():
    np.testing.assert_allclose(camb_cl(Cosmology()), reference_cl(), rtol=1e-3)


def test_embedded_spectrum_is_plancks_best_fit(sky_data):
    published = np.loadtxt(next(sky_data.glob("spectra/*minimum-theory*")))[:63, 1]
    np.testing.assert_allclose(to_dl(reference_cl())[2:65], published, rtol=0.005)
    np.testing.assert_allclose(to_cl(to_dl(reference_cl())), reference_cl())


def test_beam_is_healpys():
    np.testing.assert_allclose(gaussian_beam(540, 47), hp.gauss_beam(np.radians(9), 47))


def test_pixel_window_is_what_averaging_does():
    alm = np.zeros(hp.Alm.getsize(12), complex)
    alm[hp.Alm.getidx(12, 12, np.arange(13))] = 1
    averaged = hp.ud_grade(hp.alm2map(alm, 128), 8)
    measured = np.sqrt(hp.anafast(averaged, lmax=12)[12] / hp.alm2cl(alm)[12])
    assert pixel_window_function(8, 12)[12] == pytest.approx(measured, rel=0.01)


@given(seed=st.integers(0, 999), source=NSIDES, target=NSIDES)
def test_regrid_is_healpys_ud_grade(seed, source, target):
    values = np.random.default_rng(seed).uniform(size=12 * source**2)
    np.testing.assert_allclose(regrid(values, target), hp.ud_grade(values, target))


def test_binary_masks_stay_binary_and_weights_stay_weights():
    assert match_mask(np.ones(12 * 256**2, np.uint8), 8).min() == 1
    assert set(match_mask(stand_in_mask("kq85", 32), 8)) == {0, 1}
    assert set(match_mask(np.full(3072, 0.25), 8)) == {0.25}


@pytest.mark.parametrize(("name", "cut"), [("kp2", 470), ("planck_t", 369)])
def test_stand_ins_cut_the_galactic_plane(name, cut):
    pixels = np.flatnonzero(stand_in_mask(name, 16) == 0)
    assert len(pixels) == cut
    assert np.median(np.abs(hp.pix2ang(16, pixels, lonlat=True)[1])) < 6


def test_tables_are_trimmed_or_continued():
    expected = make_survey(FULL, fwhm_arcmin=200)
    for length in (40, 1000):
        survey = make_survey(FULL, beam=gaussian_beam(200, length), theory=reference_cl()[:length])
        np.testing.assert_allclose(survey.transfer, expected.transfer)
        np.testing.assert_allclose(survey.theory, expected.theory)


def test_key_changes_with_everything_that_matters():
    changes = [
        {},
        {"fwhm_arcmin": 1},
        {"noise_uk_arcmin": 1},
        {"lmax": 31},
        {"sky_lmax": 60},
        {"theory": 1.01 * reference_cl()},
        {"pixel_window": False},
        {"mask": np.append(FULL[1:], 0.5)},
    ]
    assert len({make_survey(**{"mask": FULL, **change}).key for change in changes}) == len(changes)
    assert make_survey(FULL.astype(np.uint8)).key == make_survey(FULL).key


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask": 0 * FULL}, "keeps no pixel"),
        ({"mask": np.nan * FULL}, "non-finite"),
        ({"mask": np.ones(100)}, "not a HEALPix map"),
        ({"mask": np.ones(192)}, "Nside 4 is not supported"),
        ({"lmax": 65}, "past the limit of 64"),
        ({"lmax": 48}, "at Nside 16 use 2 to 47"),
        ({"sky_lmax": 20}, "sky_lmax 20"),
        ({"fwhm_arcmin": -1}, "fwhm_arcmin must be"),
        ({"fwhm_arcmin": 3000}, "erases the sky"),
        ({"noise_uk_arcmin": np.nan}, "noise_uk_arcmin must be"),
        ({"beam": np.ones(20)}, "stops at ℓ = 19"),
        ({"beam": np.full(99, 100.0)}, "must start near 1"),
        ({"beam": np.ones(99), "fwhm_arcmin": 5}, "not both"),
        ({"theory": np.zeros(99)}, "must be positive"),
    ],
)
def test_bad_surveys_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        make_survey(**{"mask": FULL, **options})
