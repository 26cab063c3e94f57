import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from quadratic import examples

from cmbml.errors import InputError
from cmbml.quadratic.grid import Grid, check_shape, gaussian_beam
from cmbml.quadratic.model import Model, curl, gradient, scalar


@given(examples.grids(), examples.rngs)
def test_transforms_are_numpy_s(grid, rng):
    fields = rng.standard_normal((2, *grid.shape))
    spectra = grid.forward(fields)
    assert_allclose(spectra, np.fft.rfftn(fields, axes=grid.axes, norm="forward"), atol=1e-14)
    whole = np.fft.fftn(fields, axes=grid.axes, norm="forward")
    assert_allclose(grid.unfold(spectra), whole, atol=1e-14)
    assert_allclose(grid.inverse(spectra), fields, atol=1e-13)
    assert_allclose(grid.total(np.abs(spectra) ** 2), np.mean(fields**2, axis=grid.axes))


@given(examples.grids(), examples.rngs)
def test_a_smaller_grid_holds_a_band_limited_field(grid, rng):
    limit = grid.nyquist / 2
    smaller = Grid(tuple((2 * grid.reach(limit) + 1).tolist()), grid.extent)
    field = grid.convolve(rng.standard_normal(grid.shape), grid.band(0, limit))
    assert smaller.size < grid.size
    assert_allclose(grid.inverse(grid.forward(field, smaller)), field, atol=1e-13)


@pytest.mark.parametrize(("shape", "ndim"), [((3, 301, 500), 2), ((700, 257), 2), ((300, 1000), 1)])
def test_large_transforms_to_and_from_a_smaller_grid(shape, ndim):
    axes = shape[-ndim:]
    grid = Grid(axes, (1.0,) * ndim)
    smaller = Grid((41,) * ndim, grid.extent)
    fields = np.random.default_rng(0).standard_normal(shape).astype(np.float32)
    spectra = smaller.resize(np.fft.rfftn(fields.astype(float), axes=grid.axes, norm="forward"))
    assert_allclose(grid.forward(fields, smaller), spectra, atol=1e-14)
    expected = np.fft.irfftn(grid.resize(spectra), axes, grid.axes, norm="forward")
    assert_allclose(grid.inverse(spectra), expected, atol=1e-14)


def test_white_noise_has_its_stated_pixel_variance():
    grid = Grid((200, 301), (3.0, 7.0))
    density = np.full(grid.half_shape, grid.white_density(2.5))
    field = grid.inverse(grid.draw(density, np.random.default_rng(0)))
    assert field.std() == pytest.approx(2.5, rel=0.01)  # 3.5 standard errors


def test_a_beam_falls_to_half_at_half_its_width():
    grid = Grid((1000,), (10.0,))
    profile = grid.inverse(gaussian_beam(grid, 0.4))
    assert profile[20] / profile[0] == pytest.approx(0.5)


def test_rings_average_over_the_whole_plane():
    grid = Grid((8, 8), (2 * np.pi,) * 2)
    rings = grid.profile(grid.k[1] ** 2, np.array([0.5, 1, 1.2, 1.5]), grid.paired)
    assert_allclose(rings, [0.5, np.nan, 1])


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ((), "1 or 2 axes"),
        ((8, 8, 8), "1 or 2 axes"),
        ((64, 7), "at least 8"),
        ((5000,) * 2, "limit"),
    ],
)
def test_unusable_shapes_are_refused(shape, cause):
    with pytest.raises(InputError, match=cause):
        check_shape(shape)


@pytest.mark.parametrize("extent", [(1.0,), (1.0, 0.0), (1.0, np.nan), (np.inf, 1.0)])
def test_unusable_extents_are_refused(extent):
    with pytest.raises(InputError, match="extent"):
        Grid((8, 8), extent)


def test_a_model_that_is_no_real_field_is_refused():
    grid = examples.PLANES[1]
    ones, warp = np.ones(grid.half_shape), gradient(grid)
    for arguments, cause in [
        ((ones, warp, scalar(grid)), "need shapes"),
        ((ones, grid.k, warp), "g needs an even real part"),
        ((ones, warp, 1j * np.abs(warp)), "xi needs an even real part"),
        ((-ones, warp, warp), "must not be negative"),
        ((ones * np.nan, warp, warp), "must be finite"),
    ]:
        with pytest.raises(InputError, match=cause):
            Model(grid, *arguments)
    with pytest.raises(InputError, match="2 dimensions"):
        curl(examples.LINES[0])
