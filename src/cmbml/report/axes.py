"""Panels, lines and legends that the report's figures share."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cmbml.arrays import Array
from cmbml.report.style import COLOURS, MARKERS, new_figure

LEGEND_HEIGHT_INCHES = 0.5
_BOLD = ("linear", "qml")  # a network's line is often drawn right over one of these


def panels(titles: Sequence[str], *, row_height: float = 2.5) -> tuple[Figure, list[Any]]:
    """Return a figure with a titled panel for each of `titles`, two to a row."""
    columns = min(2, len(titles))
    rows = math.ceil(len(titles) / columns)
    height = rows * row_height + LEGEND_HEIGHT_INCHES
    figure, grid = new_figure(rows, columns, height=height, squeeze=False)
    space_rows(figure)
    axes = list(grid.flat)
    for spare in axes[len(titles) :]:
        spare.remove()
    for ax, title in zip(axes, titles, strict=False):
        set_title(ax, title)
    return figure, axes[: len(titles)]


def space_rows(figure: Any) -> None:
    """Keep the titles of one row of panels clear of the labels of the row above."""
    figure.get_layout_engine().set(hspace=0.08, wspace=0.04)


def set_title(ax: Any, title: str) -> None:
    """Title a panel with plain text."""
    ax.set_title(title, fontsize="medium", parse_math=False)


def label(ax: Any, x: str, y: str) -> None:
    """Label a panel whose horizontal axis counts multipoles or epochs."""
    ax.set(xlabel=x, ylabel=y)
    ax.xaxis.set_major_locator(whole_numbers())


def whole_numbers() -> MaxNLocator:
    """Return ticks for an axis that counts."""
    return MaxNLocator(7, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)


def in_percent(ax: Any) -> None:
    """Show the fractions on the vertical axis as whole percentages."""
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def look(estimator: str, **changes: Any) -> dict[str, Any]:
    """Return the options that draw an estimator's line, with `changes`."""
    return {
        "color": COLOURS[estimator],
        "marker": MARKERS[estimator],
        "markersize": 5 if estimator in _BOLD else 3,
        "linewidth": 1.8 if estimator in _BOLD else 1,
        "label": estimator,
    } | changes


def guide(ax: Any, level: float, name: str | None = None) -> None:
    """Draw a horizontal line at the value that a perfect or a trivial estimator has."""
    ax.axhline(level, color=COLOURS["theory"], linewidth=0.8, linestyle=":", label=name, zorder=0)


def band(ax: Any, x: Array, centre: Array | float, half_width: Array | float, name: str) -> None:
    """Shade the range that chance allows."""
    lo, hi = centre - half_width, centre + half_width
    ax.fill_between(x, lo, hi, color="0.88", linewidth=0, label=name, zorder=0)


def add_legend(figure: Any, columns: int = 4) -> None:
    """Put one legend under the panels, with each label once and the estimators first."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    names = sorted(entries, key=lambda name: name.partition(",")[0] not in COLOURS)
    figure.legend(
        [entries[name] for name in names],
        names,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize="small",
    )
