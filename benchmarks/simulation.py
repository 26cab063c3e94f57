"""The `simulate` case: the paper's skies under both masks, beside a healpy loop on every core."""

from typing import Any

import healpy as hp
import numpy as np
from joblib import Parallel, delayed, parallel_config
from joblib.externals.loky import get_reusable_executor

from benchmarks.measure import CORES, product_seconds, timed
from cmbml.arrays import Array
from cmbml.fitting import simulate_split
from cmbml.sky.harmonics import FIRST_SKY_MODE, mode_ell, power
from cmbml.sky.linear_model import build_linear_model
from cmbml.sky.masks import stand_in_mask
from cmbml.sky.setup import build_setup
from cmbml.sky.simulate import Block, pseudo_simulator, pseudo_spectra
from cmbml.sky.survey import Survey, make_survey

SKIES = 120_000
BASELINE_SKIES = 12_000
MASKS = ("kp2", "planck_t")

_LARGEST_DIFFERENCE = 1e-4


def simulate() -> dict[str, Any]:
    """Time the full-sky and masked spectra of every sky."""
    surveys = [make_survey(stand_in_mask(name, 16), fwhm_arcmin=540, sky_lmax=32) for name in MASKS]

    def set_up() -> list[Any]:
        models = map(build_linear_model, surveys)
        return [pseudo_spectra(model, build_setup(model)) for model in models]

    simulators, setup_seconds = timed(set_up)
    _, seconds = timed(lambda: [simulate_split(s, 0, "train", SKIES) for s in simulators], 3)

    with parallel_config("loky", inner_max_num_threads=1), Parallel(CORES) as pool:
        shares = [delayed(_healpy_loop)(surveys, BASELINE_SKIES // CORES)] * CORES
        _, baseline_setup_seconds = timed(lambda: pool([delayed(_healpy_loop)(surveys, 1)] * CORES))
        _, sample_seconds = timed(lambda: pool(shares), 3)
    get_reusable_executor(reuse=True).shutdown()  # idle workers would keep this process alive

    differences, shapes = zip(*map(_compare, surveys), strict=True)
    if max(differences) > _LARGEST_DIFFERENCE:
        raise RuntimeError(f"the spectra differ from healpy's by {max(differences):.1e}")
    return {
        "work": f"{SKIES:,} skies under two masks",
        "seconds": seconds,
        "baseline": "healpy's `synalm`, `alm2cl`, `alm2map` and two `anafast` calls, one process "
        f"on each core, extrapolated from {BASELINE_SKIES:,} skies",
        "baseline_seconds": sample_seconds * SKIES / BASELINE_SKIES,
        "setup_seconds": setup_seconds,
        "baseline_setup_seconds": baseline_setup_seconds,
        "floor_seconds": sum(product_seconds(SKIES, products) for products in shapes),
        "agreement": f"masked spectra within {max(differences):.0e} on the same coefficients",
    }


def _masked_spectrum(sky: Array, survey: Survey) -> Array:
    return hp.anafast(sky * survey.mask, lmax=survey.l_in)


def _healpy_loop(surveys: list[Survey], count: int) -> list[list[Array]]:
    spectra, first = [], surveys[0]
    for _ in range(count):
        alm = hp.synalm(first.theory)
        sky = hp.alm2map(hp.almxfl(alm, first.transfer), first.nside)
        spectra.append([hp.alm2cl(alm), *(_masked_spectrum(sky, survey) for survey in surveys)])
    return spectra


def _compare(survey: Survey) -> tuple[float, list[tuple[int, ...]]]:
    """Return the largest relative difference from healpy, and the shapes of the products."""
    model = build_linear_model(survey)
    simulator = pseudo_simulator(model, build_setup(model))
    skies = simulator.draw(Block(0, "test", 0, 20))
    amplitude = (survey.transfer * np.sqrt(survey.theory))[mode_ell(survey.sky_lmax)]
    ell, m = hp.Alm.getlm(survey.sky_lmax)
    real = np.pad(skies.modes, [(0, 0), (FIRST_SKY_MODE, 0)]) * amplitude
    waves = (real[:, ell**2 + 2 * m - 1] - 1j * real[:, ell**2 + 2 * m]) / np.sqrt(2)
    alms = np.ascontiguousarray(np.where(m == 0, real[:, ell**2], waves))
    theirs = [_masked_spectrum(hp.alm2map(alm, survey.nside), survey) for alm in alms]
    difference = np.abs(power(skies.data) / theirs - 1)[:, 2:].max()
    blocks = simulator._signal._blocks
    return float(difference), [matrix.T.shape for block in blocks for matrix in block[2:]]
