import healpy as hp
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from cmbml.errors import InputError
from cmbml.files import columns
from cmbml.files.tables import read_beam, read_theory, write_theory

ELL = np.arange(70)
DL = np.where(ELL >= 2, 900 + 7.25 * ELL, 0)
CL = 2 * np.pi * DL / np.maximum(ELL * (ELL + 1), 1)
BEAM = hp.gauss_beam(np.radians(2), 69)


@pytest.fixture
def table(tmp_path):
    def save(*values, header="", **options):
        path = tmp_path / "table.txt"
        np.savetxt(path, np.column_stack(values), header=header, encoding="utf-8", **options)
        return path

    return save


@pytest.mark.parametrize("first", [0, 1, 2])
def test_a_spectrum_is_indexed_by_its_multipole_column(table, first):
    np.testing.assert_allclose(read_theory(table(ELL[first:], DL[first:])), CL)


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("L TT EE", [ELL, DL, DL / 100]),
        ("L EE TT", [ELL, DL / 100, DL]),
        ("TT ell", [DL, ELL]),
        ("ell C_ell", [ELL, CL]),
        ("l Cl_EE Cl_TT", [ELL, CL / 100, CL]),
        ("ℓ D_ℓ [µK²]", [ELL, DL]),
        ("ell cl_K2", [ELL, CL / 1e12]),
        ("ell Dl(mK^2)", [ELL, DL / 1e6]),
        (
            "dimensionless total [l(l+1)/2pi] C_l's\n-> for CAMB units, set 'format'\n1:l 2:TT",
            [ELL, DL / 2.7255e6**2],
        ),
        ("total [l(l+1)/2pi] C_l's (units: [microK]^2)\n 1:l  2:TT", [ELL, DL]),
    ],
)
def test_the_header_names_the_column_and_its_convention(table, header, values):
    np.testing.assert_allclose(read_theory(table(*values, header=header)), CL)


@pytest.mark.parametrize(
    ("header", "values", "cause"),
    [
        ("", [ELL, CL], "naming its column"),
        ("ell cl", [ELL, DL], "read as C_ℓ"),
        ("", [ELL, DL / 1e12], "naming its column"),
        ("", [np.delete(ELL, 9), np.delete(DL, 9)], "no row for ℓ = 9"),
        ("", [ELL[5:], DL[5:]], "no row for ℓ = 2"),
        ("", [np.append(ELL, 7), np.append(DL, 1)], "two rows"),
        ("", [ELL * 30 + 47.7, DL], "binned"),
        ("", [DL], "one column"),
        ("", [ELL, np.where(ELL == 8, np.nan, DL)], "ℓ = 8 is not finite"),
        ("", [ELL, np.where(ELL == 8, -1, DL)], "-1 at ℓ = 8"),
        ("L EE BB", [ELL, DL, DL], "no temperature"),
    ],
)
def test_a_doubtful_spectrum_is_refused(table, header, values, cause):
    with pytest.raises(InputError, match=f"table.txt: .*{cause}"):
        read_theory(table(*values, header=header))


@given(
    separator=st.sampled_from([" ", "\t", ",", ", ", ";"]),
    quote=st.sampled_from(["", '"']),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
    opening=st.sampled_from(["", "\ufeff", "2018 best fit\n\n", "# made with CAMB 1.6\n# "]),
)
def test_text_as_people_save_it(tmp_path_factory, separator, quote, newline, opening):
    rows = [("ell", "cl"), *zip(ELL, CL, strict=True)]
    lines = [separator.join(f"{quote}{cell}{quote}" for cell in row) for row in rows]
    path = tmp_path_factory.mktemp("text") / "cl.csv"
    path.write_bytes((opening + newline.join(lines)).encode())
    np.testing.assert_allclose(read_theory(path), CL)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2;1016,7\n3;963,7", "line 1 holds '1016,7'"),
        ("2 1,016\n3 963", "line 1 holds '1,016'"),
        ("2 1016 1\n3 963 1\n4 9", "line 3 has 2 of the table's 3"),
        ("2,\n3,963\n4,911", "line 1 has 1 of the table's 2"),
        ("", "no rows of numbers"),
    ],
)
def test_ambiguous_text_is_refused_by_line(tmp_path, text, cause):
    (tmp_path / "cl.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_theory(tmp_path / "cl.txt")


def test_an_index_and_a_column_of_notes_are_passed_over(tmp_path):
    rows = (f"{ell - 2},{ell},checked,{CL[ell]}" for ell in ELL[2:])
    (tmp_path / "cl.csv").write_text("\n".join([",ell,note,cl", *rows]))
    np.testing.assert_allclose(read_theory(tmp_path / "cl.csv"), CL)


def test_an_oversized_table_is_refused(table, monkeypatch):
    monkeypatch.setattr(columns, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="over the limit"):
        read_theory(table(ELL, DL))


def test_spectra_in_fits(tmp_path):
    hp.write_cl(tmp_path / "cl.fits", [CL, CL / 100])
    np.testing.assert_allclose(read_theory(tmp_path / "cl.fits"), CL)
    hp.write_cl(tmp_path / "k2.fits", CL / 1e12)
    fits.setval(tmp_path / "k2.fits", "TUNIT1", value="K^2", ext=1)
    np.testing.assert_allclose(read_theory(tmp_path / "k2.fits"), CL)
    Table({"ELL": ELL[2:], "D_ELL": DL[2:]}).write(tmp_path / "planck.fits")
    np.testing.assert_allclose(read_theory(tmp_path / "planck.fits"), CL)


@pytest.mark.parametrize("factor", [1, 100])
def test_a_written_spectrum_reads_back(tmp_path, factor):
    write_theory(tmp_path / "theory.txt", factor * CL)
    np.testing.assert_allclose(read_theory(tmp_path / "theory.txt"), factor * CL)


@pytest.mark.parametrize(
    ("pattern", "d2"),
    [("*theory*", 1016.73), ("FFP10*", 1035.4), ("*TT-full*", 225.895), ("wmap*", 150.6398)],
)
def test_published_spectra(sky_data, pattern, d2):
    cl = read_theory(next((sky_data / "spectra").glob(pattern)))
    assert cl[2] * 6 / (2 * np.pi) == pytest.approx(d2)
    assert len(cl) > 256


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("", [BEAM]),
        ("", [ELL, BEAM, BEAM / 1000]),
        ("", [ELL[2:], BEAM[2:]]),
        ("ell error B_l", [ELL, BEAM / 1000, BEAM]),
    ],
)
def test_beams_in_text(table, header, values):
    np.testing.assert_allclose(read_beam(table(*values, header=header))[2:], BEAM[2:])


def test_the_beam_after_a_planck_map(tmp_path):
    path = tmp_path / "planck.fits"
    hp.write_map(path, np.ones(768), dtype=np.float32)
    with pytest.raises(InputError, match="no table of multipoles"):
        read_beam(path)
    fits.append(path, Table({"POL_BEAM": BEAM / 2, "INT_BEAM": BEAM}).as_array())
    np.testing.assert_allclose(read_beam(path)[2:], BEAM[2:])


@pytest.mark.parametrize(
    ("header", "values", "cause"),
    [
        ("ell B_l^2", [ELL, BEAM**2], "square root"),
        ("", [BEAM[2:]], "one column"),
        ("", [ELL, DL], "near 1"),
    ],
)
def test_a_doubtful_beam_is_refused(table, header, values, cause):
    with pytest.raises(InputError, match=cause):
        read_beam(table(*values, header=header))
