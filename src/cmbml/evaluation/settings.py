"""The settings of the evaluation."""

from pydantic import BaseModel, ConfigDict, Field


class EvaluateSettings(BaseModel):
    """The `evaluate` block of `params.yaml`."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    bin_start: int = Field(21, ge=2)
    bin_width: int = Field(2, ge=1)
    response_skies: int = Field(500, ge=2, le=1_000_000)
    response_change: float = Field(0.3, gt=0, lt=1)
