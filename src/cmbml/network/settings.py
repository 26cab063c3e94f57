"""The settings of one network and of its training."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal["spectrum_net", "map_net"]
Depth = Annotated[int, Field(ge=1, le=8, strict=True)]
Width = Annotated[int, Field(ge=1, le=4096, strict=True)]
LengthScale = Annotated[float, Field(gt=0, le=100, strict=True)]
LearningRate = Annotated[float, Field(gt=0, le=1, strict=True)]
Schedule = Literal["constant", "cosine"]
Epochs = Annotated[int, Field(ge=1, le=1000, strict=True)]

HEADS = ("mean", "log_variance")
TEMPERATURE = 0.1
"""How softly Concrete dropout drops a unit (Gal, Hron and Kendall 2017)."""


class Settings(BaseModel):
    """How a network is built, trained and sampled. The defaults are `spectrum_net`'s.

    Attributes
    ----------
    depth, width
        The number of hidden layers, and of ReLU units in each.
    length_scale
        The prior length scale of Concrete dropout, which sets the weight decay.
    initial_dropout
        The dropout rate from which each layer's own is learned.
    learning_rate, schedule
        Adam's rate, and whether it stays there or falls to zero along a cosine.
    epochs, batch_size
        Passes over the training skies, and skies in each step.
    whiten
        Decorrelate the inputs, as well as giving them zero mean and unit variance.
    linear_path
        Add a linear map from inputs to outputs, which starts at the least-squares solution.
    calibrate
        Scale each output's error so that its intervals cover the validation skies as they claim.
    passes
        Dropout passes in a prediction.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    depth: Depth = 2
    width: Width = 1024
    length_scale: LengthScale = 0.1
    initial_dropout: float = Field(default=0.1, gt=0, lt=1, strict=True)
    learning_rate: LearningRate = 1e-3
    schedule: Schedule = "cosine"
    epochs: Epochs = 3
    batch_size: int = Field(default=256, ge=1, le=65536, strict=True)
    whiten: bool = True
    linear_path: bool = True
    calibrate: bool = False
    passes: int = Field(default=200, ge=2, le=10_000, strict=True)


PAPER = Settings(schedule="constant", whiten=False, linear_path=False)
"""Chanda and Saha's section 6, which leaves the batch size and the number of epochs open."""

MAP_NET = Settings(width=256, learning_rate=3e-3, epochs=4, calibrate=True, passes=16)
"""What `cmbml fit` trains."""
