"""The types of the blocks of `params.yaml` that describe skies and surveys."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

Network = Literal["spectrum_net", "map_net"]
Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True)]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$", max_length=40)]
File = Annotated[Path, Field(strict=False)]


class Section(BaseModel):
    """A block that refuses unknown keys, and values of another type than the stated one."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class CosmologyParams(Section):
    """The six parameters of ΛCDM, within ranges that CAMB solves."""

    ombh2: float = Field(ge=0.005, le=0.1)
    omch2: float = Field(ge=0.001, le=0.99)
    h: float = Field(ge=0.2, le=1.5)
    tau: float = Field(ge=0.01, le=0.4)
    ns: float = Field(ge=0.5, le=1.5)
    ln_10_10_as: float = Field(ge=1, le=5)


class MaskParams(Section):
    """Where the paper's two masks come from, and the resolution at which they are rounded."""

    source: Literal["stand_in", "official"]
    nside: Literal[8, 16, 32, 64, 128, 256, 512]


class SetupParams(Section):
    """How a survey sees the sky. `make_survey` has the limits, and the defaults for None."""

    mask: File
    mask_field: str | None = None
    nside: int
    fwhm_arcmin: float = Field(ge=0)
    noise_uk_arcmin: float = Field(0, ge=0)
    lmax: int | None = None
    sky_lmax: int | None = None


class SkyCounts(Section):
    """The number of skies in each split."""

    train: int = Field(ge=1000, le=10_000_000)
    validation: int = Field(ge=20, le=1_000_000)
    test: int = Field(ge=20, le=1_000_000)


class PriorParams(Section):
    """The spread of ln C_ℓ among training skies: for all ℓ together, and for each on its own."""

    amplitude_sigma: float = Field(gt=0, le=1)
    multipole_sigma: float = Field(gt=0, le=2)
