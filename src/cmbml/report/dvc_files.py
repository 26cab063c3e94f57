"""What `dvc metrics` and `dvc plots` read. These files are kept in git, so they are rounded."""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cmbml.evaluation.results import Evaluation
from cmbml.files.runs import Run
from cmbml.report.style import COLOURS
from cmbml.report.training import CURVES

_BY_ELL = ("error_cv", "bias_cv", "coverage_68", "response_high")

# A Vega-Lite chart with a row of panels for each survey and a column for each revision compared.
_TEMPLATE = {
    "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
    "data": {"values": "<DVC_METRIC_DATA>"},
    "title": "<DVC_METRIC_TITLE>",
    "facet": {"row": {"field": "survey", "sort": None}, "column": {"field": "rev"}},
    "resolve": {"scale": {"x": "independent", "y": "independent"}},
    "spec": {
        "width": 320,
        "height": 160,
        "mark": {"type": "line", "tooltip": True},
        "encoding": {
            "x": {
                "field": "<DVC_METRIC_X>",
                "type": "quantitative",
                "title": "<DVC_METRIC_X_LABEL>",
            },
            "y": {
                "field": "<DVC_METRIC_Y>",
                "type": "quantitative",
                "title": "<DVC_METRIC_Y_LABEL>",
                "scale": {"zero": False},
            },
            "color": {"field": "estimator", "scale": {"range": {"field": "colour"}}},
            "strokeDash": {"field": "skies"},
        },
    },
}


def write_metrics(path: Path, evaluations: Sequence[Evaluation]) -> None:
    """Write the scores as ``{survey: {estimator: {score: value}}}``."""
    metrics = {
        evaluation.survey.name: {
            name: {key: _rounded(value) for key, value in result.scores.items()}
            for name, result in evaluation.results.items()
        }
        for evaluation in evaluations
    }
    path.write_text(json.dumps(metrics, indent=1, allow_nan=False) + "\n")


def write_plots(
    folder: Path, evaluations: Sequence[Evaluation], trainings: Mapping[str, Run]
) -> None:
    """Write the scores by multipole, the loss curves, and the chart that shows them."""
    folder.mkdir()
    _write_rows(folder / "by_ell.csv", ("ell", *_BY_ELL), _by_ell_rows(evaluations))
    _write_rows(folder / "loss.csv", ("epoch", "loss"), _loss_rows(evaluations, trainings))
    (folder / "template.json").write_text(json.dumps(_TEMPLATE, indent=1) + "\n")


def _by_ell_rows(evaluations: Sequence[Evaluation]) -> Iterator[list[Any]]:
    for evaluation in evaluations:
        for name, result in evaluation.fair_results.items():
            for i, ell in enumerate(evaluation.survey.ell):
                values = (_rounded(result.by_ell[key][i]) for key in _BY_ELL)
                yield [evaluation.survey.title, name, COLOURS[name], "test", ell, *values]


def _loss_rows(
    evaluations: Sequence[Evaluation], trainings: Mapping[str, Run]
) -> Iterator[list[Any]]:
    for evaluation in evaluations:
        survey, name = evaluation.survey, evaluation.network.name
        for curve, split in CURVES.items():
            for epoch, loss in enumerate(trainings[survey.name].curves[curve], 1):
                yield [survey.title, name, COLOURS[name], split, epoch, _rounded(loss)]


def _write_rows(path: Path, columns: Sequence[str], rows: Iterable[list[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        header = ["survey", "estimator", "colour", "skies", *columns]
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def _rounded(value: float) -> float:
    return float(f"{value:.5g}")
