"""The kinds of experiment under `quadratic` in `params.yaml`, and what each returns."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from cmbml.arrays import Array
from cmbml.quadratic.description import FieldDescription, Warp
from cmbml.quadratic.estimator import check_band
from cmbml.quadratic.grid import Grid
from cmbml.quadratic.lensing import Instrument
from cmbml.quadratic.settings import NonNegative, Positive, Settings
from cmbml.quadratic.spectra import LMAX

Kind = Literal["lensing", "orders", "field", "twin"]
SCORED_MULTIPOLES = (40, 500)
_MIN_SIDE_ARCMIN = 120


class Outcome(NamedTuple):
    """An experiment's scores, and the arrays that its figures show."""

    scores: dict[str, float]
    arrays: dict[str, Array]


class _Sky(Settings):
    kind: Kind
    pixels: Annotated[int, Field(strict=True)]
    pixel_arcmin: Positive
    noise_uk_arcmin: NonNegative
    fwhm_arcmin: NonNegative
    lmin: NonNegative
    lmax: Annotated[float, Field(ge=SCORED_MULTIPOLES[1], le=LMAX)]

    @property
    def instrument(self) -> Instrument:
        """The pixels, noise and beam."""
        return Instrument(self.pixel_arcmin, self.noise_uk_arcmin, self.fwhm_arcmin)

    @property
    def grid(self) -> Grid:
        """The square, periodic patch."""
        return self.instrument.grid((self.pixels, self.pixels))

    @model_validator(mode="after")
    def _check_patch(self) -> Self:
        check_band(self.grid, self.lmin, self.lmax, self.lmax)
        if self.pixels * self.pixel_arcmin < _MIN_SIDE_ARCMIN:
            raise ValueError(f"the patch must be at least {_MIN_SIDE_ARCMIN} arcminutes wide")
        return self


class LensingExperiment(_Sky):
    """One lensed sky, and its reconstruction."""


class OrdersExperiment(_Sky):
    """`draws` skies that one potential lenses to all orders, and to first and second order."""

    draws: Annotated[int, Field(ge=2, le=1000, strict=True)]


class _Described(Settings):
    kind: Kind
    model: FieldDescription
    modes: Annotated[int, Field(ge=1, le=1000, strict=True)]

    @property
    def grid(self) -> Grid:
        """The field's pixels."""
        return self.model.grid(self.model.shape or ())

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        first, *others = self.model.potentials
        if others or first.prior is None or self.model.shape is None:
            raise ValueError("the model needs a shape, and one potential with a prior")
        if self.modes * self.grid.fundamental[0] > self.model.band(self.grid)[2]:
            raise ValueError(f"mode {self.modes} is past the model's lmax; lower modes")
        return self


class FieldExperiment(_Described):
    """`draws` fields that share one potential, whose lowest `modes` are scored."""

    draws: Annotated[int, Field(ge=1, le=10_000, strict=True)]


class TwinExperiment(_Described):
    """The noise and bias of a 1-d warp's lowest `modes`, beside those of ``g = |k|``."""

    @model_validator(mode="after")
    def _check_warp(self) -> Self:
        if self.grid.ndim != 1 or not isinstance(self.model.potentials[0].modulation, Warp):
            raise ValueError("the model must be a warp in one dimension")
        return self


Experiment = LensingExperiment | OrdersExperiment | FieldExperiment | TwinExperiment
KINDS: dict[Kind, type[Experiment]] = {
    "lensing": LensingExperiment,
    "orders": OrdersExperiment,
    "field": FieldExperiment,
    "twin": TwinExperiment,
}
