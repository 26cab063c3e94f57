import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import small_models
from manual import commands, shell

from cmbml.errors import InputError
from cmbml.files.models import NETWORK_FILE, write_model
from cmbml.files.runs import content_hash
from cmbml.tracking import registry
from cmbml.tracking.champion import challenge, gate_failure
from cmbml.tracking.registry import describe_versions, promote, register_model, resolve_model
from cmbml.tracking.store import open_store

NAME = "cmbml-wmap-map_net"
CHAMPION = f"models:/{NAME}@champion"
FOLDER = Path("models/wmap")
PASSING = {"error_cv": 0.5, "max_bias_reference_cv": 0.02, "coverage_68": 0.68}


@pytest.fixture(scope="module")
def good():
    return replace(small_models.model("map_net"), scores=PASSING)


@pytest.fixture(scope="module")
def worse(good):
    """A model that reads 10% high, though its own scores are the better ones."""
    scaling = replace(good.network.scaling, target_mean=good.network.scaling.target_mean + 0.1)
    network = replace(good.network, scaling=scaling)
    return replace(good, network=network, scores=PASSING | {"error_cv": 0.01})


def publish(model):
    write_model(FOLDER, model)
    with open_store() as store:
        return register_model(store, FOLDER, None)


def champion():
    (line,) = (line for line in describe_versions() if "@champion" in line)
    return int(line.split()[2])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"max_bias_reference_cv": 0.1}, "bias"),
        ({"max_bias_reference_cv": math.nan}, "bias"),
        ({"coverage_68": 0.649}, "cover"),
        ({"coverage_68": 0.721}, "cover"),
    ],
)
def test_the_gates(change, cause):
    assert gate_failure(PASSING) is None
    assert cause in gate_failure(PASSING | change)


def test_a_model_is_registered_once_and_comes_back_unchanged(checkout, good):
    assert "version 1: promoted" in publish(good)
    assert publish(good) is None
    assert len(describe_versions()) == 1
    assert content_hash(resolve_model(CHAMPION)) == content_hash(FOLDER)
    assert resolve_model(f"models:/{NAME}/1") == resolve_model(CHAMPION)


def test_a_model_that_fails_a_gate_is_registered_but_never_champion(checkout, good):
    assert "not promoted" in publish(replace(good, scores=PASSING | {"coverage_68": 0.5}))
    with pytest.raises(InputError, match="is @champion"):
        resolve_model(CHAMPION)
    with pytest.raises(InputError, match=r"cover 50\.0%"):
        promote(NAME, 1)


def test_a_worse_model_loses_whatever_its_own_scores(checkout, good, worse):
    publish(good)
    assert "not promoted over version 1" in publish(worse)
    assert champion() == 1


def test_a_better_model_wins_and_going_back_lasts(checkout, good, worse):
    publish(worse)
    publish(good)
    assert champion() == 2
    shell(commands("deployment.md", "Go back"), checkout)
    assert publish(good) is None
    assert champion() == 1


def test_a_tie_wins_and_another_mask_cannot(good):
    assert challenge(good, good)[0]
    survey = replace(good.setup.survey, mask=np.ones_like(good.setup.survey.mask))
    wins, reason = challenge(good, replace(good, setup=replace(good.setup, survey=survey)))
    assert not wins
    assert "mask" in reason


def test_a_version_left_unjudged_is_judged_next_time(checkout, good, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(registry, "_judge", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            publish(good)
    assert "version 1: promoted" in publish(good)


def test_the_registry_survives_a_move(checkout, good, monkeypatch):
    publish(good)
    monkeypatch.chdir(checkout.rename(checkout.with_name("moved")))
    assert content_hash(resolve_model(CHAMPION)) == content_hash(FOLDER)


def test_a_damaged_artifact_is_refused_and_not_cached(checkout, good):
    publish(good)
    (stored,) = Path("mlruns").rglob(NETWORK_FILE)
    whole = stored.read_bytes()
    stored.write_bytes(whole[:100])
    with pytest.raises(InputError, match="truncated"):
        resolve_model(CHAMPION)
    stored.write_bytes(whole)
    assert content_hash(resolve_model(CHAMPION)) == content_hash(FOLDER)


def test_bad_addresses_are_refused(checkout, good):
    publish(good)
    for uri, cause in {
        f"models:/{NAME}": "NAME@ALIAS",
        "models:/it's@champion": "no model is registered as it's",
        f"models:/{NAME}/7": "version=7",
    }.items():
        with pytest.raises(InputError, match=cause):
            resolve_model(uri)


def test_looking_for_a_model_creates_no_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="no registry"):
        resolve_model(CHAMPION)
    assert list(tmp_path.iterdir()) == []
