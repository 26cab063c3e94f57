"""The figures of Anderes and Guinness's talk, from the pipeline's experiments."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from cmbml.arrays import Array
from cmbml.files.experiments import Record
from cmbml.report.potentials import (
    BIAS,
    ESTIMATE,
    KAPPA_LABELS,
    TRUTH,
    draw_map,
    draw_spectra,
    mosaic,
)
from cmbml.report.sections import Plot

_Drawn = tuple[str, Figure, str]  # the end of its name, the figure, and its caption
_PHI_LABELS = {"xlabel": "Frequency $l$", "ylabel": "$l^2$ × density of φ"}


def experiment_plots(record: Record) -> list[Plot]:
    """Return an experiment's figures; the first is named ``quadratic_<experiment>``."""
    draw = {"lensing": _lensing, "orders": _orders, "field": _field, "twin": _twin}
    return [
        Plot(f"quadratic_{record.name}{end}", figure, f"{record.name}: {caption}")
        for end, figure, caption in draw[record.run.params["kind"]](record)
    ]


def _lensing(record: Record) -> Iterator[_Drawn]:
    maps, extent = record.group("map"), record.arrays["extent"]
    figure, axes = mosaic([["true_potential", "potential"], ["temperature", "spectra"]], 6.4)
    limit = np.abs(maps["true_potential"]).max()
    titles = {"true_potential": "True φ [rad²]", "potential": "Wiener-filtered estimate [rad²]"}
    for name, title in titles.items():
        draw_map(axes[name], maps[name], extent, title, unit="degrees", limit=limit)
    draw_map(axes["temperature"], maps["temperature"], extent, "Lensed CMB [µK]", unit="degrees")
    draw_spectra(axes["spectra"], record.arrays, **KAPPA_LABELS)
    caption = (
        f"{_describe_sky(record)} The potential φ is estimated from the one map at "
        "the lower left. The last panel sets the squared error of the unfiltered convergence κ "
        "against its analytic noise, N0."
    )
    yield "", figure, caption


def _orders(record: Record) -> Iterator[_Drawn]:
    titles = {"truth": "True κ", "all_orders": "All-order data", "linear": "First-order data"}
    caption = (
        f"{_describe_sky(record)} Beside the true convergence are the mean "
        f"estimates from {record.run.params['draws']} skies, on one colour scale. Below is the "
        "power of each mean's error, less its sampling noise. The estimator is derived from "
        "first-order lensing."
    )
    yield "", _maps_over_spectra(record, titles, "second"), caption
    titles = {"first_first": "$q[d_1, d_1]$", "zeroth_second": "$2q[d_0, d_2]$", "term_iii": "Sum"}
    caption = (
        "term III, the part of the mean estimate q that is of second order in φ. "
        "Here d₀ is the unlensed map, and d₁ and d₂ are the first and second orders of its "
        "lensing. First-order data lack d₂, and so keep the left part without the middle one."
    )
    yield "-cancellation", _maps_over_spectra(record, titles, "truth"), caption


def _maps_over_spectra(record: Record, titles: Mapping[str, str], further_curve: str) -> Figure:
    """Draw three maps on the first one's colour scale, and their spectra below."""
    figure, axes = mosaic([list(titles), ["spectra"] * 3], 5)
    maps, arrays = record.group("map"), record.arrays
    limit = np.abs(maps[next(iter(titles))]).max()
    for name, title in titles.items():
        draw_map(axes[name], maps[name], arrays["extent"], title, unit="degrees", limit=limit)
    spectra = {name: arrays[name] for name in ("frequency", further_curve, *titles)}
    draw_spectra(axes["spectra"], spectra, **KAPPA_LABELS, xscale="linear")
    return figure


def _field(record: Record) -> Iterator[_Drawn]:
    maps, extent, params = record.group("map"), record.arrays["extent"], record.run.params
    size = " × ".join(map(str, params["model.shape"]))
    caption = f"a field of {size} points, and "
    if len(extent) == 1:
        figure, axes = mosaic([["field", "spectra"], ["gradient", "spectra"]], 4.4)
        _draw_curves(axes, maps, extent[0], record.run.metrics.get("cut_locus", np.inf))
        caption += "the slope θ′ that sets its local spectrum, "
    else:
        figure, axes = mosaic([["truth", "mean"], ["field", "spectra"]], 6.4)
        limit = np.abs(maps["truth"]).max()
        for name, title in {"truth": "True φ", "mean": "Estimate"}.items():
            draw_map(axes[name], maps[name], extent, title, unit="$x$", limit=limit)
        draw_map(axes["field"], maps["field"], extent, "Field", unit="$x$")
        caption += "its potential φ, "
    draw_spectra(axes["spectra"], record.arrays, 2, **_PHI_LABELS, xscale="linear")
    fields = f"each of {params['draws']} fields" if params["draws"] > 1 else "that field alone"
    caption += (
        f"estimated up to mode {params['modes']} from {fields}. The lines of the spectra are "
        "analytic and average over the prior; the markers are measured for this one potential."
    )
    yield "", figure, caption


def _draw_curves(
    axes: Mapping[str, Any], curves: Mapping[str, Array], length: float, cut_locus: float
) -> None:
    x = np.linspace(0, length, len(curves["field"]), endpoint=False)
    axes["field"].plot(x, curves["field"], color="0.3", linewidth=0.4)
    axes["field"].set(ylabel="Field $Z(x)$", xlim=(0, length))
    panel = axes["gradient"]
    single = panel.plot(x, curves["estimates"].T, color="0.7", linewidth=0.6)
    single[0].set_label("single estimates")
    panel.plot(x, curves["truth"], color=TRUTH, label="truth")
    panel.plot(x, curves["mean"], color=ESTIMATE, linestyle="--", label="mean estimate")
    if cut_locus < max(np.abs(panel.get_ylim())):
        panel.axhspan(-cut_locus, cut_locus, color=BIAS, alpha=0.15, lw=0, label="±cut locus")
    panel.set(xlabel="$x$", ylabel="θ′$(x)$", xlim=(0, length))
    panel.legend(fontsize=8, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)


def _twin(record: Record) -> Iterator[_Drawn]:
    titles = {"invariant": "Locally invariant: $g = ik$", "twin": "Its twin: $g = |k|$"}
    figure, axes = mosaic([list(titles)], 3.4)
    axes["twin"].sharey(axes["invariant"])
    for name, title in titles.items():
        draw_spectra(axes[name], record.group(name), 2, **_PHI_LABELS, title=title)
    axes["twin"].get_legend().remove()
    caption = (
        "the analytic noise and second-order bias of a warp, and of a twin whose "
        "covariance depends on φ(x) + φ(y) in place of φ(x) − φ(y). The two share one spectrum and "
        "one prior."
    )
    yield "", figure, caption


def _describe_sky(record: Record) -> str:
    params, side = record.run.params, record.arrays["extent"][0]
    return (
        f"{side:.3g}° × {side:.3g}° in {params['pixels']}² pixels, with "
        f"{params['noise_uk_arcmin']:g} µK·arcmin of noise, a {params['fwhm_arcmin']:g}′ beam and "
        f"ℓ ≤ {params['lmax']:g}."
    )
