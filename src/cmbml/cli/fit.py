"""`cmbml fit`: a trained and tested `map_net` for a user's own survey."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cmbml.cli import options
from cmbml.errors import InputError


def _number(text: str, lowest: int, highest: int) -> Any:
    return typer.Option(help=text, min=lowest, max=highest, rich_help_panel="Training")


def fit(
    out: Annotated[Path, options.option("The model folder to write.", "FOLDER", "Outputs")],
    mask: options.Mask,
    mask_field: options.MaskField = None,
    mask_ordering: options.MaskOrdering = None,
    nside: Annotated[
        int | None, options.option("The maps' Nside; by default the mask's.", "N")
    ] = None,
    fwhm_arcmin: options.Fwhm = None,
    beam: options.Beam = None,
    pixel_window: options.PixelWindow = True,
    noise_uk_arcmin: options.Noise = None,
    lmax: options.Lmax = None,
    theory: options.Theory = None,
    skies: Annotated[int, _number("Simulated skies to train on.", 1000, 500_000)] = 100_000,
    epochs: Annotated[int | None, _number("Passes over them; by default 4.", 1, 1000)] = None,
    seed: Annotated[int, _number("The seed of the skies and the training.", 0, 2**32 - 1)] = 0,
) -> None:
    """Train map_net for a mask and beam, test it, and write a model for `estimate --model`."""
    from cmbml.files.inputs import read_to_lmax
    from cmbml.files.maps import read_mask
    from cmbml.files.models import check_destination, write_model
    from cmbml.files.runs import Run, content_hash
    from cmbml.files.tables import read_beam, read_theory
    from cmbml.fitting import fit_map_net
    from cmbml.network.settings import MAP_NET
    from cmbml.sky.beams import NSIDES
    from cmbml.sky.masks import match_mask
    from cmbml.sky.pixels import nside_of
    from cmbml.sky.survey import check_limits, make_survey
    from cmbml.tracking.runs import log_run

    assert mask is not None  # the shared type is optional, but here the option is required
    if fwhm_arcmin is None and beam is None:
        raise InputError("state the maps' beam with --fwhm-arcmin (0 if it has none) or --beam")
    check_limits(NSIDES[-1] if nside is None else nside, lmax)
    check_destination(out)
    weights = read_mask(mask, field=mask_field, ordering=mask_ordering).values
    nside = nside or nside_of(len(weights))
    lmax = check_limits(nside, lmax)
    survey = make_survey(
        match_mask(weights, nside),
        fwhm_arcmin=fwhm_arcmin,
        beam=read_to_lmax(read_beam, beam, lmax),
        noise_uk_arcmin=noise_uk_arcmin or 0,
        lmax=lmax,
        theory=read_to_lmax(read_theory, theory, lmax),
        pixel_window=pixel_window,
    )
    print(f"Nside {nside}, {survey.f_sky:.1%} of the sky, ℓ = 2 to {lmax}")

    settings = MAP_NET.model_copy(update={"epochs": epochs or MAP_NET.epochs})
    model = fit_map_net(survey, skies=skies, settings=settings, seed=seed)
    stated = {"fwhm_arcmin": fwhm_arcmin, "noise_uk_arcmin": survey.noise_uk_arcmin}
    run = Run(
        f"fit {out.resolve().name}",
        params={"nside": nside, "lmax": lmax, "skies": skies, "seed": seed, **stated}
        | settings.model_dump(),
        metrics=model.scores,
        curves=model.history,
        tags={"stage": "fit", "estimator": model.name},
        data={path.name: content_hash(path) for path in (mask, beam, theory) if path},
    )
    write_model(out, model, run)
    print(
        "On {skies:,.0f} test skies the error in ln D_ℓ is {log_error_cv:.3f} of cosmic variance; "
        "68% intervals cover {coverage_68:.1%}, and 95% ones {coverage_95:.1%}.".format(
            **model.scores
        )
    )
    print(f"Wrote {out}", flush=True)
    log_run(out)
