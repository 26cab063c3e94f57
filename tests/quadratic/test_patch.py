"""Lensing on cut-outs of larger periodic skies, with holes and uneven observation."""

from dataclasses import replace

import numpy as np
import pytest
from quadratic.examples import relative_error
from scipy.ndimage import distance_transform_edt, gaussian_filter

from cmbml.errors import InputError
from cmbml.quadratic.coverage import Coverage
from cmbml.quadratic.fill import Filler
from cmbml.quadratic.grid import Grid
from cmbml.quadratic.lensing import Instrument, reconstruct, simulate_lensing
from cmbml.quadratic.matern import Matern
from cmbml.quadratic.spectra import at_multipoles, default_spectra

INSTRUMENT = Instrument(2, 10, 1.5)
BAND = {"lmin": 100, "lmax": 3000}
WHOLE, SHAPE, SMALL = (400, 400), (301, 320), (96, 96)
WINDOW = tuple(map(slice, SHAPE))


def holes(radius_arcmin, taper_arcmin=0):
    """Return a mask with 5 to 5.5% of its area in round holes."""
    rng, mask = np.random.default_rng(0), np.ones(SHAPE)
    y, x = np.ogrid[WINDOW]
    while mask.mean() > 0.95:
        row, column = rng.uniform(0, SHAPE)
        cut = mask * (np.hypot(y - row, x - column) * INSTRUMENT.pixel_arcmin >= radius_arcmin)
        mask = cut if cut.mean() > 0.945 else mask
    if taper_arcmin:
        distance = distance_transform_edt(mask) * INSTRUMENT.pixel_arcmin
        mask = np.sin(np.pi / 2 * np.minimum(distance / taper_arcmin, 1)) ** 2
    return mask


@pytest.fixture(scope="module")
def skies():
    rng = np.random.default_rng(0)
    return [simulate_lensing(WHOLE, INSTRUMENT, rng) for _ in range(12)]


@pytest.fixture(scope="module", params=[(60, 0), (10, 0), (60, 30), (10, 10)], ids=str)
def cut_outs(request, skies):
    """Return where the mask is 1, and the result for each sky."""
    mask = holes(*request.param)
    maps = [np.where(mask > 0, sky.lensed[WINDOW], np.nan) for sky in skies]
    first = reconstruct(maps[0], INSTRUMENT, coverage=Coverage(mask), **BAND)
    fit = first.patch.coefficients
    return mask == 1, [replace(first, temperature=m, coefficients=fit(m)) for m in maps]


def test_the_slope_is_one_where_the_mask_is(cut_outs, skies):
    full, results = cut_outs
    grid = INSTRUMENT.grid(WHOLE)
    cross = auto = 0
    for sky, result in zip(skies, results, strict=True):
        truth = grid.convolve(sky.kappa, grid.band(0, 3000))[WINDOW][full]
        cross, auto = cross + result.kappa[full] @ truth, auto + truth @ truth
    assert 0.9 < cross / auto < 1.1  # the standard error is about 0.015


def test_delensing_brings_the_map_nearer_the_unlensed_one(cut_outs, skies):
    full, results = cut_outs
    before = after = 0
    for sky, result in zip(skies[:6], results, strict=False):
        delensed, unlensed = result.delensed, sky.unlensed[WINDOW]
        assert np.array_equal(np.isnan(delensed), np.isnan(result.temperature))
        before += np.mean((result.temperature - unlensed)[full] ** 2)
        after += np.mean((delensed - unlensed)[full] ** 2)
    assert after < 0.8 * before


def test_the_stated_noise_is_that_of_the_patch(cut_outs, skies):
    full, results = cut_outs
    grid, patch = INSTRUMENT.grid(WHOLE), results[0].patch
    errors = [
        result.kappa - grid.convolve(sky.kappa, grid.band(0, 3000))[WINDOW]
        for sky, result in zip(skies, results, strict=True)
    ]
    ratio = np.mean(np.square(errors)[:, full]) / patch.noise_variance[full].mean()
    assert ratio == pytest.approx(1, abs=0.05)


def test_edges_are_found_to_be_open_or_periodic(skies):
    cut = reconstruct(skies[0].lensed[:96, :96], INSTRUMENT, **BAND).patch
    whole = reconstruct(skies[0].lensed, INSTRUMENT, **BAND).patch
    assert (cut.simulations, whole.simulations) == (32, 0)
    assert cut.mask.shape > SMALL
    assert whole.mask.shape == WHOLE


