"""Matérn spectra, the optimal transport between two of them, and the cut locus."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from cmbml.arrays import Array
from cmbml.quadratic.grid import Grid
from cmbml.quadratic.settings import Positive, Settings


class Matern(Settings):
    """A Matérn covariance of smoothness `nu`, range `rho` and standard deviation `sigma`.

    The Bessel function's argument is ``2 sqrt(nu) r / rho``; many libraries use ``sqrt(2 nu)``.
    """

    nu: Annotated[float, Field(gt=0, le=100)]
    rho: Annotated[float, Field(gt=1e-30, lt=1e30)]
    sigma: Positive = 1.0

    @property
    def alpha(self) -> float:
        """The square of the frequency at which the density starts to fall."""
        return 4 * self.nu / self.rho**2

    def density(self, radius: Array, ndim: int) -> Array:
        """Return the spectral density in `ndim` dimensions at angular frequencies `radius`."""
        gammas = math.exp(math.lgamma(self.nu + ndim / 2) - math.lgamma(self.nu))
        peak = self.sigma**2 * (4 * np.pi / self.alpha) ** (ndim / 2) * gammas
        return peak * (1 + radius**2 / self.alpha) ** -(self.nu + ndim / 2)


def transport(source: Matern, target: Matern, radius: Array, ndim: int) -> Array:
    """Return the frequencies to which the L2-optimal map from `source` to `target` moves `radius`.

    It matches the two radial distribution functions, so it ignores both `sigma`.
    """
    ratio = radius**2 / source.alpha
    if ndim == 2:
        return np.sqrt(target.alpha * np.expm1(source.nu / target.nu * np.log1p(ratio)))
    from scipy.special import betainc, betaincinv

    # Each tail is inverted from its own end, where its probability does not round to 1.
    below = betainc(0.5, source.nu, ratio / (1 + ratio))
    lower = betaincinv(0.5, target.nu, np.minimum(below, 0.5))
    above = betainc(source.nu, 0.5, 1 / (1 + ratio))
    upper = betaincinv(target.nu, 0.5, above)
    return np.sqrt(target.alpha * np.where(below < 0.5, lower / (1 - lower), (1 - upper) / upper))


def transport_phase(grid: Grid, source: Matern, target: Matern, t0: float) -> Array:
    """Return ``g = i η``, (ndim, *half_shape), that turns `source` into `target`.

    Where the gradient of θ is `t0` times the identity the field has the target's spectrum, and on
    the way there it follows the Wasserstein geodesic.
    """
    radius = np.where(grid.radius > 0, grid.radius, 1)
    return 1j * grid.k * (transport(source, target, radius, grid.ndim) / radius - 1) / t0


def cut_locus(source: Matern, target: Matern, t0: float, ndim: int, kmax: float) -> float:
    """Return the gradient of θ at which the local spectrum of `transport_phase` folds.

    Beyond it ``k ± t η_k`` is no longer a geodesic for frequencies up to `kmax`, and the bias is
    expected to be large. This is a rule of thumb, not a bound on the error.
    """
    radius = np.linspace(0, kmax, 5001)[1:]
    shift = (transport(source, target, radius, ndim) - radius) / t0
    slope = np.gradient(shift, radius, edge_order=2)
    return float(1 / max(np.abs(slope).max(), np.abs(shift / radius).max()))
