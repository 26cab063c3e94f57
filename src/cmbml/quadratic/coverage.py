"""How a real field was observed, and the checks on what a user says about that."""

from dataclasses import dataclass

import numpy as np

from cmbml.arrays import Array
from cmbml.conventions import is_missing
from cmbml.errors import InputError
from cmbml.quadratic.fill import edges_join, padded_grid
from cmbml.quadratic.grid import Grid

DEFAULT_SIMULATIONS = 32
MAX_SIMULATIONS = 10_000
_MIN_SIMULATIONS = 8
_SMALLEST_HOLE = 4  # pixels


@dataclass(frozen=True, eq=False)
class Coverage:
    """The ways in which a field is not periodic and evenly observed.

    Attributes
    ----------
    mask
        Of the field's shape: 1 to keep a pixel, 0 for a hole, and between them to apodise.
    noise_map
        The standard deviation of each pixel's independent noise, in the field's unit.
    periodic
        Whether opposite edges join. If None, a field without holes is tested for it.
    simulations
        For the mean field: how many to simulate, or the user's own, (n, *shape). They are
        observed as the field was, each with a potential of its own or with none.
    seed
        Of the built-in simulations.
    """

    mask: Array | None = None
    noise_map: Array | None = None
    periodic: bool | None = None
    simulations: int | Array = DEFAULT_SIMULATIONS
    seed: int = 0

    def weights(self, shape: tuple[int, ...]) -> Array:
        """Return the mask, or ones if there is none."""
        return np.ones(shape) if self.mask is None else np.asarray(self.mask, float)

    def check(self, field: Array) -> None:
        """Raise `InputError` unless the field and everything that comes with it fit together."""
        for name, values in (("mask", self.mask), ("noise map", self.noise_map)):
            if values is not None and values.shape != field.shape:
                raise InputError(f"the {name} has shape {values.shape}, the field {field.shape}")
        mask = self.weights(field.shape)
        if not (mask.min() >= 0 and mask.max() <= 1 + 1e-6):
            raise InputError(
                f"the mask runs from {mask.min():g} to {mask.max():g}; it must lie between "
                "0 (a hole) and 1 (kept), with no NaN"
            )
        if np.mean(mask**2) < 0.02:
            raise InputError("the mask keeps under 2% of the field; 1 means keep, and 0 a hole")
        _check_finite("the field", field, mask)
        _check_not_tapered(field, mask)
        _check_not_zeroed(field, mask)
        if self.noise_map is not None:
            _check_finite("the noise map", self.noise_map, mask)
            if np.any(self.noise_map[mask > 0] < 0):
                raise InputError("the noise map holds standard deviations, but has negative values")
        self._check_simulations(mask)

    def noise_rms(self, stated: float) -> float:
        """Return the noise map's rms over the kept pixels, or `stated` if there is no map."""
        if self.noise_map is None:
            return stated
        mask = self.weights(self.noise_map.shape)
        return float(np.average(self.noise_map[mask > 0] ** 2, weights=mask[mask > 0] ** 2) ** 0.5)

    def analysis_grid(self, grid: Grid, field: Array, density: Array, kmax: float) -> Grid:
        """Return the field's `grid` if it is periodic, and otherwise one with a gap added."""
        periodic = self.periodic
        if periodic is None:
            periodic = 0 not in self.weights(grid.shape) and edges_join(grid, field, density, kmax)
        return grid if periodic else padded_grid(grid, density)

    def _check_simulations(self, mask: Array) -> None:
        count = self.simulations
        if isinstance(count, np.ndarray):
            if count.shape[1:] != mask.shape:
                raise InputError(
                    f"the simulations have shape {count.shape}; stack them as (n, *{mask.shape})"
                )
            for number, simulation in enumerate(count, 1):
                _check_finite(f"simulation {number}", simulation, mask)
            count = len(count)
        if not _MIN_SIMULATIONS <= count <= MAX_SIMULATIONS:
            raise InputError(
                f"the mean field needs {_MIN_SIMULATIONS} to {MAX_SIMULATIONS:,} simulations, "
                f"not {count}"
            )


def as_field(values: Array) -> Array:
    """Return an ordinary array of floats, with NaN where a masked array hides a pixel."""
    return np.ma.filled(np.ma.asarray(values, float), np.nan).view(np.ndarray)


def _check_finite(name: str, values: Array, mask: Array) -> None:
    bad = is_missing(values) & (mask > 0)
    if bad.any():
        raise InputError(
            f"{name} has {bad.sum()} NaN, infinite or missing pixels that no mask covers, the "
            f"first at {np.argwhere(bad)[0].tolist()}; give a mask that is 0 there"
        )


def _check_not_tapered(field: Array, mask: Array) -> None:
    faint, strong = field[(mask > 0) & (mask < 0.1)], field[mask > 0.5]
    if len(faint) > 20 and len(strong) and np.mean(faint**2) < 0.02 * np.mean(strong**2):
        raise InputError(
            "the field fades where the mask does, so it seems to be multiplied by the mask "
            "already; give it as it was before"
        )


def _check_not_zeroed(field: Array, mask: Array) -> None:
    """Refuse holes that were set to zero. A rounded field has as many of its next value."""
    zeros = (field == 0) & (mask > 0)
    if (count := np.count_nonzero(zeros)) < _SMALLEST_HOLE:
        return
    others = np.abs(field[~zeros & (mask > 0)])
    if len(others) and count > 3 * np.count_nonzero(others == others.min()):
        raise InputError(
            f"the field has {count} pixels of exactly zero that no mask covers, the first at "
            f"{np.argwhere(zeros)[0].tolist()}; for holes, give a mask that is 0 there"
        )
