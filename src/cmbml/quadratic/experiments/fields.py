"""Modulated fields: estimates against their analytic noise and bias, and the non-invariant twin."""

import numpy as np

from cmbml.arrays import Array
from cmbml.progress import track
from cmbml.quadratic.bias import exact_bias, fast_bias
from cmbml.quadratic.description import Amplitude
from cmbml.quadratic.estimator import QuadraticEstimator
from cmbml.quadratic.experiments.scores import Band, mean_power, scatter
from cmbml.quadratic.experiments.settings import FieldExperiment, Outcome, TwinExperiment
from cmbml.quadratic.field import field_estimator
from cmbml.quadratic.model import Model, gradient
from cmbml.quadratic.simulate import Modulator, observe

_SHOWN_ESTIMATES = 5


def run_field(settings: FieldExperiment, rng: np.random.Generator) -> Outcome:
    """Estimate one potential from each of several fields."""
    description, grid = settings.model, settings.grid
    estimator, prior = field_estimator(description, grid), _prior(settings)
    model, modes = estimator.model, estimator.modes
    potential = grid.draw(prior * (grid.radius > 0), rng)
    modulator, estimates = Modulator(model, potential), []
    for _ in track(range(settings.draws), "Fields"):
        field = observe(grid, modulator.draw(rng), estimator.beam, description.noise_rms, rng)
        estimates.append(estimator.coefficients(field))
    draws, truth, n0 = np.stack(estimates), modes.resize(potential), estimator.variance()
    edges = (np.arange(settings.modes + 1) + 0.5) * grid.fundamental[0]
    band = Band(modes, modes.band(0, edges[-1]) & estimator.estimated)

    error = modes.power(draws - truth).mean(axis=0)
    densities = {"frequency": modes.radius, "prior": modes.resize(prior), "n0": n0}
    scores = {
        "slope": band.slope(draws.mean(axis=0), truth),
        "error_over_n0": band.mean_ratio(error, n0),
    }
    if settings.draws > 1:
        densities["variance"] = scatter(modes, draws)
        densities["sample_bias"] = mean_power(modes, draws - truth)
        scores["variance_over_n0"] = band.mean_ratio(densities["variance"], n0)
    else:
        densities["error"] = error
    if model.is_locally_invariant:
        densities["bias"] = fast_bias(estimator, prior)
    arrays = {name: modes.profile(value, edges, band.selected) for name, value in densities.items()}
    along_axis = _axis_spectra(estimator, prior, settings.modes)
    arrays["exact_bias"] = along_axis["exact_bias"]
    arrays["exact_bias_frequency"] = along_axis["frequency"]

    matrices = np.moveaxis(_theta_gradient(model, potential), (0, 1), (-2, -1))
    scores["largest_gradient"] = float(np.linalg.matrix_norm(matrices, ord=2).max())
    if (limit := description.cut_locus(grid)) is not None:
        scores["cut_locus"] = limit
    shown = [potential, *(band.selected * [draws.mean(axis=0), *draws[:_SHOWN_ESTIMATES]])]
    # In one dimension the local spectrum follows θ', so that is the curve to look at.
    curves = [_theta_gradient(model, s)[0, 0] if grid.ndim == 1 else grid.inverse(s) for s in shown]
    arrays |= {"map/field": field, "map/truth": curves[0], "map/mean": curves[1]}
    arrays |= {"map/estimates": np.stack(curves[2:]), "extent": np.array(grid.extent)}
    return Outcome(scores, arrays)


def run_twin(settings: TwinExperiment) -> Outcome:
    """Compute the noise and the exact second-order bias of a warp and of its twin."""
    warp = settings.model
    potential = warp.potentials[0].model_copy(update={"modulation": Amplitude(kind="amplitude")})
    pair = {"invariant": warp, "twin": warp.model_copy(update={"potentials": (potential,)})}
    scores: dict[str, float] = {}
    arrays: dict[str, Array] = {}
    for name, description in pair.items():
        estimator = field_estimator(description, settings.grid)
        spectra = _axis_spectra(estimator, _prior(settings), settings.modes)
        arrays |= {f"{name}/{key}": values for key, values in spectra.items()}
        for score, key in (("noise", "n0"), ("bias", "exact_bias")):
            scores[f"{name}_{score}"] = float(spectra[key].sum() / spectra["prior"].sum())
    return Outcome(scores, arrays)


def _prior(settings: FieldExperiment | TwinExperiment) -> Array:
    prior = settings.model.prior(settings.grid)
    assert prior is not None  # the settings require one
    return prior


def _axis_spectra(estimator: QuadraticEstimator, prior: Array, count: int) -> dict[str, Array]:
    """Return the analytic densities at the first `count` modes along the first axis."""
    modes = [(j, 0)[: estimator.modes.ndim] for j in range(1, count + 1)]
    at = tuple(np.transpose(modes))
    return {
        "frequency": estimator.modes.radius[at],
        "prior": prior[at],
        "n0": estimator.variance()[at],
        "exact_bias": exact_bias(estimator, prior, modes),
    }


def _theta_gradient(model: Model, potential: Array) -> Array:
    """Return the gradient of θ, (m, ndim, *shape), for the spectrum of φ."""
    grid = model.grid
    return grid.inverse(model.xi[:, None] * gradient(grid) * grid.resize(potential))
