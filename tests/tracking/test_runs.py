import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from mlflow import MlflowClient, MlflowException
from servers import dead_port

from cmbml.errors import InputError
from cmbml.files.runs import Run, write_run
from cmbml.tracking import store
from cmbml.tracking.publish import find_folders
from cmbml.tracking.runs import log_run

SEARCH = Run(
    "search 'kp2' <b>",
    params={"grid": {"depth": [1, 2]}},
    metrics={"loss[ℓ=2]": 0.5},
    artifacts=["figure.png"],
    children=[Run(f"point {i}", curves={"loss": [3.0, 2.0, i]}) for i in range(2)],
    data={"data/skies/kp2": "abc"},
)
FOLDER = Path("models/search/net")


def write(run=SEARCH, figure=b"png"):
    write_run(FOLDER, run)
    (FOLDER / "figure.png").write_bytes(figure)
    return FOLDER


def logged():
    with store.open_store() as opened:
        return opened.client, opened.client.search_runs([opened.experiment_id])


def test_a_search_is_logged_once_with_its_children(checkout):
    log_run(write())
    log_run(write())
    client, runs = logged()
    by_name = {run.info.run_name: run for run in runs}
    parent, point = by_name[SEARCH.name], by_name["point 1"]
    assert len(runs) == 3
    assert parent.data.params == {"grid.depth": "[1, 2]"}
    assert parent.data.metrics == {"loss_ℓ_2_": 0.5}
    assert [file.path for file in client.list_artifacts(parent.info.run_id)] == ["figure.png"]
    assert point.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert point.data.tags["data.data.skies.kp2"] == "abc"
    curve = client.get_metric_history(point.info.run_id, "loss")
    assert [(entry.step, entry.value) for entry in curve] == [(0, 3), (1, 2), (2, 1)]


def test_another_number_or_figure_is_another_run(checkout):
    alone = replace(SEARCH, children=[])
    log_run(write(alone))
    log_run(write(alone, figure=b"other"))
    log_run(write(replace(alone, metrics={"loss": 0.4})))
    assert len(logged()[1]) == 3


def test_a_run_that_the_user_deleted_stays_deleted(checkout):
    log_run(write(Run("mistake")))
    client, (run,) = logged()
    client.delete_run(run.info.run_id)
    log_run(FOLDER)
    assert logged()[1] == []


def test_an_interrupted_upload_is_completed_without_doubles(checkout, monkeypatch, capsys):
    def fail(*_):
        raise MlflowException("connection lost")

    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "set_terminated", fail)
        log_run(write())
    assert "connection lost" in capsys.readouterr().err
    log_run(FOLDER)
    client, runs = logged()
    assert [run.info.status for run in runs] == ["FINISHED"] * 3
    assert sum(len(client.get_metric_history(run.info.run_id, "loss")) for run in runs) == 6


def test_a_moved_checkout_keeps_its_artifacts(checkout, monkeypatch):
    log_run(write())
    monkeypatch.chdir(checkout.rename(checkout.with_name("moved")))
    log_run(write(figure=b"new"))
    client, runs = logged()
    assert sum(len(client.list_artifacts(run.info.run_id)) for run in runs) == 2
    assert not checkout.exists()


def test_the_store_is_the_checkout_s_from_a_subfolder_or_a_copy(checkout, monkeypatch, tmp_path):
    monkeypatch.chdir(write())
    assert store.database_file() == checkout / "mlflow.db"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DVC_ROOT", str(checkout))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mine.db")
    assert store.database_file() == checkout / "mine.db"


def test_a_dead_server_costs_a_warning_without_the_password(checkout, monkeypatch, capsys):
    with dead_port() as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{port}")
        log_run(write())
    warning = capsys.readouterr().err
    assert f"http://127.0.0.1:{port}" in warning
    assert "refused" in warning
    assert "secret" not in warning


def test_a_silent_server_is_tried_once(checkout, monkeypatch, capsys):
    monkeypatch.setitem(store._FIRST_CONTACT, "MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.getsockname()[1]}")
        log_run(write())
        server.setblocking(False)
        server.accept()[0].close()
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "timed out" in capsys.readouterr().err


def test_a_damaged_database_costs_a_warning(checkout, capsys):
    (checkout / "mlflow.db").write_text("not a database")
    log_run(write())
    assert "not a database" in capsys.readouterr().err


@pytest.mark.slow
def test_two_processes_can_create_the_store_together(checkout):
    (checkout / "mlflow.db").unlink()
    write()
    both = [subprocess.Popen([sys.executable, "-m", "cmbml", "publish"]) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert len(logged()[1]) == 3


def test_publish_finds_only_finished_results(checkout):
    with pytest.raises(InputError, match="dvc pull"):
        find_folders([])
    write_run(Path("models/.partial-x/kp2"), Run("half"))
    write()
    assert find_folders([]) == [checkout / FOLDER]
    with pytest.raises(InputError, match="models holds neither"):
        find_folders([Path("models")])
