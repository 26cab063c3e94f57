import shlex
from pathlib import Path

import pytest
from astropy.table import Table


def test_the_printed_command_estimates_the_real_sky(command):
    _, *arguments = shlex.split(command("example", "my sky").out.splitlines()[-1])
    assert command(*arguments, "--out", "wmap.ecsv").error is None
    table = Table.read("wmap.ecsv")
    assert list(table["ell"]) == list(range(2, 33))
    assert table["chi2_dof"][0] == pytest.approx(1, abs=0.1)
    # WMAP's published spectrum has a low quadrupole, and averages 850 µK² over these multipoles.
    assert table["dl"][0] < 500
    assert table["dl"].mean() == pytest.approx(850, rel=0.1)


def test_it_can_be_repeated_but_replaces_no_other_file(command):
    assert command("example", ".").error is None
    assert command("example", ".").error is None
    Path("wmap_v.fits").unlink()
    Path("kq85.fits").write_text("mine")
    assert "kq85.fits: another file" in command("example", ".").error
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"kq85.fits": "mine"}
