import numpy as np
import pytest
import symlens
from numpy.testing import assert_allclose
from pixell import enmap
from quadratic.examples import relative_error

from cmbml.errors import InputError
from cmbml.quadratic.experiments.lensing import run_lensing, run_orders
from cmbml.quadratic.experiments.settings import LensingExperiment, OrdersExperiment
from cmbml.quadratic.lensing import ARCMIN, Instrument, reconstruct, simulate_lensing
from cmbml.quadratic.spectra import default_spectra

INSTRUMENT = Instrument(2, 10, 1.5)


@pytest.mark.parametrize("shape", [(256, 256), (135, 201), (200, 129)])
def test_it_agrees_with_symlens(shape):
    sky = simulate_lensing(shape, INSTRUMENT, np.random.default_rng(0))
    result = reconstruct(sky.lensed, INSTRUMENT, lmin=100, lmax=3000)

    _, wcs = enmap.geometry(shape=shape, res=2 * ARCMIN, pos=(0, 0), proj="plain")
    ell, lensed = enmap.modlmap(shape, wcs), default_spectra().lensed
    cl = np.interp(ell, np.arange(len(lensed)), lensed)
    beam = np.exp(-((ell * 1.5 * ARCMIN) ** 2) / (16 * np.log(2)))
    feed = {"uC_T_T": cl, "tC_T_T": cl + (10 * ARCMIN / beam) ** 2}
    used, wanted = (ell >= 100) & (ell <= 3000), (ell > 0) & (ell <= 3000)
    peer = symlens.QE(shape, wcs, feed, "hu_ok", "TT", xmask=used, ymask=used, kmask=wanted)
    data = enmap.fft(enmap.enmap(sky.lensed, wcs), normalize="phys") / beam
    kappa = peer.reconstruct(feed | {"X": data, "Y": data}, xname="X_l1", yname="Y_l2")

    assert relative_error(result.kappa, enmap.ifft(kappa, normalize="phys").real) < 1e-4
    grid = INSTRUMENT.grid(shape)
    n0 = grid.unfold(grid.resize(result.patch.noise_density))
    assert relative_error(n0, peer.Al * ell**2 / 4) < 1e-4
    assert_allclose(n0, peer.Al * ell**2 / 4, 4e-4)  # they differ most at the lowest mode


def test_all_order_lensing_has_little_bias_and_truncated_lensing_much():
    settings = {"pixels": 256, "pixel_arcmin": 2, "noise_uk_arcmin": 1, "fwhm_arcmin": 1}
    experiment = OrdersExperiment(kind="orders", lmin=2, lmax=4000, draws=12, **settings)
    scores = run_orders(experiment, np.random.default_rng(0)).scores
    assert abs(scores["all_orders_bias"]) < 0.1
    assert min(scores["linear_bias"], scores["second_bias"]) > 2
    assert min(scores["first_first_power"], scores["zeroth_second_power"]) > 2
    assert scores["parts_correlation"] < -0.98
    assert abs(scores["term_iii_power"]) < 0.1


def test_the_estimate_is_the_truth_plus_n0():
    settings = {"pixels": 512, "pixel_arcmin": 3, "noise_uk_arcmin": 10, "fwhm_arcmin": 1.5}
    experiment = LensingExperiment(kind="lensing", lmin=2, lmax=3000, **settings)
    scores = run_lensing(experiment, np.random.default_rng(0)).scores
    assert scores["slope"] == pytest.approx(1, abs=0.07)  # both have standard errors near 0.02
    assert scores["error_over_n0"] == pytest.approx(1, abs=0.1)


def test_the_simulated_sky_is_displaced_by_the_gradient_of_the_potential():
    instrument = Instrument(1)
    sky = simulate_lensing((128, 128), instrument, np.random.default_rng(0))
    k = np.array(np.meshgrid(*[2 * np.pi * np.fft.fftfreq(128, ARCMIN)] * 2, indexing="ij"))
    phi = 2 * np.fft.fft2(sky.kappa) / np.maximum(np.sum(k**2, axis=0), 1)
    points = np.indices((128, 128)) * ARCMIN + np.fft.ifft2(1j * k * phi).real
    cmb = np.fft.fft2(sky.unlensed, norm="forward")
    expected = [np.sum(cmb * np.exp(1j * np.tensordot(x, k, 1))).real for x in points[:, 5].T]
    assert_allclose(sky.lensed[5], expected, atol=1e-6)


def test_the_wiener_filtered_potential_has_the_least_error():
    shape = (512, 512)
    sky, grid = (
        simulate_lensing(shape, INSTRUMENT, np.random.default_rng(1)),
        INSTRUMENT.grid(shape),
    )
    result = reconstruct(sky.lensed, INSTRUMENT, lmin=100, lmax=3000)
    filtered = grid.convolve(result.potential, grid.radius**2 / 2)
    errors = [np.var(gain * filtered - sky.kappa) for gain in (1, 0.8, 1.2, 0)]
    assert errors[0] < min(*errors[1:], np.var(result.kappa - sky.kappa))


def test_a_beam_table_acts_as_the_gaussian_that_it_holds():
    sky = simulate_lensing((96, 96), Instrument(2, 10, 4), np.random.default_rng(0))
    table = np.exp(-((np.arange(8001) * 4 * ARCMIN) ** 2) / (16 * np.log(2)))
    by_width, by_table = (
        reconstruct(sky.lensed, instrument, lmin=100, lmax=3000).kappa
        for instrument in (Instrument(2, 10, 4), Instrument(2, 10, beam=table))
    )
    assert relative_error(by_table, by_width) < 1e-5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((0,), "pixel_arcmin"),
        ((np.nan,), "pixel_arcmin"),
        ((1, -1), "noise_uk_arcmin"),
        ((1, 0, np.inf), "fwhm_arcmin"),
        ((1, 0, 1, np.ones(10)), "not both"),
    ],
)
def test_an_impossible_instrument_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Instrument(*arguments)


def test_a_beam_table_that_stops_inside_the_band_is_refused():
    sky = simulate_lensing((64, 64), INSTRUMENT, np.random.default_rng(0))
    with pytest.raises(InputError, match="the beam stops at ℓ = 1999"):
        reconstruct(sky.lensed, Instrument(2, 10, beam=np.ones(2000)), lmin=100, lmax=3000)
