from pathlib import Path

import manual
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from numpy.testing import assert_allclose

from cmbml.errors import InputError
from cmbml.files.images import flat_sky
from cmbml.files.tables import write_theory
from cmbml.quadratic.lensing import Instrument, reconstruct, simulate_lensing
from cmbml.quadratic.spectra import default_spectra

INSTRUMENT = Instrument(2, 10, 1.5)
SHAPE = (95, 128)
SURVEY = "--pixel-arcmin 2 --noise-uk-arcmin 10 --fwhm-arcmin 1.5"
LENSING = f"lensing map.npy {SURVEY} --lmin 100 --lmax 3000 --out kappa.npy"
FIELD = "field field.npy --model model.yaml --out phi.npy"
MODEL = """
shape: [2001]
extent: [10]
spectrum: {nu: 2, rho: 0.05}
lmax: 15
potentials:
  - modulation: {kind: amplitude, power: 0}
    xi: scalar
    prior: {nu: 4, rho: 1, sigma: 0.15}
"""


@pytest.fixture(scope="module")
def sky():
    return simulate_lensing(SHAPE, INSTRUMENT, np.random.default_rng(0))


@pytest.fixture
def run(command, sky):
    """Run `cmbml quadratic` beside a map, a field and its model."""

    def quadratic(line):
        return command("quadratic", *line.split())

    np.save("map.npy", sky.lensed)
    Path("model.yaml").write_text(MODEL)
    assert quadratic("simulate --model model.yaml --out field.npy --truth true.npy").error is None
    return quadratic


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refusal(run, line):
    """Return the one line of an error, having checked that no file changed."""
    before, error = contents(), run(line).error
    assert contents() == before
    assert error.startswith("error: ")
    assert "\n" not in error
    return error


def test_the_manual_s_examples_run(tmp_path):
    page = (manual.DOCS / "quadratic.md").read_text()
    script = "".join(manual.sections("quadratic.md").values())
    for block in page.split("```python\n")[1:]:
        script += f"python - <<'END'\n{block.split('```')[0]}END\n"
    manual.shell(script, tmp_path)
    truth, found = (fits.getdata(tmp_path / name) for name in ("true_kappa.fits", "kappa.fits"))
    assert np.corrcoef(truth.ravel(), found.ravel())[0, 1] > 0.1
    truth, found = (np.load(tmp_path / name) for name in ("true_phi.npy", "phi.npy"))
    assert np.corrcoef(truth, found)[0, 1] > 0.7


def test_lensing_writes_the_library_s_result(run, sky):
    done = run(f"{LENSING} --potential phi.fits --delensed new/delensed.npy")
    assert done.error is None
    assert "Edges: periodic" in done.out
    result = reconstruct(sky.lensed, INSTRUMENT, lmin=100, lmax=3000)
    assert_allclose(np.load("kappa.npy"), result.kappa)
    assert_allclose(fits.getdata("phi.fits"), result.potential)
    assert_allclose(np.load("new/delensed.npy"), result.delensed)
    table = Table.read("kappa_noise.ecsv")
    assert table.meta["format_version"] == fits.getval("phi.fits", "CMBMLVER") == 1
    assert table.colnames == ["frequency", "power", "n0", "noise", "prior"]
    assert_allclose(table["n0"], result.rings["n0"])
    assert (table.meta["source"], table.meta["lmax"]) == ("map.npy", 3000)
    assert Path("kappa.png").read_bytes().startswith(b"\x89PNG")


def test_a_fits_header_gives_the_unit_and_the_pixels(run, sky):
    header = flat_sky(SHAPE, 2).to_header()
    header["BUNIT"] = "K_CMB"
    fits.writeto("map.fits.gz", (sky.lensed[np.newaxis] * 1e-6).astype(">f4"), header)
    line = LENSING.replace("map.npy", "map.fits.gz").replace("--pixel-arcmin 2", "")
    assert run(line.replace("kappa.npy", "kappa.fits")).error is None
    expected = reconstruct(sky.lensed, INSTRUMENT, lmin=100, lmax=3000).kappa
    assert_allclose(fits.getdata("kappa.fits"), expected, atol=1e-5)
    assert WCS(fits.getheader("kappa.fits")).wcs.compare(WCS(header).wcs)
    assert "pixels of 2 arcminutes, not 1.8" in refusal(
        run, f"{line} --pixel-arcmin 1.8 --overwrite"
    )


