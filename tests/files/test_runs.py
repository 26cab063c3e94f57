import hashlib
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cmbml.errors import InputError
from cmbml.files.runs import RUN_FILE, Run, content_hash, read_run, write_run

numbers = st.floats(allow_nan=False)
runs = st.recursive(
    st.builds(
        Run,
        st.text(),
        params=st.dictionaries(st.text(), st.integers() | st.text() | st.none(), max_size=3),
        metrics=st.dictionaries(st.text(), numbers, max_size=3),
        curves=st.dictionaries(st.text(), st.lists(numbers, max_size=3), max_size=2),
        artifacts=st.just([]),
        children=st.just([]),
    ),
    lambda children: st.lists(children, max_size=2).map(lambda some: Run("parent", children=some)),
    max_leaves=3,
)


@given(run=runs)
def test_a_run_reads_back_as_written(tmp_path_factory, run):
    folder = tmp_path_factory.mktemp("run")
    write_run(folder, run)
    assert read_run(folder) == run


def test_nested_settings_are_flattened_and_nan_stays_valid_json(tmp_path):
    write_run(tmp_path, Run("a", params={"grid": {"depth": 2}}, metrics={"loss": math.nan}))
    json.loads((tmp_path / RUN_FILE).read_text(), parse_constant=pytest.fail)
    run = read_run(tmp_path)
    assert run.params == {"grid.depth": 2}
    assert math.isnan(run.metrics["loss"])


def test_inputs_are_recorded_by_their_sha256(tmp_path):
    skies = tmp_path / "skies.bin"
    skies.write_bytes(b"sky")
    write_run(tmp_path, Run("a"), data=[skies])
    assert read_run(tmp_path).data == {str(skies): hashlib.sha256(b"sky").hexdigest()}


def test_a_folder_s_hash_follows_names_and_contents_but_not_hidden_files(tmp_path):
    (tmp_path / "a").write_text("1")
    first = content_hash(tmp_path)
    (tmp_path / ".gitignore").write_text("a")
    assert content_hash(tmp_path) == first
    (tmp_path / "a").rename(tmp_path / "b")
    renamed = content_hash(tmp_path)
    (tmp_path / "b").write_text("2")
    assert len({first, renamed, content_hash(tmp_path)}) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 1, "run": {"na', "damaged"),
        ("[]", "damaged"),
        ('{"version": 2, "run": {}}', "upgrade cmbml"),
        ('{"version": 1, "run": {"name": "a", "artifacts": ["../key"]}}', "outside the run's"),
        ('{"version": 1, "run": {"name": "a", "artifacts": ["/key"]}}', "outside the run's"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, cause):
    (tmp_path / RUN_FILE).write_text(text)
    with pytest.raises(InputError, match=cause):
        read_run(tmp_path)
