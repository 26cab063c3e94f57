import healpy as hp
import numpy as np
import pytest
from healpy_skies import to_complex
from hypothesis import given
from hypothesis import strategies as st

from cmbml.sky.coupling import coupling_matrix
from cmbml.sky.harmonics import mode_ell, power
from cmbml.sky.linear_model import build_linear_model
from cmbml.sky.survey import make_survey
from cmbml.sky.transform import masked_transform


def synthesis_matrix(nside, lmax):
    return np.array([hp.alm2map(to_complex(row), nside) for row in np.eye((lmax + 1) ** 2)]).T


@given(seed=st.integers(0, 999), nside=st.sampled_from([2, 8, 16]), lmax=st.integers(1, 9))
def test_coupling_is_the_sum_over_pixels(seed, nside, lmax):
    weights = np.random.default_rng(seed).uniform(size=12 * nside**2)
    harmonics = synthesis_matrix(nside, lmax)
    direct = hp.nside2pixarea(nside) * (harmonics.T * weights) @ harmonics
    np.testing.assert_allclose(coupling_matrix(weights, lmax), direct, atol=1e-12)


def test_leak_and_noise_covariances_are_sums_over_pixels():
    weights = np.random.default_rng(0).uniform(size=768)
    survey = make_survey(weights, fwhm_arcmin=200, lmax=4, sky_lmax=30)
    model = build_linear_model(survey)
    harmonics, area, size = synthesis_matrix(8, 30), hp.nside2pixarea(8), 20**2
    analysis = area * harmonics[:, :size].T * survey.mask
    seen = (survey.transfer * np.sqrt(survey.theory))[mode_ell(30)]
    leak = analysis @ (harmonics * seen)[:, size:]
    np.testing.assert_allclose(model.leak, leak @ leak.T, atol=1e-12)
    np.testing.assert_allclose(model.white, analysis @ analysis.T / area, atol=1e-12)


@given(
    seed=st.integers(0, 999),
    count=st.sampled_from([1, 3, 32, 37]),
    dtype=st.sampled_from(["f4", "f8", ">f4"]),
)
def test_transform_is_healpys_whatever_the_batch(seed, count, dtype):
    rng = np.random.default_rng(seed)
    mask = rng.uniform(-0.3, 1, 768).clip(0)
    maps = rng.standard_normal((count, 768)).astype(dtype)
    coefficients, energy = masked_transform(np.where(mask > 0, maps, np.nan), mask, 31)
    expected = hp.map2alm(maps[-1] * mask, lmax=31, iter=0)
    np.testing.assert_allclose(to_complex(coefficients[-1]), expected, atol=1e-12)
    np.testing.assert_allclose(power(coefficients)[-1], hp.alm2cl(expected))
    assert energy == pytest.approx(hp.nside2pixarea(8) * maps.astype(float) ** 2 @ mask)
