"""From a survey to a validated `map_net`: set-up, simulation, training and testing in one call."""

from collections.abc import Callable

import numpy as np

from cmbml import progress
from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.estimators.map_features import map_examples
from cmbml.estimators.network_scores import failed_checks, score_model
from cmbml.estimators.networks import TrainedModel, train_model
from cmbml.network.settings import MAP_NET, Settings
from cmbml.parallel import run_tasks
from cmbml.sky.linear_model import build_linear_model
from cmbml.sky.prior import Prior
from cmbml.sky.setup import Setup, build_setup
from cmbml.sky.simulate import BLOCK, Block, blocks
from cmbml.sky.survey import Survey

Skies = dict[str, Array]


def fit_map_net(
    survey: Survey, *, skies: int = 100_000, settings: Settings = MAP_NET, seed: int = 0
) -> TrainedModel:
    """Train `map_net` for a survey, and return it with its test scores.

    Parameters
    ----------
    skies
        The number of training skies. Validation and testing each get a tenth as many more, and at
        least a thousand.

    Raises
    ------
    InputError
        If the model's intervals or bias fail the checks on the test skies.
    """
    prior, held_out = Prior(), max(BLOCK, skies // 10)
    setup, simulate = _simulator(survey, prior)
    train, validation, test = (
        simulate_split(simulate, seed, split, count)
        for split, count in (("train", skies), ("validation", held_out), ("test", held_out))
    )
    progress.say("Training map_net")
    model = train_model("map_net", setup, train, validation, settings, seed, prior)
    model = score_model(model, test)
    if failures := failed_checks(model.scores):
        raise InputError(
            f"the model failed its checks on test skies ({'; '.join(failures)}): "
            "train it on more skies, or use --method qml, which needs no training"
        )
    return model


def simulate_split(simulate: Callable[[Block], Skies], seed: int, split: str, count: int) -> Skies:
    """Return the arrays that `simulate` gives for `count` skies of one split, joined."""
    description = f"Simulating {count:,} {split} skies"
    progress.say(description)
    tasks = blocks(seed, split, count)
    parts = list(run_tasks(simulate, tasks, description="Blocks of skies", threads=True))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _simulator(survey: Survey, prior: Prior) -> tuple[Setup, Callable[[Block], Skies]]:
    """Build the set-up and the simulator, and let go of the large linear model behind them."""
    progress.say("Setting up this mask and beam")
    linear_model = build_linear_model(survey)
    setup = build_setup(linear_model)
    return setup, map_examples(linear_model, setup, prior)
