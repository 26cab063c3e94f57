"""Score every estimator of a survey on its test skies, which are drawn again from their seed."""

from pathlib import Path

from cmbml.estimators.linear import fit_linear
from cmbml.evaluation.results import Evaluation
from cmbml.evaluation.survey import describe_survey, evaluate_survey
from cmbml.files.atomic import atomic
from cmbml.files.datasets import read_manifest, read_split
from cmbml.files.evaluations import write_evaluation
from cmbml.files.models import read_model
from cmbml.files.runs import Run, write_run
from cmbml.pipeline import paths
from cmbml.pipeline.params import Params
from cmbml.progress import say
from cmbml.report import comparison
from cmbml.report.style import save_figure
from cmbml.tracking.runs import log_run

_FIGURES = {
    "comparison.png": comparison.overview_figure,
    "error.png": comparison.error_figure,
    "calibration.png": comparison.calibration_figure,
    "response.png": comparison.response_figure,
    "uncertainty.png": comparison.uncertainty_figure,
}


def run(params: Params, survey: str) -> None:
    """Write the survey's evaluation, with a run that has a child for each estimator."""
    settings, stand_in = params.evaluate, params.has_stand_in_mask(survey)
    skies, model = paths.skies(survey), read_model(paths.model(survey))
    evaluation = evaluate_survey(
        describe_survey(model.setup.survey, survey, stand_in=stand_in),
        model,
        fit_linear(model.setup.survey, **read_split(skies, "train")),
        read_manifest(skies).blocks("test"),
        settings,
    )
    with atomic(paths.evaluation(survey)) as folder:
        write_evaluation(folder, evaluation)
        _write_figures(folder, evaluation)
        record = _describe_run(evaluation, settings.model_dump())
        write_run(folder, record, data=[skies, paths.model(survey)])
    log_run(paths.evaluation(survey))
    errors = (f"{name} {r.scores['error_cv']:.3f}" for name, r in evaluation.fair_results.items())
    say(f"Error in CV on {survey}: {', '.join(errors)}")


def _write_figures(folder: Path, evaluation: Evaluation) -> None:
    for name, draw in _FIGURES.items():
        save_figure(draw([evaluation]), folder / name)


def _describe_run(evaluation: Evaluation, settings: dict[str, float]) -> Run:
    survey = evaluation.survey
    tags = {"stage": "evaluate", "survey": survey.name}
    params = settings | {"test_skies": evaluation.n_skies, "stand_in_mask": survey.stand_in}
    children = [
        Run(f"evaluate {survey.name} {name}", params, r.scores, tags=tags | {"estimator": name})
        for name, r in evaluation.results.items()
    ]
    errors = {f"{name}.error_cv": r.scores["error_cv"] for name, r in evaluation.results.items()}
    return Run(
        f"evaluate {survey.name}",
        params,
        errors,
        tags=tags,
        artifacts=list(_FIGURES),
        children=children,
    )
