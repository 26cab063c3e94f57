"""The theory stage: the spectrum of the cosmology in the parameters, from CAMB."""

from cmbml.files.tables import write_theory
from cmbml.pipeline import paths
from cmbml.pipeline.params import Params
from cmbml.sky.theory import Cosmology, camb_cl


def run(params: Params) -> None:
    """Write the table."""
    write_theory(paths.THEORY, camb_cl(Cosmology(**params.cosmology.model_dump())))
