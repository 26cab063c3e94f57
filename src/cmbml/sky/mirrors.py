"""The masked sky's coefficients, in a third of the operations of the plain matrix product.

The HEALPix grid is unchanged by mirroring x, y or z, and every real harmonic is even or odd under
each. So a full-sky operator splits into eight small blocks. A mask mixes those blocks only at the
pixels that it cuts and at their mirror images, which for a Galactic cut are few.
"""

from itertools import product
from typing import Any

import numpy as np
from ducc0.healpix import Healpix_Base

from cmbml.arrays import Array
from cmbml.sky.coupling import coupling_matrix
from cmbml.sky.harmonics import FIRST_SKY_MODE, legendre_table, mode_ell, mode_order, wave_table
from cmbml.sky.survey import Survey

_FLIPS = np.array(list(product((0, 1), repeat=3)))  # which of x, y and z each mirroring reverses
_SIGNS = (-1) ** (_FLIPS @ _FLIPS.T)  # what each mirroring does to a harmonic of each parity


class MirroredSignal:
    """Acts as the matrix `readout @ LinearModel.signal`, for a `readout` that ignores the mask."""

    def __init__(self, survey: Survey, readout: Array, dtype: Any) -> None:
        harmonics, cut = _cut_pixels(survey)
        parity = _parity(survey.l_in)
        ell = mode_ell(survey.l_top, lmin=2)
        amplitude = (survey.transfer * np.sqrt(survey.theory))[ell]
        full_sky = coupling_matrix(np.ones_like(survey.mask), survey.l_in)

        self.shape, self.dtype = (len(parity), len(ell)), np.dtype(dtype)
        self._signs, self._cut = _SIGNS.astype(dtype), cut.astype(dtype)[..., None]
        self._blocks = []
        for kind in range(len(_FLIPS)):
            rows = np.flatnonzero(parity == kind)
            sky = np.flatnonzero(parity[FIRST_SKY_MODE : FIRST_SKY_MODE + len(ell)] == kind)
            synthesis = harmonics[:, sky + FIRST_SKY_MODE] * amplitude[sky]
            uncut = full_sky[np.ix_(rows, sky + FIRST_SKY_MODE)] * amplitude[sky]
            analysis = readout[np.ix_(rows, rows)] @ np.hstack([uncut, -harmonics[:, rows].T])
            self._blocks.append((rows, sky, synthesis.astype(dtype), analysis.astype(dtype)))

    def __matmul__(self, modes: Array) -> Array:
        parts = [modes[sky] for _, sky, _, _ in self._blocks]
        fields = np.stack(
            [block[2] @ part for block, part in zip(self._blocks, parts, strict=True)]
        )
        at_images = np.tensordot(self._signs, fields, axes=1)
        at_images *= self._cut
        removed = np.tensordot(self._signs, at_images, axes=1)
        result = np.empty((self.shape[0], modes.shape[1]), self.dtype)
        for (rows, _, _, analysis), part, lost in zip(self._blocks, parts, removed, strict=True):
            result[rows] = analysis @ np.vstack([part, lost])
        return result


def _parity(lmax: int) -> Array:
    """Return the row of `_FLIPS` that says in which coordinates each harmonic is odd."""
    m, is_sine = (mode_order(lmax) + 1) // 2, (mode_order(lmax) - 1).clip(0) % 2
    return 4 * ((m + is_sine) % 2) + 2 * is_sine + (mode_ell(lmax) + m) % 2


def _cut_pixels(survey: Survey) -> tuple[Array, Array]:
    """Return the harmonics at one of each set of images that the mask touches, and the cut there.

    The cut, with shape (8, sets), is Ω (1 - mask), shared out where images coincide.
    """
    grid = Healpix_Base(survey.nside, "RING")
    vectors = grid.pix2vec(np.flatnonzero(survey.mask < 1))
    first = np.unique(grid.vec2pix(np.abs(vectors)))
    images = grid.vec2pix(grid.pix2vec(first) * (1 - 2 * _FLIPS[:, None]))
    repeats = (images == first).sum(axis=0)
    theta, phi = grid.pix2ang(first).T
    order = mode_order(survey.l_in)
    legendre = legendre_table(survey.l_in, theta.copy())[mode_ell(survey.l_in), (order + 1) // 2]
    harmonics = legendre * wave_table(survey.l_in, phi)[order]
    return harmonics.T, (1 - survey.mask[images]) / repeats * (4 * np.pi / grid.npix())
