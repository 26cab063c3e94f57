"""What `map_net` sees: spectra of the optimally filtered map."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from cmbml.arrays import Array
from cmbml.sky.harmonics import mode_ell, power
from cmbml.sky.linear_model import LinearModel
from cmbml.sky.observation import Filtered
from cmbml.sky.prior import Prior
from cmbml.sky.refilter import refilter
from cmbml.sky.setup import Setup
from cmbml.sky.simulate import Block, Simulator
from cmbml.sky.survey import Survey

_SECOND_PASS_STEPS = 2
_SHRINKAGE_MODES = 8  # the pull towards the overall amplitude, counted as measured modes
_SMALLEST = 1e-6


def map_features(filtered: Filtered) -> Array:
    """Return float32 features of each sky, with shape (n, 2 (l_top - 1) + 1).

    The first two parts are logarithms of the full-sky spectrum that the Wiener filter implies,
    relative to the reference, for ℓ = 2..l_top. The first is filtered with the sky's own spectrum
    and the second with the reference. The last feature is the logarithm of the leak's power.
    """
    setup, wiener = filtered.setup, filtered.wiener
    ell = np.arange(2, setup.survey.l_top + 1)
    modes = 2 * ell + 1
    measured = setup.optimal.mean[:-1]  # how many modes' worth the filter passes at each ℓ
    missing = (1 - measured / modes).clip(0)
    seen = filtered.forms[:, :-1]

    pull = _SHRINKAGE_MODES * filtered.amplitude[:, None]
    ratio = (seen + pull) / (measured + _SHRINKAGE_MODES)
    excess = (1 / ratio - 1).astype(np.float32).take(mode_ell(ell[-1], lmin=2) - 2, axis=1)
    force = -((excess * wiener) @ setup.hidden)
    second = refilter(setup.hidden, wiener, excess, force, steps=_SECOND_PASS_STEPS)

    leak = filtered.forms[:, -1:] / max(setup.optimal.mean[-1], _SMALLEST)
    spectra = np.hstack([power(second, lmin=2) + missing * ratio, seen / modes + missing, leak])
    return np.log(spectra + _SMALLEST).astype(np.float32)


def baseline_log_cl(features: Array, survey: Survey) -> Array:
    """Return a first guess at ln Ĉ_ℓ for ℓ = 2..lmax: the second pass's spectrum."""
    return features[:, : survey.lmax - 1] + np.log(survey.theory[survey.ell], dtype=np.float32)


def map_examples(
    model: LinearModel, setup: Setup, prior: Prior
) -> Callable[[Block], dict[str, Array]]:
    """Return a picklable function from a block to "cl", "theory" and "features" under `prior`."""
    # Workers need no pixels, and a fine mask would be most of what is sent to them.
    lean = replace(setup, survey=replace(setup.survey, mask=np.empty(0)))
    return partial(_examples, Simulator(model, setup.whitening), lean, prior)


def _examples(simulator: Simulator, setup: Setup, prior: Prior, block: Block) -> dict[str, Array]:
    skies = simulator.draw(block, prior)
    features = map_features(Filtered(setup, skies.data))
    return {"cl": skies.cl, "theory": skies.theory, "features": features}
