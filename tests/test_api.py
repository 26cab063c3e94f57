import subprocess
import sys
import tracemalloc

import healpy as hp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from user_skies import CV, ELL, FWHM, HEIGHT, LMAX, MASK, NSIDE, SURVEY, WEIGHTS, draw

import cmbml
from cmbml import api, batches
from cmbml.sky.theory import reference_cl

MAPS, TRUTH = draw(40)
SKY = MAPS[0]


@pytest.fixture(scope="module")
def analysis():
    return cmbml.prepare(MASK, **SURVEY)


@pytest.fixture(scope="module")
def expected(analysis):
    return analysis.estimate(MAPS)


def assert_same(dl, other):
    assert dl.shape == other.shape
    assert np.abs((dl - other) / CV).max() < 0.01


def with_hole(sky, pixel, mark=np.nan):
    return np.where(np.arange(len(sky)) == pixel, mark, sky)


def test_the_estimate_follows_each_sky_within_its_errors(expected):
    np.testing.assert_array_equal(expected.ell, ELL)
    assert np.std((expected.dl - TRUTH) / CV) < 0.3
    # 280 pulls, so their width is known to about 5%.
    assert np.std((expected.dl - TRUTH) / expected.dl_err) == pytest.approx(1, abs=0.2)
    assert np.mean(expected.chi2_dof) == pytest.approx(1, abs=0.05)


def test_the_package_exports_the_interface_without_loading_it():
    code = "import cmbml.cli, sys; print('numpy' in sys.modules); cmbml.estimate; "
    code += "print(sorted({'astropy', 'healpy', 'matplotlib', 'mlflow'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n[]\n"


@given(
    junk=st.sampled_from([0, 1e7, np.nan, np.inf, hp.UNSEEN]),
    offsets=st.lists(st.floats(-3e3, 3e3), min_size=4, max_size=4),
    count=st.sampled_from([1, 20, 40]),
)
def test_junk_under_the_mask_and_offsets_change_nothing(analysis, expected, junk, offsets, count):
    shift = 1e3 * offsets[0] + np.array(offsets[1:]) @ hp.pix2vec(NSIDE, np.arange(len(MASK)))
    maps = np.where(MASK, MAPS[:count] + shift, junk)
    assert_same(analysis.estimate(maps).dl, expected.dl[:count])


@pytest.mark.parametrize("method", ["qml", "master", "wiener"])
@pytest.mark.parametrize("container", [np.array, list, iter])
def test_batching_changes_nothing(monkeypatch, method, container):
    whole = cmbml.estimate(MAPS, MASK, method=method, **SURVEY)
    monkeypatch.setattr(batches, "_BATCH_PIXELS", 3 * len(SKY))
    split = cmbml.estimate(container(MAPS), MASK, method=method, **SURVEY)
    for name in ("dl", "dl_err", "dl_lo", "dl_hi", "dl_err_total"):
        assert_same(getattr(split, name), getattr(whole, name))
    np.testing.assert_allclose(split.chi2_dof, whole.chi2_dof, rtol=1e-4)


def test_threads_keep_the_maps_in_order(monkeypatch, analysis, expected):
    monkeypatch.setattr("cmbml.analysis.thread_count", lambda: 3)
    order = np.random.default_rng(0).integers(len(MAPS), size=100)
    maps = MAPS[order]
    assert_same(analysis.estimate(maps).dl, expected.dl[order])
    maps[[50, 90]] *= 1e3
    with pytest.raises(cmbml.InputError, match=r"^map 50: "):
        analysis.estimate(maps)


def test_one_loud_monopole_in_a_batch_loses_no_precision(analysis, expected):
    maps = MAPS.copy()
    maps[17] += 2.7e8
    assert_same(analysis.estimate(maps).dl, expected.dl)


def test_a_generator_that_refills_one_buffer(analysis, expected):
    def refilled(buffer):
        for buffer[:] in MAPS:
            yield buffer

    assert_same(analysis.estimate(refilled(np.empty_like(SKY))).dl, expected.dl)


def test_memory_does_not_grow_with_the_maps(analysis):
    def peak(repeats):
        tracemalloc.start()
        analysis.estimate(sky for _ in range(repeats) for sky in MAPS)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(200) - peak(50) < 0.1 * 150 * MAPS.nbytes


