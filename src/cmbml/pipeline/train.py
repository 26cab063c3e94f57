"""The train stage: a survey's network, with the search's best settings where none are given."""

from cmbml.estimators.network_scores import score_model
from cmbml.estimators.networks import train_model
from cmbml.files.datasets import read_manifest, read_split
from cmbml.files.models import write_model
from cmbml.files.runs import Run, write_run
from cmbml.files.surveys import read_setup
from cmbml.network.settings import Settings
from cmbml.pipeline import paths
from cmbml.pipeline.params import Params
from cmbml.tracking.runs import log_run


def run(params: Params, survey: str) -> None:
    """Write the model folder, and a run with the curves of its training."""
    network, seed = params.network(survey), params.seed
    best = Settings.model_validate_json(paths.best_settings(network).read_bytes())
    settings = params.training(network, best)
    skies = paths.skies(survey)
    manifest = read_manifest(skies)
    family = manifest.training_family
    model = train_model(
        network,
        read_setup(paths.setup(survey)),
        read_split(skies, "train", family),
        read_split(skies, "validation", family),
        settings,
        seed,
        manifest.prior,
    )
    model = score_model(model, read_split(skies, "test", family))
    write_model(paths.model(survey), model)

    training = Run(
        f"train {survey} {network}",
        params={"seed": seed, "skies": manifest.counts, **settings.model_dump()},
        metrics=model.scores,
        curves=model.history,
        tags={"stage": "train", "survey": survey, "estimator": network},
    )
    write_run(paths.training_run(survey), training, data=[paths.setup(survey), skies])
    log_run(paths.training_run(survey))
