import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from quadratic import direct, examples
from scipy.integrate import quad
from scipy.special import gamma, kv

from cmbml.errors import InputError
from cmbml.quadratic.grid import Grid
from cmbml.quadratic.marginal import marginal_density
from cmbml.quadratic.matern import Matern, cut_locus, transport, transport_phase

materns = st.builds(Matern, nu=st.floats(1.1, 5), rho=st.floats(0.3, 2))
dimensions = st.integers(1, 2)


@pytest.mark.parametrize("grid", [Grid((2048,), (20.0,)), Grid((512, 512), (10.0, 10.0))])
def test_the_density_is_the_transform_of_the_matern_covariance(grid):
    nu, rho, sigma = 2.3, 0.7, 1.6
    density = Matern(nu=nu, rho=rho, sigma=sigma).density(grid.radius, grid.ndim)
    covariance = np.fft.irfftn(density, norm="forward").ravel()[1:60] / grid.volume
    z = 2 * np.sqrt(nu) * grid.x[-1].ravel()[1:60] / rho
    assert_allclose(covariance, sigma**2 * 2 ** (1 - nu) / gamma(nu) * z**nu * kv(nu, z), 1e-5)


@given(materns, materns, dimensions, st.floats(0.1, 30))
def test_transport_keeps_the_variance_below_each_frequency(source, target, ndim, radius):
    def below(matern, limit):
        return quad(lambda r: r ** (ndim - 1) * matern.density(r, ndim), 0, limit, limit=200)[0]

    moved = transport(source, target, np.array(radius), ndim)
    assert below(target, moved) == pytest.approx(below(source, radius), rel=1e-5)


@given(materns, materns, dimensions)
def test_transport_can_be_undone_far_into_the_tail(source, target, ndim):
    radius = np.geomspace(1e-3, 1e7, 30)
    there = transport(source, target, radius, ndim)
    assert_allclose(transport(target, source, there, ndim), radius, 1e-7)


def test_frequencies_keep_their_order_up_to_the_cut_locus_and_no_further():
    grid, pair = Grid((2001,), (20.0,)), (examples.SPECTRUM, examples.TARGET)
    k, eta = grid.k[0], transport_phase(grid, *pair, 1.5)[0].imag
    limit = cut_locus(*pair, 1.5, 1, k[-1])

    def folds(t):
        return any(np.diff(k + sign * t * eta).min() < 0 for sign in (1, -1))

    assert not folds(0.99 * limit)
    assert folds(1.01 * limit)


@pytest.mark.parametrize(
    ("name", "grid"),
    [
        ("phase", Grid((1100,), (200.0,))),
        ("warp", examples.LINES[1]),
        ("curl", examples.PLANES[0]),
        ("phase", examples.PLANES[1]),
        ("gradient_and_curl", examples.PLANES[2]),
        ("curl", Grid((50, 51), (12.0, 12.0))),  # more lags than are sampled
    ],
)
def test_the_marginal_spectrum_is_the_direct_sum(name, grid):
    model = examples.model(name, grid)
    density = Matern(nu=4, rho=2, sigma=0.4).density(grid.radius, grid.ndim)
    prior = np.broadcast_to(density, model.potential_shape + density.shape)
    waves, eta = direct.waves(grid), direct.whole(grid, model.g).imag
    xi, power = direct.whole(grid, model.xi_stack), direct.whole(grid, density).real / grid.volume
    cross = np.einsum("ipk,iqk->kpq", xi, xi.conj()).real * power[:, None, None]
    spread = 2 * np.tensordot(1 - waves.real, cross, 1)
    damping = np.exp(-np.einsum("pk,rpq,qk->rk", eta, spread, eta) / 2)
    covariance = ((waves * damping) @ direct.whole(grid, model.density)).real
    expected = np.fft.rfftn(covariance.reshape(grid.shape), norm="forward").real
    assert examples.relative_error(expected, model.density) > 1e-3
    assert_allclose(marginal_density(model, prior)[grid.paired], expected[grid.paired], 1e-5)


def test_the_marginal_spectrum_refuses_a_model_that_is_not_locally_invariant():
    grid = examples.LINES[0]
    with pytest.raises(InputError, match="purely imaginary"):
        marginal_density(examples.model("mixed", grid), np.ones(grid.half_shape))
