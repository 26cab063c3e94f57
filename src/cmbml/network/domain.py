"""The range of spectra that a network was trained on, outside which it must not be trusted."""

from dataclasses import dataclass

import numpy as np

from cmbml.arrays import Array

_BANDS = 4
_MARGIN = 1.5


@dataclass(frozen=True)
class Domain:
    """The median and the limits of each log spectrum value, and of their means over bands.

    A limit lies 1.5 times as far from the median as the most extreme training sky. That follows
    skewed tails, and for 100,000 training skies it is about 6.5σ of a normal one. The means catch
    a wrong level or slope that no single multipole shows.
    """

    median: Array
    lowest: Array
    highest: Array

    def excess(self, log_spectra: Array) -> Array:
        """Return each row's worst distance from the median, as a signed multiple of its limit's."""
        offset = _statistics(log_spectra) - self.median
        reach = np.where(offset > 0, self.highest - self.median, self.median - self.lowest)
        ratio = np.divide(offset, reach, out=np.zeros_like(offset), where=reach > 0)
        return ratio[np.arange(len(ratio)), np.abs(ratio).argmax(axis=1)]


def fit_domain(log_spectra: Array) -> Domain:
    """Find the range of the training skies' `log_spectra` (n, n_in)."""
    lowest, median, highest = np.quantile(_statistics(log_spectra), [0, 0.5, 1], axis=0)
    return Domain(median, *(median + _MARGIN * (end - median) for end in (lowest, highest)))


def _statistics(log_spectra: Array) -> Array:
    bands = [log_spectra, *np.array_split(log_spectra, _BANDS, axis=1)]
    return np.column_stack([log_spectra, *(band.mean(axis=1) for band in bands)])
