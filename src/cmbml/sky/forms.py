"""The moments of quadratic forms of the data, from which `qml` and `master` are solved.

A band is one multipole from 2 to `l_top` or, last, the whole leak. Its value is its power over
the reference spectrum's.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cmbml.arrays import Array
from cmbml.sky.harmonics import FIRST_SKY_MODE, sum_blocks, sum_by_ell
from cmbml.sky.linear_model import LinearModel


@dataclass(frozen=True, eq=False)
class Forms:
    """The mean and covariance of a vector of quadratic forms.

    Attributes
    ----------
    response
        The mean is `response @ bands + noise_bias`.
    covariance
        For a sky α times the reference, it is `covariance[0] + α covariance[1] + α² covariance[2]`.
    """

    response: Array
    noise_bias: Array
    covariance: Array

    @property
    def mean(self) -> Array:
        """The mean at the reference spectrum."""
        return self.response.sum(axis=1) + self.noise_bias


def optimal_forms(signal: Array, leak: Array, white: Array, noise: float, assumed: float) -> Forms:
    """Return the moments of uᵀ Q u, where Q is each band's part of the covariance of u.

    The whitened data u would have unit covariance if the noise power were `assumed`; it is `noise`.
    `signal` (u by sky modes), the diagonal `leak` and `white` are the linear model's, whitened.
    """

    def traces(between_modes: Array, mode_with_leak: Array, leak_with_leak: Any) -> Array:
        edge = sum_by_ell(leak @ mode_with_leak, lmin=2)
        return np.block(
            [[sum_blocks(between_modes, lmin=2), edge[:, None]], [edge, leak_with_leak]]
        )

    # tr(Q X Q Y) for X and Y each the identity or `white`
    white_signal = white @ signal
    plain, weighted = signal.T @ signal, signal.T @ white_signal
    ii = traces(plain**2, signal**2, leak @ leak)
    iw = traces(plain * weighted, signal * white_signal, leak**2 @ np.diag(white))
    ww = traces(weighted**2, white_signal**2, leak @ white**2 @ leak)
    # The covariance of u is α (I - assumed white) + noise white.
    terms = [
        noise**2 * ww,
        2 * noise * (iw - assumed * ww),
        ii - 2 * assumed * iw + assumed**2 * ww,
    ]
    bias = np.append(sum_by_ell(np.diag(weighted), lmin=2), leak @ np.diag(white))
    return Forms(ii, noise * bias, 2 * np.array(terms))


def pseudo_forms(model: LinearModel, offsets: Array, offset_fit: Array) -> Forms:
    """Return the moments of (2ℓ+1) times the masked map's spectrum, for ℓ = 2..l_top.

    The monopole and dipole are taken out first: d becomes d - offsets @ offset_fit @ d.
    """
    rows = slice(FIRST_SKY_MODE, (model.survey.l_top + 1) ** 2)

    def cleaned(matrix: Array) -> Array:
        return matrix[rows] - offsets[rows] @ (offset_fit @ matrix)

    sky, leak, noise = (
        cleaned(cleaned(matrix).T)
        for matrix in (model.sky_covariance, model.leak, model.survey.noise_cl * model.white)
    )
    response = np.column_stack(
        [sum_blocks(cleaned(model.signal) ** 2, lmin=2), sum_by_ell(np.diag(leak), lmin=2)]
    )
    terms = [sum_blocks(product, lmin=2) for product in (noise**2, 2 * noise * sky, sky**2)]
    return Forms(response, sum_by_ell(np.diag(noise), lmin=2), 2 * np.array(terms))
