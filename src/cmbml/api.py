"""The Python interface: maps as arrays in, a `Result` out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cmbml.analysis import WAY_OUT, Analysis, MissingPixelsError
from cmbml.arrays import Array
from cmbml.batches import Maps, batches, peek, plain, to_ring
from cmbml.conventions import is_missing, mask_weights, unit_scale
from cmbml.errors import InputError
from cmbml.estimators.base import make_bins
from cmbml.estimators.classical import METHODS, make_estimator
from cmbml.files.cache import cached_setup
from cmbml.result import Result
from cmbml.sky.masks import BINARY_THRESHOLD, match_mask
from cmbml.sky.pixels import nside_of
from cmbml.sky.survey import Survey, check_limits, make_survey

if TYPE_CHECKING:
    from cmbml.estimators.networks import TrainedModel

__all__ = ["Analysis", "Result", "estimate", "prepare"]

_SAME = 1e-3  # how closely a stated mask, beam or theory must match a model's


def estimate(
    maps: Maps,
    mask: Array | None = None,
    *,
    unit: str = "uK",
    nest: bool = False,
    already_masked: bool = False,
    names: Sequence[str] | None = None,
    **options: Any,
) -> Result:
    """Estimate the full-sky temperature spectrum of each map.

    Parameters
    ----------
    maps
        One HEALPix map (npix,), many (n, npix), or an iterable of maps, which is read a batch at a
        time. Pixels that are NaN, infinite, UNSEEN or hidden in a masked array, in any of the
        maps, are cut from all of them. Of a generator, only the first map may lack pixels.
    mask
        Weights at any Nside, 0 to cut. By default the whole sky, or a model's own mask.
    unit
        The maps' unit: "K", "mK" or "uK".
    nest
        Whether the maps and the mask are NESTED rather than RING.
    already_masked
        Whether the maps have been multiplied by the mask's weights.
    names
        One for each map, used in errors and tables.
    **options
        The beam, noise, method and so on: see `prepare`.

    Raises
    ------
    InputError
        If an argument cannot be used, or a map cannot be this survey's sky.
    """
    unit_scale(unit)
    first, maps = peek(maps)
    nside = nside_of(len(first))
    if is_missing(first).all():
        raise InputError(
            f"{'map 0' if names is None else names[0]}: it has no pixel that is not missing"
        )

    def run(incomplete: Maps) -> Result:
        missing = None if options.get("model") else _missing_pixels(incomplete, len(first))
        analysis = prepare(mask, nside=nside, nest=nest, missing=missing, **options)
        return analysis.estimate(maps, unit=unit, already_masked=already_masked, names=names)

    try:
        return run(first)
    except MissingPixelsError:
        if options.get("model") or isinstance(maps, Iterator):
            raise
    return run(maps)


def prepare(
    mask: Array | None = None,
    *,
    nside: int | None = None,
    nest: bool = False,
    missing: Array | None = None,
    fwhm_arcmin: float | None = None,
    beam: Array | None = None,
    pixel_window: bool = True,
    noise_uk_arcmin: float | None = None,
    lmax: int | None = None,
    theory: Array | None = None,
    bin_width: int = 1,
    method: str | None = None,
    model: "TrainedModel | Path | str | None" = None,
) -> Analysis:
    """Set up a survey, or load its set-up from the cache, to estimate many batches of its maps.

    Parameters
    ----------
    mask, nest
        As in `estimate`.
    nside
        The maps' resolution; by default the mask's.
    missing
        Booleans at the maps' Nside: pixels to cut besides the mask's.
    fwhm_arcmin, beam
        A Gaussian beam's width (0 for none), or B_ℓ from ℓ = 0, not squared. One is required.
    pixel_window
        Whether the maps carry the HEALPix pixel window on top of the beam.
    noise_uk_arcmin
        White noise; by default none.
    lmax
        The highest multipole to estimate, 64 at most; by default min(32, 2 Nside).
    theory
        C_ℓ in µK² from ℓ = 0, for the weights and errors; by default Planck's 2018 best fit.
    bin_width
        The number of multipoles in a bin.
    method
        "qml" (the default), "master", "wiener" or "gibbs".
    model
        In place of a method: a trained model, its folder or its ``models:/`` URI. It carries its
        survey, and refuses any of the settings above that differs from it.
    """
    stated = {
        "fwhm_arcmin": fwhm_arcmin,
        "beam": beam,
        "pixel_window": pixel_window,
        "noise_uk_arcmin": noise_uk_arcmin,
        "lmax": lmax,
        "theory": theory,
    }
    weights = None if mask is None else _weights(mask, nest)
    if model is not None:
        if method is not None:
            raise InputError("give a method or a model, not both")
        analysis = Analysis.of_model(_load(model), bin_width)
        trained = analysis.setup.survey
        weights = None if weights is None else match_mask(weights, trained.nside)
        _require_same_survey(trained, nside, weights, stated)
        return replace(analysis, nest=nest, peak_weight=None if weights is None else weights.max())

    if method not in (None, *METHODS):
        raise InputError(f"unknown method {method!r}: use one of {', '.join(METHODS)}")
    if fwhm_arcmin is None and beam is None:
        raise InputError("state the maps' beam with --fwhm-arcmin (0 if it has none) or --beam")
    if nside is None:
        if weights is None:
            raise InputError("give a mask, or the maps' nside")
        nside = nside_of(len(weights))
    make_bins(check_limits(nside, lmax), bin_width)
    missing = None if missing is None else _flags(missing, nside, nest)
    weights, provenance = _final_mask(weights, nside, missing)
    setup = cached_setup(_survey(weights, stated))
    provenance |= {
        "fwhm_arcmin": fwhm_arcmin and float(fwhm_arcmin),
        "pixel_window": bool(pixel_window),
    }
    estimator = make_estimator(method or "qml", setup, bin_width)
    return Analysis(setup, estimator, nest, provenance, peak_weight=weights.max())


def _weights(mask: Array, nest: bool) -> Array:
    values = plain(mask)
    if values.ndim != 1:
        raise InputError(f"the mask must have the shape (npix,), not {values.shape}")
    nside_of(len(values))
    return mask_weights(to_ring(values) if nest else values)


def _flags(missing: Array, nside: int, nest: bool) -> Array:
    values = np.asarray(missing)
    is_boolean = values.dtype == bool or np.isin(values, (0, 1)).all()
    if values.shape != (12 * nside**2,) or not is_boolean:
        raise InputError(f"missing must hold one boolean for each pixel of Nside {nside}")
    return (to_ring(values) if nest else values).astype(bool, copy=False)


def _missing_pixels(maps: Maps, npix: int) -> Array:
    missing = np.zeros(npix, bool)
    for batch in batches(maps):
        if batch.shape[1] == npix:  # the analysis refuses the others by name
            gaps = is_missing(batch)
            missing |= gaps[~gaps.all(axis=1)].any(axis=0)  # and those that are wholly missing
    return missing


def _final_mask(
    given: Array | None, nside: int, missing: Array | None
) -> tuple[Array, dict[str, Any]]:
    """Bring a mask to the maps' Nside and cut the missing pixels; also say what that changed."""
    mask = np.ones(12 * nside**2) if given is None else match_mask(given, nside)
    if not mask.any():
        raise InputError(f"the mask keeps no pixel at Nside {nside}, once averaged and rounded")
    changes: dict[str, Any] = {}
    if given is not None and len(given) != len(mask):
        changes["mask_nside"] = nside_of(len(given))
        changes["mask_f_sky"] = float(np.count_nonzero(given) / len(given))
        if len(given) > len(mask) and np.isin(given, (0, 1)).all():
            changes["mask_threshold"] = BINARY_THRESHOLD
    if missing is not None and (count := np.count_nonzero(mask[missing])):
        changes["missing_pixels_cut"] = int(count)
        mask = np.where(missing, 0, mask)
    return mask, changes


