"""The official WMAP and Planck masks, fetched from their archives on request."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pooch

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.files.cache import cache_folder
from cmbml.files.maps import read_mask
from cmbml.sky.masks import BINARY_THRESHOLD, match_mask


@dataclass(frozen=True)
class Download:
    """Where an archive keeps a mask: the address, pooch's form of its checksum, and the column."""

    url: str
    checksum: str
    field: str


OFFICIAL_MASKS = {
    "kp2": Download(
        "https://lambda.gsfc.nasa.gov/data/map/dr2/ancillary/wmap_kp2_r9_mask_3yr_v2.fits",
        "md5:5aa3267dc6d69bf8c5f0a3a893e23960",
        "N_OBS",
    ),
    "planck_t": Download(
        "https://irsa.ipac.caltech.edu/data/Planck/release_3/all-sky-maps/maps/component-maps/cmb/"
        "COM_CMB_IQU-commander_2048_R3.00_full.fits",
        "sha256:fe0332e61087ab445656ef272b31578ca4b1edcc7c3784a7662577684e2685a4",
        "TMASK",
    ),
}


def official_mask(name: str, nside: int) -> Array:
    """Return an official mask, averaged to `nside` and rounded: float64, RING, 1 for keep.

    The file is downloaded once into the cache folder, and its checksum is checked at every use.
    """
    if name not in OFFICIAL_MASKS:
        raise InputError(f"there is no official mask {name!r}, only {', '.join(OFFICIAL_MASKS)}")
    download = OFFICIAL_MASKS[name]
    mask = read_mask(_fetch(download), field=download.field)
    return match_mask((mask.values >= BINARY_THRESHOLD).astype(np.uint8), nside)


def _fetch(download: Download) -> Path:
    target = cache_folder() / "downloads" / download.url.rpartition("/")[2]
    try:
        pooch.retrieve(
            download.url, download.checksum, target.name, target.parent, progressbar=True
        )
    except (OSError, ValueError) as error:
        # pooch reports a wrong checksum as a ValueError, and requests all else as an OSError.
        cause = str(error) if isinstance(error, OSError) else "its checksum is wrong"
        raise InputError(
            f"could not download {download.url}: {cause}; try again, or put the file at {target}"
        ) from error
    return target
