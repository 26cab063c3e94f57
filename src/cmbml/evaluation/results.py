"""What the evaluation of one survey found: small arrays, whatever the number of skies."""

from dataclasses import dataclass, field

import numpy as np

from cmbml.arrays import Array
from cmbml.estimators.base import Estimate

Arrays = dict[str, Array]

ESTIMATORS = ("master", "linear", "spectrum_net", "qml", "map_net", "wiener", "gibbs")
LIMIT = "wiener"
LOW_QUADRUPOLE = 0.2  # about what the real sky has, relative to the theory


@dataclass(frozen=True, eq=False)
class Result:
    """One estimator on the test skies of one survey.

    Attributes
    ----------
    scores
        Single numbers, unbinned: the estimator's entry in the metrics file.
    by_ell
        `Tally.by_ell` for each multipole, with the response to each changed spectrum and, for a
        network, the parts of its uncertainty.
    binned
        `binned_statistics` in the paper's bins.
    on_prior
        `Tally.by_ell` on skies of the network's prior, if it has one.
    """

    scores: dict[str, float]
    by_ell: Arrays
    binned: Arrays
    on_prior: Arrays = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class RealSky:
    """The embedded WMAP map as estimated by each method, and why any method refused it."""

    chi2_dof: float
    estimates: dict[str, Estimate] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class SurveyFacts:
    """What the report says about a survey.

    Attributes
    ----------
    is_ideal
        Neither noise nor sky above the modelled multipoles reaches the data. The mask then hides
        next to nothing from `wiener`, whose error is no measure of what real data allow.
    mask
        For display: RING, at the survey's Nside or a lower one.
    transfer
        Beam times pixel window, up to the sky's band limit.
    ell, theory_dl, cv_dl
        The multipoles, the theory, and its cosmic standard deviation in µK².
    """

    name: str
    stand_in: bool
    nside: int
    f_sky: float
    sky_lmax: int
    noise_uk_arcmin: float
    is_ideal: bool
    mask: Array
    transfer: Array
    ell: Array
    theory_dl: Array
    cv_dl: Array

    @property
    def title(self) -> str:
        """The name to print, which owns up to a stand-in mask."""
        return f"{self.name} (stand-in mask)" if self.stand_in else self.name

    def differs_only_in_mask(self, other: "SurveyFacts") -> bool:
        """Return whether two surveys have the same beam, noise and band limits."""
        shared = ("transfer", "noise_uk_arcmin", "ell")
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in shared)


@dataclass(frozen=True, eq=False)
class NetworkFacts:
    """The survey's network: its name, the widths from input to output, and its extras."""

    name: str
    widths: Array
    linear_path: bool
    passes: int


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Every estimator of one survey on the same skies.

    Attributes
    ----------
    truth
        `binned_statistics` of the skies' own spectra, with `describe_bins`.
    examples, first_sky
        The results of `binned_examples` and `first_sky`.
    refusals
        The reason given by each estimator that cannot work on this survey.
    """

    survey: SurveyFacts
    network: NetworkFacts
    n_skies: int
    response_change: float
    truth: Arrays
    examples: Arrays
    first_sky: Arrays
    results: dict[str, Result]
    refusals: dict[str, str] = field(default_factory=dict)
    real_sky: RealSky | None = None

    @property
    def net(self) -> Result:
        """The network's result."""
        return self.results[self.network.name]

    @property
    def fair_results(self) -> dict[str, Result]:
        """The results, less the limit on an ideal survey, where it flatters."""
        flattered = LIMIT if self.survey.is_ideal else None
        return {name: result for name, result in self.results.items() if name != flattered}
