import shutil

import pytest

from cmbml.tracking.store import open_store


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        with open_store():
            return folder / "mlflow.db"


@pytest.fixture
def checkout(empty_store, tmp_path, monkeypatch):
    """The working directory: a DVC project with an empty store, copied to save the migrations."""
    root = tmp_path / "my checkout"
    (root / ".dvc").mkdir(parents=True)
    shutil.copy(empty_store, root)
    monkeypatch.chdir(root)
    monkeypatch.setenv("CMBML_CACHE", str(tmp_path / "cache"))
    return root
