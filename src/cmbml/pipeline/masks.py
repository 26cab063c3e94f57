"""The masks stage: WMAP's KQ85, and the paper's two masks or their stand-ins."""

from cmbml.files.downloads import official_mask
from cmbml.files.maps import write_map
from cmbml.pipeline import paths
from cmbml.pipeline.params import Params
from cmbml.sky.embedded import kq85_mask
from cmbml.sky.masks import stand_in_mask


def run(params: Params) -> None:
    """Write all three masks or, if a download fails, none."""
    chosen = params.masks
    source = official_mask if chosen.source == "official" else stand_in_mask
    masks = {name: source(name, chosen.nside) for name in paths.PAPER_MASKS}
    for name, mask in (masks | {"kq85": kq85_mask()}).items():
        write_map(paths.MASKS[name], mask, field="MASK")