def test_a_rounded_map_has_no_holes_but_a_masked_array_has(sky):
    band = {"lmin": 100, "lmax": 3000}
    whole, rounded = (reconstruct(t, INSTRUMENT, **band) for t in (sky.lensed, sky.lensed.round()))
    assert np.corrcoef(whole.kappa.ravel(), rounded.kappa.ravel())[0, 1] > 0.99
    with pytest.raises(InputError, match=r"95 NaN, infinite or missing pixels"):
        reconstruct(np.ma.array(sky.lensed, mask=np.eye(*SHAPE)), INSTRUMENT, **band)


def test_a_model_s_table_is_an_input(run):
    Path("phi_noise.ecsv").write_text("0.1 1\n700 1\n")
    Path("model.yaml").write_text(MODEL.replace("{nu: 2, rho: 0.05}", "phi_noise.ecsv"))
    assert "phi_noise.ecsv: it is an input" in refusal(run, f"{FIELD} --overwrite")


def test_a_patch_with_a_mask_a_noise_map_and_simulations(run, sky):
    mask, rng = np.ones(SHAPE, bool), np.random.default_rng(1)
    mask[20:30, 40:55] = False
    np.save("mask.npy", mask)
    np.save("map.npy", np.where(mask, sky.lensed, np.nan) / 1000)
    np.save("noise.npy", np.full(SHAPE, 0.005))
    np.save("own.npy", [simulate_lensing(SHAPE, INSTRUMENT, rng).lensed / 1000 for _ in range(9)])
    line = LENSING.replace("--noise-uk-arcmin 10", "--noise-map noise.npy")
    done = run(f"{line} --unit mK --mask mask.npy --simulation-maps own.npy")
    assert "Edges: open" in done.out
    assert "the mean of 9 simulations" in done.out
    whole = reconstruct(sky.lensed, INSTRUMENT, lmin=100, lmax=3000).kappa
    assert np.corrcoef(np.load("kappa.npy")[mask], whole[mask])[0, 1] > 0.8


def test_the_user_s_spectra_replace_the_built_in_ones(run):
    spectra, ell = default_spectra(), np.arange(2.0, 4001)
    write_theory(Path("tt.txt"), spectra.lensed * 1.2)
    scaled = 2 * spectra.potential[2:4001] * (ell * (ell + 1)) ** 2 / (2 * np.pi)
    np.savetxt("pp.txt", np.column_stack([ell, scaled]), header="L PP")
    run(LENSING)
    usual = Table.read("kappa_noise.ecsv")
    assert run(f"{LENSING} --theory tt.txt --potential-theory pp.txt --overwrite").error is None
    own = Table.read("kappa_noise.ecsv")
    assert_allclose(own["prior"], 2 * usual["prior"])
    assert np.all(own["n0"] < 0.99 * usual["n0"])  # the same noise hides less of a brighter sky


def test_simulate_is_the_library_s_sky_for_its_seed(run, sky):
    line = f"simulate --shape 95x128 {SURVEY} --out a.fits --truth k.npy --unlensed u.npy"
    assert run(line).error is None
    assert_allclose(fits.getdata("a.fits"), sky.lensed)
    assert_allclose([np.load("k.npy"), np.load("u.npy")], [sky.kappa, sky.unlensed])
    assert run(f"{line} --seed 1 --overwrite").error is None
    assert not np.allclose(fits.getdata("a.fits"), sky.lensed)


def test_field_recovers_the_potential_within_its_band(run):
    assert run(FIELD).error is None
    found, error, truth = (np.load(f"{name}.npy") for name in ("phi", "phi_error", "true"))
    assert 0.5 < np.std((found - truth) / error) < 1.5
    assert error.max() < truth.std()
    assert "bias" in Table.read("phi_noise.ecsv").colnames
    assert Path("phi.png").read_bytes().startswith(b"\x89PNG")


