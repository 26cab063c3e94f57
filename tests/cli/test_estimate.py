import socket
from pathlib import Path

import healpy as hp
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from user_skies import CV, FWHM, HEIGHT, LMAX, MASK, NSIDE, SURVEY, WEIGHTS, draw, save

import cmbml
from cmbml.files.tables import write_theory
from cmbml.sky.theory import reference_cl

MAPS, _ = draw(6)
SKY = MAPS[0]
MASKED = ("--mask", "mask.fits", "--lmax", LMAX)
USUAL = (*MASKED, "--fwhm-arcmin", FWHM)


@pytest.fixture(scope="module")
def expected():
    return cmbml.estimate(MAPS, MASK, **SURVEY).dl


@pytest.fixture(autouse=True)
def files(tmp_path):
    save(tmp_path / "sky.fits", SKY)
    save(tmp_path / "mask.fits", MASK, unit=None, coord="G")


@pytest.fixture
def estimate(command):
    """Run a command that must succeed, and return its text and its table."""

    def run(*arguments):
        done = command("estimate", *arguments, "--out", "out.ecsv")
        assert done.error is None
        return done.out + done.err, Table.read("out.ecsv")

    return run


@pytest.fixture
def refusal(command):
    """Run a command that must fail with one line and change no file, and return the line."""

    def run(*arguments):
        before = {path: path.read_bytes() for path in Path().iterdir()}
        done = command("estimate", "--out", "out.ecsv", "--plot", "out.png", *arguments)
        assert done.error.startswith("error: ")
        assert {path: path.read_bytes() for path in Path().iterdir()} == before
        return done.error

    return run


def assert_same(table, dl):
    assert np.abs((np.reshape(table["dl"].value, dl.shape) - dl) / CV).max() < 0.01


def test_maps_saved_in_different_ways_come_out_in_the_order_given(estimate, expected):
    save("z.fits.gz", MAPS[1] * 1e-6, "K_CMB", dtype=np.float32)
    save("a.fits", hp.reorder(MAPS[2], r2n=True) * 1e-3, "mK,thermodynamic", nest=True)
    save("p.fits", np.where(MASK, MAPS[3], hp.UNSEEN), partial=True)
    names = ["sky.fits", "z.fits.gz", "a.fits", "p.fits"]
    text, table = estimate(*names, *USUAL)
    assert list(table["map"][:: LMAX - 1]) == names
    assert_same(table, expected[:4])
    assert table.meta["map_units"] == ["uK", "K_CMB", "mK,thermodynamic"]
    assert all(f"{dl:9.1f}" in text for dl in table["dl"])
    assert "µK²" in text


def test_many_maps_are_all_printed_unless_a_file_holds_them(command, estimate):
    names = ["sky.fits"] * 6
    assert command("estimate", *names, *USUAL).out.count("sky.fits: χ²/dof") == 6
    assert "2 more maps" in estimate(*names, *USUAL)[0]


def test_map_mask_and_beam_from_one_file_in_plancks_layout(estimate, expected):
    columns = hp.reorder([SKY * 1e-6, 0 * SKY, MASK, 1 - MASK], r2n=True)
    names = ["I_STOKES", "Q_STOKES", "TMASK", "PMASK"]
    save("planck.fits", columns, "K_CMB", column_names=names, nest=True, dtype=np.float32)
    beam = hp.gauss_beam(np.radians(FWHM / 60), 4096)
    fits.append("planck.fits", Table({"INT_BEAM": beam}).as_array())
    _, table = estimate(
        "planck.fits", "--mask-field", "TMASK", "--beam", "planck.fits", "--lmax", LMAX
    )
    assert_same(table, expected[0])
    assert (table.meta["map_fields"], table.meta["mask_field"]) == (["I_STOKES"], "TMASK")


def test_a_fine_integer_mask_is_averaged_rounded_and_reported(estimate, expected):
    fine = np.repeat(hp.reorder(MASK, r2n=True), 32**2).astype(np.uint8)
    fine[::10] = 0
    save("mask.fits", fine, None, nest=True, dtype=np.uint8)
    text, table = estimate("sky.fits", *USUAL)
    assert_same(table, expected[0])
    assert f"f_sky {MASK.mean():.3f}" in text
    assert f"f_sky {fine.mean():.3f} at Nside 512" in text
    assert table.meta["mask_threshold"] == 0.5


def test_a_mask_that_vanishes_at_the_maps_nside_is_refused(refusal):
    save("mask.fits", np.arange(12 * 64**2) % 16 == 0, None, nest=True)
    assert "mask keeps no pixel at Nside 16" in refusal("sky.fits", *USUAL)


def test_missing_pixels_are_cut_and_counted(estimate):
    save("holes.fits", np.where(np.arange(len(SKY)) < 3, hp.UNSEEN, SKY * 1e-6), "K")
    text, table = estimate("sky.fits", "holes.fits", *USUAL)
    assert "3 missing pixels" in text
    assert_same(table[: LMAX - 1], table["dl"].value[LMAX - 1 :])


