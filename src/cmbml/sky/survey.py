"""A survey: how a sky is seen, and the spectrum that the estimators' weights assume."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.sky.beams import NSIDES, extend_beam, gaussian_beam, pixel_window_function
from cmbml.sky.pixels import nside_of
from cmbml.sky.theory import REFERENCE_LMAX, reference_cl

MAX_LMAX = 64  # the set-up's time grows as the sixth power, and its memory as the fourth
EXTRA_MULTIPOLES = 15  # the masked map is analysed this far beyond lmax
_LEAK_MULTIPOLES = 145  # and the sky is modelled this much further, unless the beam ends it first
_NEGLIGIBLE_TRANSFER = 1e-5
_WEAKEST_TRANSFER = 1e-3  # below this, rounding in a single-precision map swamps the sky


@dataclass(frozen=True, eq=False)
class Survey:
    """A mask, an instrument and a reference sky. Build one with `make_survey`.

    Attributes
    ----------
    mask
        RING weights, with a largest value of 1.
    transfer
        Beam times pixel window, for ℓ = 0..sky_lmax.
    theory
        Reference C_ℓ in µK², for ℓ = 0..sky_lmax.
    noise_uk_arcmin
        White noise.
    lmax
        The highest multipole to estimate.
    """

    mask: Array
    transfer: Array
    theory: Array
    noise_uk_arcmin: float
    lmax: int

    @property
    def nside(self) -> int:
        """The resolution of the mask and the maps."""
        return nside_of(len(self.mask))

    @property
    def l_in(self) -> int:
        """The highest multipole of the masked map that the estimators see."""
        return self.lmax + EXTRA_MULTIPOLES

    @property
    def sky_lmax(self) -> int:
        """The sky's band limit."""
        return len(self.theory) - 1

    @property
    def l_top(self) -> int:
        """The highest multipole modelled mode by mode; the sky above it is the leak."""
        return min(self.l_in, self.sky_lmax)

    @property
    def ell(self) -> Array:
        """The multipoles to estimate, 2..lmax."""
        return np.arange(2, self.lmax + 1)

    @cached_property
    def f_sky(self) -> float:
        """The fraction of pixels that the mask keeps."""
        return np.count_nonzero(self.mask) / len(self.mask)

    @cached_property
    def mean_weight(self) -> float:
        """The mask's mean over the sphere."""
        return float(self.mask.mean())

    @cached_property
    def is_binary(self) -> bool:
        """Whether the mask holds only zeros and ones."""
        return bool(np.all((self.mask == 0) | (self.mask == 1)))

    @property
    def noise_cl(self) -> float:
        """The noise's power spectrum in µK², the same at every ℓ."""
        return float(np.radians(self.noise_uk_arcmin / 60) ** 2)

    @property
    def is_ideal(self) -> bool:
        """Whether the sky is noiseless and ends within the analysed multipoles, as in the paper."""
        return self.noise_uk_arcmin == 0 and self.sky_lmax <= self.l_in

    @cached_property
    def key(self) -> str:
        """A hash of everything above."""
        digest = hashlib.sha256(repr((self.lmax, self.noise_uk_arcmin, self.nside)).encode())
        for array in (self.mask, self.transfer, self.theory):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def check_limits(nside: int, lmax: int | None = None) -> int:
    """Refuse an unsupported Nside or lmax. Return lmax, by default min(32, 2 Nside)."""
    if nside not in NSIDES:
        raise InputError(f"Nside {nside} is not supported: use a power of 2 from 8 to 2048")
    if lmax is None:
        return min(32, 2 * nside)
    if lmax > MAX_LMAX:
        raise InputError(f"lmax {lmax} is past the limit of {MAX_LMAX}")
    if not 2 <= lmax < 3 * nside:
        highest = min(MAX_LMAX, 3 * nside - 1)
        raise InputError(f"lmax {lmax} is out of range: at Nside {nside} use 2 to {highest}")
    return int(lmax)


