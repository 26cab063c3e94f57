import os
import subprocess
import sys
from pathlib import Path

import pytest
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