def test_joint_potentials_are_stacked(run):
    Path("joint.yaml").write_text(
        "{shape: [48, 45], extent: [2, 2], spectrum: {nu: 2, rho: 0.1}, lmax: 15, potentials: ["
        "{modulation: {kind: warp}, xi: gradient, prior: {nu: 4, rho: 1, sigma: 0.003}},"
        "{modulation: {kind: warp}, xi: curl, prior: {nu: 4, rho: 1, sigma: 0.003}}]}"
    )
    assert run("simulate --model joint.yaml --out plane.fits").error is None
    assert run("field plane.fits --model joint.yaml --out phi.fits").error is None
    assert fits.getdata("phi.fits").shape == fits.getdata("phi_error.fits").shape == (2, 48, 45)
    assert set(Table.read("phi_noise.ecsv")["potential"]) == {0, 1}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("--lmax 3000", "--lmax 6000", "past this grid's Nyquist frequency, 5400"),
        ("--lmin 100", "--lmin 3000", "above the lower"),
        ("--pixel-arcmin 2", "", "give --pixel-arcmin"),
        ("--pixel-arcmin 2", "--pixel-arcmin 1", "times the power that the model expects"),
        ("--noise-uk-arcmin 10", "", "give one of --noise-uk-arcmin"),
        ("map.npy", "map.npy --unit mK", "times the power that the model expects"),
        ("map.npy", "map.npy --unit Jy", "not a CMB temperature"),
        ("map.npy", "map.npy --mask field.npy", "a mask holds weights of 0 or more"),
        ("map.npy", "field.npy", "field.npy: a temperature map has 2 axes"),
        ("map.npy", "absent.npy", "absent.npy: No such file"),
        ("map.npy", "model.yaml", "model.yaml: it is not a FITS file"),
        ("kappa.npy", "kappa.txt", "must end in .npy or .fits"),
        ("kappa.npy", "true.npy", "add --overwrite"),
        ("kappa.npy", "map.npy --overwrite", "it is an input"),
        ("kappa.npy", "kappa.npy --delensed kappa.npy", "two results would go there"),
        ("kappa.npy", "kappa.npy --delensed true.npy/d.npy", "true.npy"),
    ],
)
def test_bad_options_are_refused(run, old, new, cause):
    assert cause in refusal(run, LENSING.replace(old, new))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: np.where(t == t[3, 4], np.nan, t), "no mask covers, the first at [3, 4]"),
        (lambda t: t * ~np.eye(*t.shape, dtype=bool), "95 pixels of exactly zero"),
        (lambda t: np.stack([t, t]), "has 2 axes, but the shape is (2, 95, 128)"),
        (lambda t: t[:5], "at least 8 pixels"),
        (lambda t: t[:0], "must hold 1 to"),
        (lambda t: t + 0j, "not real numbers"),
        (lambda t: t.astype(object), "no .npy array of numbers"),
        (lambda t: 0 * t, "0 times the power"),
    ],
)
def test_bad_maps_are_refused(run, sky, change, cause):
    np.save("map.npy", change(sky.lensed))
    assert cause in refusal(run, LENSING)


def test_a_nan_outside_the_mask_is_refused(run, sky):
    np.save("mask.npy", 1 - np.eye(*SHAPE))
    np.save("map.npy", np.where(np.eye(*SHAPE, 1), np.nan, sky.lensed))
    assert "95 NaN, infinite or missing pixels" in refusal(run, f"{LENSING} --mask mask.npy")


def test_a_map_past_the_size_limit_is_refused_unread(run):
    np.lib.format.open_memmap("map.npy", "w+", np.int8, (4097, 4096))
    assert "1 to 16,777,216 values" in refusal(run, LENSING)


def test_a_failure_while_writing_leaves_the_earlier_results(run, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    assert run(LENSING).error is None
    monkeypatch.setattr("cmbml.report.style.save_figure", fail)
    assert "No space left" in refusal(run, f"{LENSING} --lmin 200 --overwrite")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[2001]", "[2000]", "the field has shape (2001,)"),
        ("lmax: 15", "lmax: 700", "Nyquist"),
        ("lmax: 15", "lmx: 15", "lmx"),
        ("lmax: 15", "version: 2", "it has version 2"),
        ("lmax: 15", "lmax: [", "not valid YAML"),
        ("nu: 2", "nu: -2", "spectrum.nu"),
        ("xi: scalar", "xi: curl", "must be gradient or scalar"),
        ("{nu: 2, rho: 0.05}", "absent.txt", "absent.txt"),
        (MODEL, "", "a model is a YAML mapping"),
    ],
    ids=range(9),
)
def test_bad_models_are_refused(run, old, new, cause):
    Path("model.yaml").write_text(MODEL.replace(old, new))
    assert cause in refusal(run, FIELD)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "give --model"),
        ("--model model.yaml --shape 64", "give --model"),
        ("--shape 64by64 --pixel-arcmin 1", "such as 256x512"),
        ("--shape 100000 --pixel-arcmin 0.01", "over the limit"),
        ("--shape 1000 --pixel-arcmin 60", "no flat patch"),
    ],
)
def test_bad_simulations_are_refused(run, options, cause):
    assert cause in refusal(run, f"simulate --out new.npy {options}")
