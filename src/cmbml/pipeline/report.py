"""The report stage: the page, the metrics, the data of `dvc plots`, and the README's figures."""

import shutil
from collections.abc import Iterator, Mapping, Sequence

from cmbml.evaluation.results import Evaluation
from cmbml.files.atomic import atomic
from cmbml.files.evaluations import read_evaluation
from cmbml.files.experiments import read_experiment
from cmbml.files.runs import Run, read_run, write_run
from cmbml.pipeline import paths
from cmbml.pipeline.params import Params
from cmbml.progress import say
from cmbml.report import reproduction, summary
from cmbml.report.dvc_files import write_metrics, write_plots
from cmbml.report.experiments import experiments_section, write_scores
from cmbml.report.page import write_page
from cmbml.report.real_sky import real_sky_section
from cmbml.report.sections import Section
from cmbml.report.training import training_section

_README_FIGURES = ("comparison.png", "real_sky.png", "quadratic_lensing.png")


def run(params: Params) -> None:
    """Report on the surveys and the experiments in the parameters, in their order."""
    evaluations = [read_evaluation(paths.evaluation(survey)) for survey in params.surveys]
    trainings = {survey: read_run(paths.training_run(survey)) for survey in params.surveys}
    networks = dict.fromkeys(evaluation.network.name for evaluation in evaluations)
    searches = [read_run(paths.search(network)) for network in networks]
    experiments = [read_experiment(paths.quadratic(name)) for name in params.experiments]
    sections = [*_sections(evaluations, trainings, searches), experiments_section(experiments)]
    with (
        atomic(paths.PAGE) as page,
        atomic(paths.FIGURES) as figures,
        atomic(paths.PLOTS) as plots,
        atomic(paths.METRICS) as metrics,
        atomic(paths.QUADRATIC_METRICS) as scores,
    ):
        write_page(page, sections)
        files = sorted(path.name for path in page.iterdir())
        write_run(page, Run("report", tags={"stage": "report"}, artifacts=files))
        figures.mkdir()
        for name in set(_README_FIGURES).intersection(files):
            shutil.copy(page / name, figures / name.removeprefix("quadratic_"))
        write_plots(plots, evaluations, trainings)
        write_metrics(metrics, evaluations)
        write_scores(scores, experiments)
    say(f"The report is {paths.PAGE / 'index.html'}")


def _sections(
    evaluations: Sequence[Evaluation], trainings: Mapping[str, Run], searches: Sequence[Run]
) -> Iterator[Section]:
    yield summary.comparison_section(evaluations)
    yield summary.calibration_section(evaluations)
    yield summary.response_section(evaluations)
    for evaluation in evaluations:
        if evaluation.real_sky:
            yield real_sky_section(evaluation.survey, evaluation.real_sky)
            break
    papers = [e for e in evaluations if e.network.name == "spectrum_net"]
    if ideal := [evaluation for evaluation in papers if evaluation.survey.is_ideal]:
        yield reproduction.claims_section(ideal)
    if papers:
        yield reproduction.figures_section(papers)
    yield training_section(evaluations, trainings, searches)
