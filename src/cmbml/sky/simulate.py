"""Simulated skies, as matrix products with the linear model: no map is ever made."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cmbml.arrays import Array
from cmbml.sky.gaussian import normal_deviates
from cmbml.sky.harmonics import mode_ell, power
from cmbml.sky.linear_model import LinearModel
from cmbml.sky.mirrors import MirroredSignal
from cmbml.sky.prior import Prior
from cmbml.sky.setup import Setup

BLOCK = 1000

_ROUNDING = 1e-12  # of a covariance's largest variance


@dataclass(frozen=True)
class Block:
    """A run of skies with a random stream of its own, whichever worker draws it."""

    seed: int
    split: str
    index: int
    size: int

    def generators(self, count: int) -> list[np.random.Generator]:
        """Return independent generators that depend on the seed, split and index alone."""
        root = np.random.SeedSequence([self.seed, zlib.crc32(self.split.encode()), self.index])
        return [np.random.Generator(np.random.SFC64(child)) for child in root.spawn(count)]


def blocks(seed: int, split: str, count: int) -> list[Block]:
    """Divide `count` skies into blocks."""
    starts = range(0, count, BLOCK)
    return [Block(seed, split, i, min(BLOCK, count - start)) for i, start in enumerate(starts)]


@dataclass(frozen=True, eq=False)
class Skies:
    """Simulated skies, one to a row.

    Attributes
    ----------
    data
        The masked map's coefficients d, or the simulator's readout of them.
    cl, theory
        Each sky's own full-sky spectrum Ĉ_ℓ, and the C_ℓ behind it, for ℓ = 0..lmax.
    modes
        Each sky's coefficients from ℓ = 2 to `l_top`, in units of the reference √C_ℓ.
    """

    data: Array
    cl: Array
    theory: Array
    modes: Array


class Simulator:
    """Draws skies through a survey.

    `readout` is a matrix to apply to d; it is folded into the model, so it costs nothing. A block
    gives the same skies for every readout, mask and beam. `mirrored` uses `MirroredSignal`.
    """

    def __init__(
        self,
        model: LinearModel,
        readout: Array | None = None,
        dtype: Any = np.float32,
        *,
        mirrored: bool = False,
    ) -> None:
        survey = model.survey
        self._theory = survey.theory[: survey.lmax + 1]
        self._l_top, self._sky_lmax = survey.l_top, survey.sky_lmax
        self._leak_share = _leak_share(model)

        def read(factor: Array) -> Array:
            return np.ascontiguousarray(factor if readout is None else readout @ factor, dtype)

        self._leak = read(_factor(model.leak))
        self._noise = read(_factor(survey.noise_cl * model.white))
        self._signal: Array | MirroredSignal
        if mirrored and readout is not None:
            self._signal = MirroredSignal(survey, readout, dtype)
        else:
            self._signal = read(model.signal)

    def draw(
        self, block: Block, prior: Prior | None = None, scale: Array | float | None = None
    ) -> Skies:
        """Draw a block of skies from the reference spectrum, or from `prior` about it.

        `scale` multiplies C_ℓ: a number, or one for each ℓ from 0, of which the last goes on.
        """
        sky_rng, leak_rng, noise_rng, prior_rng = block.generators(4)
        ratio = np.atleast_1d(1.0 if scale is None else scale)
        ratio = ratio.take(np.arange(self._sky_lmax + 1), mode="clip")[None]
        if prior is not None:
            ratio = ratio * prior.draw(prior_rng, block.size, self._sky_lmax)

        def normal(rng: np.random.Generator, matrix: Array | MirroredSignal) -> Array:
            deviates = normal_deviates(rng, matrix.shape[1], block.size)
            return deviates.astype(matrix.dtype, copy=False)

        modes = normal(sky_rng, self._signal)
        if np.any(ratio != 1):
            modes *= np.sqrt(ratio.T, dtype=modes.dtype)[mode_ell(self._l_top, lmin=2)]
        data = self._signal @ modes
        if self._leak.size:
            leak = normal(leak_rng, self._leak)
            leak *= np.sqrt(ratio[:, self._l_top + 1 :] @ self._leak_share)
            data += self._leak @ leak
        if self._noise.size:
            data += self._noise @ normal(noise_rng, self._noise)

        count = len(self._theory)
        cl = np.zeros((block.size, count), modes.dtype)
        cl[:, 2:] = power(modes[: count**2 - 4].T, lmin=2) * self._theory[2:]
        theory = np.broadcast_to(ratio[:, :count] * self._theory, cl.shape).astype(cl.dtype)
        return Skies(data.T, cl, theory, modes.T)


def pseudo_readout(model: LinearModel, setup: Setup) -> Array:
    """Return the matrix from d to the coefficients behind `Observation.pseudo_cl`.

    An ideal survey measures the monopole and dipole exactly. Simulated skies have none, so there
    is nothing to take out, and the result is `anafast` of the masked map, as in the paper.
    """
    if model.survey.is_ideal:
        return setup.anafast
    return setup.anafast - setup.anafast @ setup.offsets @ setup.offset_fit


def pseudo_simulator(model: LinearModel, setup: Setup, dtype: Any = np.float32) -> Simulator:
    """Return the fastest simulator of the coefficients behind `Observation.pseudo_cl`."""
    survey = model.survey
    mirrored = survey.is_ideal and 0 < np.count_nonzero(survey.mask < 1) < len(model.coupling)
    return Simulator(model, pseudo_readout(model, setup), dtype, mirrored=bool(mirrored))


def pseudo_spectra(model: LinearModel, setup: Setup) -> Callable[[Block], dict[str, Array]]:
    """Return a picklable function from a block to its skies' "cl" and "pseudo_cl"."""
    return partial(_spectra, pseudo_simulator(model, setup))


def expected_pseudo_cl(model: LinearModel, setup: Setup) -> Array:
    """Return the mean of "pseudo_cl" at the reference spectrum, from the coupling matrix."""
    readout = pseudo_readout(model, setup)
    covariance = model.sky_covariance + model.survey.noise_cl * model.white
    return power(np.sqrt(np.einsum("ij,ij->i", readout @ covariance, readout).clip(0)))


def _spectra(simulator: Simulator, block: Block) -> dict[str, Array]:
    skies = simulator.draw(block)
    return {"cl": skies.cl, "pseudo_cl": power(skies.data)}


def _factor(covariance: Array) -> Array:
    """Return F with F Fᵀ = covariance, and no more columns than its rank."""
    from scipy.linalg.lapack import dpstrf

    if not covariance.any():
        return np.zeros((len(covariance), 0))
    lower, pivots, rank, _ = dpstrf(covariance, tol=_ROUNDING * covariance.max(), lower=True)
    return np.tril(lower)[np.argsort(pivots), :rank]


def _leak_share(model: LinearModel) -> Array:
    """Return weights that average a change of spectrum over the multipoles in the leak.

    The leak is drawn with one amplitude. Bright multipoles, and those nearest `l_top`, count most.
    """
    survey = model.survey
    above = (survey.theory * survey.transfer**2)[survey.l_top + 1 :]
    share = above / np.sqrt(np.arange(1, len(above) + 1))
    return share / share.sum()
