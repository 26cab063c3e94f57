"""The validate stage: the gate that a survey's skies pass before anything is trained on them."""

from functools import partial

from cmbml.errors import InputError
from cmbml.files.atomic import atomic
from cmbml.files.datasets import read_manifest, read_split
from cmbml.files.surveys import read_setup
from cmbml.pipeline import paths
from cmbml.pipeline.params import Params
from cmbml.sky.linear_model import build_linear_model
from cmbml.sky.simulate import expected_pseudo_cl
from cmbml.validation.gate import judge
from cmbml.validation.summary import summarise


def run(_params: Params, survey: str) -> None:
    """Write the Data Docs and, if the skies pass, the file that training waits for."""
    folder, docs, verdict = paths.skies(survey), paths.data_docs(survey), paths.validated(survey)
    verdict.unlink(missing_ok=True)
    setup = read_setup(paths.setup(survey))
    expected = expected_pseudo_cl(build_linear_model(setup.survey), setup)
    summary = summarise(read_manifest(folder), partial(read_split, folder), setup, expected)
    with atomic(docs) as draft:
        failures = judge(summary, survey, draft)
        summary.to_csv(draft / "summary.csv", index=False, float_format="%.2f")
    if failures:
        raise InputError(f"{folder} fails the gate: {'; '.join(failures)}. See {docs}/index.html")
    with atomic(verdict) as draft:
        draft.write_text("The skies passed the gate.\n")
