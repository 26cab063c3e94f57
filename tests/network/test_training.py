import math
import pickle
from functools import partial

import numpy as np
import pytest
from pydantic import ValidationError

from cmbml.network.examples import Examples
from cmbml.network.search import Grid, Trial, best_trial, run_trial
from cmbml.network.settings import PAPER, Settings
from cmbml.network.training import train_network

SMALL = Settings(width=48, initial_dropout=0.02, learning_rate=0.02, epochs=12, batch_size=100)


def curve(x):
    """Return a mean that no line fits, and noise that varies."""
    return 10 + 3 * np.abs(x[:, :1]), np.exp(0.6 * np.tanh(x[:, 1:]))


def examples(count, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 2))
    return Examples(x, rng.normal(*curve(x)))


TRAIN, VALIDATION = examples(6050, 0), examples(4000, 1)


def test_it_learns_a_known_mean_and_variance():
    network, history = train_network(TRAIN, VALIDATION, SMALL, seed=0)
    prediction = network.predict(VALIDATION.inputs, passes=50, seed=0)
    mean, sigma = curve(VALIDATION.inputs)
    assert np.std(prediction.mean - mean) < 0.1 * mean.std()
    assert np.mean(np.abs(prediction.aleatoric / sigma - 1)) < 0.1

    pulls = (VALIDATION.targets - mean) / sigma
    best_possible = np.mean(pulls**2 / 2 + np.log(sigma / TRAIN.targets.std()))
    assert 0 < history["validation_loss"][-1] - best_possible < 0.06
    assert {len(values) for values in history.values()} == {SMALL.epochs}
    # Neither input can be spared.
    assert history["dropout_hidden_0"][-1] < SMALL.initial_dropout / 3


def test_one_seed_gives_one_set_of_weights():
    quick = SMALL.model_copy(update={"epochs": 1, "depth": 1})
    first, again, other = (train_network(TRAIN, VALIDATION, quick, seed)[0] for seed in (1, 1, 2))
    np.testing.assert_equal(first.weights, again.weights)
    assert not np.allclose(first.weights["mean_kernel"], other.weights["mean_kernel"])


def test_the_grid_has_every_combination_and_the_papers_recipe():
    grid = Grid(depth=(1, 2), width=(8,), learning_rate=(0.1, 0.2), epochs=7)
    points = grid.points(Settings(batch_size=10))
    assert points.pop("paper") == PAPER.model_copy(update={"epochs": 7})
    assert {(p.depth, p.learning_rate, p.batch_size, p.epochs) for p in points.values()} == {
        (depth, rate, 10, 7) for depth in (1, 2) for rate in (0.1, 0.2)
    }


def test_the_search_chooses_by_validation_loss_and_survives_divergence():
    task = partial(run_trial, train=TRAIN, validation=VALIDATION, seed=0)
    task = pickle.loads(pickle.dumps(task))  # as it travels to a worker
    quick = {"epochs": 1, "depth": 1}
    slow, good = (task(SMALL.model_copy(update=quick | {"learning_rate": r})) for r in (1e-6, 0.02))
    diverged = Trial(settings=SMALL, history={"validation_loss": [math.nan]})
    resumed = [Trial.model_validate_json(t.model_dump_json()) for t in (diverged, slow, good)]
    assert best_trial(resumed) == good


@pytest.mark.parametrize(
    "bad",
    [{"depth": 0}, {"width": 1e9}, {"learning_rate": math.nan}, {"schedule": "step"}, {"widht": 3}],
)
def test_bad_settings_are_refused_by_name(bad):
    with pytest.raises(ValidationError, match=next(iter(bad))):
        Settings(**bad)
