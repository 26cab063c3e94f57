import healpy as hp
import numpy as np
import pytest
from healpy_skies import healpy_skies, to_complex
from scipy import stats

from cmbml.sky.gaussian import normal_deviates
from cmbml.sky.harmonics import mode_ell, power
from cmbml.sky.linear_model import build_linear_model
from cmbml.sky.masks import stand_in_mask
from cmbml.sky.observation import Observation, observe
from cmbml.sky.prior import Prior
from cmbml.sky.setup import build_setup
from cmbml.sky.simulate import (
    Block,
    Simulator,
    blocks,
    expected_pseudo_cl,
    pseudo_simulator,
    pseudo_spectra,
)
from cmbml.sky.survey import make_survey


def built(mask, **options):
    model = build_linear_model(make_survey(mask, **options))
    return model, build_setup(model)


@pytest.fixture(scope="module")
def paper():
    return built(stand_in_mask("kp2", 16), fwhm_arcmin=540, sky_lmax=32)


@pytest.fixture(scope="module")
def noisy():
    return built(stand_in_mask("kp2", 8), fwhm_arcmin=400, noise_uk_arcmin=4400, lmax=6)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-4)])
def test_spectra_equal_healpys_on_the_same_coefficients(paper, dtype, tolerance):
    survey = paper[0].survey
    skies = pseudo_simulator(*paper, dtype).draw(Block(1, "train", 0, 4))
    for modes, data, cl in zip(skies.modes, skies.data, skies.cl, strict=True):
        alm = to_complex(np.pad(modes, (4, 0)) * np.sqrt(survey.theory)[mode_ell(32)])
        sky = hp.alm2map(hp.almxfl(alm, survey.transfer), 16)
        expected = hp.anafast(sky * survey.mask, lmax=47)
        np.testing.assert_allclose(power(data), expected, rtol=tolerance)
        np.testing.assert_allclose(cl, hp.alm2cl(alm), rtol=tolerance)


def test_mirrored_path_handles_weights_anywhere_on_the_sphere():
    mask = np.random.default_rng(0).uniform(0, 2, 768).clip(0, 1)
    model, setup = built(mask, lmax=6, sky_lmax=12)
    plain, mirrored = (
        Simulator(model, setup.anafast, float, mirrored=flag).draw(Block(0, "test", 0, 3)).data
        for flag in (False, True)
    )
    np.testing.assert_allclose(mirrored, plain, atol=1e-10)


@pytest.mark.parametrize("survey", ["paper", "noisy"])
def test_training_and_inference_see_the_same_input(survey, request):
    model, setup = request.getfixturevalue(survey)
    block = Block(0, "test", 0, 20)
    observed = Observation(setup, Simulator(model).draw(block).data).pseudo_cl
    trained_on = pseudo_spectra(model, setup)(block)["pseudo_cl"]
    assert np.abs((observed - trained_on) / trained_on.std(axis=0)).max() < 0.01


def test_leak_and_noise_have_the_moments_of_healpy_maps(noisy):
    model, setup = noisy
    rng = np.random.default_rng(0)
    noise_uk = 4400 / hp.nside2resol(8, arcmin=True)
    maps, _ = healpy_skies(rng, model.survey.theory, 8, 400, 2000, noise_uk)
    real = observe(setup, maps)
    simulated = pseudo_spectra(model, setup)(Block(0, "train", 0, 2000))["pseudo_cl"]
    for spectra in (real.pseudo_cl, simulated):
        error = spectra.std(axis=0) / np.sqrt(2000)
        assert np.abs((spectra.mean(axis=0) - expected_pseudo_cl(model, setup)) / error).max() < 4
    np.testing.assert_allclose(simulated.std(axis=0)[2:], real.pseudo_cl.std(axis=0)[2:], rtol=0.15)
    error = real.fine_power.std() / np.sqrt(2000)
    assert real.fine_power.mean() == pytest.approx(setup.fine_power, abs=4 * error)


def test_skies_depend_on_the_block_and_not_on_the_survey(paper, noisy):
    def draw(model, *block):
        return Simulator(model).draw(Block(*block, 5)).cl[:, 2:7]

    first = draw(noisy[0], 1, "train", 0)
    np.testing.assert_allclose(draw(paper[0], 1, "train", 0), first, rtol=1e-6)
    for other in [(2, "train", 0), (1, "test", 0), (1, "train", 1)]:
        assert not np.isclose(draw(noisy[0], *other), first, rtol=1e-4).any()
    assert [block.size for block in blocks(0, "train", 2001)] == [1000, 1000, 1]


def test_prior_skies_scatter_about_their_own_theories(noisy):
    skies = Simulator(noisy[0]).draw(Block(0, "train", 0, 4000), Prior(), scale=2.0)
    log_ratio = np.log(skies.theory[:, 2:] / (2 * noisy[0].survey.theory[2:7]))
    np.testing.assert_allclose(np.cov(log_ratio.T), 0.2**2 + 0.5**2 * np.eye(5), atol=0.02)
    assert stats.kstest(5 * skies.cl[:, 2] / skies.theory[:, 2], stats.chi2(5).cdf).pvalue > 0.01


def test_deviates_are_normal_and_independent():
    deviates = normal_deviates(np.random.default_rng(0), 7, 40_001)
    assert stats.kstest(deviates.ravel(), "norm").pvalue > 0.01
    for values in (deviates, deviates**2):
        np.testing.assert_allclose(np.corrcoef(values), np.eye(7), atol=0.02)
