"""`cmbml publish`."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def publish(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Run or model folders, such as `cmbml fit` writes. By default, the pipeline's.",
            show_default=False,
        ),
    ] = None,
    if_reachable: Annotated[
        bool, typer.Option("--if-reachable", help="Only warn if the store fails.")
    ] = False,
    ui: Annotated[bool, typer.Option("--ui", help="Then open MLflow's UI.")] = False,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The UI's port.")] = 5000,
) -> None:
    """Log the runs and register the models that MLflow does not have yet."""
    from cmbml.tracking.publish import find_folders, publish_folders
    from cmbml.tracking.store import StoreError, open_store
    from cmbml.tracking.ui import landing_page, show

    found = find_folders(folders or [])
    try:
        with open_store() as store:
            run_ids = publish_folders(store, found)
            page = landing_page(store, run_ids) if ui else None
    except StoreError as error:
        if not if_reachable:
            raise
        print(f"warning: {error}. Run `cmbml publish` when it is back.", file=sys.stderr)
        return
    if page:
        show(page, port)
