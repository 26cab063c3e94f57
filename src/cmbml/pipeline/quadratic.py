"""Run one experiment with the quadratic estimator."""

from dataclasses import replace

import numpy as np

from cmbml.files.atomic import atomic
from cmbml.files.experiments import Record, write_experiment
from cmbml.files.runs import Run
from cmbml.pipeline import paths
from cmbml.pipeline.params import Params, naming
from cmbml.progress import say
from cmbml.quadratic.experiments import fields, lensing, settings
from cmbml.report.experiment_figures import experiment_plots
from cmbml.report.style import save_figure
from cmbml.tracking.runs import log_run


def run(params: Params, name: str) -> None:
    """Write the experiment's scores, arrays and figures. Experiments share one seed."""
    experiment, seed = params.experiment(name), params.seed
    with naming(f"quadratic.{name}"):
        scores, arrays = _perform(experiment, np.random.default_rng(seed))
    described = experiment.model_dump(mode="json", exclude_none=True) | {"seed": seed}
    tags = {"stage": "quadratic", "experiment": name}
    record = Record(Run(f"quadratic {name}", described, scores, tags=tags), arrays)
    figures = {f"{plot.name}.png": plot.figure for plot in experiment_plots(record)}
    with atomic(paths.quadratic(name)) as folder:
        write_experiment(folder, replace(record, run=replace(record.run, artifacts=list(figures))))
        for file, figure in figures.items():
            save_figure(figure, folder / file)
    log_run(paths.quadratic(name))
    say(f"{name}: {', '.join(f'{score} {value:.3g}' for score, value in scores.items())}")


def _perform(experiment: settings.Experiment, rng: np.random.Generator) -> settings.Outcome:
    match experiment:
        case settings.LensingExperiment():
            return lensing.run_lensing(experiment, rng)
        case settings.OrdersExperiment():
            return lensing.run_orders(experiment, rng)
        case settings.FieldExperiment():
            return fields.run_field(experiment, rng)
        case settings.TwinExperiment():
            return fields.run_twin(experiment)