def _survey(mask: Array, stated: dict[str, Any]) -> Survey:
    return make_survey(mask, **{key: value for key, value in stated.items() if value is not None})


def _load(model: "TrainedModel | Path | str") -> "TrainedModel":
    if not isinstance(model, Path | str):
        return model
    from cmbml.files.models import read_model
    from cmbml.tracking.registry import resolve_model

    return read_model(resolve_model(str(model)))


def _require_same_survey(
    trained: Survey, nside: int | None, mask: Array | None, stated: dict[str, Any]
) -> None:
    """Refuse what the user has stated, if it is not what the model was trained on."""

    def require(same: Any, what: str) -> None:
        if not same:
            raise InputError(f"the model was trained with another {what}; {WAY_OUT}")

    require(stated["lmax"] in (None, trained.lmax), f"lmax, {trained.lmax}")
    require(nside in (None, trained.nside), f"Nside, {trained.nside}")
    survey = _survey(trained.mask if mask is None else mask, stated | {"lmax": trained.lmax})
    require(np.allclose(survey.mask, trained.mask, 0, _SAME), "mask")
    ell = trained.ell
    if (
        stated["fwhm_arcmin"] is not None
        or stated["beam"] is not None
        or not stated["pixel_window"]
    ):
        require(np.allclose(survey.transfer[ell], trained.transfer[ell], _SAME, 0), "beam")
    if stated["theory"] is not None:
        require(np.allclose(survey.theory[ell], trained.theory[ell], _SAME, 0), "theory spectrum")
    if stated["noise_uk_arcmin"] is not None:
        noise = trained.noise_uk_arcmin
        require(np.isclose(survey.noise_uk_arcmin, noise, 0.01), f"noise, {noise:g} µK arcmin")
