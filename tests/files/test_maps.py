import gzip

import healpy as hp
import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st

from cmbml.errors import InputError
from cmbml.files import fits as fits_files
from cmbml.files.maps import read_map, read_mask, write_map

NSIDE = 16
SKY = np.random.default_rng(0).normal(0, 70, 12 * NSIDE**2)
KEPT = np.abs(hp.pix2vec(NSIDE, np.arange(len(SKY)))[2]) > 0.15


@pytest.fixture
def saved(tmp_path):
    """Write with healpy, then set header cards, or remove those given as None."""

    def save(values=SKY, cards=(), name="map.fits", **options):
        path = tmp_path / name
        options = {"column_units": "uK", "dtype": np.float64, "overwrite": True, **options}
        hp.write_map(path, values, **options)
        for key, value in dict(cards).items():
            if value is None:
                fits.delval(path, key, ext=1)
            else:
                fits.setval(path, key, value=value, ext=1)
        return path

    return save


def refusal(read, path, **options):
    with pytest.raises(InputError) as caught:
        read(path, **options)
    message = str(caught.value)
    assert message.startswith(str(path))
    assert "\n" not in message
    return message


def test_nested_maps_and_masks_come_back_in_ring_order(saved):
    sky = read_map(saved(hp.reorder(SKY, r2n=True), nest=True))
    np.testing.assert_array_equal(sky.values, SKY)
    mask = read_mask(saved(hp.reorder(KEPT * 1.0, r2n=True), nest=True))
    np.testing.assert_array_equal(mask.values, KEPT)


def test_an_unstated_ordering_is_asked_for(saved):
    path = saved(hp.reorder(SKY, r2n=True), {"ORDERING": None})
    assert "--ordering" in refusal(read_map, path)
    assert "--mask-ordering" in refusal(read_mask, path)
    np.testing.assert_array_equal(read_map(path, ordering="nested").values, SKY)


def test_a_stated_ordering_corrects_the_header(saved):
    path = saved(hp.reorder(SKY, r2n=True), nest=False)
    np.testing.assert_array_equal(read_map(path, ordering="nested").values, SKY)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int64, np.float32, bool])
def test_masks_of_any_type_become_floats(saved, dtype):
    values = read_mask(saved(KEPT.astype(dtype), dtype=dtype)).values
    assert values.dtype.kind == "f"
    np.testing.assert_array_equal(values, KEPT)


def test_what_cannot_be_a_mask_is_refused(saved):
    assert "0 everywhere" in refusal(read_mask, saved(0 * SKY))
    assert "weights of 0 or more" in refusal(read_mask, saved(SKY))


@pytest.mark.parametrize("mark", [hp.UNSEEN, hp.UNSEEN / 2, hp.UNSEEN * 1e-6, np.nan, -np.inf])
def test_missing_pixels_are_found_before_the_unit_is_converted(saved, mark):
    path = saved(np.where(KEPT, SKY * 1e-6, mark), column_units="K_CMB", dtype=np.float32)
    np.testing.assert_allclose(read_map(path).values, np.where(KEPT, SKY, np.nan), rtol=1e-6)
    np.testing.assert_array_equal(read_mask(saved(np.where(KEPT, 1, mark))).values, KEPT)


def test_the_headers_own_mark_of_a_missing_pixel(saved):
    values = read_map(saved(np.where(KEPT, SKY, -999), {"BAD_DATA": -999.0})).values
    np.testing.assert_array_equal(np.isnan(values), ~KEPT)


def test_scaled_integers_with_nulls(saved):
    stored = np.where(KEPT, np.round(SKY * 10), -32768).astype(np.int16)
    path = saved(stored, {"TSCAL1": 0.1, "TZERO1": 5.0, "TNULL1": -32768}, dtype=np.int16)
    np.testing.assert_allclose(read_map(path).values, np.where(KEPT, SKY + 5, np.nan), atol=0.051)


@pytest.mark.parametrize("nest", [False, True])
@pytest.mark.parametrize("cards", [{}, {"TTYPE1": "PIX"}, {"INDXSCHM": None}])
def test_partial_sky_files(saved, nest, cards):
    sky = np.where(KEPT, SKY, hp.UNSEEN)
    path = saved(hp.reorder(sky, r2n=True) if nest else sky, cards, partial=True, nest=nest)
    np.testing.assert_array_equal(read_map(path).values, np.where(KEPT, SKY, np.nan))


@pytest.mark.parametrize(("number", "cause"), [(1, "more than once"), (-1, "pixel numbers")])
def test_bad_pixel_numbers_are_refused(saved, number, cause):
    path = saved(partial=True)
    with fits.open(path, mode="update") as hdus:
        hdus[1].data["PIXEL"][0] = number
    assert cause in refusal(read_map, path)


