from dataclasses import replace

import numpy as np
import pytest
import sacc
from astropy.table import Table
from user_skies import MASK, SURVEY, draw

import cmbml
from cmbml.files import results
from cmbml.report.spectrum import result_figure
from cmbml.sky.theory import to_dl

NAMES = ['#1 "ciel" étoilé, $\\bad{$.fits', "_b.fits"]


@pytest.fixture(scope="module", params=[1, 2])
def result(request):
    return cmbml.estimate(draw(2)[0], MASK, names=NAMES, bin_width=request.param, **SURVEY)


@pytest.fixture(scope="module")
def written(result, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    result.write(folder / "a.ecsv", sacc=folder / "a.fits", plot=folder / "a.png")
    return folder


def test_the_table_has_a_row_for_each_map_and_bin(result, written):
    table = Table.read(written / "a.ecsv")
    assert table.colnames[:7] == ["map", "ell", "dl", "dl_err", "dl_lo", "dl_hi", "dl_err_total"]
    assert list(table["map"]) == list(np.repeat(NAMES, len(result.ell)))
    np.testing.assert_array_equal(table["ell"], np.tile(result.ell, 2))
    for name in table.colnames[2:7]:
        np.testing.assert_allclose(table[name].to("K2").value, getattr(result, name).ravel() / 1e12)
    assert table.meta["format_version"] == 1
    assert (table.meta["method"], table.meta["fwhm_arcmin"]) == ("qml", SURVEY["fwhm_arcmin"])


def test_sacc_holds_cl_with_its_covariance_and_untouched_windows(result, written):
    data = sacc.Sacc.load_fits(str(written / "a.fits"))
    ell, cl, covariance, rows = data.get_ell_cl("cl_00", "map_1", "map_1", True, True)
    factor = ell * (ell + 1) / (2 * np.pi)
    np.testing.assert_allclose(cl * factor, result.dl[1])
    np.testing.assert_allclose(covariance * np.outer(factor, factor), result.covariance(1))
    np.testing.assert_allclose(np.sqrt(np.diag(covariance)) * factor, result.dl_err_total[1])
    windows = data.get_bandpower_windows(rows)
    theory = result.survey.theory[windows.values]
    np.testing.assert_allclose(theory @ windows.weight * factor, result.windows @ to_dl(theory))
    binned = result.bins.matrix(len(theory) - 1) @ to_dl(theory)
    np.testing.assert_allclose(theory @ windows.weight * factor, binned, rtol=0.01)


def test_the_figure_shows_each_map_under_its_own_name(result, written):
    assert (written / "a.png").read_bytes().startswith(b"\x89PNG")
    figure = result_figure(result)
    assert [text.get_text() for text in figure.legends[0].get_texts()][1:] == NAMES
    _, *points = figure.axes[0].lines
    np.testing.assert_array_equal([line.get_ydata() for line in points], result.dl)


def test_the_figure_of_many_maps_shows_their_mean():
    result = cmbml.estimate(draw(6)[0], MASK, **SURVEY)
    _, mean = result_figure(result).axes[0].lines
    np.testing.assert_allclose(mean.get_ydata(), result.dl.mean(axis=0))


def test_a_late_failure_leaves_earlier_files_as_they_were(result, tmp_path):
    (tmp_path / "a.ecsv").write_text("earlier")
    with pytest.raises(cmbml.InputError, match=r"a\.png: cannot write"):
        result.write(tmp_path / "a.ecsv", sacc=tmp_path / "a.fits", plot=tmp_path / "a.ecsv/a.png")
    assert [path.name for path in tmp_path.iterdir()] == ["a.ecsv"]
    assert (tmp_path / "a.ecsv").read_text() == "earlier"


def test_too_many_maps_for_sacc(result, tmp_path):
    with pytest.raises(cmbml.InputError, match="at most"):
        replace(result, names=range(results.MAX_SACC_MAPS + 1)).write(sacc=tmp_path / "a.fits")