def test_an_already_masked_map(estimate, refusal):
    save("mask.fits", WEIGHTS, None)
    save("weighted.fits", SKY * WEIGHTS)
    save("blanked.fits", SKY * (WEIGHTS > 0))
    assert "weighted.fits: the map fades" in refusal("weighted.fits", *USUAL)
    text, blanked = estimate("blanked.fits", *USUAL)
    assert "warning: a map is zero wherever" in text
    assert_same(estimate("weighted.fits", *USUAL, "--already-masked")[1], blanked["dl"].value)


def test_frames_must_agree(refusal):
    save("e.fits", SKY, coord="E")
    assert "e.fits: it is in ecliptic coordinates, but mask.fits is in Galactic" in refusal(
        "sky.fits", "e.fits", *USUAL
    )


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (SKY * 1e-6, "unit"),
        (SKY * 1e3, "unit"),
        (draw(1, fwhm_arcmin=3 * FWHM)[0][0], "beam is probably wider"),
        (hp.reorder(SKY, r2n=True), "ordering"),
        (hp.ud_grade(SKY, 8), "Nside 16"),
    ],
)
def test_a_map_that_cannot_be_this_sky_is_refused_by_name(refusal, values, cause):
    save("odd.fits", values)
    error = refusal("sky.fits", "odd.fits", *USUAL)
    assert error.startswith("error: odd.fits: ")
    assert cause in error


def test_tables_are_used_and_short_ones_refused_by_name(estimate, refusal):
    write_theory(Path("theory.txt"), 1.5 * reference_cl())
    usual, raised = (
        estimate("sky.fits", *USUAL)[1],
        estimate("sky.fits", *USUAL, "--theory", "theory.txt")[1],
    )
    assert raised["chi2_dof"][0] == pytest.approx(usual["chi2_dof"][0] / 1.5, rel=0.01)
    write_theory(Path("theory.txt"), reference_cl()[:LMAX])
    assert "theory.txt: it stops at ℓ = 7" in refusal("sky.fits", *USUAL, "--theory", "theory.txt")
    np.savetxt("beam.txt", np.ones(LMAX))
    assert "beam.txt: it stops at ℓ = 7" in refusal("sky.fits", *MASKED, "--beam", "beam.txt")


def test_the_limit_on_lmax_is_checked_before_any_file_is_read(refusal):
    assert "limit of 64" in refusal("absent.fits", "--lmax", 65)


def test_the_coarsest_map_runs_with_default_lmax_and_no_network(estimate, monkeypatch):
    monkeypatch.delattr(socket, "socket")
    save("coarse.fits", hp.ud_grade(SKY, NSIDE // 2))
    _, table = estimate("coarse.fits", "--mask", "mask.fits", "--fwhm-arcmin", FWHM)
    assert list(table["ell"]) == list(range(2, 17))


def test_a_small_footprint_names_a_bin_width_that_works(estimate, refusal):
    save("mask.fits", (HEIGHT > 0.4) & (np.arange(len(SKY)) < len(SKY) / 2), None)
    option, width = refusal("sky.fits", *USUAL).split()[-2:]
    text, table = estimate("sky.fits", *USUAL, option, width)
    assert (table["ell_lo"][0], table["ell_hi"][-1]) == (2, LMAX)
    assert f"2-{table['ell_hi'][0]} " in text


@pytest.mark.parametrize("method", ["master", "wiener", "gibbs"])
def test_other_methods_agree_with_qml(estimate, expected, method):
    text, table = estimate("sky.fits", *USUAL, "--method", method)
    assert table.meta["method"] == method
    assert np.std((table["dl"].value - expected[0]) / CV) < (1.0 if method == "master" else 0.3)
    assert ("R-hat" in text) == (method == "gibbs")


@pytest.mark.parametrize(
    ("option", "path", "cause"),
    [
        ("--sacc", "sky.fits", "is an input"),
        ("--out", "link.ecsv", "is an input"),
        ("--sacc", "other.fits", "not a SACC file"),
        ("--out", "table.txt", "must end in .ecsv"),
        ("--plot", "plot.docx", "must end in .png"),
        ("--sacc", "other.fits/a.fits", "cannot write"),
    ],
)
def test_outputs_never_cost_the_user_a_file(refusal, option, path, cause):
    save("other.fits", SKY)
    Path("link.ecsv").symlink_to("mask.fits")
    error = refusal("sky.fits", *USUAL, option, path)
    assert error.startswith(f"error: {path}: ")
    assert cause in error


def test_a_second_run_replaces_its_own_outputs_with_the_same_table(estimate):
    tables = []
    for _ in range(2):
        estimate("sky.fits", *USUAL, "--sacc", "new/a.sacc")
        tables.append(Path("out.ecsv").read_bytes())
    assert tables[0] == tables[1]


def test_a_real_process_fails_with_one_line(cli, tmp_path):
    (tmp_path / "bad.fits").write_bytes((tmp_path / "sky.fits").read_bytes()[:9000])
    done = cli("estimate", "bad.fits", *USUAL, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "error: bad.fits: the file is truncated; copy or download it again\n"
