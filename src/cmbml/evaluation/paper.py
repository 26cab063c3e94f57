"""What the counterparts of the paper's figures show: binned statistics and example skies."""

import healpy as hp
import numpy as np

from cmbml.arrays import Array
from cmbml.estimators.base import Bins, cosmic_variance, make_bins
from cmbml.evaluation.results import Arrays
from cmbml.sky.harmonics import FIRST_SKY_MODE
from cmbml.sky.observation import Observation
from cmbml.sky.simulate import Skies
from cmbml.sky.survey import Survey
from cmbml.sky.theory import to_dl


def theory_and_cv(survey: Survey) -> tuple[Array, Array]:
    """Return the theory's D_ℓ and its cosmic standard deviation in µK², for ℓ = 2..lmax."""
    variance = cosmic_variance(survey, make_bins(survey.lmax))
    return to_dl(survey.theory)[survey.ell], np.sqrt(variance)


def describe_bins(survey: Survey, bins: Bins) -> Arrays:
    """Return the bins' centres and edges, and the theory and its CV in them, in µK²."""
    return {
        "ell": bins.ell,
        "edges": np.append(bins.lo, survey.lmax + 1) - 0.5,
        "theory": _averaging(survey, bins) @ theory_and_cv(survey)[0],
        "cv": np.sqrt(cosmic_variance(survey, bins)),
    }


def binned_statistics(survey: Survey, bins: Bins, by_ell: Arrays, n_skies: int) -> Arrays:
    """Bin unbinned estimates after the fact, as the paper does, given their `Tally.by_ell`.

    Returns
    -------
    dict
        In µK², the estimates' "mean" and "covariance", and the mean "difference" of truth minus
        estimate with its standard error, "difference_sem".
    """
    theory, cv = theory_and_cv(survey)
    average = _averaging(survey, bins)
    from_cv = average * cv
    residual_variance = np.diag(from_cv @ by_ell["residual_covariance_cv"] @ from_cv.T)
    return {
        "mean": average @ theory + from_cv @ by_ell["mean_cv"],
        "covariance": from_cv @ by_ell["covariance_cv"] @ from_cv.T,
        "difference": -from_cv @ by_ell["bias_cv"],
        "difference_sem": np.sqrt(residual_variance.clip(0) / n_skies),
    }


def binned_examples(survey: Survey, bins: Bins, cl: Array, dl: Array, dl_err: Array) -> Arrays:
    """Bin a few skies' true spectra `cl`, and predictions whose errors are independent."""
    average = _averaging(survey, bins).T
    return {
        "truth": to_dl(cl)[:, survey.ell] @ average,
        "dl": dl @ average,
        "dl_err": np.sqrt(dl_err**2 @ average**2),
    }


def first_sky(skies: Skies, observation: Observation, nside: int) -> Arrays:
    """Return the first sky as a noiseless RING map in µK, and its whole and masked D_ℓ.

    As in the paper, the masked spectrum is divided by the square of the beam and pixel window. It
    is given for the multipoles at which the survey has a sky.
    """
    survey = observation.setup.survey
    modes = np.pad(skies.modes[0].astype(float), (FIRST_SKY_MODE, 0))
    ell, m = hp.Alm.getlm(survey.l_top)
    sine = ell**2 + 2 * m
    alm = np.where(m == 0, modes[sine], (modes[sine - 1] - 1j * modes[sine]) / np.sqrt(2))
    alm *= (survey.transfer * np.sqrt(survey.theory))[ell]
    seen = np.arange(2, survey.l_top + 1)
    return {
        "map": hp.alm2map(alm, nside),
        "dl": to_dl(skies.cl[0])[survey.ell],
        "pseudo_ell": seen,
        "pseudo_dl": to_dl(observation.pseudo_cl[0])[seen] / survey.transfer[seen] ** 2,
    }


def _averaging(survey: Survey, bins: Bins) -> Array:
    return bins.matrix(survey.lmax)[:, survey.ell]
