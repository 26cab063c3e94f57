"""The options that describe a survey, shared by `estimate` and `fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(text: str, metavar: str, panel: str = "Survey") -> Any:
    """Return an option with its help text, in a panel of the help page."""
    return typer.Option(help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


Mask = Annotated[Path | None, option("HEALPix mask at any Nside: weights, 0 to cut.", "FILE")]
MaskField = Annotated[str | None, option("The mask's column: a name, or a number from 0.", "NAME")]
MaskOrdering = Annotated[
    str | None, option("The mask's ordering, in place of its header's.", "ring|nested")
]
Fwhm = Annotated[float | None, option("Width of a Gaussian beam; 0 for no beam.", "X")]
Beam = Annotated[Path | None, option("Table of ℓ and B_ℓ (not squared), text or FITS.", "FILE")]
PixelWindow = Annotated[
    bool,
    typer.Option(help="Whether the maps carry the HEALPix pixel window.", rich_help_panel="Survey"),
]
Noise = Annotated[float | None, option("White noise; by default none.", "X")]
Lmax = Annotated[
    int | None, option("Highest multipole, up to 64; by default min(32, 2 Nside).", "N")
]
Theory = Annotated[
    Path | None, option("Reference spectrum; by default Planck's 2018 best fit.", "FILE")
]
