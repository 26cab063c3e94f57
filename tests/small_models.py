"""Both networks, trained once for a whole test session on a survey at Nside 8."""

from functools import cache

from cmbml.estimators.map_features import map_examples
from cmbml.estimators.network_scores import score_model
from cmbml.estimators.networks import train_model
from cmbml.fitting import simulate_split
from cmbml.network.settings import Settings
from cmbml.sky.linear_model import build_linear_model
from cmbml.sky.masks import stand_in_mask
from cmbml.sky.observation import Observation
from cmbml.sky.prior import Prior
from cmbml.sky.setup import build_setup
from cmbml.sky.simulate import Block, Simulator, pseudo_spectra
from cmbml.sky.survey import make_survey

KINDS = ("spectrum_net", "map_net")
PRIORS = {"spectrum_net": None, "map_net": Prior()}
SETTINGS = Settings(width=32, learning_rate=0.01, epochs=4, batch_size=128)


@cache
def linear_model():
    mask = stand_in_mask("kp2", 8)
    return build_linear_model(make_survey(mask, fwhm_arcmin=600, noise_uk_arcmin=1500, lmax=10))


@cache
def setup():
    return build_setup(linear_model())


@cache
def skies(kind, split):
    if kind == "map_net":
        simulate = map_examples(linear_model(), setup(), PRIORS[kind])
    else:
        simulate = pseudo_spectra(linear_model(), setup())
    return simulate_split(simulate, 3, split, 10_000 if split == "train" else 3000)


def train(kind, **changes):
    own = {"calibrate": True, "passes": 16} if kind == "map_net" else {}
    settings = SETTINGS.model_copy(update=own | changes)
    data = skies(kind, "train"), skies(kind, "validation")
    return train_model(kind, setup(), *data, settings, 3, PRIORS[kind])


@cache
def model(kind):
    return score_model(train(kind), skies(kind, "test"))


@cache
def _simulator():
    return Simulator(linear_model())


def observed(kind, count=2000, scale=None):
    """Return fresh skies like a network's training skies, and their observation."""
    drawn = _simulator().draw(Block(4, "fresh", 0, count), PRIORS[kind], scale)
    return drawn, Observation(setup(), drawn.data)
