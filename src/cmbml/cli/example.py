"""`cmbml example`: a real map and mask to try `estimate` on."""

import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from cmbml.errors import InputError


def example(
    folder: Annotated[Path, typer.Argument(help="Where to write the two files.")],
) -> None:
    """Write WMAP's V-band map and KQ85 mask, and print the command that estimates the spectrum."""
    from cmbml.files.atomic import atomic
    from cmbml.files.maps import write_map
    from cmbml.sky import embedded

    sky, mask = folder / "wmap_v.fits", folder / "kq85.fits"
    with ExitStack() as drafts:
        for path, values, field, unit in (
            (sky, embedded.wmap_v_map(), "TEMPERATURE", "uK_CMB"),
            (mask, embedded.kq85_mask(), "MASK", None),
        ):
            draft = drafts.enter_context(atomic(path))
            write_map(draft, values, field=field, unit=unit)
            if path.exists() and path.read_bytes() != draft.read_bytes():
                raise InputError(f"{path}: another file has this name; choose another folder")
    command = (
        f"cmbml estimate {shlex.quote(str(sky))} --mask {shlex.quote(str(mask))} "
        f"--fwhm-arcmin {embedded.WMAP_FWHM_ARCMIN:g} "
        f"--noise-uk-arcmin {embedded.WMAP_NOISE_UK_ARCMIN:g}"
    )
    print(f"Wrote {sky} and {mask} (NASA and the WMAP Science Team). Now run:\n\n{command}")
