"""The package as users install it: in a new environment, away from the checkout, offline."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from manual import activated, shell

ROOT = Path(__file__).parents[1]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("uv", path=activated()["PATH"]), reason="uv is missing"),
]

# Python runs this at start-up. Exiting cannot be caught, as a refused connection could be.
NO_NETWORK = """
import os, sys

def forbid(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("network use:", event, arguments, flush=True)
        os._exit(99)

sys.addaudithook(forbid)
"""
SURVEY = "--mask sky/kq85.fits --fwhm-arcmin 21 --noise-uk-arcmin 440 --lmax 6"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the working tree's package, under the project's ignore rules."""
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "src", folder / "src")
    for name in (".gitignore", "LICENSE", "README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    identity = "-c user.name=test -c user.email=test@example.org -c commit.gpgsign=false"
    shell(f"git init --quiet; git add --all; git {identity} commit --quiet -m Start", folder)
    return folder


def install(requirement, folder):
    """Make an environment in `folder`, at the pinned versions, and return its site-packages."""
    shell(f"uv venv --python '{sys.executable}' env", folder)
    shell(f"uv pip install --python env -c '{ROOT}/requirements.txt' '{requirement}'", folder)
    (site,) = folder.glob("env/lib/*/site-packages")
    (site / "no_network.py").write_text(NO_NETWORK)
    (site / "no_network.pth").write_text("import no_network\n")
    return site


def run(script, folder):
    env = activated(PYTHONPATH="", PYTHONDONTWRITEBYTECODE="", CMBML_CACHE=folder / "cache")
    return shell(f"source env/bin/activate; {script}", folder, env)


def contents(site):
    files = (path for path in (site / "cmbml").rglob("*") if path.is_file())
    return {path.relative_to(site): path.read_bytes() for path in files if path.suffix != ".pyc"}


@pytest.fixture(scope="module")
def from_wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shell(f"uv build --python '{sys.executable}' --out-dir . '{source}'", folder)
    yield folder, install(*folder.glob("*.whl"), folder)
    shutil.rmtree(folder)


def test_the_network_really_is_forbidden(from_wheel):
    look_up = "python -c 'import socket; socket.getaddrinfo(\"127.0.0.1\", 0)' || echo status $?"
    assert "status 99" in run(look_up, from_wheel[0])


def test_example_estimate_and_fit_from_a_wheel(from_wheel):
    folder, _ = from_wheel
    run(
        f"""
        cmbml example sky
        cmbml estimate sky/wmap_v.fits {SURVEY} --out qml.ecsv
        cmbml fit {SURVEY} --skies 4000 --epochs 1 --out model
        cmbml estimate sky/wmap_v.fits --model model --out net.ecsv
        """,
        folder,
    )
    qml, net = (Table.read(folder / f"{name}.ecsv") for name in ("qml", "net"))
    assert np.all(np.abs(qml["dl"] - net["dl"]) < 2 * qml["dl_err"])
    assert (folder / "mlflow.db").exists()


def test_quadratic_from_a_wheel(from_wheel):
    folder, _ = from_wheel
    patch = "--pixel-arcmin 2 --noise-uk-arcmin 1"
    run(
        f"""
        cmbml quadratic simulate --shape 256x256 {patch} --out patch.npy --truth truth.npy
        cmbml quadratic lensing patch.npy {patch} --lmin 100 --lmax 3000 --out kappa.npy
        """,
        folder,
    )
    kappa, truth = (np.load(folder / f"{name}.npy").ravel() for name in ("kappa", "truth"))
    assert np.corrcoef(kappa, truth)[0, 1] > 10 / np.sqrt(len(truth))


def test_a_git_url_installs_the_same_files_and_dependencies(from_wheel, source, tmp_path):
    site = install(f"git+{source.as_uri()}", tmp_path)
    assert contents(site) == contents(from_wheel[1]) == contents(ROOT / "src")
    installed = [{path.name for path in at.glob("*.dist-info")} for at in (site, from_wheel[1])]
    assert installed[0] == installed[1]
    assert "cmbml estimate sky/wmap_v.fits" in run("cmbml example sky", tmp_path)
    shutil.rmtree(tmp_path / "env")
