"""The set-up stage: a survey, from its mask and theory files, and the estimators' matrices."""

import numpy as np

from cmbml.files.maps import read_mask
from cmbml.files.surveys import write_setup
from cmbml.files.tables import read_theory
from cmbml.pipeline import paths
from cmbml.pipeline.params import Params, naming
from cmbml.sky.linear_model import build_linear_model
from cmbml.sky.masks import match_mask
from cmbml.sky.setup import build_setup
from cmbml.sky.survey import make_survey
from cmbml.validation.contracts import check_array


def run(params: Params, survey: str) -> None:
    """Write one survey's set-up."""
    given, theory_file = params.setup(survey), params.theory_file
    theory = read_theory(theory_file)
    check_array(theory, (len(theory),), str(theory_file), dtype=np.float64)
    with naming(f"surveys.{survey}.setup"):
        described = make_survey(
            match_mask(read_mask(given.mask, field=given.mask_field).values, given.nside),
            fwhm_arcmin=given.fwhm_arcmin,
            noise_uk_arcmin=given.noise_uk_arcmin,
            lmax=given.lmax,
            sky_lmax=given.sky_lmax,
            theory=theory,
        )
        setup = build_setup(build_linear_model(described))
    write_setup(paths.setup(survey), setup)
