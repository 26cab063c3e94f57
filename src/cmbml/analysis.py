"""One survey's set-up and estimator, applied to any number of maps, each of which is checked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cmbml import __version__
from cmbml.arrays import Array
from cmbml.batches import Maps, MaskProbe, batches, to_ring
from cmbml.conventions import is_missing, unit_scale
from cmbml.errors import InputError
from cmbml.estimators.base import Estimator, make_bins
from cmbml.estimators.goodness import Goodness, goodness_of_fit
from cmbml.result import Result, concatenate
from cmbml.sky.observation import Observation, observe
from cmbml.sky.setup import Setup

if TYPE_CHECKING:
    from cmbml.estimators.networks import TrainedModel

WAY_OUT = "a model serves only its own survey; for any other, use --method qml"

_MAPS_AT_ONCE = 512  # enough for the filter's matrix products to run at full speed
_LARGEST_MONOPOLE = 1e9  # the CMB's own, in µK, is a hundredth of this


class MissingPixelsError(InputError):
    """A map lacks pixels that the mask keeps."""


class _RefusalError(Exception):
    """Carries a map's index and the cause up to where the map's name is known."""

    def __init__(self, index: int, cause: str, kind: type[InputError] = InputError) -> None:
        self.index, self.cause, self.kind = index, cause, kind


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """Keeps a set-up in memory, to estimate batch after batch. `cmbml.prepare` makes one."""

    setup: Setup
    estimator: Estimator
    nest: bool = False
    provenance: dict[str, Any] = field(default_factory=dict)
    model: "TrainedModel | None" = None

    @classmethod
    def of_model(cls, model: "TrainedModel", bin_width: int = 1) -> "Analysis":
        """Return the analysis that applies a trained model to maps of its own survey."""
        bins = make_bins(model.setup.survey.lmax, bin_width)
        return cls(model.setup, model.binned(bins), model=model)

    def estimate(
        self,
        maps: Maps,
        *,
        unit: str = "uK",
        nest: bool | None = None,
        already_masked: bool = False,
        names: Sequence[str] | None = None,
    ) -> Result:
        """Estimate each map's spectrum. The arguments are those of `cmbml.estimate`.

        `nest` defaults to the mask's ordering. The mask is fixed by now, so a map that lacks
        pixels in the kept sky is refused.
        """
        stream = self._coefficients(maps, self.nest if nest is None else nest, already_masked)
        scale = unit_scale(unit)
        parts, fits, done = [], [], 0
        try:
            for coefficients in _gathered(stream):
                coefficients *= scale
                observation = Observation(self.setup, coefficients)
                fits.append(self._checked_fit(observation, done))
                parts.append(self.estimator.estimate(observation))
                done += len(observation)
        except _RefusalError as refusal:
            name = names[refusal.index] if names else f"map {refusal.index}"
            raise refusal.kind(f"{name}: {refusal.cause}") from None
        return Result(
            **vars(concatenate(parts)),
            chi2_dof=np.concatenate([fit.chi2_dof for fit in fits]),
            trend=np.concatenate([fit.trend for fit in fits]),
            names=names or range(done),
            survey=self.setup.survey,
            provenance=self._description | {"already_masked": already_masked} | self.provenance,
        )

    @cached_property
    def _probe(self) -> MaskProbe:
        return MaskProbe(self.setup.survey.mask)

    @cached_property
    def _description(self) -> dict[str, Any]:
        survey = self.setup.survey
        return {
            "software": f"cmbml {__version__}",
            "method": self.estimator.name,
            "nside": survey.nside,
            "lmax": survey.lmax,
            "f_sky": float(survey.f_sky),
            "noise_uk_arcmin": survey.noise_uk_arcmin,
            "transfer": survey.transfer[: survey.lmax + 1].tolist(),
            "survey_sha256": survey.key,
        }

    def _coefficients(self, maps: Maps, nest: bool, already_masked: bool) -> Iterator[Array]:
        """Yield the masked maps' coefficients, in the maps' own unit."""
        mask, done = self.setup.survey.mask, 0
        for given in batches(maps):
            if given.shape[1] != len(mask):
                nside = self.setup.survey.nside
                cause = f"it has {given.shape[1]} pixels, not the {len(mask)} of Nside {nside}"
                raise self._refusal(done, cause)
            batch = to_ring(given) if nest else given
            with np.errstate(all="ignore"):  # missing pixels are found below
                if already_masked:
                    batch = np.divide(batch, mask, out=np.ones(batch.shape), where=mask > 0)
                coefficients = observe(self.setup, batch).coefficients
                fault = self._probe.fault(batch)
            # A missing pixel spoils the monopole, which spares a search through every map.
            for index in np.flatnonzero(~(np.abs(coefficients[:, 0]) < _LARGEST_MONOPOLE)):
                if count := np.count_nonzero(is_missing(batch[index]) & (mask > 0)):
                    cause = f"{count} of the pixels that the mask keeps are missing (NaN or UNSEEN)"
                    raise self._refusal(done + int(index), cause, MissingPixelsError)
            if fault:
                raise self._refusal(done + fault[0], fault[1])
            done += len(batch)
            yield coefficients

    def _checked_fit(self, observation: Observation, done: int) -> Goodness:
        with np.errstate(all="ignore"):
            fit = goodness_of_fit(observation)
        if not fit.fits.all():
            index = int(np.argmin(fit.fits))
            raise self._refusal(done + index, str(fit.refusal(index)))
        if self.model:
            for index, cause in enumerate(self.model.refusal(observation), done):
                if cause:
                    raise _RefusalError(index, cause)
        return fit

    def _refusal(
        self, index: int, cause: str, kind: type[InputError] = InputError
    ) -> _RefusalError:
        return _RefusalError(index, f"{cause} ({WAY_OUT})" if self.model else cause, kind)


def _gathered(stream: Iterator[Array]) -> Iterator[Array]:
    """Join the coefficients of large maps, which come a few at a time."""
    pending: list[Array] = []
    for coefficients in stream:
        pending.append(coefficients)
        if sum(map(len, pending)) >= _MAPS_AT_ONCE:
            yield np.concatenate(pending) if len(pending) > 1 else coefficients
            pending = []
    if pending:
        yield np.concatenate(pending)
