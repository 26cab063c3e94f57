import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from small_models import KINDS, model, observed

from cmbml.errors import InputError
from cmbml.files import models
from cmbml.files.models import read_model, write_model
from cmbml.files.runs import content_hash

FILES = ["model.json", "network.npz", "setup.npz"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "model"
    write_model(folder, model("map_net"))
    return folder


@pytest.fixture
def folder(written, tmp_path):
    return shutil.copytree(written, tmp_path / "model")


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_comes_back_with_the_same_answers_and_bytes(kind, tmp_path):
    write_model(tmp_path / "first", model(kind))
    loaded = read_model(tmp_path / "first")
    _, observation = observed(kind, 5)
    ours, theirs = loaded.estimate(observation), model(kind).estimate(observation)
    np.testing.assert_array_equal([ours.dl, ours.dl_err], [theirs.dl, theirs.dl_err])
    assert (loaded.prior, loaded.scores) == (model(kind).prior, model(kind).scores)
    write_model(tmp_path / "second", loaded)
    assert content_hash(tmp_path / "first") == content_hash(tmp_path / "second")


def test_the_folder_describes_itself_and_holds_no_pickle(written):
    assert sorted(path.name for path in written.iterdir()) == FILES
    card = json.loads((written / "model.json").read_text())
    assert (card["kind"], card["survey"]["nside"]) == ("map_net", 8)
    assert card["prior"] == {"amplitude_sigma": 0.2, "multipole_sigma": 0.5}
    assert card["software"]["numpy"] == np.__version__
    assert card["scores"]["skies"] == 3000
    for name in FILES[1:]:
        with np.load(written / name, allow_pickle=False) as arrays:
            assert all(array.dtype != object for array in arrays.values())


def test_applying_a_model_imports_no_tensorflow(written):
    script = (
        "import sys, pathlib, numpy; from cmbml.files.models import read_model;"
        "from cmbml.sky.observation import observe; m = read_model(pathlib.Path(sys.argv[1]));"
        "m.estimate(observe(m.setup, numpy.random.default_rng(0).normal(0, 50, (1, 768))));"
        "sys.exit(bool({'tensorflow', 'keras'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script, written], check=False).returncode == 0


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["missing", "truncated", "empty"])
def test_a_damaged_folder_is_refused_by_file(folder, name, damage):
    path = folder / name
    path.write_bytes(path.read_bytes()[: 200 * (damage == "truncated")])
    if damage == "missing":
        path.unlink()
    with pytest.raises(InputError, match=name):
        read_model(folder)


def test_another_models_weights_are_refused(folder, tmp_path):
    write_model(tmp_path / "other", model("spectrum_net"))
    shutil.copy(tmp_path / "other/network.npz", folder)
    with pytest.raises(InputError, match=r"network\.npz is missing, truncated or altered"):
        read_model(folder)


def test_a_newer_format_is_refused_whatever_it_holds(folder):
    (folder / "model.json").write_text('{"version": 2, "layers": []}')
    with pytest.raises(InputError, match="format 2, newer than 1: upgrade"):
        read_model(folder)


def test_only_a_model_or_an_empty_folder_is_replaced(folder, tmp_path):
    write_model(folder, model("spectrum_net"))
    assert read_model(folder).name == "spectrum_net"
    (tmp_path / "empty").mkdir()
    write_model(tmp_path / "empty", model("map_net"))

    (folder / "notes.txt").write_text("mine")
    (tmp_path / "foreign").mkdir()
    (tmp_path / "foreign/model.json").write_text('{"version": 1}')
    before = content_hash(tmp_path)
    for taken in (folder, folder / "notes.txt", folder / "notes.txt/model", tmp_path / "foreign"):
        with pytest.raises(InputError):
            write_model(taken, model("map_net"))
    assert content_hash(tmp_path) == before


def test_an_interrupted_write_leaves_the_earlier_model(folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(models, "write_arrays", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_model(folder, model("spectrum_net"))
    assert read_model(folder).name == "map_net"
    assert list(folder.parent.iterdir()) == [folder]
