"""MLflow's UI, opened on the comparison of the latest grid search."""

import socket
import subprocess
import sys
import time
import webbrowser

from cmbml.errors import InputError
from cmbml.tracking.runs import comparison_page
from cmbml.tracking.store import Store, is_server, shown_uri, tracking_uri

_HOST = "127.0.0.1"


def landing_page(store: Store) -> str:
    """Return the page that compares the newest grid's points, or else the list of runs."""
    query = "tags.`mlflow.parentRunId` LIKE '%'"
    points = store.client.search_runs([store.experiment_id], query, order_by=["start_time DESC"])
    if not points:
        return f"#/experiments/{store.experiment_id}/runs"
    parents = [point.data.tags["mlflow.parentRunId"] for point in points]
    grid = [point for point, parent in zip(points, parents, strict=True) if parent == parents[0]]
    return comparison_page(store, [point.info.run_id for point in reversed(grid)])


def show(page: str, port: int) -> None:
    """Open a page in the browser. Unless the store is a server, serve it until interrupted."""
    if is_server():
        _open(f"{shown_uri().rstrip('/')}/{page}")
        return
    if _is_listening(port):
        raise InputError(f"port {port} is in use: choose another with --port")
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", tracking_uri()]
    command += ["--host", _HOST, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    with subprocess.Popen(command) as server:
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
