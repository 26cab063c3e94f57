"""Lensing: one reconstruction, and why truncating the lensing ruins it."""

import numpy as np

from cmbml.arrays import Array
from cmbml.progress import track
from cmbml.quadratic.experiments.scores import Band, mean_power
from cmbml.quadratic.experiments.settings import (
    SCORED_MULTIPOLES,
    LensingExperiment,
    OrdersExperiment,
    Outcome,
)
from cmbml.quadratic.grid import Grid
from cmbml.quadratic.lensing import (
    draw_convergence,
    lensing_estimator,
    lensing_model,
    reconstruct,
    simulate_lensing,
    to_potential,
)
from cmbml.quadratic.simulate import Modulator, observe, taylor_term
from cmbml.quadratic.spectra import default_spectra

_PICTURE_SIDE = 256
_ORDERS = ("all_orders", "linear", "second")
_RINGS = 8


def run_lensing(settings: LensingExperiment, rng: np.random.Generator) -> Outcome:
    """Reconstruct one sky, and compare the error with N0."""
    grid, instrument = settings.grid, settings.instrument
    sky = simulate_lensing(grid.shape, instrument, rng)
    result = reconstruct(sky.lensed, instrument, lmin=settings.lmin, lmax=settings.lmax)
    estimator = result.patch.estimator
    modes = estimator.modes
    truth = grid.forward(sky.kappa, modes)
    error = modes.power(result.coefficients - truth)
    band = Band(modes, modes.band(*SCORED_MULTIPOLES) & estimator.estimated)
    before, after = (np.var(seen - sky.unlensed) for seen in (sky.lensed, result.delensed))
    scores = {
        "slope": band.slope(result.coefficients, truth),
        "correlation": band.correlation(result.wiener_coefficients, truth),
        "error_over_n0": band.mean_ratio(error, estimator.variance()),
        "lensing_left": float(after / before),
    }
    maps = {
        "temperature": sky.lensed,
        "true_potential": grid.inverse(truth * to_potential(modes)),
        "potential": result.potential,
    }
    step = max(1, settings.pixels // (2 * _PICTURE_SIDE))
    rings = result.patch.ring_spectra(result.coefficients, prior=result.prior, error=error)
    del rings["power"]
    pictures = {f"map/{name}": values[::step, ::step] for name, values in maps.items()}
    return Outcome(scores, rings | pictures | {"extent": np.degrees(grid.extent)})


def run_orders(settings: OrdersExperiment, rng: np.random.Generator) -> Outcome:
    """Measure the bias for all-order and truncated lensing, and the two parts of term III.

    With ``d_n`` the part of the map that is of order n in the potential, term III is the
    second-order part of the estimate, ``q[d1, d1] + 2 q[d0, d2]``.
    """
    kappa = draw_convergence(settings.grid, default_spectra(), rng)
    scored = settings.grid.reach(SCORED_MULTIPOLES[1])
    modes = Grid(tuple((2 * scored + 1).tolist()), settings.grid.extent)
    truth, draws = modes.resize(kappa), _draw_estimates(settings, kappa, modes, rng)
    draws["term_iii"] = draws["first_first"] + draws["zeroth_second"]
    powers = {
        name: mean_power(modes, estimates - (truth if name in _ORDERS else 0))
        for name, estimates in draws.items()
    }
    means = {name: estimates.mean(axis=0) for name, estimates in draws.items()}

    band = Band(modes, modes.band(*SCORED_MULTIPOLES))
    scores = {
        f"{name}_{'bias' if name in _ORDERS else 'power'}": band.ratio(power, modes.power(truth))
        for name, power in powers.items()
    }
    scores |= {f"{name}_slope": band.slope(means[name], truth) for name in _ORDERS}
    scores["parts_correlation"] = band.correlation(means["first_first"], means["zeroth_second"])

    edges = np.linspace(*SCORED_MULTIPOLES, _RINGS + 1)
    densities = powers | {"frequency": modes.radius, "truth": modes.power(truth)}
    arrays = {name: modes.profile(value, edges, band.selected) for name, value in densities.items()}
    picture = Grid(tuple(max(n, _PICTURE_SIDE) for n in modes.shape), modes.extent)
    for name, spectrum in (means | {"truth": truth}).items():
        arrays[f"map/{name}"] = picture.inverse(spectrum * band.selected)
    return Outcome(scores, arrays | {"extent": np.degrees(modes.extent)})


def _draw_estimates(
    settings: OrdersExperiment, kappa: Array, modes: Grid, rng: np.random.Generator
) -> dict[str, Array]:
    """Return, for each kind of data and each part of term III, (draws, *modes.half_shape)."""
    grid, instrument, spectra = settings.grid, settings.instrument, default_spectra()
    estimator = lensing_estimator(
        grid, instrument, spectra.lensed, lmin=settings.lmin, lmax=settings.lmax
    )
    model, beam = lensing_model(grid, spectra.unlensed), instrument.transfer(grid)
    lens, rows = Modulator(model, kappa), []
    for _ in track(range(settings.draws), "Lensed skies"):
        cmb = grid.draw(model.density, rng)
        terms = np.stack([taylor_term(model, cmb, lens.theta, order) for order in range(3)])
        skies = np.stack([terms[0], lens(cmb), terms[:2].sum(axis=0), terms.sum(axis=0)])
        estimates = estimator.coefficients(observe(grid, skies, beam, instrument.pixel_noise, rng))
        d0, d1, d2 = estimator.filter(grid.convolve(terms, beam))
        # The unlensed sky's estimate has a mean of zero, and most of the others' noise.
        row = [*(estimates[1:] - estimates[0]), estimator.pair(d1), 2 * estimator.pair(d0, d2)]
        rows.append(modes.resize(np.stack(row)))
    return dict(zip((*_ORDERS, "first_first", "zeroth_second"), np.stack(rows, 1), strict=True))
