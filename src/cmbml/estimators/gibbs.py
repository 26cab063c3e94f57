"""The posterior of a sky's spectrum when the theory is unknown, by Gibbs sampling."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from cmbml import progress
from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.estimators.base import Estimate, gaussian_estimate, make_bins, to_correlation
from cmbml.sky.gaussian import normal_deviates
from cmbml.sky.harmonics import mode_ell, power, sum_by_ell
from cmbml.sky.observation import Observation
from cmbml.sky.prior import Prior
from cmbml.sky.refilter import refilter
from cmbml.sky.setup import Setup
from cmbml.sky.theory import to_dl
from cmbml.threads import map_threads

_CHAINS = 8
_BURN_IN = 25
_SKIES_AT_ONCE = 16
_LARGEST_RHAT = 1.1
_DOUBLINGS = 4  # how often chains that have not converged double in length
_SOLVER_STEPS = 100
_SOLVER_TOLERANCE = 0.02
_METROPOLIS_STEPS = 3
_ONE_SIGMA = (0.158655, 0.841345)


class Gibbs:
    """Draws the sky given its spectrum, and the spectrum given the sky, in turn.

    Each sky gets at least `samples` draws, from eight chains. `details["rhat"]` holds the split
    R-hat of each bin. Chains run on until it is under 1.1; if it stays above, the map is refused.
    """

    name = "gibbs"

    def __init__(
        self,
        setup: Setup,
        bin_width: int = 1,
        *,
        samples: int = 1000,
        prior: Prior | None = None,
        seed: int = 0,
    ) -> None:
        survey = setup.survey
        self.bins = make_bins(survey.lmax, bin_width)
        self._length = max(4, -(-samples // _CHAINS))
        self._prior, self._seed = prior or Prior(), seed
        self._hidden = setup.hidden
        self._ell_index = mode_ell(survey.l_top, lmin=2) - 2
        ell = np.arange(2, survey.l_top + 1)
        self._weights = self.bins.matrix(survey.l_top)[:, ell] * to_dl(survey.theory)[ell]
        self._measured = np.sqrt((1 - np.square(setup.hidden).sum(axis=0)).clip(0))
        # The variance that `hidden` leaves out is small, and nearly independent between modes. It
        # includes the power that the filter withholds for noise that it assumes and the map lacks.
        missing = 1 - setup.optimal.mean[:-1] / (2 * ell + 1)
        rest = missing - power(setup.hidden.T, lmin=2).sum(axis=0)
        self._rest = np.sqrt(rest.clip(0), dtype=np.float32)[self._ell_index]

    def estimate(self, observation: Observation) -> Estimate:
        """Return each sky's posterior mean, covariance and 68% interval."""
        wiener = observation.filtered.wiener
        starts = range(0, len(wiener), _SKIES_AT_ONCE)
        summaries = map_threads(partial(self._summary, wiener), starts)
        parts = progress.track(summaries, "Gibbs sampling", len(starts))
        dl, covariance, lo, hi, rhat = map(np.concatenate, zip(*parts, strict=True))
        return gaussian_estimate(
            self.name,
            self.bins,
            dl,
            np.sqrt(np.diagonal(covariance, axis1=1, axis2=2)),
            observation,
            dl_lo=lo,
            dl_hi=hi,
            skewed=True,
            correlation=to_correlation(covariance),
            details={"rhat": rhat},
        )

    def _summary(self, skies: Array, start: int) -> tuple[Array, ...]:
        wiener = skies[start : start + _SKIES_AT_ONCE]
        sampler = self._draws(wiener, np.random.default_rng([self._seed, start]))
        history: list[Array] = []
        for doubling in range(_DOUBLINGS + 1):
            length = self._length * 2**doubling
            burn_in = max(_BURN_IN, length // 5)
            history += [next(sampler) for _ in range(burn_in + length - len(history))]
            chains = np.reshape(history[burn_in:], (length, len(wiener), _CHAINS, -1))
            rhat = split_rhat(np.log(chains))
            if rhat.max() < _LARGEST_RHAT:
                break
        else:
            raise InputError(
                f"gibbs did not converge in {length * _CHAINS} samples (R-hat {rhat.max():.2f}): "
                "use qml, or wider bins"
            )
        draws = chains.swapaxes(0, 1).reshape(len(wiener), length * _CHAINS, -1)
        mean = draws.mean(axis=1)
        centred = draws - mean[:, None]
        covariance = centred.swapaxes(1, 2) @ centred / (draws.shape[1] - 1)
        return mean, covariance, *np.quantile(draws, _ONE_SIGMA, axis=1), rhat

    def _draws(self, wiener: Array, rng: np.random.Generator) -> Iterator[Array]:
        """Yield each chain's binned D_ℓ for ever. The chains start from draws of the prior."""
        mean = np.repeat(wiener, _CHAINS, axis=0)
        log_ratio = np.log(self._prior.draw(rng, len(mean), self._ell_index[-1]))
        while True:
            sky = self._draw_sky(mean, log_ratio, rng)
            log_ratio = self._draw_spectrum(sum_by_ell(np.square(sky), lmin=2), log_ratio, rng)
            yield power(sky, lmin=2) @ self._weights.T

    def _draw_sky(self, mean: Array, log_ratio: Array, rng: np.random.Generator) -> Array:
        def normal(width: int) -> Array:
            return normal_deviates(rng, len(mean), width)

        modes, hidden = self._hidden.shape
        inverse = np.exp(-log_ratio).astype(np.float32).take(self._ell_index, axis=1)
        excess = inverse - 1
        force = (np.sqrt(inverse) * normal(modes) - excess * mean) @ self._hidden
        force += self._measured * normal(hidden)
        start = mean + self._rest * normal(modes)
        return refilter(
            self._hidden, start, excess, force, steps=_SOLVER_STEPS, tolerance=_SOLVER_TOLERANCE
        )

    def _draw_spectrum(self, sums: Array, log_ratio: Array, rng: np.random.Generator) -> Array:
        """Draw the amplitude A exactly, then each ln C_ℓ by Metropolis steps."""
        count = log_ratio.shape[1]
        spread = self._prior.multipole_sigma**2
        variance = 1 / (count / spread + 1 / self._prior.amplitude_sigma**2)
        centre = variance * log_ratio.sum(axis=1, keepdims=True) / spread
        amplitude = rng.normal(centre, np.sqrt(variance))
        # Proposals come from the likelihood, so only the prior decides on them.
        modes = 2 * np.arange(2, count + 2) + 1
        for _ in range(_METROPOLIS_STEPS):
            proposal = np.log(sums / rng.chisquare(modes, sums.shape))
            gain = ((log_ratio - amplitude) ** 2 - (proposal - amplitude) ** 2) / (2 * spread)
            log_ratio = np.where(rng.exponential(size=sums.shape) > -gain, proposal, log_ratio)
        return log_ratio


def split_rhat(chains: Array) -> Array:
    """Return Gelman and Rubin's split R-hat of draws shaped (steps, skies, chains, bins)."""
    half = len(chains) // 2
    halves = np.concatenate([chains[:half], chains[-half:]], axis=2)
    within = halves.var(axis=0, ddof=1).mean(axis=1)
    between = halves.mean(axis=0).var(axis=1, ddof=1)
    return np.sqrt((half - 1) / half + between / np.maximum(within, 1e-30))
