"""Low-rank forms of ``exp(θ(x) g_k)``, for one component of θ.

Each writes it as a sum, over nodes, of a function of x times a function of k. A pixel uses
``len(weights)`` consecutive nodes starting at its `first`, and the weight of node j is in row
``j % len(weights)``.
"""

import math
from collections.abc import Iterator
from itertools import count
from typing import Protocol

import numpy as np
from scipy.special import i0, ive, jv

from cmbml.arrays import Array
from cmbml.errors import InputError

MAX_PHASE = 20_000.0
MAX_CHEBYSHEV_PHASE = 1000.0
MAX_GAIN = 20.0  # e-foldings; beyond it, rounding errors swamp the quiet parts of the field
_OVERSAMPLING = 1.25


class Nodes(Protocol):
    """The nodes along one component of θ."""

    first: Array
    weights: Array
    carrier: Array | float

    def modulate(self, spectrum: Array) -> Iterator[Array]:
        """Yield the spectrum times each node's function of k; the array may be reused."""


def make_nodes(theta: Array, g: Array, tolerance: float) -> Nodes:
    """Return nodes for the flattened `theta` and one component of `g`."""
    phase = np.ptp(theta) / 2 * np.abs(g.imag).max()
    gain = np.abs(theta).max() * np.abs(g.real).max()
    if not (phase <= (MAX_CHEBYSHEV_PHASE if gain else MAX_PHASE) and gain <= MAX_GAIN):
        raise InputError(
            f"the potential is too large to simulate: it turns phases by {phase:.3g} radians and "
            f"scales amplitudes by exp({gain:.3g}); reduce it"
        )
    if gain or phase < 1:
        return ChebyshevNodes(theta, g, tolerance)
    return KaiserBesselNodes(theta, g.imag, tolerance)


class KaiserBesselNodes:
    """Evenly spaced nodes for a pure phase, which makes the field band-limited in θ."""

    def __init__(self, theta: Array, eta: Array, tolerance: float) -> None:
        width = math.ceil(1.7 * math.log10(1 / tolerance))
        beta = np.pi * math.sqrt((width * (1 - 0.5 / _OVERSAMPLING)) ** 2 - 0.8)
        # Over half the plane η is often of one sign, so centring it halves the bandwidth.
        centre = (eta.max() + eta.min()) / 2
        eta = eta - centre
        step = np.pi / (_OVERSAMPLING * eta.max())
        origin = theta.min() - (width / 2 - 0.5) * step
        position = (theta - origin) / step
        self.first = np.ceil(position - width / 2).astype(np.int16)
        node = self.first + (np.arange(width, dtype=np.int16)[:, None] - self.first) % width
        self.weights = i0(beta * np.sqrt(np.maximum(1 - (2 / width * (position - node)) ** 2, 0)))
        self.carrier: Array | float = np.exp(1j * centre * theta)
        root = np.sqrt(beta**2 - (eta * step * width / 2) ** 2)
        self._start = np.exp(1j * origin * eta) * root / (width * np.sinh(root))
        self._advance = np.exp(1j * step * eta)

    def modulate(self, spectrum: Array) -> Iterator[Array]:
        """Yield the spectrum at each node, in one array that is updated in place."""
        spectrum = spectrum * self._start
        while True:
            yield spectrum
            spectrum *= self._advance


class ChebyshevNodes:
    """A Chebyshev series in θ, which also serves a g that has a real part."""

    def __init__(self, theta: Array, g: Array, tolerance: float) -> None:
        centre, radius = (theta.max() + theta.min()) / 2, np.ptp(theta) / 2
        phase, gain = radius * np.abs(g.imag).max(), radius * np.abs(g.real).max()
        size = math.hypot(phase, gain)
        rank = next(
            n
            for n in count(int(size) + 1)
            if 2 * math.exp(gain) * max(abs(jv(n, size)), math.exp(gain) * ive(n, gain)) < tolerance
        )
        angles = np.pi * (np.arange(rank) + 0.5) / rank
        self._values, self._g = centre + radius * np.cos(angles), g
        # The Lagrange polynomials of the nodes, from the discrete orthogonality of the cosines.
        orders = np.arange(rank)
        to_series = np.cos(np.outer(angles, orders)) * np.where(orders, 2, 1) / rank
        scaled = (theta - centre) / (radius or 1)
        self.weights = to_series @ np.polynomial.chebyshev.chebvander(scaled, rank - 1).T
        self.first = np.zeros(len(theta), np.int16)
        self.carrier: Array | float = 1.0

    def modulate(self, spectrum: Array) -> Iterator[Array]:
        """Yield the spectrum at each node."""
        return (spectrum * np.exp(value * self._g) for value in self._values)
