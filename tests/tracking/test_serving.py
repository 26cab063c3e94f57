"""docs/deployment.md from end to end, on the real WMAP map."""

import json
import shutil

import healpy
import mlflow.models
import numpy as np
import pytest
import requests
from astropy.table import Table
from manual import activated, commands, shell
from servers import free_port, running

from cmbml.sky.embedded import kq85_mask, wmap_v_map

pytestmark = pytest.mark.slow

PAGE = "deployment.md"
FIT = """
cmbml example sky
cmbml fit --mask sky/kq85.fits --fwhm-arcmin 21 --noise-uk-arcmin 440 --lmax 6 \
    --skies 40000 --epochs 1 --out wmap
cmbml publish wmap
"""


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    """A folder with a registry, whose champion is fitted to the WMAP map's survey."""
    folder = tmp_path_factory.mktemp("laptop")
    shell(FIT, folder)
    return folder


@pytest.fixture(scope="module")
def from_command(laptop):
    shell(commands(PAGE, "Estimate with a registered model"), laptop)
    return Table.read(laptop / "spectrum.ecsv")


@pytest.fixture(scope="module")
def elsewhere(laptop, tmp_path_factory):
    """Another folder, with the exported model and an environment of its requirements alone."""
    if not shutil.which("uv", path=activated()["PATH"]):
        pytest.skip("uv is not installed")
    folder = tmp_path_factory.mktemp("elsewhere")
    shell(commands(PAGE, "Export a model"), laptop)
    shutil.move(laptop / "champion", folder)
    shell(commands(PAGE, "Install it elsewhere"), folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def port(elsewhere):
    port = free_port()
    script = commands(PAGE, "Serve it", {"5001": port})
    env = activated(PYTHONPATH="", PYTHONDONTWRITEBYTECODE="")
    with running(script, cwd=elsewhere, env=env, port=port):
        yield port


def post(port, maps, **params):
    body = json.dumps({"inputs": np.asarray(maps).tolist(), "params": params})
    return send(port, body.replace("NaN", "null"))


def send(port, body):
    headers = {"Content-Type": "application/json"}
    return requests.post(f"http://127.0.0.1:{port}/invocations", body, headers=headers, timeout=120)


def test_the_list_shows_the_champion(laptop):
    listed = shell(commands(PAGE, "The champion"), laptop)
    assert listed.startswith("cmbml-wmap-map_net version 1 @champion")


def test_the_serving_environment_has_neither_cmbml_nor_tensorflow(elsewhere):
    installed = shell("uv pip freeze --python serving", elsewhere)
    assert "ducc0==" in installed
    assert "cmbml" not in installed
    assert "tensorflow" not in installed
    assert not list((elsewhere / "champion").rglob("*.pkl"))


def test_a_posted_map_gives_the_command_s_spectrum(port, from_command, laptop):
    answer = json.loads(shell(commands(PAGE, "Post a map", {"5001": port}), laptop))
    for column in ("ell", "dl", "dl_err", "dl_lo", "dl_hi", "dl_err_total"):
        np.testing.assert_allclose(answer["predictions"][column], [from_command[column]], rtol=1e-6)


def test_units_ordering_and_nulls_under_the_mask(port, from_command):
    sky = healpy.reorder(np.where(kq85_mask() > 0, wmap_v_map() / 1e6, np.nan), r2n=True)
    answer = post(port, [sky, sky], unit="K", nest=True).json()
    np.testing.assert_allclose(answer["predictions"]["dl"], [from_command["dl"]] * 2, rtol=1e-4)


def test_the_input_example_is_served_and_fits_the_signature(port, elsewhere):
    example = (elsewhere / "champion" / "serving_input_example.json").read_text()
    answer = send(port, example).json()["predictions"]
    outputs = mlflow.models.Model.load(elsewhere / "champion").signature.outputs
    shapes = {spec.name: (1, *spec.shape[1:]) for spec in outputs}
    assert {name: np.shape(values) for name, values in answer.items()} == shapes


@pytest.mark.parametrize(
    ("spoil", "params", "cause"),
    [
        (lambda sky: [sky / 1000], {}, "unit"),
        (lambda sky: [sky], {"unit": "Jy"}, "Jy"),
        (lambda sky: [sky[:3072]], {}, "12288"),
        (lambda sky: sky, {}, "12288"),
        (lambda sky: [sky, np.where(sky < 0, np.nan, sky)], {}, "map 1"),
        (lambda sky: [0 * sky], {}, "map 0"),
    ],
)
def test_a_bad_map_gets_a_400_that_names_the_cause(port, spoil, params, cause):
    response = post(port, spoil(wmap_v_map()), **params)
    assert response.status_code == 400
    assert cause in response.json()["message"]
