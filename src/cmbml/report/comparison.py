"""Figures that set a survey's estimators side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from cmbml.evaluation.results import LIMIT, Evaluation
from cmbml.report.axes import add_legend, band, guide, in_percent, label, look, panels
from cmbml.report.style import COLOURS, ELL_LABEL

ERROR_LABEL = "Error [CV]"
BLIND_LABEL = "Theory alone, without the map"
ONE_SIGMA = 0.6827
_LONGEST_BAR_CV = 1.15


def overview_figure(evaluations: Sequence[Evaluation]) -> Figure:
    """Draw each estimator's error as a bar, with the limit marked, in a panel for each survey."""
    figure, axes = panels([e.survey.title for e in evaluations], row_height=2.1)
    for ax, evaluation in zip(axes, evaluations, strict=True):
        _error_bars(ax, evaluation)
    add_legend(figure)
    return figure


def _error_bars(ax: Any, evaluation: Evaluation) -> None:
    for row, (name, result) in enumerate(evaluation.results.items()):
        error = result.scores["error_cv"]
        if name not in evaluation.fair_results:
            ax.text(0.02, row, "no useful limit without noise", va="center", fontsize="small")
            continue
        length = min(error, _LONGEST_BAR_CV)
        ax.barh(row, length, height=0.7, color=COLOURS[name])
        if error > length:
            ax.plot(length - 0.04, row, ">", color="white")
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        ax.text(length + 0.02, row, f"{error:.3f}", va="center", fontsize="small", bbox=box)
        if name == LIMIT:
            ax.axvline(error, color="black", linestyle="--", linewidth=1, label=f"Limit ({LIMIT})")
    ax.axvline(1, color=COLOURS["theory"], linestyle=":", linewidth=1, label=BLIND_LABEL)
    ax.set_yticks(range(len(evaluation.results)), list(evaluation.results))
    ax.set(xlim=(0, _LONGEST_BAR_CV + 0.27), ylim=(len(evaluation.results) - 0.4, -0.6))
    ax.set_xticks(np.linspace(0, 1, 5))
    ax.set_xlabel("Error over cosmic variance [CV]")
    ax.spines[["top", "right"]].set_visible(False)


def error_figure(evaluations: Sequence[Evaluation]) -> Figure:
    """Draw each estimator's error by multipole."""
    figure, axes = panels([e.survey.title for e in evaluations])
    for ax, evaluation in zip(axes, evaluations, strict=True):
        for name, result in evaluation.fair_results.items():
            ax.plot(evaluation.survey.ell, result.by_ell["error_cv"], **look(name))
        guide(ax, 1, BLIND_LABEL)
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter(FormatStrFormatter("%g"))
        ax.yaxis.set_minor_formatter(NullFormatter())
        label(ax, ELL_LABEL, ERROR_LABEL)
    add_legend(figure)
    return figure


def calibration_figure(evaluations: Sequence[Evaluation]) -> Figure:
    """Draw the share of skies that each estimator's 68% interval holds, by multipole."""
    figure, axes = panels([e.survey.title for e in evaluations])
    for ax, evaluation in zip(axes, evaluations, strict=True):
        ell, network = evaluation.survey.ell, evaluation.network.name
        chance = 2 * np.sqrt(ONE_SIGMA * (1 - ONE_SIGMA) / evaluation.n_skies)
        band(ax, ell, ONE_SIGMA, chance, "Exact, within two standard errors")
        for name, result in evaluation.fair_results.items():
            ax.plot(ell, result.by_ell["coverage_68"], **look(name))
        if on_prior := evaluation.net.on_prior:
            hollow = look(network, label=f"{network}, skies of its prior", linestyle="--")
            ax.plot(ell, on_prior["coverage_68"], markerfacecolor="white", **hollow)
        in_percent(ax)
        label(ax, ELL_LABEL, "Skies in the 68% interval")
    add_legend(figure)
    return figure


def response_figure(evaluations: Sequence[Evaluation]) -> Figure:
    """Draw the share of a change in the whole spectrum that each estimator finds, by multipole."""
    figure, axes = panels([e.survey.title for e in evaluations])
    for ax, evaluation in zip(axes, evaluations, strict=True):
        for name, result in evaluation.fair_results.items():
            both = (result.by_ell["response_high"] + result.by_ell["response_low"]) / 2
            ax.plot(evaluation.survey.ell, both, **look(name))
        guide(ax, 1, "Follows the sky fully")
        guide(ax, 0)
        in_percent(ax)
        label(ax, ELL_LABEL, "Change recovered")
    add_legend(figure)
    return figure


def uncertainty_figure(evaluations: Sequence[Evaluation]) -> Figure:
    """Draw the two parts of each network's stated error beside the error that it makes."""
    figure, axes = panels([f"{e.survey.title}: {e.network.name}" for e in evaluations])
    for ax, evaluation in zip(axes, evaluations, strict=True):
        ell, by_ell = evaluation.survey.ell, evaluation.net.by_ell
        colour = COLOURS[evaluation.network.name]
        ax.plot(ell, by_ell["error_cv"], ".", color=COLOURS["truth"], label="Actual error")
        for part, style in (("aleatoric", "-"), ("epistemic", "--")):
            name = f"{part.capitalize()}, {evaluation.network.name}"
            ax.plot(ell, by_ell[f"{part}_cv"], style, color=colour, label=name)
        ax.set_ylim(bottom=0)
        label(ax, ELL_LABEL, ERROR_LABEL)
    add_legend(figure, columns=3)
    return figure