def make_survey(
    mask: Array,
    *,
    fwhm_arcmin: float | None = None,
    beam: Array | None = None,
    noise_uk_arcmin: float = 0.0,
    lmax: int | None = None,
    sky_lmax: int | None = None,
    theory: Array | None = None,
    pixel_window: bool = True,
) -> Survey:
    """Check a survey's description and fill in its defaults.

    Parameters
    ----------
    mask
        Non-negative RING weights at the maps' Nside.
    fwhm_arcmin, beam
        A Gaussian beam's width, or B_ℓ (not squared) from ℓ = 0 to at least lmax. Neither means
        no beam.
    noise_uk_arcmin
        White noise.
    lmax
        The highest multipole to estimate; by default min(32, 2 Nside).
    sky_lmax
        The sky's band limit, for a simulated sky that has one. By default the sky goes on for as
        long as it matters.
    theory
        Reference C_ℓ in µK² from ℓ = 0 to at least lmax; by default Planck's best fit, whose shape
        also continues a short table.
    pixel_window
        Whether the maps carry the HEALPix pixel window, as binned and degraded maps do.
    """
    weights = _checked_mask(mask)
    nside = nside_of(len(weights))
    lmax = check_limits(nside, lmax)
    _require_non_negative("noise_uk_arcmin", noise_uk_arcmin)
    l_in = lmax + EXTRA_MULTIPOLES
    reach = min(4 * nside, REFERENCE_LMAX)
    if sky_lmax is not None and not lmax <= sky_lmax <= reach:
        raise InputError(f"sky_lmax {sky_lmax} is out of range: use {lmax} to {reach}")

    transfer = _checked_beam(fwhm_arcmin, beam, lmax, reach)
    if pixel_window:
        transfer = transfer * pixel_window_function(nside, reach)
    if sky_lmax is None:
        last_seen = np.flatnonzero(np.abs(transfer) > _NEGLIGIBLE_TRANSFER)[-1]
        sky_lmax = min(max(last_seen, l_in + 1), l_in + _LEAK_MULTIPOLES, reach)
    kept = slice(sky_lmax + 1)
    return Survey(
        weights, transfer[kept], _checked_theory(theory, lmax)[kept], float(noise_uk_arcmin), lmax
    )


def _require_non_negative(name: str, value: float) -> None:
    if not 0 <= value < np.inf:
        raise InputError(f"{name} must be zero or positive, not {value}")


def _checked_mask(mask: Array) -> Array:
    weights = np.asarray(mask, dtype=float)
    if weights.ndim != 1:
        raise InputError(f"the mask must be one HEALPix map, not an array of shape {weights.shape}")
    lowest, highest = weights.min(initial=0), weights.max(initial=0)
    if not (lowest >= 0 and highest < np.inf):
        raise InputError("the mask has negative or non-finite weights")
    if highest == 0:
        raise InputError("the mask keeps no pixel")
    return weights if highest == 1 else weights / highest


def _checked_beam(fwhm_arcmin: float | None, beam: Array | None, lmax: int, reach: int) -> Array:
    if beam is None:
        _require_non_negative("fwhm_arcmin", fwhm_arcmin or 0)
        values = gaussian_beam(fwhm_arcmin or 0, reach)
    elif fwhm_arcmin is not None:
        raise InputError("give the beam as a width or as a table, not both")
    else:
        values = extend_beam(_checked_table("beam", beam, lmax), reach)
        if not 0.5 < values[2] < 1.5:
            raise InputError(f"the beam is {values[2]:.3g} at ℓ = 2: B_ℓ must start near 1")
    weak = np.flatnonzero(values[2 : lmax + 1] < _WEAKEST_TRANSFER) + 2
    if len(weak):
        raise InputError(
            f"the beam erases the sky from ℓ = {weak[0]}: check its width, or lower lmax"
        )
    return values


def _checked_theory(theory: Array | None, lmax: int) -> Array:
    cl = reference_cl()
    if theory is not None:
        given = _checked_table("theory spectrum", theory, lmax)[: len(cl)]
        if np.any(given[2 : lmax + 1] <= 0) or np.any(given < 0):
            raise InputError(f"the theory spectrum must be positive from ℓ = 2 to {lmax}")
        last = np.flatnonzero(given)[-1]
        cl *= given[last] / cl[last]
        cl[2 : last + 1] = given[2 : last + 1]
    return cl


def _checked_table(name: str, table: Array, lmax: int) -> Array:
    values = np.asarray(table, dtype=float)
    if values.ndim != 1 or not np.isfinite(values).all():
        raise InputError(f"the {name} must be one finite value for each ℓ from 0")
    if len(values) <= lmax:
        raise InputError(f"the {name} stops at ℓ = {len(values) - 1}, short of lmax {lmax}")
    return values
