"""The `lensing` case, beside symlens, and the `phase_field` case, beside the direct sum."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ducc0 import fft
from ruamel.yaml import YAML
from threadpoolctl import threadpool_limits

from benchmarks.measure import CORES, timed
from cmbml.arrays import Array
from cmbml.quadratic.description import FieldDescription
from cmbml.quadratic.lensing import ARCMIN, Instrument, lensing_estimator, simulate_lensing
from cmbml.quadratic.model import Model
from cmbml.quadratic.simulate import DEFAULT_TOLERANCE, Modulator
from cmbml.quadratic.spectra import default_spectra

SHAPE = (1024, 1024)
INSTRUMENT = Instrument(pixel_arcmin=1, noise_uk_arcmin=10)
LMIN, LMAX = 100, 3000
DIRECT_PIXELS = 16_000

_LARGEST_LENSING_DIFFERENCE = 1e-4
_BLOCK = (32, 2048)  # pixels and modes of the direct sum that fit in cache together


def lensing() -> dict[str, Any]:
    """Time one map's way to its convergence, once each side has its normalisation."""
    grid, cl = INSTRUMENT.grid(SHAPE), default_spectra().lensed
    sky = simulate_lensing(SHAPE, INSTRUMENT, np.random.default_rng(0)).lensed
    set_up = partial(lensing_estimator, grid, INSTRUMENT, cl, lmin=LMIN, lmax=LMAX)
    estimator, setup_seconds = timed(set_up, 3)
    peer, baseline_setup_seconds = timed(partial(_symlens, cl), 3)
    single = sky.astype(np.float32)
    seconds = baseline_seconds = np.inf
    for _ in range(10):  # in turns, so that both meet the same load
        kappa, ours = timed(partial(estimator.estimate, sky), 10)
        expected, theirs = timed(partial(peer, single))
        seconds, baseline_seconds = min(seconds, ours), min(baseline_seconds, theirs)
    difference = _difference(kappa, expected, _LARGEST_LENSING_DIFFERENCE)
    return {
        "work": f"one {SHAPE[0]}² map to its convergence, with ℓ ≤ {LMAX}",
        "seconds": seconds,
        "baseline": "symlens's `QE.reconstruct` on every core, from single precision and in its "
        "`hdv` form, which gives the same estimate as `hu_ok` in fewer transforms",
        "baseline_seconds": baseline_seconds,
        "setup_seconds": setup_seconds,
        "baseline_setup_seconds": baseline_setup_seconds,
        "floor_seconds": _lensing_floor(estimator.modes.half_shape[1], estimator._products.shape),
        "agreement": f"convergence maps within {difference:.0e} rms",
    }


def phase_field() -> dict[str, Any]:
    """Time one field of the experiment E3, on a flat spectrum, which is the hardest to match."""
    params = YAML(typ="safe").load(Path(__file__).parents[1] / "params.yaml")
    description = FieldDescription.model_validate(params["quadratic"]["e3"]["model"])
    grid, rng = description.grid(description.shape), np.random.default_rng(0)
    model = description.model(grid)
    potential = grid.draw(description.prior(grid), rng)
    spectrum = grid.draw(grid.paired, rng)
    modulator, setup_seconds = timed(partial(Modulator, model, potential), 3)
    field, seconds = timed(partial(modulator, spectrum), 5)

    theta, baseline_setup_seconds = timed(partial(model.theta, potential), 3)
    pixels = rng.choice(grid.size, DIRECT_PIXELS, replace=False)
    direct = partial(_direct_sum, model, theta, spectrum, pixels)
    expected, sample_seconds = timed(partial(direct, np.float32), 3)
    _, double_seconds = timed(partial(direct, np.float64))
    scale = grid.size / DIRECT_PIXELS
    difference = _difference(field.take(pixels), expected, DEFAULT_TOLERANCE)
    return {
        "work": f"one {grid.shape[0]}² field with a curl potential (E3)",
        "seconds": seconds,
        "baseline": "the direct sum over half the plane, with single-precision cosines in "
        f"cache-sized blocks on every core, extrapolated from {DIRECT_PIXELS:,} pixels; with "
        f"double-precision cosines it takes {double_seconds * scale:.0f} s",
        "baseline_seconds": sample_seconds * scale,
        "double_precision_baseline_seconds": double_seconds * scale,
        "setup_seconds": setup_seconds,
        "baseline_setup_seconds": baseline_setup_seconds,
        "floor_seconds": _phase_floor(modulator, spectrum),
        "agreement": f"pixels within {difference:.0e} rms, on a flat spectrum",
    }


