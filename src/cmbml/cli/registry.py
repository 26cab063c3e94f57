"""`cmbml registry`."""

from typing import Annotated

import typer

app = typer.Typer(help="List the registered models, or choose a champion.", no_args_is_help=True)


@app.command("list")
def list_versions() -> None:
    """Show each version, its error, and why it did or did not become champion."""
    from cmbml.tracking.registry import describe_versions

    print("\n".join(describe_versions()) or "No model is registered.")


@app.command()
def promote(
    name: Annotated[str, typer.Argument(help="Such as cmbml-wmap-map_net.")],
    version: Annotated[int, typer.Argument(min=1)],
) -> None:
    """Make a version the champion. It must have passed the gates; it may be older or worse."""
    from cmbml.tracking.registry import promote

    promote(name, version)
    print(f"{name}@champion is now version {version}.")
