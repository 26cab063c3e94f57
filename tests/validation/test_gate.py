import numpy as np
import pandas as pd
import pytest

from cmbml.errors import InputError
from cmbml.estimators.map_features import map_examples
from cmbml.files.datasets import Manifest, write_manifest, write_split
from cmbml.files.surveys import write_setup
from cmbml.pipeline import paths, validate
from cmbml.sky.linear_model import build_linear_model
from cmbml.sky.masks import stand_in_mask
from cmbml.sky.prior import Prior
from cmbml.sky.setup import build_setup
from cmbml.sky.simulate import blocks, expected_pseudo_cl, pseudo_spectra
from cmbml.sky.survey import make_survey
from cmbml.validation.gate import MAX_DEVIATION, judge
from cmbml.validation.summary import CHECKS, summarise

COUNTS = {"train": 2000, "validation": 500, "test": 500}


class Instrument:
    """A small survey, which simulates data sets in memory and summarises them."""

    def __init__(self, mask=None, prior=None, **changes):
        options = {"fwhm_arcmin": 600, "noise_uk_arcmin": 440, "lmax": 8, "sky_lmax": 20} | changes
        mask = stand_in_mask("kp2", 8) if mask is None else mask
        model = build_linear_model(make_survey(mask, **options))
        self.setup, self.prior = build_setup(model), prior or Prior()
        self.expected = expected_pseudo_cl(model, self.setup)
        self.draw = {
            "fixed": pseudo_spectra(model, self.setup),
            "prior": map_examples(model, self.setup, self.prior),
        }

    def simulate(self, counts=COUNTS, seed=1):
        data = {}
        for family, draw in self.draw.items():
            for split, count in counts.items():
                parts = [draw(block) for block in blocks(seed, split, count)]
                data[family, split] = {k: np.concatenate([p[k] for p in parts]) for k in parts[0]}
        return data

    def manifest(self, data):
        counts = {split: len(skies["cl"]) for (_, split), skies in data.items()}
        widths = {f: {k: a.shape[1] for k, a in skies.items()} for (f, _), skies in data.items()}
        return Manifest(seed=1, counts=counts, prior=self.prior, widths=widths)

    def summary(self, data):
        def load(split, family):
            return data[family, split]

        return summarise(self.manifest(data), load, self.setup, self.expected)

    def failing(self, data):
        summary = self.summary(data)
        limit = np.where(summary["check"] == "overlap", 0, MAX_DEVIATION)
        failed = summary[~(summary["value"].abs() <= limit)]
        return set(zip(failed["family"], failed["check"], strict=True))

    def run_stage(self, data):
        write_setup(paths.setup("mine"), self.setup)
        for (family, split), skies in data.items():
            write_split(paths.skies("mine"), family, split, [skies])
        write_manifest(paths.skies("mine"), self.manifest(data))
        validate.run(None, "mine")


@pytest.fixture(scope="module")
def instrument():
    return Instrument()


@pytest.fixture
def data(instrument, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return instrument.simulate()


def test_honest_skies_pass_and_the_data_docs_show_every_check(instrument, data):
    instrument.run_stage(data)
    assert paths.validated("mine").exists()
    docs = paths.data_docs("mine")
    (page,) = (docs / "validations").rglob("*.html")
    assert (docs / "index.html").exists()
    for check in CHECKS:
        assert f"{check}: " in page.read_text()


def wrong_beam(data):
    data.update(Instrument(fwhm_arcmin=660).simulate())


def kelvin(data):
    for skies in data.values():
        for name in skies.keys() - {"features"}:
            skies[name] *= 1e-12


def shifted_ell(data):
    for skies in data.values():
        skies["cl"][:, 2:-1] = skies["cl"][:, 3:]


def infinity(data):
    data["fixed", "validation"]["pseudo_cl"][17, 5] = np.inf


def duplicated_split(data):
    data["fixed", "test"] = data["fixed", "validation"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (wrong_beam, r"gate: masked_power \(-\d+ σ"),
        (kelvin, r"gate: mean \(-40 σ"),
        (shifted_ell, r"gate: mean \(-\d+ σ"),
        (infinity, r"fixed/validation-0000.npz: pseudo_cl .* needs finite values"),
        (duplicated_split, r"gate: overlap \(500 repeats in the fixed test skies\)"),
    ],
)
def test_the_stage_stops_spoilt_skies_and_withdraws_its_verdict(instrument, data, spoil, cause):
    paths.validated("mine").parent.mkdir(parents=True)
    paths.validated("mine").touch()
    spoil(data)
    with pytest.raises(InputError, match=cause):
        instrument.run_stage(data)
    assert not paths.validated("mine").exists()


def test_too_little_scatter_fails_only_the_variance(instrument, data):
    cl = data["fixed", "train"]["cl"]
    cl[:] = 0.8 * cl + 0.2 * cl.mean(axis=0)
    assert instrument.failing(data) == {("fixed", "variance")}


def test_one_test_sky_among_the_training_skies_is_found(instrument, data):
    data["prior", "train"]["cl"][1234] = data["prior", "test"]["cl"][7]
    data["prior", "train"]["theory"][1234] = data["prior", "test"]["theory"][7]
    assert instrument.failing(data) == {("prior", "overlap")}


def test_skies_of_another_prior_fail(instrument, data):
    narrow = Instrument(prior=Prior(0.2, 0.4)).simulate()
    assert instrument.failing(narrow) == {("prior", "prior_variance")}
    for name in ("cl", "theory"):
        data["prior", "train"][name] *= 1.2
    assert ("prior", "prior_mean") in instrument.failing(data)


def test_features_of_maps_in_another_unit_fail(instrument, data):
    data["prior", "test"]["features"] += np.log(2, dtype=np.float32)
    assert instrument.failing(data) == {("prior", "filtered_power")}


@pytest.mark.parametrize("size", [1, 2, 5, 30, 300])
def test_honest_skies_pass_at_any_size(instrument, size):
    counts = {f"split{number}": size for number in range(12)}
    assert instrument.failing(instrument.simulate(counts)) == set()


@pytest.mark.parametrize(
    "changes",
    [
        {"mask": np.ones(768), "noise_uk_arcmin": 0, "sky_lmax": 8},
        {"mask": (np.arange(768) < 150).astype(float), "prior": Prior(1, 2)},
        {"noise_uk_arcmin": 30_000, "prior": Prior(0.01, 0.01)},
    ],
    ids=["whole sky", "small cap and wide prior", "mostly noise and narrow prior"],
)
def test_honest_skies_of_extreme_surveys_pass(changes):
    extreme = Instrument(**changes)
    assert extreme.failing(extreme.simulate({"train": 6000, "test": 20})) == set()


def test_a_nan_in_the_summary_fails(tmp_path):
    row = {"check": "mean", "family": "fixed", "split": "test", "ell": 2, "value": np.nan}
    (failure,) = judge(pd.DataFrame([row]), "mine", tmp_path)
    assert failure.startswith("mean")
