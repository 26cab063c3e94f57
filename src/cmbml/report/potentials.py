"""Pictures of an estimated potential: the plots of `cmbml quadratic`, and the parts they share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from cmbml.arrays import Array
from cmbml.report.style import PAGE_WIDTH_INCHES

if TYPE_CHECKING:
    from cmbml.quadratic.field import FieldResult
    from cmbml.quadratic.lensing import LensingResult

ESTIMATE, TRUTH, NOISE, BIAS = "#0072B2", "#000000", "#009E73", "#D55E00"
_BROAD = {
    "color": "#E69F00",
    "alpha": 0.45,
    "linewidth": 5,
    "zorder": 1,
}  # another curve lies on it
CURVES: dict[str, dict[str, Any]] = {
    "prior": {"label": "prior", "color": TRUTH},
    "truth": {"label": "truth", "color": TRUTH},
    "n0": {"label": "N0, analytic", "color": NOISE, "linestyle": "--"},
    "noise": {"label": "noise of this patch", "color": NOISE, "marker": "+", "linestyle": ""},
    "bias": {"label": "bias, fast", "color": BIAS, "linestyle": "-."},
    "exact_bias": {"label": "bias, exact", **_BROAD},
    "power": {"label": "estimate", "color": ESTIMATE, "marker": ".", "linestyle": ""},
    "error": {"label": "squared error", "color": ESTIMATE, "marker": ".", "linestyle": ""},
    "variance": {"label": "sample variance", "color": NOISE, "marker": "+", "linestyle": ""},
    "all_orders": {"label": "bias, all orders", "color": ESTIMATE, "marker": "o", "markersize": 3},
    "linear": {"label": "bias, first order", "color": BIAS, "marker": "s", "markersize": 3},
    "second": {"label": "bias, second order", "color": "#CC79A7", "marker": "^", "markersize": 3},
    "first_first": {"label": "$q[d_1, d_1]$", **_BROAD},
    "zeroth_second": {"label": "$2q[d_0, d_2]$", "color": BIAS, "linestyle": "--"},
    "term_iii": {"label": "their sum", "color": ESTIMATE, "marker": "o", "markersize": 3},
    "sample_bias": {"label": "sample bias²", "color": BIAS, "marker": "x", "linestyle": ""},
}
KAPPA_LABELS: dict[str, Any] = {"xlabel": "Multipole $L$", "ylabel": r"$C_L^{\kappa\kappa}$"}
_MAX_DRAWN_SIDE = 1024


def mosaic(layout: Sequence[Sequence[str]], height: float) -> tuple[Figure, dict[str, Any]]:
    """Return a page-wide figure and its axes by name, as `Figure.subplot_mosaic` lays them out."""
    figure = Figure(figsize=(PAGE_WIDTH_INCHES, height), layout="constrained")
    return figure, figure.subplot_mosaic([list(row) for row in layout])


def draw_map(
    axes: Any, values: Array, extent: Array, title: str, *, unit: str = "", limit: float = 0
) -> None:
    """Draw a 2-d field about zero, with a colour bar; NaN is grey. Rows run upwards."""
    step = 1 + (max(values.shape) - 1) // _MAX_DRAWN_SIDE
    values = values[::step, ::step]
    limit = limit or float(np.nanquantile(np.abs(values), 0.999))
    picture = axes.imshow(
        values,
        origin="lower",
        extent=(0, extent[1], 0, extent[0]),
        cmap=colormaps["RdBu_r"].with_extremes(bad="0.6"),
        vmin=-limit,
        vmax=limit,
    )
    axes.set_title(title, fontsize=10)
    axes.set_xlabel(unit, fontsize=8)
    axes.tick_params(labelsize=8)
    axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
    bar = axes.figure.colorbar(picture, cax=axes.inset_axes((1.03, 0, 0.04, 1)))
    bar.ax.tick_params(labelsize=8)
    bar.formatter.set_powerlimits((-2, 3))
    bar.ax.yaxis.get_offset_text().set(fontsize=8, ha="left")


def draw_spectra(axes: Any, spectra: Mapping[str, Array], power: int = 0, **labels: Any) -> None:
    """Draw those of `CURVES` that `spectra` has, each times its frequency to `power`.

    The frequencies are ``frequency``, unless a curve has its own as ``<name>_frequency``.
    """
    for name, style in CURVES.items():
        if name in spectra and not (name == "noise" and np.all(spectra[name] == spectra["n0"])):
            frequency = spectra.get(f"{name}_frequency", spectra["frequency"])
            positive = np.where(spectra[name] > 0, spectra[name], np.nan)
            axes.plot(frequency, frequency**power * positive, **style)
    axes.set(**{"xscale": "log", "yscale": "log"} | labels)
    axes.legend(fontsize=8)


def lensing_figure(result: "LensingResult") -> Figure:
    """Show the Wiener-filtered convergence, and the spectrum of the unfiltered one."""
    figure, axes = mosaic([["map", "spectra"]], 3.4)
    patch = result.patch
    kappa = np.where(patch.kept, patch.to_map(result.wiener_coefficients), np.nan)
    draw_map(axes["map"], kappa, np.degrees(patch.extent), "Wiener-filtered κ", unit="degrees")
    draw_spectra(axes["spectra"], result.rings, **KAPPA_LABELS)
    return figure


def field_figure(result: "FieldResult") -> Figure:
    """Show each potential with its error, and its spectra."""
    patch, rings = result.patch, result.rings
    shape = (-1, *patch.shape)
    potentials, errors = result.potential.reshape(shape), result.error.reshape(shape)
    count = len(potentials)
    figure, axes = mosaic([[f"map{i}", f"spectra{i}"] for i in range(count)], 3.4 * count)
    for i, (potential, error) in enumerate(zip(potentials, errors, strict=True)):
        name, panel = "φ" if count == 1 else f"φ{i}", axes[f"map{i}"]
        if potential.ndim == 2:
            title = f"{name}, with an rms error of {np.sqrt(np.mean(error**2)):.2g}"
            draw_map(panel, np.where(patch.kept, potential, np.nan), patch.extent, title)
        else:
            _draw_band(panel, potential, error, patch.extent[0])
            panel.set(xlabel="$x$", ylabel=name)
        own = {key: values.reshape(count, -1)[i] for key, values in rings.items()}
        draw_spectra(axes[f"spectra{i}"], own, xlabel="Frequency", ylabel=f"Density of {name}")
        axes[f"spectra{i}"].set_ylim(bottom=own["n0"].min() / 100)
    return figure


def _draw_band(axes: Any, potential: Array, error: Array, length: float) -> None:
    shown = slice(None, None, 1 + len(potential) // (4 * _MAX_DRAWN_SIDE))
    x = np.linspace(0, length, len(potential), endpoint=False)[shown]
    potential, error = potential[shown], error[shown]
    axes.plot(x, potential, color=ESTIMATE, label="estimate")
    band = potential - 2 * error, potential + 2 * error
    axes.fill_between(x, *band, color=ESTIMATE, alpha=0.2, linewidth=0, label="±2 rms errors")
    axes.legend(fontsize=8)
