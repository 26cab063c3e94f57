"""`cmbml estimate`: the spectra of users' maps."""

import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cmbml.cli import options
from cmbml.cli.options import option

_TABLES_BESIDE_A_FILE = 4


def estimate(
    maps: Annotated[
        list[Path], typer.Argument(help="HEALPix FITS maps of one survey.", metavar="MAP...")
    ],
    unit: Annotated[
        str | None, option("The maps' unit, in place of their headers'.", "K|mK|uK", "Maps")
    ] = None,
    field: Annotated[
        str | None, option("The maps' column; by default the temperature.", "NAME", "Maps")
    ] = None,
    ordering: Annotated[
        str | None, option("The maps' ordering, in place of their headers'.", "ring|nested", "Maps")
    ] = None,
    already_masked: Annotated[
        bool,
        typer.Option(
            "--already-masked",
            help="The maps have been multiplied by the mask's weights.",
            rich_help_panel="Maps",
        ),
    ] = False,
    mask: options.Mask = None,
    mask_field: options.MaskField = None,
    mask_ordering: options.MaskOrdering = None,
    fwhm_arcmin: options.Fwhm = None,
    beam: options.Beam = None,
    pixel_window: options.PixelWindow = True,
    noise_uk_arcmin: options.Noise = None,
    lmax: options.Lmax = None,
    theory: options.Theory = None,
    method: Annotated[
        str | None, option("qml (the default), master, wiener or gibbs.", "NAME", "Estimator")
    ] = None,
    model: Annotated[
        str | None, option("A trained model's folder or models:/ URI.", "MODEL", "Estimator")
    ] = None,
    bin_width: Annotated[int, option("Multipoles in a bin; by default 1.", "N", "Estimator")] = 1,
    out: Annotated[Path | None, option("Table with units, .ecsv.", "FILE", "Outputs")] = None,
    sacc: Annotated[
        Path | None, option("SACC with covariance and windows, .fits or .sacc.", "FILE", "Outputs")
    ] = None,
    plot: Annotated[Path | None, option("Figure, .png, .pdf or .svg.", "FILE", "Outputs")] = None,
) -> None:
    """Estimate the full-sky spectrum of masked CMB temperature maps."""
    from cmbml import api
    from cmbml.files.inputs import MapFiles, read_to_lmax
    from cmbml.files.maps import read_mask
    from cmbml.files.results import Outputs
    from cmbml.files.tables import read_beam, read_theory
    from cmbml.report.terminal import describe
    from cmbml.sky.beams import NSIDES
    from cmbml.sky.survey import check_limits

    check_limits(NSIDES[-1], lmax)
    mask = mask or (maps[0] if mask_field else None)
    sources = {"mask_file": mask, "beam_file": beam, "theory_file": theory}
    outputs = Outputs(out, sacc, plot)
    outputs.check(len(maps), [*maps, *filter(None, sources.values())])

    cut = read_mask(mask, field=mask_field, ordering=mask_ordering) if mask else None
    files = MapFiles(maps, cut, field=field, unit=unit, ordering=ordering)
    top = check_limits(files.nside, lmax)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
        result = api.estimate(
            files,
            cut.values if cut else None,
            names=[str(path) for path in maps],
            already_masked=already_masked,
            fwhm_arcmin=fwhm_arcmin,
            beam=read_to_lmax(read_beam, beam, top),
            pixel_window=pixel_window,
            noise_uk_arcmin=noise_uk_arcmin,
            lmax=lmax,
            theory=read_to_lmax(read_theory, theory, top),
            bin_width=bin_width,
            method=method,
            model=model,
        )

    named = sources | {"mask_field": cut.field if cut else None, "model": model}
    inputs = files.provenance | {key: str(value) for key, value in named.items() if value}
    result = replace(result, provenance=result.provenance | inputs)
    outputs.write(result)
    print(describe(result, _TABLES_BESIDE_A_FILE if out else len(maps)))
    for path in outputs.paths.values():
        print(f"Wrote {path}")
