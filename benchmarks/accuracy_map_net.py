"""Score a `cmbml fit` on Planck's common mask at full size, on healpy's skies and the real one.

Run `python -m benchmarks.accuracy_map_net` with CMBML_SKY_DATA set. It fails if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import healpy as hp
import numpy as np
import typer

from cmbml.analysis import Analysis
from cmbml.arrays import Array
from cmbml.estimators.gibbs import Gibbs
from cmbml.estimators.networks import TrainedModel
from cmbml.estimators.scores import rms, score
from cmbml.files.maps import read_map
from cmbml.files.models import read_model
from cmbml.sky.beams import pixel_window_function
from cmbml.sky.observation import Observation, observe
from cmbml.sky.theory import cosmic_variance_fraction, reference_cl, to_dl

Check = tuple[str, float, float, float]  # a name, its value, and the least and most it may be

SEED = 1
NSIDE, FWHM_ARCMIN, SKY_LMAX = 128, 60, 256


def main(model: Path | None = None, skies: int = 4000, gibbs_skies: int = 128) -> None:
    """Fit a model, unless one is given, and print each figure beside its bounds."""
    sky_data = Path(os.environ["CMBML_SKY_DATA"])
    trained = read_model(model) if model else _fit(sky_data)
    coefficients, cl, theory = map(np.array, zip(*_healpy_skies(trained, skies), strict=True))
    observation = Observation(trained.setup, coefficients)
    estimate = trained.estimate(observation)
    scores = score(estimate, cl, theory)
    checks: list[Check] = [
        ("error in ln D_ℓ over CV", scores["log_error_cv"], 0, 0.70),
        ("68% coverage", scores["coverage_68"], 0.66, 0.70),
        ("95% coverage", scores["coverage_95"], 0.935, 0.965),
        ("68% coverage, lowest ℓ by ℓ", scores["coverage_68_min"], 0.64, 0.72),
        ("68% coverage, highest ℓ by ℓ", scores["coverage_68_max"], 0.64, 0.72),
        ("skies refused", sum(map(bool, trained.refusal(observation))), 0, 1),
    ]

    few = Observation(trained.setup, coefficients[:gibbs_skies])
    ours, sampled = (
        score(estimator.estimate(few), cl[:gibbs_skies], theory[:gibbs_skies])["log_error_cv"]
        for estimator in (trained, Gibbs(trained.setup))
    )
    checks.append((f"error over gibbs's ({sampled:.3f})", ours / sampled, 0.95, 1.05))
    for change in (0.3, -0.3):
        changed = trained.estimate(Observation(trained.setup, coefficients * np.sqrt(1 + change)))
        response = (changed.dl - estimate.dl).mean(0) / (change * to_dl(cl)[:, 2:].mean(0))
        checks.append((f"response to {change:+.0%}", response.mean(), 0.9, 1.1))
    _report(checks + _commander(trained, sky_data))


def _fit(sky_data: Path) -> TrainedModel:
    mask = sky_data.resolve() / "masks/planck2018_common_nside128.fits"
    options = ["--mask", str(mask), "--fwhm-arcmin", str(FWHM_ARCMIN), "--out", "model"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "cmbml", "fit", *options], cwd=folder, check=True)
        return read_model(Path(folder, "model"))


def _healpy_skies(model: TrainedModel, count: int) -> Iterator[tuple[Array, Array, Array]]:
    """Yield the observed coefficients, own spectrum and theory of skies from the prior."""
    rng, reference, kept = np.random.default_rng(SEED), reference_cl(), slice(33)
    np.random.seed(SEED)  # noqa: NPY002 (healpy draws from the global generator)
    transfer = hp.gauss_beam(np.radians(FWHM_ARCMIN / 60), SKY_LMAX)
    transfer *= pixel_window_function(NSIDE, SKY_LMAX)
    for _ in range(count):
        theory = reference * np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.5, len(reference)))
        alm = hp.synalm(theory, SKY_LMAX)
        sky = hp.alm2map(hp.almxfl(alm, transfer), NSIDE)
        yield observe(model.setup, sky[None]).coefficients[0], hp.alm2cl(alm)[kept], theory[kept]


def _commander(model: TrainedModel, sky_data: Path) -> list[Check]:
    sky = read_map(sky_data / "maps/planck2018_commander_nside128.fits", unit="uK")
    result = Analysis.of_model(model).estimate(sky.values)
    table = np.loadtxt(sky_data / "spectra/COM_PowerSpect_CMB-TT-full_R3.01.txt")
    ell, published = table[:28, :2].T
    best_fit = to_dl(reference_cl())[2:30]
    distance = rms((result.dl[0, :28] - published) / (best_fit * cosmic_variance_fraction(ell)))
    return [
        ("Commander: CV from Planck's spectrum", float(distance), 0, 0.6),
        ("Commander: D_2 in µK²", result.dl[0, 0], 0, best_fit[0] / 2),
        ("Commander: top of D_2's 95% interval", result.interval(0.95)[1][0, 0], 0, best_fit[0]),
    ]


def _report(checks: list[Check]) -> None:
    for name, value, least, most in checks:
        verdict = "ok" if least <= value <= most else "OUTSIDE"
        print(f"{name:42} {value:9.4f}  {verdict} ({least:g} to {most:g})")
    if not all(least <= value <= most for _, value, least, most in checks):
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
