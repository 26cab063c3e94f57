import re

import healpy as hp
import numpy as np
import pytest
from healpy_skies import cv_unit, healpy_skies, residuals
from hypothesis import given
from hypothesis import strategies as st

from cmbml.errors import InputError
from cmbml.estimators import gibbs
from cmbml.estimators.base import make_bins
from cmbml.estimators.classical import make_estimator
from cmbml.estimators.gibbs import Gibbs, split_rhat
from cmbml.estimators.goodness import goodness_of_fit
from cmbml.estimators.linear import fit_linear
from cmbml.estimators.map_features import map_features
from cmbml.files.cache import cached_setup
from cmbml.sky.masks import stand_in_mask
from cmbml.sky.observation import observe
from cmbml.sky.prior import Prior
from cmbml.sky.survey import make_survey

NSIDE, FWHM, NOISE_UK, SKIES = 16, 240, 5.0, 1000
ELL = np.arange(65)
SPECTRA = {
    "reference": 1,
    "high": 1.3,
    "low": 0.7,
    "tilted": (np.maximum(ELL, 1) / 10) ** 0.2,
    "weak quadrupole": np.where(ELL == 2, 0.2, 1),
}


def setup_for(mask, **options):
    noise = NOISE_UK * hp.nside2resol(NSIDE, arcmin=True)
    options = {"fwhm_arcmin": FWHM, "noise_uk_arcmin": noise, "lmax": 12, **options}
    return cached_setup(make_survey(mask, **options))


def skies(setup, scale=1, count=SKIES, fwhm=FWHM):
    rng = np.random.default_rng(0)
    return healpy_skies(rng, setup.survey.theory * scale, NSIDE, fwhm, count, NOISE_UK)


def worst_bias_sem(residual):
    return np.abs(residual.mean(axis=0) / residual.std(axis=0)).max() * np.sqrt(len(residual))


@pytest.fixture(scope="module")
def setup():
    return setup_for(stand_in_mask("kq85", NSIDE))


@pytest.fixture(scope="module")
def reference(setup):
    maps, cl = skies(setup)
    return maps, cl, observe(setup, maps)


@pytest.mark.parametrize("spectrum", SPECTRA)
def test_qml_and_master_are_unbiased_with_honest_errors(setup, spectrum):
    maps, cl = skies(setup, SPECTRA[spectrum])
    observation = observe(setup, maps)
    assert goodness_of_fit(observation).fits.all()
    unit = cv_unit(setup.survey.theory, setup.survey.ell)
    # The leak is one band of the reference's shape. Tilted, on this coarse grid, it leaves 0.03 CV.
    allowed = 0.03 if spectrum == "tilted" else 0
    for method, tolerance in [("qml", 0.1), ("master", 0.15)]:
        estimate = make_estimator(method, setup).estimate(observation)
        residual = residuals(estimate, cl)
        sem = residual.std(axis=0) / np.sqrt(SKIES)
        assert np.all(np.abs(residual.mean(axis=0)) < 4 * sem + allowed * unit)
        assert np.std(residual / estimate.dl_err) == pytest.approx(1, abs=tolerance)


def test_wiener_beats_qml_and_linear_which_beat_master(setup, reference):
    _, cl, observation = reference
    estimators = {name: make_estimator(name, setup) for name in ("wiener", "qml", "master")}
    estimators["linear"] = fit_linear(setup.survey, observation.pseudo_cl, cl[:, :13])
    unit = cv_unit(setup.survey.theory, setup.survey.ell)
    error = {}
    for name, estimator in estimators.items():
        estimate = estimator.estimate(observation)
        residual = residuals(estimate, cl)
        error[name] = np.sqrt(np.mean((residual / unit) ** 2))
        assert worst_bias_sem(residual) < 4
        assert np.std(residual / estimate.dl_err) == pytest.approx(1, abs=0.05)
    assert error["wiener"] < min(error["qml"], error["linear"])
    assert max(error["qml"], error["linear"]) < error["master"]


@pytest.mark.parametrize("method", ["qml", "master"])
@pytest.mark.parametrize("width", [1, 3])
def test_windows_and_covariance_describe_the_scatter(setup, reference, method, width):
    estimate = make_estimator(method, setup, width).estimate(reference[2])
    theory_dl = (ELL * (ELL + 1) * setup.survey.theory / (2 * np.pi))[: estimate.windows.shape[1]]
    assert worst_bias_sem(estimate.dl - estimate.windows @ theory_dl) < 4
    predicted = np.mean([estimate.covariance(i) for i in range(100)], axis=0)
    scale = np.outer(*[np.sqrt(np.diag(predicted))] * 2)
    np.testing.assert_allclose(np.cov(estimate.dl.T) / scale, predicted / scale, atol=0.2)


def test_weighted_mask_is_unbiased(reference):
    maps, cl, _ = reference
    latitude = hp.pix2ang(NSIDE, np.arange(maps.shape[1]), lonlat=True)[1]
    mask = ((np.abs(latitude) - 8) / 20).clip(0, 1) * np.random.default_rng(1).uniform(1, 4, 3072)
    weighted = setup_for(mask)
    for method in ("qml", "master", "wiener"):
        estimate = make_estimator(method, weighted).estimate(observe(weighted, maps))
        assert worst_bias_sem(residuals(estimate, cl)) < 4
        assert np.std(residuals(estimate, cl) / estimate.dl_err) == pytest.approx(1, abs=0.06)


