"""The evaluation of a survey, against direct sums over the same skies."""

from dataclasses import asdict

import healpy as hp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from cmbml.estimators.classical import make_estimator
from cmbml.evaluation.real_sky import describes_wmap, estimate_wmap
from cmbml.evaluation.trials import Bench, Trial
from cmbml.files.evaluations import read_evaluation, write_evaluation
from cmbml.sky.embedded import kq85_mask, wmap_v_map
from cmbml.sky.observation import Observation
from cmbml.sky.simulate import Simulator, pseudo_spectra
from cmbml.sky.survey import make_survey

ELL = np.arange(2, 9)
TO_DL = ELL * (ELL + 1) / (2 * np.pi)


def in_bins(dl):
    return np.column_stack([dl[:, :3], dl[:, 3:5].mean(axis=1), dl[:, 5:].mean(axis=1)])


def stored_test_skies(case):
    """The test split as the simulate stage makes it, by another route than the evaluation's."""
    parts = list(map(pseudo_spectra(case.linear_model, case.model.setup), case.test))
    return [np.concatenate([part[name] for part in parts]) for name in ("cl", "pseudo_cl")]


def test_each_survey_gets_its_estimators(ideal, wmap):
    assert list(ideal.evaluation.results) == ["master", "linear", "spectrum_net", "wiener"]
    assert list(wmap.evaluation.results) == ["master", "linear", "qml", "map_net", "wiener"]
    assert "wiener" not in ideal.evaluation.fair_results
    assert "wiener" in wmap.evaluation.fair_results


@pytest.mark.parametrize("survey", ["ideal", "wmap"])
def test_scores_and_binned_statistics_are_those_of_the_stored_test_skies(survey, request):
    case = request.getfixturevalue(survey)
    cl, pseudo_cl = stored_test_skies(case)
    truth, dl = cl[:, 2:] * TO_DL, pseudo_cl @ case.linear.weights + case.linear.intercept
    cv = case.model.setup.survey.theory[ELL] * TO_DL * np.sqrt(2 / (2 * ELL + 1))
    result, difference = case.evaluation.results["linear"], in_bins(truth - dl)
    error = np.sqrt(np.mean(((dl - truth) / cv) ** 2))
    assert result.scores["error_cv"] == pytest.approx(error, rel=1e-3)
    assert_allclose(result.binned["mean"], in_bins(dl).mean(axis=0), rtol=1e-3)
    assert_allclose(result.binned["covariance"], np.cov(in_bins(dl).T), rtol=1e-2, atol=30)
    assert_allclose(result.binned["difference"], difference.mean(axis=0), atol=0.3)
    sem = difference.std(axis=0, ddof=1) / np.sqrt(len(cl))
    assert_allclose(result.binned["difference_sem"], sem, rtol=1e-2)
    assert_allclose(case.evaluation.truth["mean"], in_bins(truth).mean(axis=0), rtol=1e-5)
    assert_allclose(case.evaluation.examples["truth"], in_bins(truth)[:4], rtol=1e-5)


def test_variance_is_compared_with_masters_on_the_same_skies(wmap):
    skies = [Simulator(wmap.linear_model).draw(block).data for block in wmap.test]
    observation = Observation(wmap.model.setup, np.concatenate(skies))
    qml, master = (
        (make_estimator(name, wmap.model.setup).estimate(observation).dl.var(axis=0))
        / wmap.evaluation.survey.cv_dl**2
        for name in ("qml", "master")
    )
    ratio = wmap.evaluation.results["qml"].scores["covariance_vs_master"]
    assert ratio == pytest.approx(qml.sum() / master.sum(), rel=1e-4)


def test_unbiased_estimators_follow_a_changed_spectrum_and_those_told_the_theory_lag(wmap):
    for change in ("response_high", "response_low", "response_quadrupole"):
        shares = {name: r.scores[change] for name, r in wmap.evaluation.results.items()}
        # The estimators' own errors leave about 0.03 of scatter in a mean over 300 skies.
        assert shares["qml"] == pytest.approx(1, abs=0.1)
        assert shares["master"] == pytest.approx(1, abs=0.2)
        assert shares["wiener"] < shares["qml"]
    assert shares["linear"] < 0.9