def test_gibbs_is_seeded_and_keeps_each_maps_covariance(monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_PIXELS", len(SKY))
    first, second = (cmbml.estimate(MAPS[:2], MASK, method="gibbs", **SURVEY) for _ in range(2))
    np.testing.assert_array_equal(first.dl, second.dl)
    assert first.correlation.shape == (2, len(ELL), len(ELL))
    assert first.details["rhat"].shape == first.dl.shape


def test_arrays_are_ring_unless_nest_is_set(expected):
    maps, mask = hp.reorder(MAPS, r2n=True), hp.reorder(MASK, r2n=True)
    assert_same(cmbml.estimate(maps, mask, nest=True, **SURVEY).dl, expected.dl)
    assert_same(cmbml.prepare(mask, nest=True, **SURVEY).estimate(maps).dl, expected.dl)
    with pytest.raises(cmbml.InputError, match=r"map 0: .*ordering"):
        cmbml.estimate(maps, MASK, **SURVEY)


def test_units_and_the_callers_arrays(analysis, expected):
    kelvin = (MAPS * 1e-6).astype(np.float32)
    kelvin.flags.writeable = False
    assert_same(analysis.estimate(kelvin, unit="K").dl, expected.dl)
    with pytest.raises(cmbml.InputError, match=r"map 0: .*unit"):
        analysis.estimate(kelvin)


def test_a_refusal_names_the_map_however_late_it_comes(analysis, monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_PIXELS", 3 * len(SKY))
    for last in (SKY * 1e3, with_hole(SKY, 5), np.zeros(768), 0 * SKY):
        with pytest.raises(cmbml.InputError, match=r"^map 40: "):
            analysis.estimate([*MAPS, last])


@pytest.mark.parametrize("mark", [np.nan, np.inf, hp.UNSEEN, hp.UNSEEN * 1e-6])
def test_missing_pixels_of_any_map_join_the_mask(mark):
    result = cmbml.estimate([with_hole(SKY, 5, mark), with_hole(MAPS[1], 9, mark)], MASK, **SURVEY)
    assert result.provenance["missing_pixels_cut"] == 2
    holed = with_hole(with_hole(MASK, 5, 0), 9, 0)
    assert_same(result.dl, cmbml.estimate(MAPS[:2], holed, **SURVEY).dl)


def test_a_masked_array_brings_its_own_mask(expected):
    hidden = np.ma.array(np.where(MASK, SKY, 1e4), mask=MASK == 0)
    assert_same(cmbml.estimate(hidden, **SURVEY).dl, expected.dl[:1])
    nested = np.ma.array(hp.reorder(hidden.data, r2n=True), mask=hp.reorder(MASK, r2n=True) == 0)
    assert_same(cmbml.estimate(nested, nest=True, **SURVEY).dl, expected.dl[:1])


def test_a_generator_cannot_be_read_again_for_its_missing_pixels():
    with pytest.raises(cmbml.InputError, match=r"map 1: 1 of the pixels .* missing"):
        cmbml.estimate(iter([SKY, with_hole(SKY, 5)]), MASK, **SURVEY)


def test_weights_are_kept_and_leave_no_bias():
    weights = WEIGHTS * np.random.default_rng(1).uniform(0.3, 1, len(SKY))
    weights[::37] = 0
    maps, truth = draw(300, seed=1)
    result = cmbml.estimate(maps, weights, **SURVEY)
    np.testing.assert_allclose(result.survey.mask, weights / weights.max())
    residual = result.dl - truth
    assert np.all(np.abs(residual.mean(axis=0)) < 4 * residual.std(axis=0) / np.sqrt(len(maps)))


def test_a_map_that_was_weighted_before():
    plain = cmbml.estimate(SKY, WEIGHTS, **SURVEY)
    undone = cmbml.estimate(SKY * WEIGHTS, WEIGHTS, already_masked=True, **SURVEY)
    assert_same(undone.dl, plain.dl)
    with pytest.raises(cmbml.InputError, match="already-masked"):
        cmbml.estimate(SKY * WEIGHTS, WEIGHTS, **SURVEY)
    with pytest.warns(UserWarning, match="already-masked"):
        blanked = cmbml.estimate(SKY * (WEIGHTS > 0), WEIGHTS, **SURVEY)
    assert_same(blanked.dl, plain.dl)


@pytest.mark.parametrize("peak", [0.8, 1.3, 255])
@pytest.mark.parametrize("mask", [WEIGHTS, MASK], ids=["weights", "binary"])
def test_the_weights_are_undone_at_their_own_scale(mask, peak):
    undone = cmbml.estimate(SKY * mask * peak, mask * peak, already_masked=True, **SURVEY)
    assert_same(undone.dl, cmbml.estimate(SKY, mask, **SURVEY).dl)


@pytest.mark.parametrize("under_the_mask", [SKY, 0, np.nan], ids=["sky", "zero", "nan"])
def test_a_map_that_was_not_weighted_before_is_not_divided(under_the_mask):
    sky = np.where(WEIGHTS > 0, SKY, under_the_mask)
    with pytest.raises(cmbml.InputError, match="drop --already-masked"):
        cmbml.estimate(sky, WEIGHTS, already_masked=True, **SURVEY)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("remove", [hp.remove_monopole, hp.remove_dipole])
def test_a_cut_is_seen_after_its_zeros_were_shifted(analysis, remove, dtype):
    shifted = remove(MAPS[1] * (HEIGHT > 0.25)).astype(dtype)
    with pytest.raises(cmbml.InputError, match=r"map 1: .* monopole and dipole, .*masked before"):
        analysis.estimate([SKY, shifted])


def test_a_map_rounded_to_whole_microkelvin_is_not_taken_for_a_masked_one(analysis, expected):
    assert np.abs((analysis.estimate(MAPS.round().astype(int)).dl - expected.dl) / CV).max() < 0.05


def test_a_wholly_missing_map_is_refused_by_name():
    with pytest.raises(cmbml.InputError, match=r"^map 2: .* missing"):
        cmbml.estimate([SKY, SKY, SKY * np.nan], MASK, **SURVEY)


def test_missing_is_a_map_of_flags():
    flags = (np.arange(len(SKY)) < 43).astype(int)
    assert cmbml.prepare(MASK, missing=flags, **SURVEY).provenance["missing_pixels_cut"] == 43
    with pytest.raises(cmbml.InputError, match="one boolean for each pixel"):
        cmbml.prepare(MASK, missing=np.flatnonzero(flags), **SURVEY)


def test_a_theory_in_another_unit_is_blamed_for_the_misfit():
    with pytest.raises(cmbml.InputError, match=r"theory, which is 1e-12 times"):
        cmbml.estimate(SKY, MASK, theory=reference_cl() * 1e-12, **SURVEY)


def test_names_and_flags_of_any_type_can_be_written(tmp_path):
    names, flags = np.array([tmp_path / "a"]), {"already_masked": np.False_}
    result = cmbml.estimate(SKY, MASK, names=names, pixel_window=np.True_, **flags, **SURVEY)
    result.write(tmp_path / "out.ecsv", sacc=tmp_path / "out.sacc")
    assert set(result.table()["map"]) == {str(names[0])}
    with pytest.raises(cmbml.InputError, match="name a file"):
        result.write()
    with pytest.raises(cmbml.InputError, match="probability"):
        result.interval(95)


def test_zeros_left_by_another_mask_are_not_taken_for_sky(analysis):
    with pytest.raises(cmbml.InputError, match="masked before"):
        analysis.estimate(SKY * (HEIGHT > 0.25))


def test_the_beam_and_pixel_window_are_removed_once(expected):
    table = hp.gauss_beam(np.radians(FWHM / 60), 4000)
    assert_same(cmbml.estimate(MAPS, MASK, beam=table, lmax=LMAX).dl, expected.dl)
    maps, _ = draw(len(MAPS), pixel_window=False)
    result = cmbml.estimate(maps, MASK, pixel_window=False, **SURVEY)
    np.testing.assert_allclose(result.provenance["transfer"], table[: LMAX + 1])
    # At ℓ = 8 the window is 2.5% in power.
    np.testing.assert_allclose(result.dl.mean(axis=0), expected.dl.mean(axis=0), rtol=0.008)


def test_negative_estimates_are_kept():
    noisy = MAPS + np.random.default_rng(2).normal(0, 300, MAPS.shape)
    noise = 300 * hp.nside2resol(NSIDE, arcmin=True)
    assert cmbml.estimate(noisy, MASK, noise_uk_arcmin=noise, **SURVEY).dl.min() < 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"maps": SKY[:-1]}, "not a HEALPix map"),
        ({"maps": MAPS[None]}, "shape"),
        ({"maps": []}, "no maps"),
        ({"maps": "sky.fits"}, "read sky.fits first"),
        ({"maps": SKY * 1j}, "real numbers"),
        ({"maps": SKY[:192]}, "Nside 4 is not supported"),
        ({"maps": SKY * np.nan}, "map 0: .* no pixel"),
        ({"mask": -MASK}, "0 or more"),
        ({"mask": 0 * MASK}, "0 everywhere"),
        ({"mask": MAPS}, "shape"),
        ({"unit": "Jy"}, "K, mK or uK"),
        ({"fwhm_arcmin": None}, "state the maps' beam"),
        ({"beam": np.ones(99)}, "not both"),
        ({"lmax": 65}, "limit of 64"),
        ({"lmax": 48}, "2 to 47"),
        ({"bin_width": 0}, "bin width"),
        ({"method": "pcl"}, "unknown method"),
        ({"method": "qml", "model": "folder"}, "not both"),
    ],
)
def test_bad_arguments_are_refused_before_the_set_up(monkeypatch, changes, cause):
    monkeypatch.setattr(api, "cached_setup", lambda _: pytest.fail("the set-up began"))
    with pytest.raises(cmbml.InputError, match=cause):
        cmbml.estimate(**{"maps": SKY, "mask": MASK, **SURVEY, **changes})
