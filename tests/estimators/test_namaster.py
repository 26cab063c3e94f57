import os
import subprocess

import healpy as hp
import numpy as np
import pytest
from healpy_skies import cv_unit, healpy_skies

from cmbml.estimators.master import Master
from cmbml.files.cache import cached_setup
from cmbml.sky.coupling import coupling_matrix
from cmbml.sky.harmonics import sum_blocks
from cmbml.sky.masks import stand_in_mask
from cmbml.sky.observation import observe
from cmbml.sky.survey import make_survey

NAMASTER = """
import numpy as np, pymaster as nmt
given = dict(np.load("given.npz"))
fields = [nmt.NmtField(given["mask"], [sky], n_iter=0) for sky in given["maps"]]
bins = nmt.NmtBin.from_lmax_linear(fields[0].ainfo.lmax, 1)
workspace = nmt.NmtWorkspace.from_fields(fields[0], fields[0], bins)
cl = [workspace.decouple_cell(nmt.compute_coupled_cell(f, f))[0] for f in fields]
np.savez("found.npz", coupling=workspace.get_coupling_matrix(), cl=cl)
"""


def test_master_agrees_with_namaster(tmp_path):
    python = os.environ.get("CMBML_NAMASTER_PYTHON")
    if not python:
        pytest.skip("CMBML_NAMASTER_PYTHON does not name a Python that has NaMaster")
    mask = hp.ud_grade(stand_in_mask("kp2", 16), 64)
    survey = make_survey(mask, fwhm_arcmin=120, lmax=16)
    maps, _ = healpy_skies(np.random.default_rng(0), survey.theory, 64, 120, 5)
    np.savez(tmp_path / "given.npz", mask=mask, maps=maps)
    subprocess.run([python, "-c", NAMASTER], cwd=tmp_path, check=True)
    theirs = np.load(tmp_path / "found.npz")

    ours = sum_blocks(coupling_matrix(mask, 47) ** 2) / (2 * np.arange(48) + 1)[:, None]
    assert np.abs((ours - theirs["coupling"][:48, :48]) / np.diag(ours)[:, None]).max() < 0.01

    # NaMaster leaves the beam in, and fits the monopole and dipole as bands of its own.
    ell, setup = survey.ell, cached_setup(survey)
    their_dl = theirs["cl"][:, ell - 2] * ell * (ell + 1) / (2 * np.pi * survey.transfer[ell] ** 2)
    difference = Master(setup).estimate(observe(setup, maps)).dl - their_dl
    assert np.sqrt(np.mean((difference / cv_unit(survey.theory, ell)) ** 2)) < 0.05
