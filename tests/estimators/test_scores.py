"""Scores of made-up estimators, against closed forms and direct sums."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

from cmbml.estimators.base import Estimate, make_bins
from cmbml.estimators.scores import score, score_by_ell, summarise, tally

LMAX, SKIES = 12, 20_000
ELL = np.arange(LMAX + 1)
TO_DL = ELL * (ELL + 1) / (2 * np.pi)
THEORY = 1000 / np.maximum(TO_DL, 1) * (1 + ELL / 10)
CV = (THEORY * TO_DL * np.sqrt(2 / (2 * ELL + 1)))[2:]
CHANCE = 4 / np.sqrt(SKIES)  # four standard errors of a mean of unit variance


def draw(count, seed=0, theory=THEORY):
    dof = 2 * ELL + 1
    cl = theory * np.random.default_rng(seed).chisquare(dof, (count, LMAX + 1)) / dof
    return cl, (cl * TO_DL)[:, 2:]


def estimate_of(dl, error=1.0, bins=None):
    bins, error = bins or make_bins(LMAX), np.broadcast_to(error, dl.shape)
    unused = np.eye(len(bins)), bins.matrix(LMAX)
    return Estimate("made up", bins, dl, error, dl - error, dl + error, error, *unused)


def noisy(dl, sigma, seed=1):
    return dl + sigma * CV * np.random.default_rng(seed).standard_normal(dl.shape)


def test_a_perfect_estimator_has_no_error_and_spreads_as_cosmic_variance():
    cl, dl = draw(SKIES)
    scores = score(estimate_of(dl), cl, THEORY)
    assert scores["error_cv"] == pytest.approx(0, abs=1e-12)
    assert scores["coverage_68"] == 1
    assert scores["variance_cv"] == pytest.approx(1, abs=CHANCE)
    assert scores["max_correlation"] < CHANCE
    assert np.isfinite(list(scores.values())).all()


@pytest.mark.parametrize("width", [1, 3])
def test_returning_the_theory_scores_one_in_any_bins(width):
    cl, _ = draw(SKIES)
    bins = make_bins(LMAX, width)
    theory = [(THEORY * TO_DL)[lo : hi + 1].mean() for lo, hi in zip(bins.lo, bins.hi, strict=True)]
    by_ell = score_by_ell(estimate_of(np.tile(theory, (SKIES, 1)), bins=bins), cl, THEORY)
    assert_allclose(by_ell["error_cv"], 1, atol=CHANCE)
    assert_allclose(by_ell["covariance_cv"], 0, atol=1e-12)


def test_the_log_error_of_the_theory_is_that_of_a_log_chi_square():
    cl, _ = draw(SKIES)
    by_ell = score_by_ell(estimate_of(np.tile((THEORY * TO_DL)[2:], (SKIES, 1))), cl, THEORY)
    half = ELL[2:] + 0.5
    mean_square = special.polygamma(1, half) + (special.digamma(half) - np.log(half)) ** 2
    assert_allclose(by_ell["log_error_cv"], np.sqrt(mean_square * half), rtol=CHANCE)


def test_one_negative_estimate_leaves_the_log_error_undefined():
    cl, dl = draw(10)
    dl[3, 4] = -1
    by_ell = score_by_ell(estimate_of(dl), cl, THEORY)
    assert "log_error_cv" not in summarise(by_ell)
    assert by_ell["negative_share"].tolist() == [0.1 * (i == 4) for i in range(LMAX - 1)]


def test_a_bias_at_one_multipole_is_found_with_its_sign_and_significance():
    cl, dl = draw(SKIES)
    biased = noisy(dl, 0.5)
    biased[:, 3] -= 0.2 * CV[3]
    by_ell = score_by_ell(estimate_of(biased), cl, THEORY)
    assert_allclose(by_ell["bias_cv"], -0.2 * (np.arange(LMAX - 1) == 3), atol=CHANCE / 2)
    t_test = stats.ttest_1samp(biased[:, 3] - dl[:, 3], 0)
    assert summarise(by_ell)["max_bias_sem"] == pytest.approx(-t_test.statistic)


def test_coverage_shows_the_multipole_whose_errors_are_too_small():
    cl, dl = draw(SKIES)
    stated = np.where(ELL[2:] == 5, 0.25, 0.5)
    by_ell = score_by_ell(estimate_of(noisy(dl, 0.5), stated * CV), cl, THEORY)
    for name, sigmas in (("coverage_68", 1), ("coverage_95", 1.96)):
        assert_allclose(
            by_ell[name], 2 * stats.norm.cdf(sigmas * stated / 0.5) - 1, atol=CHANCE / 2
        )
    assert_allclose(by_ell["stated_error_cv"], stated)
    assert summarise(by_ell)["coverage_68_min"] == by_ell["coverage_68"][3]


def test_the_largest_correlation_is_numpys():
    cl, dl = draw(500)
    dl[:, 6] -= 0.5 * dl[:, 2]
    expected = np.corrcoef(dl[:, 6], dl[:, 2])[0, 1]
    assert score(estimate_of(dl), cl, THEORY)["max_correlation"] == pytest.approx(-expected)


def test_each_sky_is_measured_in_the_cosmic_variance_of_its_own_theory():
    amplitude = np.exp(np.random.default_rng(2).normal(size=(200, 1)))
    cl, dl = draw(200, theory=THEORY * amplitude)
    scores = score(estimate_of(dl + 0.3 * amplitude * CV), cl, THEORY * amplitude)
    assert scores["error_cv"] == pytest.approx(0.3)


@given(cut=st.integers(1, 39), seed=st.integers(0, 99))
def test_tallies_of_parts_add_up_to_the_whole(cut, seed):
    cl, dl = draw(40, seed)
    guess = noisy(dl, 0.7, seed)
    first, rest = (
        tally(estimate_of(guess[part], CV), cl[part], THEORY)
        for part in (slice(cut), slice(cut, None))
    )
    added, whole = (first + rest).by_ell(), score_by_ell(estimate_of(guess, CV), cl, THEORY)
    assert added.keys() == whole.keys()
    for name, values in whole.items():
        assert_allclose(added[name], values, atol=1e-12)
    assert_allclose(added["residual_covariance_cv"], np.cov(((guess - dl) / CV).T), atol=1e-12)
