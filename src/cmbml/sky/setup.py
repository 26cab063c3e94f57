"""The set-up of a survey: everything that the estimators need, computed once for all maps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cmbml import progress
from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.sky.coupling import coupling_matrix
from cmbml.sky.forms import Forms, optimal_forms, pseudo_forms
from cmbml.sky.harmonics import FIRST_SKY_MODE
from cmbml.sky.linear_model import LinearModel
from cmbml.sky.survey import Survey

_SMALLEST_COUPLING = 1e-3  # modes that the mask suppresses more than this are dropped
_SMALLEST_HIDDEN = 1e-2  # sky modes with less posterior variance than this count as measured
_ANAFAST_ITERATIONS = 3
_NOISE_FLOOR = 1e-5  # of the sky's power at lmax; it keeps the filter within single precision


@dataclass(frozen=True, eq=False)
class Setup:
    """A survey's filters. Sky modes run from ℓ = 2 to `l_top`, in units of the reference √C_ℓ.

    Attributes
    ----------
    offsets, offset_fit
        What a monopole and dipole add to d (d by 4), and their best estimate from d (4 by d).
    whitening
        Takes d to u, which is blind to the monopole and dipole and has unit covariance.
    signal
        What each sky mode adds to u. Its transpose takes u to the Wiener-filtered sky.
    leak
        The leak's covariance in u, which is diagonal.
    dof
        The mean of |u|² at the reference spectrum.
    fine_power
        The mean of `Observation.fine_power` at the reference spectrum.
    hidden
        A thin factor of the sky's posterior covariance: the modes that the map leaves open.
    optimal, pseudo
        The moments of the quadratic forms of `qml` and of `master`.
    """

    survey: Survey
    offsets: Array
    offset_fit: Array
    whitening: Array
    signal: Array
    leak: Array
    dof: float
    fine_power: float
    hidden: Array
    optimal: Forms
    pseudo: Forms

    @cached_property
    def anafast(self) -> Array:
        """The matrix that takes d to the coefficients that healpy's three iterations give."""
        identity = np.eye(len(self.offsets))
        residual = identity - coupling_matrix(np.ones_like(self.survey.mask), self.survey.l_in)
        matrix = identity + residual
        for _ in range(_ANAFAST_ITERATIONS - 1):
            matrix = identity + residual @ matrix
        return matrix


def build_setup(model: LinearModel) -> Setup:
    """Compute a survey's set-up. It takes several seconds at lmax = 32."""
    from scipy.linalg import eigh

    survey = model.survey
    assumed = _assumed_noise(survey)
    covariance = model.sky_covariance + assumed * model.white
    offsets = model.coupling[:, :FIRST_SKY_MODE].copy()

    steps = progress.track(range(3), "Building the optimal filter")
    next(steps)
    basis = _usable_modes(model.coupling, offsets)
    next(steps)
    leak, rotation = eigh(basis.T @ model.leak @ basis, basis.T @ covariance @ basis)
    whitening = rotation.T @ basis.T
    next(steps)
    signal = whitening @ model.signal
    white = whitening @ model.white @ whitening.T

    plain_fit = np.linalg.pinv(offsets)
    offset_fit = plain_fit - plain_fit @ covariance @ whitening.T @ whitening
    return Setup(
        survey=survey,
        offsets=offsets,
        offset_fit=offset_fit,
        whitening=whitening.astype(np.float32),
        signal=signal.astype(np.float32),
        leak=leak.astype(np.float32),
        dof=float(len(leak) - (assumed - survey.noise_cl) * np.trace(white)),
        fine_power=_fine_power(model, offsets, offset_fit),
        hidden=_hidden_modes(signal.astype(np.float32)),
        optimal=optimal_forms(signal, leak, white, survey.noise_cl, assumed),
        pseudo=pseudo_forms(model, offsets, offset_fit),
    )


def _assumed_noise(survey: Survey) -> float:
    """Return the noise power that the weights assume. Biases and errors use the true noise.

    Pixels differ in shape, so a degraded map departs from the mean pixel window by a fair part of
    that window's effect, ℓ²Ω/24. Weights that trusted finer detail would read it as sky.
    """
    ell = np.arange(survey.l_top + 1)
    seen = (survey.theory * survey.transfer**2)[ell]
    area = 4 * np.pi / len(survey.mask)
    pixel_variance = np.sum((2 * ell + 1) / (4 * np.pi) * seen * (ell**2 * area / 24) ** 2)
    pixel_shapes = 0 if survey.is_ideal else pixel_variance * area
    return max(survey.noise_cl, pixel_shapes, _NOISE_FLOOR * seen[survey.lmax])


def _usable_modes(coupling: Array, offsets: Array) -> Array:
    """Return the combinations of d that the mask lets through and that ignore the offsets."""
    from scipy.linalg import eigh, qr

    values, vectors = eigh(coupling, driver="evd")
    kept = values > _SMALLEST_COUPLING * values[-1]
    if np.count_nonzero(kept) < 4 * FIRST_SKY_MODE:
        raise InputError("the mask keeps too little sky to measure these multipoles")
    basis = vectors[:, kept] / np.sqrt(values[kept])
    return basis @ qr(basis.T @ offsets)[0][:, FIRST_SKY_MODE:]


def _fine_power(model: LinearModel, offsets: Array, offset_fit: Array) -> float:
    survey = model.survey
    modes = 2 * np.arange(survey.sky_lmax + 1) + 1
    whole = modes @ (survey.theory * survey.transfer**2) + survey.noise_cl * len(survey.mask)
    covariance = model.sky_covariance + survey.noise_cl * model.white
    # The offsets change the energy and |d|² by terms in tr(offset_fit C X), for these X:
    removed = offsets - np.eye(*offsets.shape)
    fit_covariance = offset_fit @ covariance
    change = 2 * fit_covariance @ removed - fit_covariance @ offset_fit.T @ offsets.T @ removed
    return float(survey.mean_weight * whole - np.trace(covariance) + np.trace(change))


def _hidden_modes(signal: Array) -> Array:
    from scipy.linalg import eigh

    measured, vectors = eigh(signal.T @ signal, driver="evd")
    variance = np.minimum(1 - measured, 1)
    kept = variance > _SMALLEST_HIDDEN
    return np.ascontiguousarray(vectors[:, kept] * np.sqrt(variance[kept]))
