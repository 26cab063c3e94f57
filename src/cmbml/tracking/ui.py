"""MLflow's UI, opened on the comparison of a grid search's points."""

import os
import socket
import subprocess
import sys
import time
import webbrowser
from collections.abc import Iterable

from cmbml.errors import InputError
from cmbml.tracking.runs import comparison_page
from cmbml.tracking.store import Store, is_server, shown_uri, tracking_uri

_HOST = "127.0.0.1"


def landing_page(store: Store, run_ids: Iterable[str]) -> str:
    """Return the page that compares the largest grid among these runs, or else the list of runs."""
    queries = (
        f"tags.`mlflow.parentRunId` = '{id_}' AND tags.stage = 'search point'" for id_ in run_ids
    )
    grids = (store.client.search_runs([store.experiment_id], query) for query in queries)
    if points := max(grids, key=len, default=None):
        return comparison_page(store, [point.info.run_id for point in reversed(points)])
    return f"#/experiments/{store.experiment_id}/runs"


def show(page: str, port: int) -> None:
    """Open a page in the browser. Unless the store is a server, serve it until interrupted."""
    if is_server():
        _open(f"{shown_uri().rstrip('/')}/{page}")
        return
    if _is_listening(port):
        raise InputError(f"port {port} is in use: choose another with --port")
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", tracking_uri()]
    command += ["--host", _HOST, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    env = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with subprocess.Popen(command, env=env) as server:
        while server.poll() is None and not _is_listening(port):
            time.sleep(0.2)
        if server.returncode is not None:
            raise InputError("`mlflow server` did not start: see its message above")
        _open(f"http://{_HOST}:{port}/{page}")


def _open(address: str) -> None:
    print(f"The comparison is at {address}", flush=True)
    webbrowser.open(address)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