def test_holes_are_filled_with_their_conditional_mean():
    grid, rng = Grid((40, 41), (4.0, 4.1)), np.random.default_rng(0)
    density = Matern(nu=1.5, rho=0.6).density(grid.radius, 2) + 1e-4
    kept = rng.random(grid.shape) > 0.05
    kept[10:16, 20:27] = False
    field = grid.inverse(grid.draw(density, rng))
    field -= field[kept].mean()
    rows, columns = np.indices(grid.shape).reshape(2, -1)
    covariance = np.fft.irfft2(density, grid.shape)[
        rows[:, None] - rows, columns[:, None] - columns
    ]
    known = kept.ravel()
    expected = covariance[~known][:, known] @ np.linalg.solve(
        covariance[known][:, known], field[kept]
    )
    filled = Filler(grid, kept * 1.0, density).fill(np.where(kept, field, np.nan))
    assert relative_error(filled[kept], field[kept]) < 1e-12
    # A true field's χ² is above the conditional mean's by one for each hidden pixel.
    miss = np.zeros(grid.size)
    miss[~known] = filled[~kept] - expected
    excess = miss @ np.linalg.solve(covariance * grid.size / grid.volume, miss)
    assert excess < 0.1 * np.sum(~known)


def unlensed_maps(count, seed):
    """Draw maps of the lensed spectrum that have no potential, beam or noise."""
    grid = INSTRUMENT.grid(SMALL)
    density = at_multipoles(default_spectra().lensed, grid.radius)
    return grid.inverse(grid.draw(np.stack([density] * count), np.random.default_rng(seed)))


def leftover(patch, maps):
    """Return the power of the mean estimate, over what the two means' noise would leave."""
    estimates = np.array([patch.estimate(values) for values in maps])
    mean, scatter = estimates.mean(axis=0), estimates - estimates.mean(axis=0)
    smooth = gaussian_filter([mean, *scatter], 3, mode="wrap", axes=(1, 2))
    share = 1 / len(maps) + (1 / patch.simulations if patch.simulations else 0)
    return smooth[0].var() / (smooth[1:].var() * share)


def test_the_mean_field_of_a_noise_map_is_subtracted():
    noise = np.where(np.indices(SMALL).sum(axis=0) % 32 < 16, 4.0, 24.0)
    maps = unlensed_maps(200, 0) + noise * np.random.default_rng(1).standard_normal((200, *SMALL))
    even = Instrument(2, 2 * np.sqrt(np.mean(noise**2)))
    naive = reconstruct(maps[0], even, coverage=Coverage(periodic=True), **BAND)
    coverage = Coverage(noise_map=noise, periodic=True, simulations=200)
    informed = reconstruct(maps[0], Instrument(2), coverage=coverage, **BAND)
    assert leftover(informed.patch, maps) < 1.5 < 5 < leftover(naive.patch, maps)


def test_the_user_s_simulations_remove_the_mean_field_of_a_varying_beam():
    grid, maps = INSTRUMENT.grid(SMALL), unlensed_maps(400, 0)
    narrow, wide = (grid.convolve(maps, Instrument(2, 0, fwhm).transfer(grid)) for fwhm in (1, 3))
    share = np.sin(np.arange(SMALL[1]) * 3 * np.pi / SMALL[1]) ** 2
    maps = share * narrow + (1 - share) * wide + np.random.default_rng(1).normal(0, 2, maps.shape)
    naive, informed = (
        reconstruct(maps[0], Instrument(2, 4, 2.2), coverage=coverage, **BAND).patch
        for coverage in (Coverage(periodic=True), Coverage(periodic=True, simulations=maps[200:]))
    )
    assert leftover(informed, maps[:200]) < 1.5 < 5 < leftover(naive, maps[:200])


def test_only_the_kept_pixels_and_the_seed_set_the_result(skies):
    field, mask = skies[0].lensed[:96, :96], holes(10)[:96, :96]

    def kappa(in_holes, seed):
        coverage = Coverage(mask, simulations=8, seed=seed)
        return reconstruct(
            np.where(mask, field, in_holes), INSTRUMENT, coverage=coverage, **BAND
        ).kappa

    assert np.array_equal(kappa(np.nan, 0), kappa(1e6, 0))
    assert not np.array_equal(kappa(0, 0), kappa(0, 1))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mask": np.ones((96, 95))}, r"the mask has shape \(96, 95\)"),
        ({"mask": np.full(SMALL, 255)}, "must lie between 0"),
        ({"mask": np.full(SMALL, np.nan)}, "with no NaN"),
        ({"mask": np.eye(96)}, "keeps under 2%"),
        ({"noise_map": -np.ones(SMALL)}, "negative values"),
        ({"noise_map": np.full(SMALL, np.inf)}, "the noise map has 9216 NaN, infinite"),
        ({"simulations": 2}, "needs 8 to 10,000 simulations"),
        ({"simulations": np.ones(SMALL)}, "stack them"),
        ({"simulations": np.zeros((8, *SMALL))}, "simulation 1 has 0 times the power"),
    ],
)
def test_a_coverage_that_does_not_fit_is_refused(skies, options, cause):
    with pytest.raises(InputError, match=cause):
        reconstruct(skies[0].lensed[:96, :96], INSTRUMENT, coverage=Coverage(**options), **BAND)


def test_a_map_that_is_already_tapered_is_refused(skies):
    mask = holes(60, 30)
    with pytest.raises(InputError, match="multiplied by the mask already"):
        reconstruct(skies[0].lensed[WINDOW] * mask, INSTRUMENT, coverage=Coverage(mask), **BAND)
