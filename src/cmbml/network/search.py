"""The grid search: its points, the trial of one point, and the choice among them."""

import math
from collections.abc import Iterable
from itertools import product

from pydantic import BaseModel, ConfigDict, Field

from cmbml.network.examples import Examples
from cmbml.network.settings import (
    PAPER,
    Depth,
    Epochs,
    LearningRate,
    LengthScale,
    Schedule,
    Settings,
    Width,
)

_AXES = ("depth", "width", "length_scale", "learning_rate", "schedule")


class Grid(BaseModel):
    """The values to combine, and the budget of each point: `epochs` over `skies` training skies."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    depth: tuple[Depth, ...] = Field((1, 2), min_length=1)
    width: tuple[Width, ...] = Field((256, 1024), min_length=1)
    length_scale: tuple[LengthScale, ...] = Field((0.1,), min_length=1)
    learning_rate: tuple[LearningRate, ...] = Field((1e-3, 3e-3), min_length=1)
    schedule: tuple[Schedule, ...] = Field(("cosine",), min_length=1)
    paper_recipe: bool = True
    skies: int = Field(50_000, ge=100, strict=True)
    epochs: Epochs = 1

    def points(self, base: Settings) -> dict[str, Settings]:
        """Return each point's settings by name. Those that the grid does not vary are `base`'s."""
        points = {"paper": PAPER} if self.paper_recipe else {}
        for values in product(*(getattr(self, axis) for axis in _AXES)):
            name = "{}x{}-scale{}-rate{}-{}".format(*values)
            points[name] = base.model_copy(update=dict(zip(_AXES, values, strict=True)))
        budget = {"epochs": self.epochs}
        return {name: point.model_copy(update=budget) for name, point in points.items()}


class Trial(BaseModel):
    """One point's settings, and its curves by epoch."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    settings: Settings
    history: dict[str, list[float]]

    @property
    def validation_loss(self) -> float:
        """Equation 18 on the validation skies after the last epoch; infinite if it diverged."""
        loss = self.history["validation_loss"][-1]
        return loss if math.isfinite(loss) else math.inf


def run_trial(settings: Settings, *, train: Examples, validation: Examples, seed: int) -> Trial:
    """Train one point. With the keywords bound by `functools.partial`, this is a picklable task."""
    from cmbml.network.training import train_network

    _, history = train_network(train, validation, settings, seed)
    return Trial(settings=settings, history=history)


def best_trial(trials: Iterable[Trial]) -> Trial:
    """Return the trial with the lowest validation loss."""
    return min(trials, key=lambda trial: trial.validation_loss)
