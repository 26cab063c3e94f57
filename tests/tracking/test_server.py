"""The small project's runs in a real `mlflow server`, and in the UI of either store."""

import re
import shutil

import pytest
from browser import mlflow_ui, render
from manual import commands, shell
from servers import dead_port, free_port, running

from cmbml.files.runs import content_hash
from cmbml.tracking.registry import resolve_model
from cmbml.tracking.store import open_store

pytestmark = pytest.mark.slow
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")

TRAINING = "train kp2_noisy map_net"


@pytest.fixture(scope="module")
def clone(reproduced, tmp_path_factory):
    return reproduced.copy(tmp_path_factory.mktemp("client") / "project")


@pytest.fixture(scope="module")
def while_down(clone):
    """What the pipeline says when it has to train again, and the server is down."""
    for name in ("models/kp2_noisy", "models/runs/kp2_noisy", ".dvc/cache"):
        shutil.rmtree(clone.root / name)
    with dead_port() as port:
        down = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}
        stages = ["--single-item", "train@kp2_noisy", "publish"]
        repro = clone.run("dvc", "repro", *stages, **down)
        return repro, clone.run("cmbml", "publish", check=False, **down)


@pytest.fixture(scope="module")
def server(clone, while_down, tmp_path_factory):
    """The server of the docs, after the outage and one `cmbml publish`."""
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    script = commands("team.md", "Run a shared server", {"5000": port})
    with running(script, cwd=folder, env=clone.environment(), port=port):
        publish = commands("team.md", "Log to the server", {"5000": port})
        shell(publish, clone.root, clone.environment())
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def store(server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    with open_store() as opened:
        yield opened


def runs_by_name(store):
    runs = store.client.search_runs([store.experiment_id])
    return {run.info.run_name: run for run in runs}


def text_of(address):
    return " ".join(re.sub(r"<style.*?</style>|<[^>]*>", " ", render(address), flags=re.S).split())


def test_an_outage_loses_no_training(while_down, clone, reproduced):
    repro, publish = while_down
    assert repro.stdout.count("warning: the MLflow store") == 2
    assert clone.lock()["train@kp2_noisy"] == reproduced.lock()["train@kp2_noisy"]
    assert publish.returncode == 1
    assert re.fullmatch(r"error: the MLflow store .* Connection refused\n", publish.stdout)


def test_publish_catches_up_with_commit_hashes_curves_and_figures(store, clone):
    runs = runs_by_name(store)
    training, client = runs[TRAINING], store.client
    tags = training.data.tags
    assert tags["mlflow.source.git.commit"] == clone.run("git", "rev-parse", "HEAD").stdout.strip()
    assert tags["data.data.skies.kp2_noisy"] == content_hash(clone.root / "data/skies/kp2_noisy")
    curve = client.get_metric_history(training.info.run_id, "validation_loss")
    assert len(curve) == int(training.data.params["epochs"])
    assert (
        runs["paper"].data.tags["mlflow.parentRunId"] == runs["search kp2 spectrum_net"].info.run_id
    )
    assert runs["report"].info.artifact_uri.startswith("mlflow-artifacts:")
    files = {file.path for file in client.list_artifacts(runs["report"].info.run_id)}
    assert {"index.html", "comparison.png"} <= files
    (version,) = client.search_model_versions("name = 'cmbml-kp2_noisy-map_net'")
    assert version.run_id == training.info.run_id


def test_publishing_again_adds_nothing(server, clone):
    said = clone.run("cmbml", "publish", MLFLOW_TRACKING_URI=server).stdout
    assert re.fullmatch(r"\S+ 0 of \d+ runs and 0 of 2 models were new.\n", said)
    assert not (clone.root / "mlruns").exists()


def test_a_model_comes_back_through_the_server(store, clone):
    folder = resolve_model("models:/cmbml-kp2_noisy-map_net/1")
    assert content_hash(folder) == content_hash(clone.root / "models/kp2_noisy")


@needs_chromium
def test_the_server_s_ui_shows_a_run(server, store):
    run = runs_by_name(store)[TRAINING]
    text = text_of(f"{server}/#/experiments/{store.experiment_id}/runs/{run.info.run_id}")
    for expected in (TRAINING, "validation_loss", "learning_rate", "cmbml-kp2_noisy-map_net"):
        assert expected in text


@needs_chromium
def test_the_local_ui_opens_on_the_grid(reproduced, tmp_path):
    root = tmp_path / "copied with its store"
    shutil.copytree(reproduced.root, root, ignore=shutil.ignore_patterns("cache", "src"))
    with mlflow_ui(root) as address:
        text = text_of(address)
    for expected in ("Comparing 2 Runs", "paper", "1x16-", "validation_loss", "learning_rate"):
        assert expected in text