def _difference(found: Array, expected: Array, limit: float) -> float:
    difference = float(np.linalg.norm(found - expected) / np.linalg.norm(expected))
    if not difference < limit:
        raise RuntimeError(f"the result differs from the baseline's by {difference:.1e}")
    return difference


def _symlens(cl: Array) -> Any:
    """Return symlens's function from a temperature map to a convergence map."""
    import symlens
    from pixell import enmap

    pixel = INSTRUMENT.pixel_arcmin * ARCMIN
    shape, wcs = enmap.geometry(shape=SHAPE, res=pixel, pos=(0, 0), proj="plain")
    ell = enmap.modlmap(shape, wcs)
    signal = np.interp(ell, np.arange(len(cl)), cl).astype(np.float32)
    feed = {"uC_T_T": signal, "tC_T_T": signal + (INSTRUMENT.noise_uk_arcmin * ARCMIN) ** 2}
    used, wanted = (ell >= LMIN) & (ell <= LMAX), (ell > 0) & (ell <= LMAX)
    estimator = symlens.QE(shape, wcs, feed, "hdv", "TT", xmask=used, ymask=used, kmask=wanted)

    def convergence(sky: Array) -> Array:
        modes = enmap.fft(enmap.ndmap(sky, wcs), normalize="phys")
        kappa = estimator.reconstruct(feed | {"X": modes, "Y": modes})
        return enmap.ifft(kappa, normalize="phys").real

    return convergence


def _lensing_floor(columns: int, inner: tuple[int, ...]) -> float:
    """Time two transforms of the map's size and five of the products', on the band's columns."""
    total = 0.0
    for count, shape in ((2, SHAPE), (5, inner)):
        rows, band = np.ones(shape), np.ones((shape[0], columns), complex)
        passes = (partial(fft.r2c, rows, axes=[1]), partial(fft.c2c, band, axes=[0]))
        for transform in passes:
            total += count * timed(partial(transform, out=transform(), nthreads=CORES), 50)[1]
    return total


def _phase_floor(modulator: Modulator, spectrum: Array) -> float:
    """Time one transform for each pair of nodes that some pixel needs."""
    series = modulator._series
    firsts = np.unique([nodes.first for nodes in series._nodes], axis=1)
    steps = np.ndindex(*(len(nodes.weights) for nodes in series._nodes))
    count = len({tuple(node) for step in steps for node in (firsts.T + step).tolist()})
    return count * timed(partial(series._synthesise, spectrum), 200)[1]


def _direct_sum(
    model: Model, theta: Array, spectrum: Array, pixels: Array, precision: type
) -> Array:
    """Sum ``|z| cos(k.x + η.θ + arg z)`` at some pixels, with cosines of this precision."""
    grid = model.grid
    points = np.concatenate([grid.x, theta, np.ones((1, *grid.shape))]).reshape(-1, grid.size)
    rates = np.concatenate([grid.k, model.g.imag, [np.angle(spectrum)]])[:, grid.paired]
    sizes = (np.abs(spectrum) * grid.multiplicity)[grid.paired].astype(precision)
    count = len(sizes) // _BLOCK[1]
    blocks = [
        (np.ascontiguousarray(part / (2 * np.pi)), size)
        for part, size in zip(
            np.array_split(rates, count, 1), np.array_split(sizes, count), strict=True
        )
    ]

    def at(some: Array) -> Array:
        total = np.zeros(len(some))
        for part, size in blocks:
            turns = some @ part
            turns -= np.rint(turns)
            angles = np.multiply(turns, 2 * np.pi, out=np.empty(turns.shape, precision))
            total += np.cos(angles, out=angles) @ size
        return total

    shares = np.array_split(points.T[pixels], len(pixels) // _BLOCK[0])
    with threadpool_limits(1), ThreadPoolExecutor(CORES) as pool:
        return np.concatenate(list(pool.map(at, shares)))
