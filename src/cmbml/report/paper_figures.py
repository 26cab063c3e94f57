"""Counterparts of Figures 2 to 11 of Chanda & Saha (2021)."""

from collections.abc import Sequence
from typing import Any

import healpy as hp
import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure

from cmbml.arrays import Array
from cmbml.estimators.base import to_correlation
from cmbml.estimators.scores import largest_correlation
from cmbml.evaluation.results import Evaluation
from cmbml.report.axes import (
    add_legend,
    band,
    guide,
    label,
    look,
    panels,
    set_title,
    space_rows,
    whole_numbers,
)
from cmbml.report.claims import ABSENT_CORRELATION, USUAL_SEM
from cmbml.report.style import COLOURS, ELL_LABEL, new_figure

SHORT_DL_LABEL = r"$D_\ell$ [µK$^2$]"
_CUT_COLOUR = "0.55"
_THEORY = {"color": COLOURS["theory"], "linestyle": "--", "linewidth": 1}
_TRUTH = {"color": COLOURS["truth"], "linewidth": 1}


def _mollweide(ax: Any, values: Array, **options: Any) -> Any:
    """Draw a RING map in Galactic coordinates."""
    projector = hp.projector.MollweideProj(xsize=600)
    nside = hp.npix2nside(len(values))
    image = projector.projmap(values, lambda x, y, z: hp.vec2pix(nside, x, y, z))
    ax.set_axis_off()
    return ax.imshow(np.ma.masked_invalid(image), origin="lower", **options)


def masks_figure(evaluations: Sequence[Evaluation]) -> Figure:
    """Figure 2: the masks."""
    titles = [f"{e.survey.title}\n{1 - e.survey.f_sky:.1%} masked" for e in evaluations]
    figure, axes = panels(titles, row_height=2.0)
    colours = LinearSegmentedColormap.from_list("mask", [_CUT_COLOUR, "#CDEBC5"])
    for ax, evaluation in zip(axes, evaluations, strict=True):
        _mollweide(ax, evaluation.survey.mask, cmap=colours, vmin=0, vmax=1)
    return figure


def procedure_figure(evaluation: Evaluation) -> Figure:
    """Figure 3: one sky, whole and masked, and the spectra of the two."""
    survey, sky = evaluation.survey, evaluation.first_sky
    figure, ((whole, masked), (spectrum, pseudo)) = new_figure(2, 2, height=4.9)
    limit = np.abs(sky["map"]).max()
    scale = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}
    image = _mollweide(whole, sky["map"], **scale)
    _mollweide(masked, sky["map"], **scale)
    cut = np.where(survey.mask < 0.5, 0.0, np.nan)
    _mollweide(masked, cut, cmap=LinearSegmentedColormap.from_list("cut", [_CUT_COLOUR] * 2))
    figure.colorbar(image, ax=masked, label="Temperature [µK]", shrink=0.8)
    set_title(whole, "A simulated sky")
    set_title(masked, f"As {survey.title} sees it")
    spectrum.plot(survey.ell, sky["dl"], marker=".", label="This sky, whole", **_TRUTH)
    pseudo.semilogy(
        sky["pseudo_ell"],
        sky["pseudo_dl"],
        "o-",
        color=COLOURS["truth"],
        markerfacecolor="white",
        lw=1,
        markersize=3,
        label="This sky, masked",
    )
    for ax, title in ((spectrum, "The network's target"), (pseudo, "The network's input")):
        ax.plot(survey.ell, survey.theory_dl, label="Theory", **_THEORY)
        set_title(ax, title)
        label(ax, ELL_LABEL, SHORT_DL_LABEL)
    add_legend(figure)
    return figure


