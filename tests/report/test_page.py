"""The page, and the files that the pipeline leaves for DVC and MLflow."""

import json
from base64 import b64decode
from html.parser import HTMLParser

import pytest

from cmbml.files.runs import read_run
from cmbml.report import reproduction, summary
from cmbml.report.page import write_page
from cmbml.report.real_sky import real_sky_section
from cmbml.report.sections import Plot, Table


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed((folder / "index.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def plots_of(section):
    return {part.name: part.figure for part in section.parts if isinstance(part, Plot)}


def test_the_report_opens_with_every_estimator_and_the_limit(ideal, wmap):
    section = summary.comparison_section([ideal.evaluation, wmap.evaluation])
    plot, table = section.parts[:2]
    errors = [result.scores["error_cv"] for result in wmap.evaluation.results.values()]
    assert [bar.get_width() for bar in plot.figure.axes[1].patches] == errors
    assert [row[1] for row in table.rows[-len(errors) :]] == [f"{error:.3f}" for error in errors]
    assert [table.rows[i][0] for i in table.marked] == ["wiener (limit)"]
    (limit,) = (line for line in plot.figure.axes[1].lines if "Limit" in line.get_label())
    assert limit.get_xdata()[0] == errors[-1]


def test_the_limit_of_a_noiseless_survey_is_never_shown_as_a_score(ideal):
    section = summary.comparison_section([ideal.evaluation])
    plot, table = section.parts[:2]
    assert [row[0] for row in table.rows[1:]] == ["master", "linear", "spectrum_net"]
    assert len(plot.figure.axes[0].patches) == 3
    assert any("No limit is given for kp2" in part for part in section.parts if type(part) is str)


def test_every_figure_of_a_stand_in_mask_says_so(ideal):
    makers = (summary.comparison_section, summary.calibration_section, summary.response_section)
    figures = {}
    for make in (*makers, reproduction.figures_section):
        figures |= plots_of(make([ideal.evaluation]))
    del figures["paper_04_network"]
    for figure in figures.values():
        assert "stand-in" in figure.get_suptitle() + "".join(ax.get_title() for ax in figure.axes)


@pytest.mark.parametrize(
    ("errors", "words"),
    [
        ({"linear": 0.8, "qml": 0.5, "map_net": 0.4}, "qml already has 75% of that gain"),
        ({"linear": 0.8, "qml": 0.3, "map_net": 0.4}, "qml already has all of that gain"),
        ({"linear": 0.8, "qml": 0.9, "map_net": 0.4}, "qml has none of that gain"),
        ({"linear": 0.8, "qml": 0.5, "map_net": 1.0}, "25.00% higher"),
        ({"linear": 0.8, "map_net": 0.4}, "50.00% lower"),
    ],
)
def test_the_gain_is_described_as_it_came_out(errors, words):
    assert words in summary.describe_gain("map_net", errors)


def test_the_real_sky_is_drawn_and_tabulated_for_every_estimator(wmap):
    sky = wmap.evaluation.real_sky
    section = real_sky_section(wmap.evaluation.survey, sky)
    legends = [figure.legends[0].get_texts()[1:] for figure in plots_of(section).values()]
    assert {text.get_text() for texts in legends for text in texts} == set(sky.estimates)
    (table,) = (part for part in section.parts if isinstance(part, Table))
    (row,) = (row for row in table.rows if row[0] == "qml")
    assert row[1].startswith(f"{sky.estimates['qml'].dl[0, 0]:.0f} ± ")


def test_a_users_own_survey_is_reported_alone_and_its_name_stays_text(patch, tmp_path):
    evaluations = [patch.evaluation]
    sections = [summary.comparison_section(evaluations), reproduction.claims_section(evaluations)]
    write_page(tmp_path / "page", sections)
    page = Page(tmp_path / "page")
    assert f"On {patch.evaluation.survey.name}, qml is not scored" in page.text
    assert "b" not in {tag for tag, _ in page.tags}
    assert len(reproduction.figures_section(evaluations).parts) == 8


@pytest.mark.slow
def test_the_pipelines_page_needs_no_other_file_and_has_its_figures_beside_it(reproduced):
    folder = reproduced.root / "reports/page"
    tags = Page(folder).tags
    links = [value for _, attrs in tags for key, value in attrs.items() if key in ("src", "href")]
    assert all(link.startswith(("data:", "#")) for link in links)
    embedded = {b64decode(attrs["src"].split(",")[1]) for tag, attrs in tags if tag == "img"}
    assert embedded == {path.read_bytes() for path in folder.glob("*.png")}
    for name in ("comparison.png", "lensing.png"):
        assert (reproduced.root / "reports/figures" / name).read_bytes() in embedded
    numbers = {path.name.split("_")[1] for path in folder.glob("paper_*.png")}
    assert numbers == {"02", "03", "04", "05", "07", "08", "09", "10"}


@pytest.mark.slow
def test_dvc_and_the_run_folders_show_the_same_scores(project):
    shown = json.loads(project.run("dvc", "metrics", "show", "--json").stdout)
    metrics = shown[""]["data"]["reports/metrics.json"]["data"]
    assert list(metrics) == ["kp2", "kp2_noisy"]
    names = {"error_cv", "max_bias_sem", "coverage_68", "max_correlation", "covariance_vs_master"}
    for survey, estimators in metrics.items():
        children = read_run(project.root / "data/evaluation" / survey).children
        assert [child.tags["estimator"] for child in children] == list(estimators)
        for child, scores in zip(children, estimators.values(), strict=True):
            assert names <= set(scores)
            assert scores == pytest.approx(child.metrics, rel=1e-4)
    experiments = shown[""]["data"]["reports/quadratic.json"]["data"]
    assert list(experiments) == ["lensing", "e1"]
    for name, scores in experiments.items():
        assert "error_over_n0" in scores
        run = read_run(project.root / "data/quadratic" / name)
        assert scores == pytest.approx(run.metrics, rel=1e-3)


@pytest.mark.slow
def test_an_experiment_reaches_mlflow_with_its_settings_scores_and_figure(reproduced):
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{reproduced.root}/mlflow.db")
    experiment = client.get_experiment_by_name("cmbml").experiment_id
    (run,) = client.search_runs([experiment], "run_name = 'quadratic lensing'")
    assert run.data.metrics == read_run(reproduced.root / "data/quadratic/lensing").metrics
    assert run.data.params["pixels"] == "64"
    assert "quadratic_lensing.png" in {file.path for file in client.list_artifacts(run.info.run_id)}


@pytest.mark.slow
def test_dvc_plots_the_scores_and_the_loss_curves(project):
    charts = json.loads(project.run("dvc", "plots", "show", "--json").stdout)["data"]
    loss, error = (charts[name][0]["content"]["data"]["values"] for name in ("Loss", "Error"))
    curve = read_run(project.root / "models/runs/kp2").curves["validation_loss"]
    shown = [
        p["loss"] for p in loss if p["estimator"] == "spectrum_net" and p["skies"] != "training"
    ]
    assert list(map(float, shown)) == pytest.approx(curve, rel=1e-4)
    assert {point["estimator"] for point in error} >= {"master", "qml", "map_net"}