def test_columns_are_chosen_by_name_or_number_and_recorded(saved):
    names = ["TMASK", "I_STOKES", "OTHER"]
    path = saved([KEPT * 1.0, SKY, 2 * SKY], column_names=names)
    assert read_map(path).field == "I_STOKES"
    for field in ("other", "2"):
        chosen = read_map(path, field=field)
        assert chosen.field == "OTHER"
        np.testing.assert_array_equal(chosen.values, 2 * SKY)
    np.testing.assert_array_equal(read_mask(path, field="TMASK").values, KEPT)
    assert "TMASK, I_STOKES, OTHER" in refusal(read_mask, path)
    assert "TMASK, I_STOKES, OTHER" in refusal(read_map, path, field="Q")


def test_files_that_are_not_healpix_maps(tmp_path, saved):
    fits.writeto(tmp_path / "image.fits", np.zeros((20, 40)))
    assert "image of 20 × 40" in refusal(read_map, tmp_path / "image.fits")
    hp.write_cl(tmp_path / "cl.fits", np.ones(100))
    assert "not a HEALPix map" in refusal(read_map, tmp_path / "cl.fits")
    (tmp_path / "page.fits").write_text("<html>404</html>")
    assert "not a FITS file" in refusal(read_map, tmp_path / "page.fits")
    assert "No such file" in refusal(read_map, tmp_path / "absent.fits")
    assert "directory" in refusal(read_map, tmp_path)
    assert "Nside 32 has 12288" in refusal(read_map, saved(cards={"NSIDE": 32}))
    assert "limit of 2048" in refusal(read_map, saved(cards={"NSIDE": 4096}))


@pytest.mark.parametrize("name", ["map.fits", "map.fits.gz"])
@given(fraction=st.floats(0, 0.9))
def test_a_truncated_file_is_refused_wherever_it_ends(tmp_path_factory, name, fraction):
    path = tmp_path_factory.mktemp("cut") / name
    write_map(path, SKY, field="T", unit="uK")
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    refusal(read_map, path)


@pytest.mark.parametrize(
    ("cards", "frame"),
    [
        ({}, None),
        ({"COORDSYS": "GALACTIC"}, "Galactic"),
        ({"COORDSYS": "E"}, "ecliptic"),
        ({"COORD": "C"}, "equatorial"),
    ],
)
def test_frames_are_spelled_out(saved, cards, frame):
    assert read_map(saved(cards=cards)).frame == frame


@pytest.mark.parametrize(
    ("unit", "scale"),
    [
        *[(unit, 1e6) for unit in ("K", "K_CMB", "Kcmb", "K_{CMB}", "Kelvin")],
        *[(unit, 1e3) for unit in ("mK", "mK,thermodynamic", "mK, thermodynamic")],
        *[(unit, 1.0) for unit in ("uK", "uK_CMB", "muK", "microK")],
    ],
)
def test_unit_spellings(saved, unit, scale):
    np.testing.assert_allclose(read_map(saved(SKY / scale, column_units=unit)).values, SKY)


def test_a_unit_is_required_and_corrects_the_header(saved):
    assert "--unit" in refusal(read_map, saved(column_units=None))
    assert "--unit" in refusal(read_map, saved(column_units="unknown"))
    np.testing.assert_allclose(read_map(saved(SKY / 1e3), unit="mK").values, SKY)
    np.testing.assert_allclose(read_map(saved(column_units=None), unit="µK").values, SKY)


@pytest.mark.parametrize("unit", ["K_RJ", "MJy/sr", "mK, antenna"])
def test_other_temperatures_are_refused_even_with_a_stated_unit(saved, unit):
    assert unit in refusal(read_map, saved(column_units=unit), unit="K")


def test_a_gzipped_file_read_in_many_pieces(saved, monkeypatch):
    monkeypatch.setattr(fits_files, "_PIECE_BYTES", 1000)
    columns = hp.reorder([2 * SKY, SKY], r2n=True)
    path = saved(columns, nest=True, fits_IDL=False)
    zipped = path.with_suffix(".fits.gz")
    zipped.write_bytes(gzip.compress(path.read_bytes()))
    np.testing.assert_array_equal(read_map(zipped, field="1").values, SKY)


def test_healpy_reads_what_is_written(tmp_path):
    write_map(tmp_path / "map.fits", SKY, field="T", unit="uK")
    np.testing.assert_array_equal(hp.read_map(tmp_path / "map.fits"), SKY)
