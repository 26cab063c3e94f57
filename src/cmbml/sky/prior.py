"""The prior on the theory spectrum that `gibbs` samples and `map_net` is trained on."""

from dataclasses import dataclass

import numpy as np

from cmbml.arrays import Array


@dataclass(frozen=True)
class Prior:
    """ln(C_ℓ / reference) = A + ε_ℓ, with A and each ε_ℓ normal about zero and independent."""

    amplitude_sigma: float = 0.2
    multipole_sigma: float = 0.5

    def draw(self, rng: np.random.Generator, count: int, lmax: int) -> Array:
        """Return C_ℓ / reference for ℓ = 0..lmax, with shape (count, lmax + 1)."""
        normal = rng.standard_normal((lmax + 2, count))
        return np.exp(self.amplitude_sigma * normal[0] + self.multipole_sigma * normal[1:]).T
