"""The `cmbml` command. Each command imports what it needs when it runs, to keep start-up short."""

import sys

import typer

from cmbml import progress
from cmbml.cli import estimate, example, fit, publish, quadratic, registry, stage
from cmbml.errors import InputError

app = typer.Typer(
    help="Full-sky CMB spectra from masked maps, and quadratic estimates of lensing.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _command in (estimate.estimate, example.example, fit.fit, publish.publish):
    app.command()(_command)
app.add_typer(quadratic.app, name="quadratic")
app.add_typer(registry.app, name="registry")
app.add_typer(stage.app, name="stage")


def main() -> None:
    """Run the command line, turning errors that users can act on into one line."""
    try:
        with progress.showing():
            app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).split())}")
