"""Where runs and models are recorded, and a connection to that place that fails quickly."""

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from filelock import FileLock

from cmbml.errors import InputError
from cmbml.files.atomic import atomic

EXPERIMENT = "cmbml"

_SQLITE = "sqlite:///"
# MLflow's own settings retry a dead server for minutes. A user's variables win over these.
_FIRST_CONTACT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}
_CONNECTED = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_MAX_DB_RETRIES": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_UV_AUTO_DETECT": "false",
}
_COLUMNS_WITH_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


class StoreError(InputError):
    """The MLflow store did not answer, or refused a request."""


@dataclass(frozen=True)
class Store:
    """An `MlflowClient`, and the id of this project's experiment."""

    client: Any
    experiment_id: str


def checkout_around(folder: Path) -> Path:
    """Return the DVC project that holds `folder`, or `folder` itself where there is none."""
    return next((path for path in (folder, *folder.parents) if (path / ".dvc").is_dir()), folder)


def project_root() -> Path:
    """Return the user's checkout, or the working directory where there is none.

    A queued experiment runs in a temporary copy, and DVC then names the checkout in DVC_ROOT.
    """
    return checkout_around(Path(os.environ.get("DVC_ROOT", ".")).resolve())


def tracking_uri() -> str:
    """Return MLFLOW_TRACKING_URI or the default, with an SQLite file relative to the checkout."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}mlflow.db"
    if uri.startswith(_SQLITE):
        return f"{_SQLITE}{project_root() / uri.removeprefix(_SQLITE)}"
    return uri


def database_file() -> Path | None:
    """Return the store's SQLite file, or None if the store is of another kind."""
    uri = tracking_uri()
    return Path(uri.removeprefix(_SQLITE)) if uri.startswith(_SQLITE) else None


def is_server() -> bool:
    """Tell whether the store is behind `mlflow server`."""
    return urlsplit(tracking_uri()).scheme in ("http", "https")


def shown_uri() -> str:
    """Return the store's address without any user name and password."""
    scheme, separator, rest = tracking_uri().partition("://")
    return scheme + separator + (rest if database_file() else rest.rpartition("@")[2])


@contextmanager
def open_store() -> Iterator[Store]:
    """Connect to the store, creating it if it is a file that does not exist yet.

    Raises
    ------
    StoreError
        If the store fails, on entry or inside the block.
    """
    import mlflow
    from requests import RequestException
    from sqlalchemy.exc import SQLAlchemyError

    logging.getLogger("mlflow").setLevel(os.environ.get("MLFLOW_LOGGING_LEVEL", "WARNING").upper())
    uri = tracking_uri()
    failures = (mlflow.MlflowException, RequestException, SQLAlchemyError, sqlite3.Error)
    try:
        # MLflow resolves artifact and model addresses through the variable, not the client.
        with patch.dict(os.environ, MLFLOW_TRACKING_URI=uri), _local_database():
            with _defaults(_CONNECTED | _FIRST_CONTACT):
                client = mlflow.MlflowClient(uri)
                experiment_id = _experiment_id(client)
            with _defaults(_CONNECTED):
                yield Store(client, experiment_id)
    except failures as error:
        raise StoreError(f"the MLflow store {shown_uri()} failed: {_root_cause(error)}") from error


def _defaults(variables: dict[str, str]) -> Any:
    return patch.dict(os.environ, variables | dict(os.environ))


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return " ".join(str(error).split())[:300]


@contextmanager
def _local_database() -> Iterator[None]:
    """Hold an SQLite store alone: two processes that create it together corrupt it."""
    database = database_file()
    if database is None:
        yield
        return
    with FileLock(f"{database}.lock"):
        if database.exists():
            _follow_move(database)
        else:
            _create(database)
        yield


def _create(database: Path) -> None:
    """Create the tables aside, since MLflow cannot open a database that it left half made."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with atomic(database) as draft:
        SqlAlchemyStore(f"{_SQLITE}{draft}", _artifact_root()).engine.dispose()


def _artifact_root() -> str:
    database = database_file()
    return ((database.parent if database else project_root()) / "mlruns").as_uri()


def _follow_move(database: Path) -> None:
    """Rewrite the absolute paths in a database that was moved or copied along with mlruns/."""
    new = _artifact_root()
    with closing(sqlite3.connect(database)) as connection, connection:
        query = "SELECT artifact_location FROM experiments WHERE name = ?"
        (old,) = connection.execute(query, (EXPERIMENT,)).fetchone() or (new,)
        if old == new or not old.startswith("file:"):
            return
        for table, column in _COLUMNS_WITH_PATHS:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
                f" WHERE instr({column}, :old) = 1",
                {"old": old, "new": new},
            )


def _experiment_id(client: Any) -> str:
    experiment = client.get_experiment_by_name(EXPERIMENT)
    if experiment is not None:
        return experiment.experiment_id
    return client.create_experiment(
        EXPERIMENT,
        artifact_location=None if is_server() else _artifact_root(),
        tags={"mlflow.experimentKind": "custom_model_development"},  # opens the UI on the runs
    )