def architecture_figure(evaluation: Evaluation) -> Figure:
    """Figure 4: the layers of the network that was trained."""
    network = evaluation.network
    n_in, *hidden, n_out = network.widths
    figure, ax = new_figure(height=2.3)
    last = len(hidden) + 1
    font = "medium" if last <= 4 else "xx-small"
    frame = {"boxstyle": "round,pad=0.6", "facecolor": "white", "edgecolor": COLOURS[network.name]}

    def box(x: float, y: float, text: str) -> Any:
        return ax.text(x, y, text, ha="center", va="center", bbox=frame, fontsize=font)

    def arrow(start: Any, end: Any, bend: float = 0.0) -> None:
        style = {"arrowstyle": "->", "connectionstyle": f"arc3,rad={bend}", "color": "0.3"}
        style |= {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
        style |= {"linestyle": "--" if bend else "-"}
        ax.annotate("", end.get_position(), start.get_position(), arrowprops=style, zorder=4)

    boxes = [box(0, 0, f"Masked\nspectrum\n{n_in}")]
    for x, width in enumerate(hidden, 1):
        boxes.append(box(x, 0, f"Dense\nReLU\n{width}"))
        arrow(*boxes[-2:])
    for side, text in ((1, "Mean"), (-1, "Log variance")):
        head = box(last, side * 0.5, f"{text}\n{n_out}")
        arrow(boxes[-1], head)
        if network.linear_path:
            arrow(boxes[0], head, bend=-0.22 * side)
    ax.set(xlim=(-0.4, last + 0.45), ylim=(-1.1, 1.1))
    ax.set_axis_off()
    return figure


def examples_figure(evaluation: Evaluation) -> Figure:
    """Figures 5 and 6: the first test skies, and the network's binned predictions for them."""
    truth, examples = evaluation.truth, evaluation.examples
    titles = [f"Test sky {i + 1}" for i in range(len(examples["dl"]))]
    figure, axes = panels(titles, row_height=2.2)
    figure.suptitle(evaluation.survey.title, fontsize="medium", parse_math=False)
    for sky, ax in enumerate(axes):
        ax.plot(truth["ell"], truth["theory"], label="Theory", **_THEORY)
        ax.plot(truth["ell"], examples["truth"][sky], label="This sky, whole", **_TRUTH)
        points = look(evaluation.network.name, linestyle="none")
        ax.errorbar(truth["ell"], examples["dl"][sky], examples["dl_err"][sky], **points)
        label(ax, ELL_LABEL, SHORT_DL_LABEL)
    add_legend(figure)
    return figure


def statistics_figure(evaluations: Sequence[Evaluation]) -> Figure:
    """Figure 7: the mean and the standard deviation of predictions over the test skies."""
    figure, rows = new_figure(
        len(evaluations), 2, height=2.7 * len(evaluations) + 0.7, squeeze=False
    )
    space_rows(figure)
    for (mean, spread), evaluation in zip(rows, evaluations, strict=True):
        truth, net, name = evaluation.truth, evaluation.net, evaluation.network.name
        mean.plot(truth["ell"], truth["theory"], label="Theory", **_THEORY)
        mean.plot(truth["ell"], truth["mean"], label="Whole skies, binned", **_TRUTH)
        binned = look(name, linestyle="none", label="Predictions, binned")
        mean.plot(truth["ell"], net.binned["mean"], **binned)
        label(mean, ELL_LABEL, r"Mean $D_\ell$ [µK$^2$]")

        ell, cv = evaluation.survey.ell, evaluation.survey.cv_dl
        spread.plot(ell, cv, **_THEORY)
        spread.plot(truth["ell"], np.sqrt(np.diag(truth["covariance"])), **_TRUTH)
        spread.plot(truth["ell"], np.sqrt(np.diag(net.binned["covariance"])), **binned)
        unbinned = np.sqrt(np.diag(net.by_ell["covariance_cv"])) * cv
        spread.plot(ell, unbinned, **look(name, marker="", label="Predictions, unbinned"))
        draws = look(name, marker="o", linestyle="none", label="With the predicted noise, unbinned")
        spread.plot(ell, net.by_ell["draw_spread_cv"] * cv, markerfacecolor="white", **draws)
        spread.set_ylim(bottom=0)
        label(spread, ELL_LABEL, r"Standard deviation [µK$^2$]")
        for ax in (mean, spread):
            set_title(ax, evaluation.survey.title)
    add_legend(figure, columns=3)
    return figure


def differences_figure(evaluations: Sequence[Evaluation]) -> Figure:
    """Figure 8: the mean of truth minus prediction, with its standard error."""
    figure, axes = panels([e.survey.title for e in evaluations], row_height=2.7)
    for ax, evaluation in zip(axes, evaluations, strict=True):
        ell, binned = evaluation.truth["ell"], evaluation.net.binned
        band(ax, ell, 0, USUAL_SEM * binned["difference_sem"], f"±{USUAL_SEM} SEM")
        points = look(evaluation.network.name, linestyle="none")
        ax.errorbar(ell, binned["difference"], binned["difference_sem"], **points)
        guide(ax, 0)
        label(ax, ELL_LABEL, r"Truth − prediction [µK$^2$]")
    add_legend(figure)
    return figure


def _matrix(ax: Any, evaluation: Evaluation, matrix: Array, **options: Any) -> Any:
    edges = evaluation.truth["edges"]
    ax.set_aspect("equal")
    label(ax, ELL_LABEL, ELL_LABEL)
    ax.yaxis.set_major_locator(whole_numbers())
    return ax.pcolormesh(edges, edges, matrix, **options)


def correlation_figure(evaluations: Sequence[Evaluation]) -> Figure:
    """Figure 9: correlations between the bins of the network's predictions."""
    figure, axes = panels([e.survey.title for e in evaluations], row_height=2.9)
    covariances = [evaluation.net.binned["covariance"] for evaluation in evaluations]
    limit = max(ABSENT_CORRELATION, *map(largest_correlation, covariances))
    colours = colormaps["RdBu_r"].with_extremes(bad=_CUT_COLOUR)
    for ax, evaluation, covariance in zip(axes, evaluations, covariances, strict=True):
        matrix = to_correlation(covariance)
        np.fill_diagonal(matrix, np.nan)
        mesh = _matrix(ax, evaluation, matrix, cmap=colours, vmin=-limit, vmax=limit)
    figure.colorbar(mesh, ax=axes, label="Correlation", shrink=0.8)
    return figure


def covariance_figure(evaluation: Evaluation) -> Figure:
    """Figures 10 and 11: the covariance of the network's predictions beside `master`'s."""
    names = [name for name in (evaluation.network.name, "master") if name in evaluation.results]
    figure, axes = panels([f"{evaluation.survey.title}\n{name}" for name in names], row_height=3.0)
    matrices = [np.abs(evaluation.results[name].binned["covariance"]) for name in names]
    scale = LogNorm(np.quantile(matrices, 0.05), np.max(matrices))
    for ax, matrix in zip(axes, matrices, strict=True):
        mesh = _matrix(ax, evaluation, matrix, cmap="viridis", norm=scale)
    figure.colorbar(mesh, ax=axes, label=r"|Covariance of $D_\ell$| [µK$^4$]", shrink=0.8)
    return figure
