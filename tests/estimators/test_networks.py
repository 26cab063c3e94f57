from dataclasses import replace

import numpy as np
import pytest
import small_models
from small_models import KINDS, model, observed

from cmbml.errors import InputError
from cmbml.estimators.base import make_bins
from cmbml.estimators.gibbs import Gibbs
from cmbml.estimators.linear import fit_linear
from cmbml.estimators.network_scores import failed_checks, score_model
from cmbml.estimators.networks import train_model
from cmbml.estimators.scores import score
from cmbml.sky.observation import Observation
from cmbml.sky.theory import to_dl

both = pytest.mark.parametrize("kind", KINDS)


def test_spectrum_net_is_unbiased_and_as_good_as_least_squares():
    skies, observation = observed("spectrum_net")
    train = small_models.skies("spectrum_net", "train")
    linear = fit_linear(observation.setup.survey, train["pseudo_cl"], train["cl"])
    ours, theirs = (
        score(estimator.estimate(observation), skies.cl, skies.theory)
        for estimator in (model("spectrum_net"), linear)
    )
    assert ours["error_cv"] < 1.005 * theirs["error_cv"] < 0.9
    assert ours["max_bias_sem"] < 4


def test_map_net_gives_the_posterior_that_gibbs_samples():
    _, observation = observed("map_net", 200)
    ours, sampled = (e.estimate(observation) for e in (model("map_net"), Gibbs(observation.setup)))
    assert np.sqrt(np.mean(((ours.dl - sampled.dl) / sampled.dl_err) ** 2)) < 0.25
    assert np.mean(ours.dl_err / sampled.dl_err) == pytest.approx(1, abs=0.06)
    assert np.all(ours.dl_lo > 0)
    assert np.all(np.sqrt(ours.dl_lo * ours.dl_hi) < ours.dl)  # the mean is above the median


@pytest.mark.parametrize("scale", [0.7, 1.3])
def test_map_net_follows_a_changed_spectrum(scale):
    (before, seen_before), (after, seen_after) = (observed("map_net", 500, s) for s in (1, scale))
    change = model("map_net").estimate(seen_after).dl - model("map_net").estimate(seen_before).dl
    response = change.mean(axis=0) / to_dl(after.cl - before.cl)[:, 2:].mean(axis=0)
    assert 0.85 < response.mean() < 1.05  # nine multipoles pin the amplitude less well than 31


@both
@pytest.mark.parametrize("width", [1, 3])
def test_intervals_cover_fresh_skies_binned_or_not(kind, width):
    skies, observation = observed(kind)
    estimate = model(kind).binned(make_bins(10, width)).estimate(observation)
    scores = score(estimate, skies.cl, skies.theory)
    assert estimate.dl.shape == (2000, 9 // width)
    assert 0.66 < scores["coverage_68"] < 0.72
    assert scores["coverage_95"] == pytest.approx(0.95, abs=0.015)


@both
def test_the_details_split_the_error_and_draw_from_it(kind):
    estimate = model(kind).estimate(observed(kind)[1])
    details = estimate.details
    np.testing.assert_allclose(
        np.hypot(details["aleatoric"], details["epistemic"]), estimate.dl_err
    )
    assert 0 < details["epistemic"].mean() < details["aleatoric"].mean()
    pulls = (details["draw"] - estimate.dl) / estimate.dl_err
    assert (pulls.mean(), pulls.std()) == pytest.approx((0, 1), abs=0.03)


@both
def test_a_map_has_one_answer_alone_or_in_a_batch(kind):
    _, observation = observed(kind, 300)
    alone = model(kind).estimate(Observation(observation.setup, observation.coefficients[77:78]))
    batch = model(kind).estimate(observation)
    for name in ("dl", "dl_err", "dl_lo", "dl_hi", "dl_err_total"):
        np.testing.assert_allclose(getattr(alone, name)[0], getattr(batch, name)[77], rtol=1e-4)


@both
def test_honest_skies_pass_and_far_ones_are_sent_to_qml(kind):
    _, honest = observed(kind, 5000)
    assert sum(map(bool, model(kind).refusal(honest))) <= 1
    factors = np.array([[1], [8], [0.05], [0], [np.nan]])
    refusals = model(kind).refusal(Observation(honest.setup, honest.coefficients[0] * factors))
    assert refusals[0] is None
    assert all("qml" in reason for reason in refusals[1:])
    assert "above" in refusals[1]
    assert "below" in refusals[2]


@both
def test_another_survey_is_refused(kind):
    _, observation = observed(kind, 1)
    survey = observation.setup.survey
    other = replace(observation.setup, survey=replace(survey, transfer=0.9 * survey.transfer))
    with pytest.raises(InputError, match=r"another Nside, mask, beam.*qml"):
        model(kind).estimate(Observation(other, observation.coefficients))


@both
def test_the_checks_pass_a_sound_model_and_catch_broken_ones(kind):
    sound, test = model(kind), small_models.skies(kind, "test")
    assert failed_checks(sound.scores) == []
    assert failed_checks({})

    calibration, network = sound.calibration, sound.network
    narrow = replace(calibration, error_scale=0.8 * calibration.error_scale)
    assert (
        "coverage_68"
        in failed_checks(score_model(replace(sound, calibration=narrow), test).scores)[0]
    )
    weights = network.weights | {"mean_bias": network.weights["mean_bias"] + 0.25}
    biased = replace(sound, network=replace(network, weights=weights))
    assert "max_mean_pull" in " ".join(failed_checks(score_model(biased, test).scores))


def test_too_few_skies_and_divergence_are_refused():
    few = {name: array[:50] for name, array in small_models.skies("map_net", "train").items()}
    with pytest.raises(InputError, match="50 training skies are too few"):
        train_model("map_net", small_models.setup(), few, few, small_models.SETTINGS, 0, None)
    with pytest.raises(InputError, match="diverged: lower learning_rate"):
        small_models.train("map_net", learning_rate=1.0, width=256, epochs=1, schedule="constant")
