"""Comparisons of estimated spectra with the truth, over a band of modes."""

from dataclasses import dataclass

import numpy as np

from cmbml.arrays import Array
from cmbml.quadratic.grid import Grid


@dataclass(frozen=True, eq=False)
class Band:
    """The modes of `grid` that are `selected`."""

    grid: Grid
    selected: Array

    def ratio(self, density: Array, other: Array) -> float:
        """Divide one density's sum over the band by another's."""
        above, below = (self.grid.total(values * self.selected) for values in (density, other))
        return float(above / below)

    def mean_ratio(self, density: Array, other: Array) -> float:
        """Average the ratio of two densities, so that each mode counts the same."""
        return self.ratio(density / np.where(self.selected, other, 1), self.selected)

    def slope(self, estimate: Array, truth: Array) -> float:
        """Regress one spectrum on another."""
        return self.ratio((estimate * truth.conj()).real, np.abs(truth) ** 2)

    def correlation(self, first: Array, second: Array) -> float:
        """Return the correlation of the fields of two spectra."""
        sizes = self.ratio(np.abs(second) ** 2, np.abs(first) ** 2)
        return self.slope(first, second) * sizes**0.5


def scatter(grid: Grid, draws: Array) -> Array:
    """Return the density of the scatter among spectra, (draws, *half_shape)."""
    return grid.volume * draws.var(axis=0, ddof=1)


def mean_power(grid: Grid, draws: Array) -> Array:
    """Return the density of the spectra's expectation, without the sampling noise of their mean."""
    return grid.power(draws.mean(axis=0)) - scatter(grid, draws) / len(draws)