@given(
    junk=st.sampled_from([1e7, np.nan, np.inf, hp.UNSEEN]),
    monopole=st.floats(-3e6, 3e6),
    dipole=st.tuples(*[st.floats(-4e3, 4e3)] * 3),
)
def test_masked_values_monopole_and_dipole_change_nothing(setup, reference, junk, monopole, dipole):
    survey, sky = setup.survey, reference[0][0]
    shifted = sky + monopole + np.array(dipole) @ hp.pix2vec(NSIDE, np.arange(len(sky)))
    clean, dirty = (observe(setup, m[None]) for m in (sky, np.where(survey.mask, shifted, junk)))
    for name in ("qml", "master", "wiener"):
        estimator = make_estimator(name, setup)
        change = estimator.estimate(dirty).dl - estimator.estimate(clean).dl
        assert np.abs(change / cv_unit(survey.theory, survey.ell)).max() < 0.01
    np.testing.assert_allclose(dirty.pseudo_cl, clean.pseudo_cl, rtol=1e-3)
    np.testing.assert_allclose(
        map_features(dirty.filtered), map_features(clean.filtered), atol=1e-3
    )
    assert goodness_of_fit(dirty).fits.all()


def test_small_footprint_is_refused_until_binned(reference):
    maps, cl, _ = reference
    cap = setup_for((np.arange(maps.shape[1]) < 0.4 * maps.shape[1]).astype(float))
    with pytest.raises(InputError, match="cannot be told apart") as refusal:
        make_estimator("qml", cap)
    width = int(re.search(r"--bin-width (\d+)", str(refusal.value))[1])
    for method in ("qml", "master"):
        estimate = make_estimator(method, cap, width).estimate(observe(cap, maps))
        assert worst_bias_sem(residuals(estimate, cl)) < 4
        assert np.std(residuals(estimate, cl) / estimate.dl_err) == pytest.approx(1, abs=0.1)


def test_gibbs_with_a_sharp_prior_is_wiener(setup, reference):
    observation = observe(setup, reference[0][:2])
    sampled = Gibbs(setup, prior=Prior(1e-3, 1e-3)).estimate(observation)
    exact = make_estimator("wiener", setup).estimate(observation)
    assert np.abs((sampled.dl - exact.dl) / exact.dl_err).max() < 0.15  # 1000 samples: ± 0.03
    np.testing.assert_allclose(sampled.dl_err, exact.dl_err, rtol=0.15)


def test_gibbs_is_calibrated_on_its_prior_and_beats_wiener_there(setup):
    maps, cl = skies(setup, Prior().draw(np.random.default_rng(1), 32, 64), count=32)
    observation = observe(setup, maps)
    estimate = Gibbs(setup, samples=600).estimate(observation)
    truth = estimate.dl - residuals(estimate, cl)
    covered = (estimate.dl_lo < truth) & (truth < estimate.dl_hi)
    assert covered.mean() == pytest.approx(0.68, abs=0.075)  # three binomial errors
    fixed = make_estimator("wiener", setup).estimate(observation)
    assert np.std(np.log(estimate.dl / truth)) < np.std(np.log(fixed.dl / truth))


def test_gibbs_refuses_chains_that_disagree(setup, reference, monkeypatch):
    chains = np.random.default_rng(0).standard_normal((200, 1, 4, 1))
    assert split_rhat(chains) < 1.02
    assert split_rhat(chains + np.arange(4)[:, None]) > 1.3
    monkeypatch.setattr(gibbs, "_LARGEST_RHAT", 0.9)
    with pytest.raises(InputError, match="did not converge"):
        Gibbs(setup, samples=32).estimate(observe(setup, reference[0][:1]))


@pytest.mark.parametrize(
    ("factor", "fwhm", "cause"),
    [
        (1e-6, FWHM, "unit is probably wrong"),
        (1e3, FWHM, "unit is probably wrong"),
        (0, FWHM, "it is zero"),
        (2.5, FWHM, "too much power"),
        (1, 2.5 * FWHM, "wider than stated"),
    ],
)
def test_foreign_skies_are_refused_with_the_cause(setup, factor, fwhm, cause):
    maps, _ = skies(setup, count=3, fwhm=fwhm)
    goodness = goodness_of_fit(observe(setup, factor * maps))
    assert all(cause in goodness.refusal(i) for i in range(3))


def test_beam_stated_at_twice_its_width_is_refused(setup, reference):
    goodness = goodness_of_fit(observe(setup_for(setup.survey.mask, fwhm_arcmin=480), reference[0]))
    assert goodness.fits.mean() < 0.01
    assert "narrower than stated" in goodness.refusal(0)


def test_skies_from_the_prior_are_accepted(setup):
    maps, _ = skies(setup, Prior().draw(np.random.default_rng(1), SKIES, 64))
    assert goodness_of_fit(observe(setup, maps)).fits.mean() > 0.995


@given(lmax=st.integers(2, 64), width=st.integers(1, 63), start=st.integers(2, 70))
def test_bins_cover_each_multipole_once(lmax, width, start):
    bins = make_bins(lmax, min(width, lmax - 1), start)
    np.testing.assert_array_equal(bins.members(lmax).sum(axis=0), np.arange(lmax + 1) >= 2)


def test_the_papers_bins():
    assert list(make_bins(32, 2, start=21).ell[-7:]) == [20, 21.5, 23.5, 25.5, 27.5, 29.5, 31.5]
