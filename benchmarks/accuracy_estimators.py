"""Score qml and master at full size, on skies made by healpy alone.

Run `python -m benchmarks.accuracy_estimators` with CMBML_SKY_DATA set. It fails if a target is
missed.
"""

import os
from pathlib import Path

import healpy as hp
import numpy as np

from cmbml.arrays import Array
from cmbml.estimators.classical import make_estimator
from cmbml.files.cache import cached_setup
from cmbml.sky.beams import pixel_window_function
from cmbml.sky.observation import Observation, observe
from cmbml.sky.setup import Setup
from cmbml.sky.survey import make_survey
from cmbml.sky.theory import Cosmology, camb_cl, cosmic_variance_fraction, to_dl


def healpy_skies(
    setup: Setup, cl: Array, fwhm_arcmin: float, count: int
) -> tuple[Observation, Array]:
    """Return observed skies and their full-sky D_ℓ."""
    nside, lmax = setup.survey.nside, len(cl) - 1
    window = pixel_window_function(nside, 256)[-1] ** ((np.arange(lmax + 1) / 256) ** 2)
    transfer = hp.gauss_beam(np.radians(fwhm_arcmin / 60), lmax) * window
    coefficients, truth = [], []
    for _ in range(count):
        alm = hp.synalm(cl)
        truth.append(hp.alm2cl(alm))
        sky = hp.alm2map(hp.almxfl(alm, transfer), nside)
        coefficients.append(observe(setup, sky[None]).coefficients[0])
    return Observation(setup, np.array(coefficients)), to_dl(np.array(truth))[:, setup.survey.ell]


def report(name: str, setup: Setup, cl: Array, fwhm_arcmin: float, count: int) -> dict[str, float]:
    """Print one row for each estimator, and return qml's errors."""
    observation, truth = healpy_skies(setup, cl, fwhm_arcmin, count)
    ell = setup.survey.ell
    for method in ("master", "qml"):
        estimate = make_estimator(method, setup).estimate(observation)
        residual = (estimate.dl - truth) / (to_dl(cl)[ell] * cosmic_variance_fraction(ell))
        scores = {
            "error": np.sqrt(np.mean(residual**2)),
            "error_to_10": np.sqrt(np.mean(residual[:, ell <= 10] ** 2)),
            "mean_bias": residual.mean(),
            "mean_bias_error": residual.mean(axis=1).std() / np.sqrt(count),
            "worst_sem": np.abs(residual.mean(0) / residual.std(0)).max() * np.sqrt(count),
            "pull": np.std((estimate.dl - truth) / estimate.dl_err),
        }
        print(f"{name:16}{method:8}", *(f"{key} {value:.3f}" for key, value in scores.items()))
    assert scores["worst_sem"] < 4, "qml is biased"
    assert abs(scores["pull"] - 1) < 0.1, "qml's errors are wrong"
    return scores


def main() -> None:
    """Run every case."""
    np.random.seed(0)  # noqa: NPY002 (healpy draws from the global generator)
    mask = hp.read_map(Path(os.environ["CMBML_SKY_DATA"], "masks/planck2018_common_nside128.fits"))
    theory = camb_cl(Cosmology(), 1000)
    setup, cl, ell = cached_setup(make_survey(mask, fwhm_arcmin=60)), theory[:384], np.arange(384)
    scores = report("best fit", setup, cl, 60, 1500)
    assert scores["error"] <= 0.67
    assert scores["error_to_10"] <= 0.47
    for name, scale in {
        "30% high": 1.3,
        "30% low": 0.7,
        "tilted": (ell / 10) ** 0.2,
        "weak quadrupole": np.where(ell == 2, 0.2, 1),
    }.items():
        report(name, setup, cl * scale, 60, 400)
    fine = cached_setup(make_survey(hp.ud_grade(mask, 512), fwhm_arcmin=5))
    report("Nside 512, 5′", fine, theory, 5, 200)


if __name__ == "__main__":
    main()
