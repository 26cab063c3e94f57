"""One survey's set-up and estimator, applied to any number of maps, each of which is checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cmbml import __version__
from cmbml.arrays import Array
from cmbml.batches import Maps, batches, to_ring
from cmbml.conventions import is_missing, unit_scale
from cmbml.errors import InputError
from cmbml.estimators.base import Estimate, Estimator, make_bins
from cmbml.estimators.gibbs import Gibbs
from cmbml.estimators.goodness import Goodness, goodness_of_fit
from cmbml.mask_probe import MaskProbe
from cmbml.result import Result, concatenate
from cmbml.sky.observation import Observation, observe
from cmbml.sky.setup import Setup
from cmbml.sky.theory import unlike_the_cmb
from cmbml.sky.transform import FEWEST_FOR_PRODUCTS
from cmbml.threads import map_threads, thread_count

if TYPE_CHECKING:
    from cmbml.estimators.networks import TrainedModel

WAY_OUT = "a model serves only its own survey, so for any other use --method qml"

_LARGEST_MONOPOLE = 1e9  # the CMB's own, in µK, is a hundredth of this


class MissingPixelsError(InputError):
    """A map lacks pixels that the mask keeps."""


@dataclass(frozen=True)
class _Share:
    """One thread's maps, and where they stand among all, so that an error can name its map."""

    maps: Array
    names: Sequence[str] | None
    start: int

    def name(self, index: int) -> str:
        number = self.start + index
        return self.names[number] if self.names and number < len(self.names) else f"map {number}"


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """Keeps a set-up in memory, to estimate batch after batch. `cmbml.prepare` makes one.

    `peak_weight` is the largest weight of the user's mask, which the survey's has as 1.
    """

    setup: Setup
    estimator: Estimator
    nest: bool = False
    provenance: dict[str, Any] = field(default_factory=dict)
    model: "TrainedModel | None" = None
    peak_weight: float | None = None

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
        nest = self.nest if nest is None else nest
        names = None if names is None else [str(name) for name in names]
        weights = self._applied_weights() if already_masked else None
        run = partial(self._estimate_share, unit_scale(unit), nest, weights)
        found: list[tuple[Estimate, Goodness]] = []
        done = 0
        for batch in batches(maps):
            shares = []
            for share in np.array_split(batch, self._share_count(len(batch))):
                shares.append(_Share(share, names, done))
                done += len(share)
            found += map_threads(run, shares)
        parts, fits = zip(*found, strict=True)
        if names and len(names) != done:
            raise InputError(f"there are {len(names)} names for {done} maps")
        return Result(
            **vars(concatenate(parts)),
            chi2_dof=np.concatenate([fit.chi2_dof for fit in fits]),
            trend=np.concatenate([fit.trend for fit in fits]),
            names=names or range(done),
            survey=self.setup.survey,
            provenance=self._description
            | {"already_masked": weights is not None}
            | self.provenance,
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

    def _applied_weights(self) -> Array:
        survey = self.setup.survey
        if self.peak_weight is None and not survey.is_binary:
            raise InputError("--already-masked needs the --mask that the maps were multiplied by")
        return survey.mask * (self.peak_weight or 1)

    def _share_count(self, maps: int) -> int:
        if isinstance(self.estimator, Gibbs):  # it has threads of its own, and seeds for each
            return 1
        return max(1, min(thread_count(), maps // FEWEST_FOR_PRODUCTS))

    def _estimate_share(
        self, scale: float, nest: bool, weights: Array | None, share: _Share
    ) -> tuple[Estimate, Goodness]:
        survey = self.setup.survey
        if share.maps.shape[1] != len(survey.mask):
            raise InputError(
                f"{share.name(0)}: it has {share.maps.shape[1]} pixels, not the {len(survey.mask)} "
                f"of Nside {survey.nside}{self._way_out}"
            )
        with np.errstate(all="ignore"):  # missing pixels and wild values are refused by name
            ring = to_ring(share.maps) if nest else share.maps
            if weights is not None:
                if fault := self._probe.unweighted(ring):
                    raise InputError(f"{share.name(fault[0])}: {fault[1]}")
                ring = ring / weights  # cut pixels become NaN, which the transform ignores
            observation = self._observe(ring, share).scaled(scale)
            fit = self._checked_fit(observation, share)
        return self.estimator.estimate(observation), fit

    def _observe(self, batch: Array, share: _Share) -> Observation:
        observation = observe(self.setup, batch)
        # A missing pixel spoils the monopole, which spares a search through every map.
        spoiled = ~(np.abs(observation.coefficients[:, 0]) < _LARGEST_MONOPOLE)
        for index in np.flatnonzero(spoiled).tolist():
            if count := np.count_nonzero(is_missing(batch[index]) & (self.setup.survey.mask > 0)):
                raise MissingPixelsError(
                    f"{share.name(index)}: {count} of the pixels that the mask keeps are missing "
                    f"(NaN or UNSEEN){self._way_out or '; cut them with the mask'}"
                )
        if fault := self._probe.fault(batch):
            raise InputError(f"{share.name(fault[0])}: {fault[1]}{self._way_out}")
        return observation

    def _checked_fit(self, observation: Observation, share: _Share) -> Goodness:
        fit = goodness_of_fit(observation)
        if not fit.fits.all():
            index = int(np.argmin(fit.fits))
            if ratio := unlike_the_cmb(self.setup.survey.theory):
                raise InputError(
                    f"{share.name(index)}: the map does not fit the theory, which is {ratio:.2g} "
                    "times the CMB's spectrum: give it as C_ℓ in µK², from ℓ = 0"
                )
            raise InputError(f"{share.name(index)}: {fit.refusal(index)}{self._way_out}")
        for index, cause in enumerate(self.model.refusal(observation) if self.model else ()):
            if cause:
                raise InputError(f"{share.name(index)}: {cause}")
        return fit

    @property
    def _way_out(self) -> str:
        return f"; {WAY_OUT}" if self.model else ""
