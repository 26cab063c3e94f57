import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import small_project
from filelock import FileLock
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keep the tests away from the developer's cache and tracking server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CMBML_CACHE", str(tmp_path_factory.mktemp("cache")))
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "CMBML_DASK_SCHEDULER"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def sky_data():
    """The folder of real Planck and WMAP files."""
    folder = os.environ.get("CMBML_SKY_DATA")
    if not folder:
        pytest.skip("CMBML_SKY_DATA does not name a folder of real Planck and WMAP files")
    return Path(folder)


@pytest.fixture(scope="session")
def cli():
    """Run `cmbml` as a user does, in its own process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "cmbml", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run


@pytest.fixture(scope="session")
def reproduced(tmp_path_factory, private_environment):
    """The small project after a real `dvc repro`, run once for all workers. Change only copies."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    root, done = shared / "reproduced", shared / "reproduced.done"
    with FileLock(shared / "reproduced.lock"):
        if not done.exists():
            assert not root.exists(), "`dvc repro` failed in another worker"
            small_project.reproduce(root)
            done.touch()
    return small_project.Project(root)


@pytest.fixture
def project(reproduced, tmp_path):
    """A private copy of the reproduced project."""
    yield reproduced.copy(tmp_path / "project")
    shutil.rmtree(tmp_path / "project")
