"""What a real `dvc repro` leaves, and what it reruns after each kind of edit."""

import json

import healpy as hp
import numpy as np
import pytest

from cmbml.files.datasets import read_split
from cmbml.files.models import read_card
from cmbml.files.runs import read_run
from cmbml.files.surveys import read_setup
from cmbml.sky.theory import reference_cl, to_dl

pytestmark = pytest.mark.slow


def stale(project):
    return set(json.loads(project.run("dvc", "status", "--json").stdout)) - {"publish"}


def test_surveys_see_the_same_skies_and_only_map_net_has_a_prior(reproduced):
    skies = reproduced.root / "data/skies"
    kp2, noisy = (read_split(skies / survey, "test") for survey in ("kp2", "kp2_noisy"))
    assert np.array_equal(kp2["cl"], noisy["cl"])
    assert not np.array_equal(kp2["pseudo_cl"], noisy["pseudo_cl"])
    assert [path.parent.name for path in skies.glob("*/prior")] == ["kp2_noisy"]


def test_the_model_takes_the_settings_of_the_point_with_the_lowest_validation_loss(reproduced):
    points = read_run(reproduced.root / "models/search/spectrum_net").children
    assert [point.name for point in points if point.params["width"] == 1024] == ["paper"]
    best = min(points, key=lambda point: point.curves["validation_loss"][-1])
    assert [point for point in points if point.tags["best"] == "true"] == [best]
    settings = read_card(reproduced.root / "models/kp2").settings
    assert settings.learning_rate == best.params["learning_rate"]
    assert (settings.depth, settings.width) == (2, 16)


def test_training_records_its_curves_and_its_data(reproduced):
    run = read_run(reproduced.root / "models/runs/kp2_noisy")
    assert len(run.curves["validation_loss"]) == run.params["epochs"]
    assert any(name.startswith("dropout_") for name in run.curves)
    assert "data/skies/kp2_noisy" in run.data


def test_git_holds_only_the_lock_the_metrics_and_the_plots(reproduced):
    added = reproduced.run("git", "diff", "--name-only", "HEAD~").stdout.split()
    assert {"dvc.lock", "reports/metrics.json", "reports/quadratic.json"} <= set(added)
    assert [name for name in added if name.startswith(("data/", "models/", "."))] == []


def test_neither_a_second_run_nor_the_worker_count_reruns_anything(project):
    assert project.repro("report", CMBML_WORKERS="3") == []


def test_a_training_parameter_reruns_only_that_training(project):
    project.set_params({"train.map_net.epochs": 1})
    assert stale(project) == {"check", "train@kp2_noisy"}
    assert project.repro("search@map_net") == ["check"]


def test_an_experiments_parameter_reruns_only_that_experiment_and_the_report(project):
    project.set_params({"quadratic.e1.draws": 5})
    assert stale(project) == {"check", "quadratic@e1", "report"}


def test_running_the_gate_again_retrains_nothing(project):
    assert project.repro("--force", "--single-item", "validate@kp2") == ["validate@kp2"]
    assert stale(project) == set()


@pytest.mark.parametrize("key", ["train.map_net.epochs", "typo"])
def test_a_bad_parameter_stops_the_run_before_any_work(project, key):
    project.set_params({"seed": 1, "theory.cosmology.ns": 0.9, key: -3})
    done = project.run("dvc", "repro", check=False)
    assert done.returncode
    assert f"error: params.yaml: {key}: " in done.stdout
    assert done.stdout.count("Running stage") == 1
    assert (project.root / "data/theory.txt").exists()


def test_a_user_adds_a_survey_and_a_theory_by_editing_the_parameters(project):
    def write_mask(cut_degrees):
        latitude = hp.pix2ang(16, np.arange(3072), lonlat=True, nest=True)[1]
        mask = (np.abs(latitude) > cut_degrees).astype(np.float32)
        hp.write_map(project.root / "my mask.fits", mask, nest=True, overwrite=True)

    def write_theory(factor):
        table = np.column_stack([np.arange(257), factor * to_dl(reference_cl())])
        np.savetxt(project.root / "mine.txt", table[2:])

    def survey():
        return read_setup(project.root / "data/surveys/mine.npz").survey

    write_mask(20)
    write_theory(2)
    setup = {"mask": "my mask.fits", "nside": 8, "fwhm_arcmin": 300, "lmax": 6, "sky_lmax": 6}
    mine = {"setup": setup, "network": "spectrum_net"}
    project.set_params({"surveys.mine": mine, "theory.file": "mine.txt"})
    assert project.repro("simulate@mine") == ["check", "setup@mine", "simulate@mine"]
    assert survey().f_sky == pytest.approx(1 - np.sin(np.radians(20)), abs=0.06)
    cl = read_split(project.root / "data/skies/mine", "train")["cl"]
    assert cl.mean(axis=0)[2:] == pytest.approx(2 * reference_cl()[2:7], rel=0.05)

    write_mask(40)
    assert project.repro("simulate@mine") == ["setup@mine", "simulate@mine"]
    assert survey().f_sky < 0.45
    write_theory(3)
    assert "setup@mine" in stale(project)
