"""A data set, reduced to the small table that the gate judges."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from cmbml.arrays import Array
from cmbml.estimators.map_features import baseline_log_cl
from cmbml.files.datasets import Family, Manifest, Spectra
from cmbml.sky.prior import Prior
from cmbml.sky.setup import Setup
from cmbml.validation import statistics

CHECKS = {
    "mean": "the mean of the full-sky spectra equals the theory",
    "variance": "the scatter of the full-sky spectra equals cosmic variance",
    "masked_power": "the mean of the masked spectra equals the coupling matrix's prediction",
    "prior_mean": "the skies' theories centre on the reference spectrum",
    "prior_variance": "the skies' theories scatter as the prior says",
    "filtered_power": "the filtered maps' spectra follow the skies' own, where these are measured",
    "overlap": "no sky appears twice, within a split or across splits",
}

_FIRST_GUESS_BIAS = 0.15  # in ln Ĉ_ℓ, before what the prior's width adds

Finding = tuple[str, Array, Array]  # a check, its multipoles, and its value at each


def summarise(
    manifest: Manifest,
    load: Callable[[str, Family], Spectra],
    setup: Setup,
    expected_pseudo_cl: Array,
) -> pd.DataFrame:
    """Return a row for each family, split, check and ℓ. `load` reads one split at a time.

    The column "value" is a deviation in σ or, for "overlap", a number of repeated skies.
    """
    parts = []
    for family in manifest.widths:
        fingerprints = np.empty(0, np.uint64)
        for split in manifest.counts:
            skies = load(split, family)
            if family == "prior" and manifest.prior:
                findings = list(_prior_findings(skies, setup, manifest.prior))
            else:
                findings = list(_fixed_findings(skies, setup, expected_pseudo_cl))
            repeats, fingerprints = _repeats(skies["cl"], fingerprints)
            findings.append(("overlap", np.array([None]), np.array([repeats])))
            labels = {"family": family, "split": split}
            parts += [
                pd.DataFrame({"check": check, **labels, "ell": ell, "value": value})
                for check, ell, value in findings
            ]
    return pd.concat(parts, ignore_index=True)


def _full_sky_findings(ratio: Array, ell: Array) -> Iterator[Finding]:
    yield "mean", ell, statistics.mean_deviation(ratio, ell)
    yield "variance", ell, statistics.variance_deviation(ratio, ell)


def _fixed_findings(skies: Spectra, setup: Setup, expected: Array) -> Iterator[Finding]:
    ell = setup.survey.ell
    yield from _full_sky_findings(skies["cl"][:, 2:] / setup.survey.theory[ell], ell)
    masked = statistics.masked_power_deviation(skies["pseudo_cl"], expected)
    yield "masked_power", np.arange(len(expected)), masked


def _prior_findings(skies: Spectra, setup: Setup, prior: Prior) -> Iterator[Finding]:
    ell = setup.survey.ell
    cl, theory = skies["cl"][:, 2:], skies["theory"][:, 2:]
    yield from _full_sky_findings(cl / theory, ell)

    variance = prior.amplitude_sigma**2 + prior.multipole_sigma**2
    normal = np.log(theory / setup.survey.theory[ell]) / np.sqrt(variance)
    yield "prior_mean", ell, statistics.centre_deviation(normal)
    yield "prior_variance", ell, statistics.spread_deviation(normal)

    measured = setup.optimal.mean[: len(ell)] > ell + 0.5  # more than half of the 2ℓ+1 modes
    residual = (baseline_log_cl(skies["features"], setup.survey) - np.log(cl))[:, measured]
    allowed = _FIRST_GUESS_BIAS + variance / 2
    yield "filtered_power", ell[measured], statistics.excess_deviation(residual, allowed)


def _repeats(cl: Array, earlier: Array) -> tuple[int, Array]:
    """Return how many of these skies have been seen before, and the fingerprints of all so far."""
    own = pd.util.hash_pandas_object(pd.DataFrame(cl, copy=False), index=False).to_numpy()
    distinct = pd.unique(np.concatenate([earlier, own]))
    return len(earlier) + len(own) - len(distinct), distinct
