"""Batches of maps through `cmbml.prepare`: `qml` beside NaMaster, and `map_net` beside `gibbs`."""

import os
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import healpy as hp
import numpy as np

import cmbml
from benchmarks.measure import CORES, ONE_THREAD, product_seconds, timed
from cmbml.arrays import Array
from cmbml.estimators.gibbs import Gibbs
from cmbml.estimators.master import Master
from cmbml.estimators.scores import rms
from cmbml.fitting import fit_map_net
from cmbml.sky.masks import stand_in_mask
from cmbml.sky.setup import Setup
from cmbml.sky.survey import Survey, make_survey
from cmbml.sky.theory import cosmic_variance_fraction, to_dl

GIBBS_MAPS = 64

_COMPARED_LMAX = 16  # higher, NaMaster at this band limit takes in power from beyond it
_FROM_NAMASTER_CV = 0.2
_FROM_GIBBS_SIGMA = 0.3


def estimate_nside16() -> dict[str, Any]:
    """Time `qml` on the paper's survey with noise."""
    options = {"fwhm_arcmin": 540, "noise_uk_arcmin": 220}
    return _beside_namaster(stand_in_mask("kp2", 16), options, 10_000)


def estimate_nside128() -> dict[str, Any]:
    """Time `qml` on a Planck-like survey."""
    return _beside_namaster(stand_in_mask("kq85", 128), {"fwhm_arcmin": 60}, 1000)


def map_net() -> dict[str, Any]:
    """Time a posterior for each map of a Planck-like survey, from its pixels."""
    survey = make_survey(stand_in_mask("kq85", 128), fwhm_arcmin=60)
    maps, _ = _healpy_skies(survey, 1000)
    model, setup_seconds = timed(lambda: fit_map_net(survey))
    analysis = cmbml.prepare(model=model)
    ours, seconds = timed(lambda: analysis.estimate(maps), 5)
    sampler = replace(analysis, estimator=Gibbs(model.setup), model=None)
    theirs, baseline_seconds = timed(lambda: sampler.estimate(maps[:GIBBS_MAPS]), 2)

    means = rms((ours.dl[:GIBBS_MAPS] - theirs.dl) / theirs.dl_err)
    if means > _FROM_GIBBS_SIGMA:
        raise RuntimeError(f"the posterior means differ from Gibbs's by {means:.2f}σ")
    widths = rms(ours.dl_err[:GIBBS_MAPS] / theirs.dl_err - 1)
    second_pass = [model.setup.hidden.shape, model.setup.hidden.T.shape] * 2
    return {
        "work": f"one posterior, in a batch of {len(maps):,} maps at Nside {survey.nside}",
        "seconds": seconds / len(maps),
        "baseline": f"`gibbs`, 1,000 samples, {GIBBS_MAPS} maps at once",
        "baseline_seconds": baseline_seconds / GIBBS_MAPS,
        "setup_seconds": setup_seconds,
        "floor_seconds": _floor_seconds(model.setup) + product_seconds(1, second_pass),
        "agreement": f"means within {means:.2f}σ and widths within {widths:.0%}, rms",
    }


def _beside_namaster(mask: Array, options: dict[str, Any], count: int) -> dict[str, Any]:
    survey = make_survey(mask, **options)
    maps, truth = _healpy_skies(survey, count)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CMBML_CACHE"] = folder
        analysis, setup_seconds = timed(lambda: cmbml.prepare(mask, **options))
        ours, seconds = timed(lambda: analysis.estimate(maps), 5)
        transfer = survey.transfer[: survey.l_in + 1]
        np.savez(f"{folder}/given.npz", mask=mask, maps=maps, lmax=survey.l_in, transfer=transfer)
        threaded, theirs = _namaster(folder, 1), _namaster(folder, CORES)

    ell = survey.ell
    cv = to_dl(survey.theory)[ell] * cosmic_variance_fraction(ell)
    their_dl = to_dl(np.pad(theirs["cl"], [(0, 0), (2, 0)]))[:, ell]
    master = replace(analysis, estimator=Master(analysis.setup)).estimate(maps)
    difference = rms(((master.dl - their_dl) / cv)[:, ell <= _COMPARED_LMAX])
    if difference > _FROM_NAMASTER_CV:
        raise RuntimeError(f"master differs from NaMaster by {difference:.2f} CV")
    return {
        "work": f"one `qml` spectrum, in a batch of {count:,} maps at Nside {survey.nside}",
        "seconds": seconds / count,
        "baseline": f"NaMaster {theirs['version']}, `n_iter=0`, `lmax={survey.l_in}`, one process "
        "on each core",
        "baseline_seconds": float(min(theirs["seconds"], threaded["seconds"])) / count,
        "one_process_seconds": float(threaded["seconds"]) / count,
        "setup_seconds": setup_seconds,
        "baseline_setup_seconds": float(theirs["setup_seconds"]),
        "floor_seconds": _floor_seconds(analysis.setup),
        "agreement": f"`master` is within {difference:.2f} CV of NaMaster to ℓ = {_COMPARED_LMAX}. "
        f"Over all ℓ, `qml` has an error of {rms((ours.dl - truth) / cv):.2f} CV and NaMaster "
        f"{rms((their_dl - truth) / cv):.2f}",
    }


def _namaster(folder: str, processes: int) -> dict[str, Any]:
    """Run NaMaster on its own threads in one process, or on one thread in each of several."""
    python = os.environ["CMBML_NAMASTER_PYTHON"]
    script = Path(__file__).with_name("namaster_loop.py")
    env = os.environ | (ONE_THREAD if processes > 1 else {})
    subprocess.run([python, script, str(processes)], cwd=folder, env=env, check=True)
    return dict(np.load(f"{folder}/found.npz"))


def _healpy_skies(survey: Survey, count: int) -> tuple[Array, Array]:
    """Return a survey's maps, and each one's full-sky D_ℓ."""
    np.random.seed(0)  # noqa: NPY002 (healpy draws from the global generator)
    alms = [hp.synalm(survey.theory) for _ in range(count)]
    maps = np.array([hp.alm2map(hp.almxfl(alm, survey.transfer), survey.nside) for alm in alms])
    if survey.noise_cl:
        sigma = np.sqrt(survey.noise_cl / hp.nside2pixarea(survey.nside))
        maps += np.random.default_rng(0).normal(0, sigma, maps.shape)
    return maps, to_dl(np.array([hp.alm2cl(alm) for alm in alms]))[:, survey.ell]


def _floor_seconds(setup: Setup) -> float:
    """Return the time of one map's matrix products: along its rings, then through the filter."""
    nside, l_in = setup.survey.nside, setup.survey.l_in
    rings = product_seconds(3 * nside, [(2 * nside, 2 * l_in + 1)])
    return rings + product_seconds(1, [setup.whitening.T.shape, setup.signal.shape])
