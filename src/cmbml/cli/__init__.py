"""The `cmbml` command. Each command imports what it needs when it runs, to keep start-up short."""

import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from cmbml import progress
from cmbml.errors import InputError

app = typer.Typer(
    help="Full-sky CMB spectra from masked maps, and quadratic estimates of lensing.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _root() -> None:
    pass


for _name in ("estimate", "example", "fit", "publish", "quadratic", "stage", "registry"):
    if find_spec(f"cmbml.cli.{_name}"):
        _module = import_module(f"cmbml.cli.{_name}")
        if hasattr(_module, "app"):
            app.add_typer(_module.app, name=_name)
        else:
            app.command()(getattr(_module, _name))


def main() -> None:
    """Run the command line, turning errors that users can act on into one line."""
    try:
        with progress.showing():
            app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).split())}")
