"""Small surveys, each with a barely trained network, evaluated for real."""

from dataclasses import dataclass

import healpy as hp
import numpy as np
import pytest

from cmbml.estimators.linear import Linear, fit_linear
from cmbml.estimators.map_features import map_examples
from cmbml.estimators.networks import TrainedModel, train_model
from cmbml.evaluation.results import Evaluation
from cmbml.evaluation.settings import EvaluateSettings
from cmbml.evaluation.survey import describe_survey, evaluate_survey
from cmbml.network.settings import Settings
from cmbml.sky.embedded import WMAP_FWHM_ARCMIN, WMAP_NOISE_UK_ARCMIN, kq85_mask
from cmbml.sky.linear_model import LinearModel, build_linear_model
from cmbml.sky.masks import stand_in_mask
from cmbml.sky.prior import Prior
from cmbml.sky.setup import build_setup
from cmbml.sky.simulate import Block, blocks, pseudo_spectra
from cmbml.sky.survey import make_survey


@dataclass(frozen=True)
class Case:
    linear_model: LinearModel
    model: TrainedModel
    linear: Linear
    test: list[Block]
    evaluation: Evaluation


def evaluated(name, survey, prior=None, *, stand_in=False):
    linear_model = build_linear_model(survey)
    setup = build_setup(linear_model)
    fixed = pseudo_spectra(linear_model, setup)
    draw = map_examples(linear_model, setup, prior) if prior else fixed
    train, validation = Block(1, "train", 0, 3000), Block(1, "validation", 0, 500)
    settings = Settings(depth=1, width=8, epochs=1, passes=8, calibrate=True)
    kind = "map_net" if prior else "spectrum_net"
    model = train_model(kind, setup, draw(train), draw(validation), settings, 1, prior)
    linear, test = fit_linear(survey, **fixed(train)), blocks(1, "test", 1300)
    facts = describe_survey(survey, name, stand_in=stand_in)
    choices = EvaluateSettings(bin_start=5, response_skies=300)
    evaluation = evaluate_survey(facts, model, linear, test, choices)
    return Case(linear_model, model, linear, test, evaluation)


@pytest.fixture(scope="session")
def ideal():
    survey = make_survey(stand_in_mask("kp2", 8), fwhm_arcmin=600, lmax=8, sky_lmax=12)
    return evaluated("kp2", survey, stand_in=True)


@pytest.fixture(scope="session")
def wmap():
    instrument = {"fwhm_arcmin": WMAP_FWHM_ARCMIN, "noise_uk_arcmin": WMAP_NOISE_UK_ARCMIN}
    return evaluated("wmap", make_survey(kq85_mask(), lmax=8, sky_lmax=96, **instrument), Prior())


@pytest.fixture(scope="session")
def patch():
    """A footprint too small to tell multipoles apart, with a name that looks like markup."""
    height = hp.pix2vec(8, np.arange(768))[2]
    survey = make_survey(height > 0.6, fwhm_arcmin=600, noise_uk_arcmin=2000, lmax=5, sky_lmax=24)
    return evaluated(r"<b>$\my_patch$", survey)
