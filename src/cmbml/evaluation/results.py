"""What the evaluation of one survey found: small arrays, whatever the number of skies."""

from dataclasses import dataclass, field

from cmbml.arrays import Array

Arrays = dict[str, Array]

ESTIMATORS = ("master", "linear", "spectrum_net", "qml", "map_net", "wiener", "gibbs")
LIMIT = "wiener"


@dataclass(frozen=True)
class Result:
    """One estimator on the test skies of one survey.

    Attributes
    ----------
    scores
        Single numbers, unbinned: the estimator's entry in the metrics file.
    by_ell
        `score_by_ell` for each multipole, with the response to each changed spectrum and, for a
        network, the parts of its uncertainty.
    binned
        `ensemble_statistics` in the paper's bins.
    on_prior
        `score_by_ell` on skies of the network's prior, if it has one.
    """

    scores: dict[str, float]
    by_ell: Arrays
    binned: Arrays
    on_prior: Arrays = field(default_factory=dict)


@dataclass(frozen=True)
class RealSky:
    """The embedded WMAP map as estimated by each method, and why any method refused it."""

    chi2_dof: float
    estimates: dict[str, Arrays] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class SurveyFacts:
    """What the report says about a survey.

    Attributes
    ----------
    noiseless
        Neither noise nor sky above the modelled multipoles reaches the data. The mask then hides
        next to nothing from `wiener`, whose error is no measure of what real data allow.
    mask
        For display: RING, at the survey's Nside or a lower one.
    """

    name: str
    stand_in: bool
    nside: int
    f_sky: float
    sky_lmax: int
    noise_uk_arcmin: float
    noiseless: bool
    mask: Array
    ell: Array
    theory_dl: Array

    @property
    def title(self) -> str:
        """The name to print, which owns up to a stand-in mask."""
        return f"{self.name} (stand-in mask)" if self.stand_in else self.name


@dataclass(frozen=True)
class NetworkFacts:
    """The survey's network: its name, the widths from input to output, and its extras."""

    name: str
    widths: Array
    linear_path: bool
    passes: int


@dataclass(frozen=True)
class Evaluation:
    """Every estimator of one survey on the same skies.

    Attributes
    ----------
    truth
        `ensemble_statistics` of the skies' own spectra, in the paper's bins.
    refusals
        The reason given by each estimator that cannot work on this survey.
    illustration
        One sky on its way from map to masked spectrum.
    """

    survey: SurveyFacts
    network: NetworkFacts
    n_skies: int
    response_change: float
    truth: Arrays
    illustration: Arrays
    results: dict[str, Result]
    refusals: dict[str, str] = field(default_factory=dict)
    real_sky: RealSky | None = None

    @property
    def net(self) -> Result:
        """The network's result."""
        return self.results[self.network.name]

    def flatters(self, estimator: str) -> bool:
        """Whether the estimator's scores owe more to the lack of noise than to the method."""
        return self.survey.noiseless and estimator == LIMIT
