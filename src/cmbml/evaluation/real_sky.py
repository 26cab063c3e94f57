"""The embedded WMAP map, estimated for a survey that describes it."""

from collections.abc import Sequence

import numpy as np

from cmbml.errors import InputError
from cmbml.estimators.base import Estimator
from cmbml.estimators.gibbs import Gibbs
from cmbml.estimators.goodness import goodness_of_fit
from cmbml.estimators.networks import TrainedModel
from cmbml.evaluation.results import RealSky
from cmbml.sky.embedded import WMAP_FWHM_ARCMIN, kq85_mask, wmap_v_map
from cmbml.sky.observation import observe
from cmbml.sky.survey import Survey, make_survey


def describes_wmap(survey: Survey) -> bool:
    """Return whether a survey has the embedded map's pixels, mask and beam."""
    if not np.array_equal(survey.mask, kq85_mask()):
        return False
    wmap = make_survey(
        survey.mask, fwhm_arcmin=WMAP_FWHM_ARCMIN, lmax=survey.lmax, sky_lmax=survey.sky_lmax
    )
    return np.allclose(survey.transfer, wmap.transfer)


def estimate_wmap(model: TrainedModel, estimators: Sequence[Estimator]) -> RealSky:
    """Estimate the map with `estimators`, which include `model`, and with `gibbs`.

    What would refuse a user's map refuses this one: the goodness of fit, the network's training
    range, and the sampler's convergence check.
    """
    observation = observe(model.setup, wmap_v_map()[None])
    goodness = goodness_of_fit(observation)
    result = RealSky(float(goodness.chi2_dof[0]))
    if reason := goodness.refusal(0):
        result.refusals["every estimator"] = reason
        return result
    for estimator in (*estimators, Gibbs(model.setup, prior=model.prior)):
        try:
            if estimator is model and (reason := model.refusal(observation)[0]):
                raise InputError(reason)
            result.estimates[estimator.name] = estimator.estimate(observation)
        except InputError as error:
            result.refusals[estimator.name] = str(error)
    return result
