from copy import deepcopy
from dataclasses import asdict
from functools import reduce

import pytest
from small_project import ROOT, change

from cmbml.errors import InputError
from cmbml.network.settings import PAPER
from cmbml.pipeline.check import check_params
from cmbml.pipeline.params import Params, load_params
from cmbml.sky.theory import Cosmology

DEFAULTS = load_params(ROOT / "params.yaml")


def changed(changes):
    return Params(change(deepcopy(DEFAULTS.document), changes))


def keys(block, prefix=""):
    for name, value in block.items():
        yield f"{prefix}{name}", value
        if isinstance(value, dict):
            yield from keys(value, f"{prefix}{name}.")


def test_the_defaults_are_valid_and_are_the_papers():
    check_params(DEFAULTS)
    assert DEFAULTS.surveys == ["kp2", "planck_t", "kp2_noisy", "wmap"]
    assert DEFAULTS.cosmology.model_dump() == asdict(Cosmology())
    assert DEFAULTS.skies.model_dump() == {"train": 100_000, "validation": 10_000, "test": 10_000}
    assert DEFAULTS.grid("spectrum_net").paper_recipe


def test_every_parameter_refuses_a_value_of_the_wrong_type_by_name():
    for key, _ in keys(DEFAULTS.document):
        with pytest.raises(InputError, match=f"^params.yaml: {key}"):
            check_params(changed({key: [[None]]}))


def test_every_block_refuses_an_unknown_key_by_name():
    blocks = [f"{key}." for key, value in keys(DEFAULTS.document) if isinstance(value, dict)]
    for block in ["", *blocks]:
        with pytest.raises(InputError, match=f"^params.yaml: {block}typo"):
            check_params(changed({f"{block}typo": None}))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("seed", -1),
        ("seed", True),
        ("theory.file", "nowhere.txt"),
        ("theory.cosmology.h", 67.3),
        ("masks.source", "offical"),
        ("surveys", {}),
        ("surveys.runs", DEFAULTS.document["surveys"]["kp2"]),
        ("surveys.a;b", DEFAULTS.document["surveys"]["kp2"]),
        ("surveys.kp2.network", "qml"),
        ("surveys.kp2.setup.mask", "nowhere.fits"),
        ("surveys.kp2.setup.nside", 17),
        ("surveys.kp2.setup.nside", 2**20),
        ("surveys.kp2.setup.lmax", 48),
        ("surveys.kp2.setup.sky_lmax", 31),
        ("surveys.kp2.setup.fwhm_arcmin", 5400),
        ("surveys.kp2.setup.noise_uk_arcmin", float("nan")),
        ("skies.train", 10**9),
        ("skies.test", 0),
        ("prior.spectrum_net", {"amplitude_sigma": 0.2, "multipole_sigma": 0.5}),
        ("prior.map_net", None),
        ("search.map_net.survey", "kp2"),
        ("search.spectrum_net.grid.width", []),
        ("train.spectrum_net.epochs", 0),
        ("train.map_net.learning_rate", "fast"),
        ("quadratic", {}),
        ("quadratic.e1.kind", "fields"),
        ("quadratic.e1.draws", 0),
        ("quadratic.e1.model.spectrum.nu", -1),
        ("quadratic.orders.draws", 1),
        ("quadratic.lensing.lmax", 9000),
    ],
)
def test_a_bad_value_is_refused_by_name(key, value):
    with pytest.raises(InputError, match=f"^params.yaml: {key}: "):
        check_params(changed({key: value}))


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("lensing.pixel_arcmin", 4, "Nyquist"),
        ("lensing.pixels", 10**5, "over the limit"),
        ("lensing.pixels", 64, "at least 120 arcminutes"),
        ("e3.modes", 500, "past the model's lmax"),
        ("e3.model.kmax", 201, "Nyquist"),
        ("e1.model.shape", None, "needs a shape"),
        ("e4.model", DEFAULTS.document["quadratic"]["e1"]["model"], "must be a warp"),
    ],
)
def test_an_experiment_whose_settings_do_not_fit_together_is_refused(key, value, cause):
    with pytest.raises(InputError, match=f"^params.yaml: quadratic.{key.split('.')[0]}.*{cause}"):
        check_params(changed({f"quadratic.{key}": value}))


@pytest.mark.parametrize("key", ["seed", "skies.test", "search.map_net", "surveys.wmap.network"])
def test_a_missing_parameter_is_named(key):
    params = changed({})
    *parents, name = key.split(".")
    del reduce(dict.get, parents, params.document)[name]
    with pytest.raises(InputError, match=f"{key}.*is missing"):
        check_params(params)


def test_training_takes_from_the_search_only_what_is_null():
    best = PAPER.model_copy(update={"width": 8, "learning_rate": 0.02, "length_scale": 3.0})
    params = changed({"train.spectrum_net.length_scale": 0.5})
    final = params.training("spectrum_net", best)
    assert (final.depth, final.width, final.length_scale) == (2, 1024, 0.5)
    assert (final.learning_rate, final.schedule) == (0.02, "constant")


def test_only_the_papers_masks_have_stand_ins():
    assert [DEFAULTS.has_stand_in_mask(name) for name in DEFAULTS.surveys] == [1, 1, 1, 0]
    assert not changed({"masks.source": "official"}).has_stand_in_mask("kp2")


def test_numbers_are_read_as_dvc_reads_them(tmp_path):
    (tmp_path / "params.yaml").write_text("rate: 1e-3")
    assert load_params(tmp_path / "params.yaml").document == {"rate": 0.001}


@pytest.mark.parametrize("text", ["", "seed: [1", "seed: 1\nseed: 2"])
def test_a_file_that_holds_no_parameters_is_refused(tmp_path, text):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(InputError, match=r"params\.yaml"):
        load_params(tmp_path / "params.yaml")
