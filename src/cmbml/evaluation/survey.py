"""The whole evaluation of one survey."""

from collections.abc import Sequence

import numpy as np

from cmbml.errors import InputError
from cmbml.estimators.base import Bins, Estimator, make_bins
from cmbml.estimators.classical import make_estimator
from cmbml.estimators.networks import TrainedModel
from cmbml.estimators.scores import rms, summarise
from cmbml.evaluation import paper
from cmbml.evaluation.real_sky import describes_wmap, estimate_wmap
from cmbml.evaluation.results import (
    ESTIMATORS,
    Arrays,
    Evaluation,
    NetworkFacts,
    Result,
    SurveyFacts,
)
from cmbml.evaluation.settings import EvaluateSettings
from cmbml.evaluation.trials import (
    TRUTH,
    UNCERTAINTY_PARTS,
    Bench,
    Trial,
    response,
    response_trials,
)
from cmbml.sky.linear_model import build_linear_model
from cmbml.sky.masks import regrid
from cmbml.sky.observation import Observation
from cmbml.sky.pixels import nside_of
from cmbml.sky.setup import Setup
from cmbml.sky.simulate import Block, Simulator, blocks
from cmbml.sky.survey import Survey

_EXAMPLE_SKIES = 4
_LARGEST_DRAWN_NSIDE = 64
_PRIOR_SCORES = ("error_cv", "log_error_cv", "max_bias_cv", "coverage_68", "coverage_95")


def describe_survey(survey: Survey, name: str, *, stand_in: bool) -> SurveyFacts:
    """Return what the report says about a survey."""
    theory_dl, cv_dl = paper.theory_and_cv(survey)
    return SurveyFacts(
        name=name,
        stand_in=stand_in,
        nside=survey.nside,
        f_sky=survey.f_sky,
        sky_lmax=survey.sky_lmax,
        noise_uk_arcmin=survey.noise_uk_arcmin,
        is_ideal=survey.is_ideal,
        mask=regrid(survey.mask, min(survey.nside, _LARGEST_DRAWN_NSIDE)),
        transfer=survey.transfer,
        ell=survey.ell,
        theory_dl=theory_dl,
        cv_dl=cv_dl,
    )


def evaluate_survey(
    facts: SurveyFacts,
    model: TrainedModel,
    linear: Estimator,
    test: Sequence[Block],
    settings: EvaluateSettings,
) -> Evaluation:
    """Score a survey's network, `linear` and the classical estimators on the `test` skies."""
    setup, survey = model.setup, model.setup.survey
    classical, refusals = _classical_estimators(setup)
    estimators = sorted([model, linear, *classical], key=lambda e: ESTIMATORS.index(e.name))
    bench = Bench(setup, Simulator(build_linear_model(survey)), estimators)
    bins = make_bins(survey.lmax, min(settings.bin_width, len(survey.ell)), settings.bin_start)
    n_skies = sum(block.size for block in test)

    trials = {"test": Trial(test)} | ({"prior": Trial(test, model.prior)} if model.prior else {})
    few = blocks(test[0].seed, "response", settings.response_skies)
    measured = bench.measure(trials | response_trials(few, settings.response_change))
    fixed, on_prior = measured["test"], measured.get("prior", {})
    fixed[model.name] |= _network_scores(fixed)

    results = {}
    for name in (estimator.name for estimator in estimators):
        by_ell, prior = fixed[name] | response(measured, name), on_prior.get(name, {})
        binned = paper.binned_statistics(survey, bins, by_ell, n_skies)
        results[name] = Result(_scores(by_ell, prior, fixed.get("master")), by_ell, binned, prior)
    truth = paper.binned_statistics(survey, bins, fixed[TRUTH], n_skies)
    examples, first_sky = _examples(bench, model, test[0], bins, nside_of(len(facts.mask)))
    return Evaluation(
        survey=facts,
        network=_describe_network(model),
        n_skies=n_skies,
        response_change=settings.response_change,
        truth=paper.describe_bins(survey, bins) | truth,
        examples=examples,
        first_sky=first_sky,
        results=results,
        refusals=refusals,
        real_sky=estimate_wmap(model, estimators) if describes_wmap(survey) else None,
    )


def _classical_estimators(setup: Setup) -> tuple[list[Estimator], dict[str, str]]:
    """Return those that work on the survey, and the others' reasons.

    On an ideal survey `qml` is as flatteringly exact as `wiener`, so it is left out.
    """
    estimators, refusals = [], {}
    for name in ("master", "wiener") if setup.survey.is_ideal else ("master", "qml", "wiener"):
        try:
            estimators.append(make_estimator(name, setup))
        except InputError as error:
            refusals[name] = str(error)
    return estimators, refusals


def _network_scores(measured: dict[str, Arrays]) -> Arrays:
    parts = {f"{part}_cv": measured[part]["stated_error_cv"] for part in UNCERTAINTY_PARTS}
    return parts | {"draw_spread_cv": np.sqrt(np.diag(measured["draw"]["covariance_cv"]))}


def _scores(by_ell: Arrays, on_prior: Arrays, master: Arrays | None) -> dict[str, float]:
    scores = summarise(by_ell)
    if master:
        traces = np.trace(by_ell["covariance_cv"]), np.trace(master["covariance_cv"])
        scores["covariance_vs_master"] = float(traces[0] / traces[1])
    for name, values in by_ell.items():
        if name.startswith("response_"):
            scores[name] = float(values.mean())
        elif name.removesuffix("_cv") in UNCERTAINTY_PARTS:
            scores[name] = rms(values)
    if on_prior:
        summary = summarise(on_prior)
        scores |= {f"prior_{name}": summary[name] for name in _PRIOR_SCORES if name in summary}
    return scores


def _examples(
    bench: Bench, model: TrainedModel, block: Block, bins: Bins, nside: int
) -> tuple[Arrays, Arrays]:
    skies = bench.simulator.draw(block)
    observation = Observation(bench.setup, skies.data[:_EXAMPLE_SKIES])
    estimate = model.estimate(observation)
    cl, survey = skies.cl[:_EXAMPLE_SKIES], bench.setup.survey
    examples = paper.binned_examples(survey, bins, cl, estimate.dl, estimate.dl_err)
    return examples, paper.first_sky(skies, observation, nside)


def _describe_network(model: TrainedModel) -> NetworkFacts:
    settings = model.settings
    n_in = len(model.network.weights["hidden_0_kernel"])
    widths = [n_in, *[settings.width] * settings.depth, len(model.setup.survey.ell)]
    return NetworkFacts(model.name, np.array(widths), settings.linear_path, settings.passes)
