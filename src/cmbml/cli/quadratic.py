"""`cmbml quadratic`: lensing, and the non-stationarity of any field."""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cmbml.cli.options import option
from cmbml.errors import InputError

if TYPE_CHECKING:
    from cmbml.files.potentials import Outputs
    from cmbml.quadratic.patch import Patch
    from cmbml.quadratic.spectra import LensingSpectra

app = typer.Typer(help="Quadratic estimates of lensing and non-stationarity.", no_args_is_help=True)


class Edges(StrEnum):
    """Whether a field's opposite edges join."""

    auto = "auto"
    periodic = "periodic"
    open = "open"


_PERIODIC = {Edges.auto: None, Edges.periodic: True, Edges.open: False}
_BESIDE = {"spectra": "_noise.ecsv", "plot": ".png"}


def _patch(text: str, metavar: str) -> Any:
    return option(text, metavar, "Real patches")


def _output(text: str) -> Any:
    return option(text, "FILE", "Outputs")


Fwhm = Annotated[float, option("Width of a Gaussian beam; by default none.", "X")]
Beam = Annotated[Path | None, option("Table of ℓ and B_ℓ (not squared).", "FILE")]
PotentialTheory = Annotated[
    Path | None, option("Spectrum of φ, as CAMB's column PP; by default ΛCDM's.", "FILE")
]
Mask = Annotated[Path | None, _patch("Image: 1 to keep, 0 for a hole, between to taper.", "FILE")]
NoiseMap = Annotated[Path | None, _patch("Image of each pixel's noise, as 1σ.", "FILE")]
EdgeKind = Annotated[
    Edges, _patch("Whether opposite edges join; by default, tested.", "auto|periodic|open")
]
Simulations = Annotated[int, _patch("How many give the mean field; by default 32.", "N")]
OwnSimulations = Annotated[Path | None, _patch("Your own instead, as a stack of images.", "FILE")]
Seed = Annotated[int, typer.Option(help="Seed of the simulations.", min=0, metavar="N")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace earlier results.", rich_help_panel="Outputs")
]


