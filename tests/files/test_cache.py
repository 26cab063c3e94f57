import numpy as np
import pytest

from cmbml.errors import InputError
from cmbml.estimators.qml import Qml
from cmbml.files import cache
from cmbml.files.archive import read_arrays, write_arrays
from cmbml.sky.masks import stand_in_mask
from cmbml.sky.observation import observe
from cmbml.sky.survey import make_survey


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CMBML_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def survey(weight=0.0):
    return make_survey(stand_in_mask("kp2", 8).clip(weight), lmax=3)


def spectrum(setup):
    return Qml(setup).estimate(observe(setup, np.random.default_rng(0).normal(size=(1, 768)))).dl


@pytest.mark.parametrize("weight", [0.0, 0.3])
def test_second_use_reads_the_same_set_up(folder, monkeypatch, weight):
    first = cache.cached_setup(survey(weight))
    monkeypatch.delattr(cache, "build_setup")
    second = cache.cached_setup(survey(weight))
    assert second.survey.key == first.survey.key
    np.testing.assert_array_equal(spectrum(second), spectrum(first))


def test_damaged_entry_is_rebuilt(folder):
    expected = spectrum(cache.cached_setup(survey()))
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    for damaged in (whole[:-99], b"", whole[:99_999] + bytes(9) + whole[100_008:]):
        entry.write_bytes(damaged)
        np.testing.assert_array_equal(spectrum(cache.cached_setup(survey())), expected)
        assert entry.read_bytes() == whole


def test_unwritable_cache_is_skipped(folder):
    folder.write_text("a file, not a folder")
    assert cache.cached_setup(survey()).survey.lmax == 3


def test_cache_keeps_to_its_size(folder, monkeypatch):
    cache.cached_setup(survey())
    (old,) = folder.iterdir()
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 1.9 * old.stat().st_size)
    cache.cached_setup(survey(0.3))
    assert [entry != old for entry in folder.iterdir()] == [True]


def test_other_kinds_and_newer_versions_are_refused(tmp_path):
    write_arrays(tmp_path / "a.npz", "thing", 2, {"x": np.arange(3)})
    assert list(read_arrays(tmp_path / "a.npz", "thing", 2)["x"]) == [0, 1, 2]
    with pytest.raises(InputError, match="version 2 is newer"):
        read_arrays(tmp_path / "a.npz", "thing", 1)
    with pytest.raises(InputError, match="holds a thing, not a shard"):
        read_arrays(tmp_path / "a.npz", "shard", 2)
