"""The look that all figures share, with one Okabe-Ito colour and one marker for each estimator."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

COLOURS = {
    "master": "#E69F00",
    "linear": "#56B4E9",
    "spectrum_net": "#CC79A7",
    "qml": "#0072B2",
    "wiener": "#009E73",
    "gibbs": "#000000",
    "map_net": "#D55E00",
    "truth": "#000000",
    "theory": "#666666",
}
MARKERS = {
    "master": "v",
    "linear": "^",
    "spectrum_net": "D",
    "qml": "o",
    "wiener": "x",
    "gibbs": "P",
    "map_net": "s",
}
DL_LABEL = r"$D_\ell = \ell(\ell+1)C_\ell/2\pi$ [µK$^2$]"
ELL_LABEL = r"Multipole $\ell$"
PAGE_WIDTH_INCHES = 7.5


def new_figure(rows: int = 1, columns: int = 1, *, height: float = 3.6, **options: Any) -> Any:
    """Return a page-wide figure and its axes; `options` go to `Figure.subplots`."""
    figure = Figure(figsize=(PAGE_WIDTH_INCHES, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def save_figure(figure: Figure, path: Path) -> None:
    """Write a figure in the format of the path's suffix, at print resolution."""
    figure.savefig(path, dpi=150)
