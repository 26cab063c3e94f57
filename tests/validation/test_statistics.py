import numpy as np
import pytest
from scipy import stats

from cmbml.validation import statistics

TRIALS = 4000


def test_one_degree_of_freedom_agrees_with_the_normal_distribution():
    normal = np.array([0.01, 1, 5, 20])
    expected = stats.norm.isf(2 * stats.norm.sf(normal))
    assert statistics.chi2_deviation(normal**2, 1) == pytest.approx(expected)


@pytest.mark.parametrize("test", [statistics.mean_deviation, statistics.variance_deviation])
@pytest.mark.parametrize("ell", [2, 32])
@pytest.mark.parametrize("skies", [1, 3, 200])
def test_deviations_of_honest_spectra_are_standard_normal(test, ell, skies):
    modes = 2 * ell + 1
    ratio = np.random.default_rng(0).chisquare(modes, (skies, TRIALS)) / modes
    deviation = test(ratio, np.full(TRIALS, ell))
    assert stats.kstest(deviation, "norm").statistic < 0.035  # chance gives 0.031 once in 1000


@pytest.mark.parametrize("skies", [1, 3, 20, 200])
def test_masked_power_raises_no_more_false_alarms_than_a_normal_deviate(skies):
    """The hardest case: one mode holds half of the power, so the tail is long."""
    rng = np.random.default_rng(0)
    ratio = (rng.chisquare(1, (skies, TRIALS)) + rng.chisquare(40, (skies, TRIALS)) / 40) / 2
    columns = np.hstack([np.ones((skies, 20)), ratio])  # from ℓ = 20, with 41 modes or more
    deviation = statistics.masked_power_deviation(columns, np.ones(TRIALS + 20))[20:]
    assert np.mean(np.abs(deviation) > 3) < 0.005
    assert np.abs(deviation).max() < 4.5
