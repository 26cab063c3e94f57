"""`cmbml stage`: the commands that dvc.yaml runs."""

from importlib import import_module
from typing import Annotated

import typer

app = typer.Typer(help="Run one stage of the pipeline, as `dvc repro` does.", no_args_is_help=True)

Survey = Annotated[str, typer.Argument(help="A name under `surveys` in params.yaml.")]


def _run(stage: str, *arguments: str) -> None:
    from cmbml.pipeline.params import load_params

    params = load_params()
    import_module(f"cmbml.pipeline.{stage}").run(params, *arguments)


@app.command()
def check() -> None:
    """Refuse a bad or unknown parameter."""
    _run("check")


@app.command()
def theory() -> None:
    """Compute the theory spectrum with CAMB."""
    _run("theory")


@app.command()
def masks() -> None:
    """Write the built-in masks."""
    _run("masks")


@app.command()
def setup(survey: Survey) -> None:
    """Compute a survey's matrices."""
    _run("setup", survey)


@app.command()
def simulate(survey: Survey) -> None:
    """Simulate a survey's skies."""
    _run("simulate", survey)


@app.command()
def validate(survey: Survey) -> None:
    """Check the physics of a survey's skies."""
    _run("validate", survey)


@app.command()
def search(network: Annotated[str, typer.Argument(help="spectrum_net or map_net.")]) -> None:
    """Search a grid of a network's settings."""
    _run("search", network)


@app.command()
def train(survey: Survey) -> None:
    """Train a survey's network."""
    _run("train", survey)


@app.command()
def evaluate(survey: Survey) -> None:
    """Score every estimator on a survey's test skies."""
    _run("evaluate", survey)


@app.command()
def quadratic(
    experiment: Annotated[str, typer.Argument(help="A name under `quadratic` in params.yaml.")],
) -> None:
    """Run an experiment with the quadratic estimator."""
    _run("quadratic", experiment)


@app.command()
def report() -> None:
    """Write the report, the metrics and the plots."""
    _run("report")
