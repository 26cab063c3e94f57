"""The parts of stages that a small run does not reach."""

import numpy as np
import pytest

from cmbml.errors import InputError
from cmbml.files.maps import read_mask
from cmbml.network.examples import Examples
from cmbml.network.search import Trial
from cmbml.network.settings import Settings
from cmbml.pipeline import masks, paths, search
from cmbml.pipeline.params import Params

OFFICIAL = Params({"masks": {"source": "official", "nside": 8}})


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CMBML_WORKERS", "1")


def test_one_parameter_switches_both_masks_to_the_official_ones(monkeypatch):
    cuts = {"kp2": 100, "planck_t": 50}
    monkeypatch.setattr(masks, "official_mask", lambda name, n: np.arange(12 * n**2) >= cuts[name])
    masks.run(OFFICIAL)
    for name, cut in cuts.items():
        assert read_mask(paths.MASKS[name]).values.sum() == 768 - cut


def test_a_failed_download_leaves_no_mask(monkeypatch, tmp_path):
    def download(name, nside):
        if name == "planck_t":
            raise InputError("the download failed")
        return np.ones(12 * nside**2)

    monkeypatch.setattr(masks, "official_mask", download)
    with pytest.raises(InputError, match="download failed"):
        masks.run(OFFICIAL)
    assert list(tmp_path.iterdir()) == []


def test_a_kept_trial_is_used_only_for_the_same_settings_skies_and_seed(monkeypatch):
    trained = []

    def train(settings, **_):
        trained.append(settings.width)
        return Trial(settings=settings, history={"validation_loss": [1 / settings.width]})

    def widths_trained(widths, value=0.0, seed=0):
        trained.clear()
        examples = Examples(np.full((4, 2), value), np.ones((4, 1)))
        points = {f"point {i}": Settings(width=width) for i, width in enumerate(widths)}
        trials = search.resume_trials(points, examples, examples, seed, paths.WORK)
        assert [trial.settings.width for trial in trials.values()] == widths
        return trained

    monkeypatch.setattr(search, "run_trial", train)
    assert widths_trained([1, 2]) == [1, 2]
    assert widths_trained([2, 1]) == []
    assert widths_trained([1, 3]) == [3]
    assert widths_trained([1], value=1.0) == [1]
    assert widths_trained([1], seed=1) == [1]
