import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cmbml.errors import InputError
from cmbml.files.datasets import Manifest, read_manifest, read_split, write_manifest, write_split
from cmbml.files.runs import content_hash
from cmbml.sky.prior import Prior
from cmbml.sky.simulate import blocks


def spectra(count):
    return np.random.default_rng(count).random((count, 3), np.float32)


def write(folder, cl, *, name="cl", count=None):
    parts = ({name: cl[start : start + 1000]} for start in range(0, len(cl), 1000))
    assert write_split(folder, "fixed", "test", parts) == {name: cl.shape[1]}
    counts, widths = {"test": count or len(cl)}, {"fixed": {name: 3}}
    write_manifest(folder, Manifest(seed=5, counts=counts, prior=Prior(), widths=widths))
    return folder


@given(st.sampled_from([1, 999, 20_000, 20_001, 45_500]), st.none() | st.integers(1, 50_000))
def test_skies_come_back_in_order(tmp_path_factory, count, limit):
    folder = write(tmp_path_factory.mktemp("skies"), spectra(count))
    assert len(list(folder.glob("fixed/*.npz"))) == -(-count // 20_000)
    assert np.array_equal(read_split(folder, "test", limit=limit)["cl"], spectra(count)[:limit])


def test_the_same_skies_give_the_same_bytes_and_keep_their_seeds(tmp_path):
    first, second = (write(tmp_path / name, spectra(1500)) for name in "ab")
    assert content_hash(first) == content_hash(second)
    assert read_manifest(first).blocks("test") == blocks(5, "test", 1500)
    assert read_manifest(first).prior == Prior()


@pytest.mark.parametrize(
    ("value", "cause"),
    [(np.inf, "finite"), (-np.inf, "finite"), (np.nan, "finite"), (-1e-30, "no negative")],
)
def test_an_impossible_value_is_refused_at_load(tmp_path, value, cause):
    cl = spectra(20_010)
    cl[-1, 1] = value
    with pytest.raises(InputError, match=f"test-0001.npz: cl .* needs {cause}"):
        read_split(write(tmp_path, cl), "test")


@pytest.mark.parametrize(
    ("cl", "cause"),
    [
        (spectra(10).astype(float), "float32"),
        (spectra(9), r"shape \(10, 3\)"),
        (spectra(10).T, r"shape \(10, 3\)"),
    ],
)
def test_another_dtype_or_shape_is_refused_at_load(tmp_path, cl, cause):
    with pytest.raises(InputError, match=f"needs {cause}"):
        read_split(write(tmp_path, cl, count=10), "test")


def test_features_may_be_negative(tmp_path):
    folder = write(tmp_path, -spectra(10), name="features")
    assert np.array_equal(read_split(folder, "test")["features"], -spectra(10))


@pytest.mark.parametrize("name", ["manifest.json", "fixed/test-0000.npz"])
def test_a_truncated_file_is_refused_by_name(tmp_path, name):
    path = write(tmp_path, spectra(10)) / name
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=f"{name}.*damaged"):
        read_split(tmp_path, "test")


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"version": 2, "layout": "other"}))
    with pytest.raises(InputError, match="newer"):
        read_manifest(tmp_path)
