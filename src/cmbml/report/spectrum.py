"""A real sky's estimated spectrum, against the theory and its cosmic variance."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cmbml.arrays import Array
from cmbml.estimators.base import Estimate
from cmbml.report.style import COLOURS, DL_LABEL, ELL_LABEL, MARKERS, new_figure
from cmbml.result import Result
from cmbml.sky.theory import cosmic_variance_fraction, to_dl

_MOST_MAPS = 4
_SPREAD = 0.5  # of a multipole, over which the series are set side by side


def spectrum_figure(
    series: Mapping[str, Estimate], theory_cl: Array, title: str | None = None
) -> Figure:
    """Draw the first map of each labelled estimate, with its 68% interval, over C_ℓ from ℓ = 0."""
    figure, axes = new_figure(height=4.0)
    ell = np.arange(2, max(estimate.bins.hi[-1] for estimate in series.values()) + 1)
    theory = to_dl(theory_cl)[ell]
    sigma = theory * cosmic_variance_fraction(ell)
    grey = COLOURS["theory"]
    band = axes.fill_between(ell, theory - sigma, theory + sigma, color=grey, alpha=0.2, lw=0)
    handles = [(band, *axes.plot(ell, theory, color=grey, lw=1.2))]
    looks = [estimate.method for estimate in series.values()]
    if len(set(looks)) < len(looks):
        looks = list(dict.fromkeys([looks[0], *MARKERS]))
    for index, (estimate, look) in enumerate(zip(series.values(), looks, strict=False)):
        x = estimate.ell + _SPREAD * (index - (len(series) - 1) / 2) / len(series)
        axes.vlines(x, estimate.dl_lo[0], estimate.dl_hi[0], color=COLOURS[look], lw=1.1)
        points = axes.plot(x, estimate.dl[0], MARKERS[look], color=COLOURS[look], ms=4)
        handles.append(tuple(points))
    labels = ["theory ± cosmic variance of one multipole", *series]
    legend = figure.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)  # labels are users' file names
    axes.set_title(title or "", parse_math=False)
    axes.set(xlabel=ELL_LABEL, ylabel=DL_LABEL, ylim=(min(0, axes.get_ylim()[0]), None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def result_figure(result: Result) -> Figure:
    """Draw a few maps side by side, or the mean of many with their scatter."""
    if len(result.dl) <= _MOST_MAPS:
        labels = [
            Path(name).name if isinstance(name, str) else f"map {name}" for name in result.names
        ]
        if len(set(labels)) < len(labels):
            labels = [f"{index}: {label}" for index, label in enumerate(labels)]
        series = {
            label: replace(result, dl=result.dl[i:], dl_lo=result.dl_lo[i:], dl_hi=result.dl_hi[i:])
            for i, label in enumerate(labels)
        }
        bars = "68% intervals for each sky's own spectrum"
    else:
        mean, scatter = result.dl.mean(0, keepdims=True), result.dl.std(0, ddof=1)
        summary = replace(result, dl=mean, dl_lo=mean - scatter, dl_hi=mean + scatter)
        series, bars = {f"mean of {len(result.dl)} maps": summary}, "the scatter between maps"
    title = f"{result.method} on {result.survey.f_sky:.0%} of the sky, with {bars}"
    return spectrum_figure(series, result.survey.theory, title)