@app.command()
def lensing(
    context: typer.Context,
    source: Annotated[Path, typer.Argument(help="Temperature, .npy or FITS.", metavar="MAP")],
    lmin: Annotated[int, option("Lowest multipole of the map to use.", "N")],
    lmax: Annotated[int, option("Highest multipole of the map to use, and of κ.", "N")],
    out: Annotated[Path, _output("Unfiltered convergence κ. Its spectra and a plot go beside it.")],
    pixel_arcmin: Annotated[float | None, option("By default the FITS header's.", "X")] = None,
    noise_uk_arcmin: Annotated[float | None, option("White noise; or --noise-map.", "X")] = None,
    fwhm_arcmin: Fwhm = 0,
    beam: Beam = None,
    unit: Annotated[str | None, option("By default the header's, or uK.", "K|mK|uK")] = None,
    theory: Annotated[Path | None, option("Lensed TT spectrum; by default ΛCDM's.", "FILE")] = None,
    potential_theory: PotentialTheory = None,
    mask: Mask = None,
    noise_map: NoiseMap = None,
    edges: EdgeKind = Edges.auto,
    simulations: Simulations = 32,
    simulation_maps: OwnSimulations = None,
    seed: Seed = 0,
    potential: Annotated[Path | None, _output("Wiener-filtered potential φ.")] = None,
    delensed: Annotated[Path | None, _output("The map with its lensing undone, in µK.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Reconstruct the lensing convergence of a flat patch of CMB temperature."""
    from cmbml.files.fits import naming
    from cmbml.files.images import read_image, write_image
    from cmbml.files.potentials import Outputs, read_coverage, write_rings
    from cmbml.files.tables import read_beam
    from cmbml.quadratic.lensing import Instrument, reconstruct
    from cmbml.report.potentials import lensing_figure
    from cmbml.report.style import save_figure

    if (noise_uk_arcmin is None) == (noise_map is None):
        raise InputError("give one of --noise-uk-arcmin (0 for no noise) and --noise-map")
    inputs = [source, beam, theory, potential_theory, mask, noise_map, simulation_maps]
    extras = {"potential": potential, "delensed": delensed}
    outputs = Outputs(out, extras, _BESIDE, inputs=inputs, overwrite=overwrite)
    image = read_image(source)
    instrument = Instrument(
        image.pixel_arcmin(pixel_arcmin),
        noise_uk_arcmin or 0,
        fwhm_arcmin,
        read_beam(beam) if beam else None,
    )
    temperature = image.in_microkelvin(unit).values
    coverage = read_coverage(
        mask,
        noise_map,
        simulation_maps or simulations,
        periodic=_PERIODIC[edges],
        seed=seed,
        convert=lambda other: other.in_microkelvin(unit, default=image.unit or "uK"),
    )
    spectra = _read_spectra(theory, potential_theory)
    options = context.params | {"pixel_arcmin": instrument.pixel_arcmin}
    with naming(source):
        result = reconstruct(
            temperature, instrument, lmin=lmin, lmax=lmax, coverage=coverage, spectra=spectra
        )
    with outputs.drafts() as drafts:
        write_image(drafts["out"], result.kappa, wcs=image.wcs)
        write_rings(drafts["spectra"], result.rings, "convergence", **options)
        save_figure(lensing_figure(result), drafts["plot"])
        if potential:
            write_image(drafts["potential"], result.potential, unit="rad2", wcs=image.wcs)
        if delensed:
            write_image(drafts["delensed"], result.delensed, unit="uK", wcs=image.wcs)
    _describe(result.patch)
    _list(outputs)


@app.command()
def field(
    context: typer.Context,
    source: Annotated[Path, typer.Argument(help="1-d or 2-d, .npy or FITS.", metavar="FIELD")],
    model: Annotated[Path, option("The field's model, in YAML.", "FILE", "Model")],
    out: Annotated[Path, _output("Unfiltered φ. Its error, spectra and a plot go beside it.")],
    mask: Mask = None,
    noise_map: NoiseMap = None,
    edges: EdgeKind = Edges.auto,
    simulations: Simulations = 32,
    simulation_maps: OwnSimulations = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Estimate the potential that makes a field non-stationary, with error bands."""
    from cmbml.files.field_models import model_files, read_field_model
    from cmbml.files.fits import naming
    from cmbml.files.images import read_image, write_image
    from cmbml.files.potentials import Outputs, read_coverage, write_rings
    from cmbml.quadratic.field import estimate_field
    from cmbml.report.potentials import field_figure
    from cmbml.report.style import save_figure

    inputs = [source, *model_files(model), mask, noise_map, simulation_maps]
    outputs = Outputs(out, {}, {"error": "_error{}"} | _BESIDE, inputs=inputs, overwrite=overwrite)
    description, image = read_field_model(model), read_image(source)
    coverage = read_coverage(
        mask, noise_map, simulation_maps or simulations, periodic=_PERIODIC[edges], seed=seed
    )
    with naming(source):
        result = estimate_field(image.values, description, coverage)
    with outputs.drafts() as drafts:
        write_image(drafts["out"], result.potential, wcs=image.wcs)
        write_image(drafts["error"], result.error, wcs=image.wcs)
        write_rings(drafts["spectra"], result.rings, "potential", **context.params)
        save_figure(field_figure(result), drafts["plot"])
    _describe(result.patch)
    if result.prior is None:
        print("The error is the noise alone. Give the model a prior to add the bias.")
    _list(outputs)


@app.command()
def simulate(
    out: Annotated[Path, _output("The field, or the lensed map in µK: .npy or FITS.")],
    model: Annotated[Path | None, option("A field's model, in YAML.", "FILE", "Model")] = None,
    shape: Annotated[str | None, option("Or a patch of lensed CMB.", "ROWSxCOLUMNS")] = None,
    pixel_arcmin: Annotated[float | None, option("Side of a pixel.", "X")] = None,
    noise_uk_arcmin: Annotated[float, option("White noise; by default none.", "X")] = 0,
    fwhm_arcmin: Fwhm = 0,
    beam: Beam = None,
    theory: Annotated[Path | None, option("Unlensed TT; by default ΛCDM's.", "FILE")] = None,
    potential_theory: PotentialTheory = None,
    seed: Seed = 0,
    truth: Annotated[Path | None, _output("The true φ of a field, or κ of the CMB.")] = None,
    unlensed: Annotated[Path | None, _output("The CMB and its noise without lensing.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Simulate a periodic field from a model, or a patch of lensed CMB."""
    import numpy as np

    from cmbml.files.field_models import model_files, read_field_model
    from cmbml.files.fits import naming
    from cmbml.files.images import flat_sky, write_image
    from cmbml.files.potentials import Outputs
    from cmbml.files.tables import read_beam
    from cmbml.quadratic.field import simulate_field
    from cmbml.quadratic.lensing import Instrument, simulate_lensing

    extras, tables = {"truth": truth, "unlensed": unlensed}, [beam, theory, potential_theory]
    inputs = [*(model_files(model) if model else ()), *tables]
    outputs = Outputs(out, extras, {}, inputs=inputs, overwrite=overwrite)
    rng, wcs = np.random.default_rng(seed), None
    if model and not any([shape, pixel_arcmin, noise_uk_arcmin, fwhm_arcmin, unlensed, *tables]):
        description = read_field_model(model)
        with naming(model):
            images = dict(zip(("out", "truth"), simulate_field(description, rng), strict=True))
    elif not model and shape and pixel_arcmin is not None:
        table = read_beam(beam) if beam else None
        instrument = Instrument(pixel_arcmin, noise_uk_arcmin, fwhm_arcmin, table)
        spectra = _read_spectra(theory, potential_theory)
        sky = simulate_lensing(_parse_shape(shape), instrument, rng, spectra)
        images = {"out": sky.lensed, "truth": sky.kappa, "unlensed": sky.unlensed}
        wcs = flat_sky(sky.lensed.shape, pixel_arcmin)
    else:
        raise InputError("give --model and no option of the CMB, or --shape and --pixel-arcmin")
    with outputs.drafts() as drafts:
        for name, draft in drafts.items():
            write_image(draft, images[name], unit="uK" if wcs and name != "truth" else "", wcs=wcs)
    _list(outputs)


def _parse_shape(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})(?:\s*[xX×,]\s*(\d{1,9}))?", text.strip())
    if not match:
        raise InputError(f"--shape is {text!r}; write rows and columns, such as 256x512")
    return int(match[1]), int(match[2] or match[1])


def _read_spectra(temperature: Path | None, potential: Path | None) -> "LensingSpectra":
    """Read the user's spectra. A command needs one temperature spectrum, lensed or not."""
    from dataclasses import replace

    from cmbml.files.field_models import read_potential_spectrum
    from cmbml.files.tables import read_theory
    from cmbml.quadratic.spectra import default_spectra

    spectra = default_spectra()
    if temperature:
        cl = read_theory(temperature)
        spectra = replace(spectra, unlensed=cl, lensed=cl)
    return replace(spectra, potential=read_potential_spectrum(potential)) if potential else spectra


def _describe(patch: "Patch") -> None:
    print("Edges: periodic." if patch.mask.shape == patch.shape else "Edges: open.")
    if patch.simulations:
        response = ", ".join(f"{value:.3f}" for value in patch.response.ravel())
        print(f"Subtracted the mean of {patch.simulations} simulations.")
        print(f"Divided by the response at the kept pixels, {response}.")


def _list(outputs: "Outputs") -> None:
    for path in outputs.paths.values():
        print(f"Wrote {path}")