def test_a_networks_error_is_its_two_parts_and_a_draw_adds_it_to_the_spread(ideal):
    by_ell = ideal.evaluation.net.by_ell
    stated = by_ell["stated_error_cv"]
    assert_allclose(np.hypot(by_ell["aleatoric_cv"], by_ell["epistemic_cv"]), stated, rtol=1e-5)
    spread = np.sqrt(np.diag(by_ell["covariance_cv"]) + stated**2)
    assert_allclose(by_ell["draw_spread_cv"], spread, rtol=0.06)


def test_only_a_network_with_a_prior_is_scored_on_skies_of_it(ideal, wmap):
    assert not ideal.evaluation.net.on_prior
    wiener, net = wmap.evaluation.results["wiener"].scores, wmap.evaluation.net.scores
    assert wiener["prior_error_cv"] > 1.1 * wiener["error_cv"]
    assert net["prior_coverage_68"] == pytest.approx(0.68, abs=0.04)


def test_the_first_sky_is_drawn_as_the_map_that_gives_its_spectra(ideal):
    sky, survey = ideal.evaluation.first_sky, ideal.model.setup.survey
    for name, mask in (("dl", 1), ("pseudo_dl", survey.mask)):
        cl = hp.anafast(sky["map"] * mask, lmax=survey.l_in)[ELL] / survey.transfer[ELL] ** 2
        assert_allclose(sky[name][: len(ELL)], cl * TO_DL, rtol=0.02)


def test_scores_do_not_depend_on_the_workers(ideal, monkeypatch):
    bench = Bench(ideal.model.setup, Simulator(ideal.linear_model), [ideal.model])
    outcomes = []
    for workers in ("1", "2"):
        monkeypatch.setenv("CMBML_WORKERS", workers)
        outcomes.append(bench.measure({"test": Trial(ideal.test)}))
    assert_equal(*outcomes)


def test_an_estimator_that_cannot_work_on_a_footprint_gives_its_reason(patch):
    assert list(patch.evaluation.results) == ["linear", "spectrum_net", "wiener"]
    assert "cannot be told apart" in patch.evaluation.refusals["qml"]
    assert "covariance_vs_master" not in patch.evaluation.net.scores


@pytest.mark.parametrize("survey", ["ideal", "wmap", "patch"])
def test_an_evaluation_survives_its_file(survey, request, tmp_path):
    evaluation = request.getfixturevalue(survey).evaluation
    write_evaluation(tmp_path, evaluation)
    again = read_evaluation(tmp_path)
    assert_equal(asdict(again), asdict(evaluation))
    assert list(again.results) == list(evaluation.results)


def test_the_real_sky_is_estimated_only_with_its_own_mask_and_beam(ideal, wmap):
    assert ideal.evaluation.real_sky is None
    assert not describes_wmap(make_survey(kq85_mask(), fwhm_arcmin=120))
    assert set(wmap.evaluation.real_sky.estimates) == {*wmap.evaluation.results, "gibbs"}


def test_the_real_sky_agrees_with_wmaps_published_spectrum(wmap, sky_data):
    published = np.loadtxt(sky_data / "spectra/wmap_tt_spectrum_9yr_v5.txt")[: len(ELL), 1]
    for name in ("qml", "map_net", "gibbs"):
        dl = wmap.evaluation.real_sky.estimates[name].dl[0]
        assert np.sqrt(np.mean(((dl - published) / wmap.evaluation.survey.cv_dl) ** 2)) < 0.7


def test_a_real_sky_that_does_not_fit_the_survey_is_not_estimated(wmap, monkeypatch):
    monkeypatch.setattr("cmbml.evaluation.real_sky.wmap_v_map", lambda: wmap_v_map() / 1000)
    sky = estimate_wmap(wmap.model, [wmap.model])
    assert not sky.estimates
    assert "unit" in sky.refusals["every estimator"]


def test_a_network_that_refuses_the_real_sky_leaves_the_other_estimates(wmap, monkeypatch):
    monkeypatch.setattr(type(wmap.model), "refusal", lambda *_: ["out of range"])
    sky = estimate_wmap(wmap.model, [wmap.linear, wmap.model])
    assert sky.refusals == {"map_net": "out of range"}
    assert list(sky.estimates) == ["linear", "gibbs"]
