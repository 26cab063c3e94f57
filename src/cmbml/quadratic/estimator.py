"""The quadratic estimate of the potential of any `Model`, and its variance."""

import numpy as np
from ducc0.fft import good_size

from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.quadratic.grid import Grid
from cmbml.quadratic.model import Model

_PIXELS_AT_ONCE = 2**17  # a batch is split so that its transforms stay in cache
_ROUNDING = 100 * np.finfo(float).eps


class QuadraticEstimator:
    """Estimates φ from periodic data ``beam * Z + noise``, with unit response to first order.

    Parameters
    ----------
    model
        The field. With several potentials, they are solved for jointly at every frequency.
    kmin, kmax
        The band of the data to use, in angular frequency, ends included.
    lmax
        The highest frequency of φ to estimate; `kmax` by default.
    noise
        Spectral density of the noise, a number or an array on the model's grid.
    beam
        Transfer function of the instrument, likewise.
    marginal
        Density of Z averaged over φ, for the weights; the model's own density by default.

    Attributes
    ----------
    modes
        The smallest grid that holds the band. Every spectrum returned is on it.
    estimated
        The modes of φ about which the data say something. The estimate of the others is zero.
    data_density
        The density that the data are expected to have, on the model's grid.
    """

    def __init__(
        self,
        model: Model,
        *,
        kmin: float,
        kmax: float,
        lmax: float | None = None,
        noise: Array | float = 0.0,
        beam: Array | float = 1.0,
        marginal: Array | None = None,
    ) -> None:
        grid = model.grid
        lmax = kmax if lmax is None else lmax
        check_band(grid, kmin, kmax, lmax)
        self.model, self.kmin, self.kmax, self.lmax = model, kmin, kmax, lmax
        self.beam = np.broadcast_to(beam, grid.half_shape)
        self.noise = np.broadcast_to(noise, grid.half_shape)
        self.data_density = self.beam**2 * (model.density if marginal is None else marginal) + noise
        self.modes, self._products = _smaller_grids(grid, kmax, lmax)

        crop = self.modes.resize
        self.band = self.modes.band(kmin, kmax)
        density = crop(self.data_density)[self.band] / grid.volume
        if not np.all((density > 0) & np.isfinite(density)):
            raise InputError(
                f"signal plus noise must be positive from {kmin:g} to {kmax:g}; "
                "lower the band limit or give a noise level"
            )
        self._filter = np.zeros(self.modes.half_shape)
        self._filter[self.band] = crop(self.beam)[self.band] / density
        self.weight = self._filter * crop(self.beam)
        self.h = crop(model.g) * crop(model.density) / grid.volume
        self.estimated, self.unmixing, self._variance = self._normalise()

    def estimate(self, fields: Array) -> Array:
        """Map fields (..., *shape) to potentials (..., *potential_shape, *shape)."""
        return self.model.grid.inverse(self.coefficients(fields))

    def coefficients(self, fields: Array) -> Array:
        """Return the spectra, on `modes`, of the potentials of fields (..., *shape)."""
        grid = self.model.grid
        fields = np.asarray(fields)
        if fields.shape[-grid.ndim :] != grid.shape or not fields.size:
            raise InputError(f"the fields have shape {fields.shape}, not (..., *{grid.shape})")
        stack = fields.reshape(-1, *grid.shape)
        step = max(1, _PIXELS_AT_ONCE // grid.size)
        parts = [self.pair(self.filter(stack[i : i + step])) for i in range(0, len(stack), step)]
        return np.concatenate(parts).reshape(fields.shape[: -grid.ndim] + parts[0].shape[1:])

    def filter(self, fields: Array) -> Array:
        """Return the inverse-variance-weighted spectra of fields, with the beam divided out."""
        spectra = self.model.grid.forward(fields, self.modes)
        if not np.all(np.isfinite(spectra[..., 0])):  # one bad pixel spreads to every mode
            raise InputError("the field has NaN or infinite pixels; cover them with a mask")
        return spectra * self._filter

    def pair(self, first: Array, second: Array | None = None) -> Array:
        """Apply the symmetric bilinear form to two results of `filter`, or to one with itself."""
        u, v = self._legs(first)
        if second is None:
            v *= u
        else:
            other_u, other_v = self._legs(second)
            v = (u * other_v + other_u * v) / 2
        return self.unmix(self._products.forward(v, self.modes))

    def unmix(self, products: Array) -> Array:
        """Turn the raw estimates of θ's components, (..., m, *half_shape), into the potentials'."""
        component = -self.modes.ndim - 1
        if self.model.potential_shape:
            products = np.expand_dims(products, component - 1)
        return np.sum(self.unmixing * products, axis=component)

    def variance(self, data_density: Array | None = None) -> Array:
        """Return N0, the estimate's noise density, as (*potential_shape, *modes.half_shape).

        It is exact for stationary Gaussian data of `data_density`, which is by default the
        density that the weights assume. It is zero at the modes that are not `estimated`.
        """
        if data_density is None:
            return self._variance
        power = self.modes.resize(data_density) / self.modes.volume
        unmixing = self.unmixing.reshape(-1, *self.h.shape)
        sums = self.pair_sums(self._filter**2 * power)
        variance = np.einsum("ip...,pq...,iq...->i...", unmixing, sums, unmixing.conj()).real
        return self.modes.volume * variance.reshape(self._variance.shape)

    def wiener(self, prior: Array) -> Array:
        """Return the factor, on `modes`, that filters an estimate given φ's density `prior`."""
        signal = self.modes.resize(prior) * self.estimated
        return signal / np.where(self.estimated, signal + self._variance, 1)

    def pair_sums(self, weight: Array) -> Array:
        """Sum ``(h_a + h_b)_p conj(h_a + h_b)_q w_a w_b / 2`` over ``a + b = l``."""
        h, inverse = self.h, self._products.inverse
        products = inverse(h[:, None] * h.conj() * weight) * inverse(weight)
        products += inverse(h * weight)[:, None] * inverse(h.conj() * weight)
        return self._products.forward(products, self.modes)

    def _legs(self, filtered: Array) -> tuple[Array, Array]:
        filtered = np.expand_dims(filtered, -self.modes.ndim - 1)
        return self._products.inverse(filtered), self._products.inverse(self.h * filtered)

    def _normalise(self) -> tuple[Array, Array, Array]:
        """Invert the response of the potentials at each mode where it is above rounding error."""
        xi = self.modes.resize(self.model.xi_stack)
        # Scaled so, each entry of the response has a rounding error of a few epsilon.
        size = np.sqrt(
            np.sqrt(self.modes.total((np.abs(self.h) ** 2 * self.weight) ** 2))
            * np.sqrt(self.modes.total(self.weight**2))
        )
        scale = np.einsum("ip...,p->i...", np.abs(xi), size)
        estimated = self.modes.band(0, self.lmax) & np.all(scale > 0, axis=0)
        scale = scale[:, estimated].T
        xi = np.moveaxis(xi[..., estimated], -1, 0) / scale[..., None]
        sums = self.pair_sums(self.weight)[..., estimated]
        response = np.einsum("lip,pql,ljq->lij", xi.conj(), sums, xi)
        solvable = np.linalg.eigvalsh(response)[:, 0] > _ROUNDING
        if not solvable.any():
            raise InputError(
                "the data in this band do not determine the potential at any frequency; widen "
                "the band, and check that each potential changes the field in its own way"
            )
        estimated[estimated] = solvable
        inverse, scale = np.linalg.inv(response[solvable]), scale[solvable]

        unmixing = np.zeros((len(scale.T), *self.h.shape), complex)
        unmixing[..., estimated] = np.einsum(
            "lij,ljp->ipl", inverse / scale[..., None], xi[solvable].conj()
        )
        variance = np.zeros((len(scale.T), *self.modes.half_shape))
        variance[:, estimated] = self.modes.volume * np.einsum("lii->il", inverse).real / scale.T**2
        shape = self.model.potential_shape
        return (
            estimated,
            unmixing.reshape(shape + self.h.shape),
            variance.reshape(shape + self.modes.half_shape),
        )


def check_band(grid: Grid, kmin: float, kmax: float, lmax: float) -> None:
    """Raise `InputError` unless the limits are in order and the grid resolves them."""
    if not (0 <= kmin < kmax and lmax > 0):
        raise InputError(
            f"the band runs from {kmin:g} to {kmax:g}, and the estimate to {lmax:g}; "
            "the upper limits must be positive and above the lower"
        )
    if max(kmax, lmax) > grid.nyquist * (1 + 1e-9):
        raise InputError(
            f"the band limit {max(kmax, lmax):g} is past this grid's Nyquist frequency, "
            f"{grid.nyquist:g}; lower it, or check the pixel size"
        )


def _smaller_grids(grid: Grid, kmax: float, lmax: float) -> tuple[Grid, Grid]:
    """Return the smallest grid that holds the band, and one on which products do not alias."""
    data, potential = grid.reach(kmax), grid.reach(lmax)
    modes = 2 * np.maximum(data, potential) + 1
    needed = np.maximum(2 * data + potential + 1, modes)
    products = [min(n, good_size(int(m), True)) for n, m in zip(grid.shape, needed, strict=True)]
    return Grid(tuple(modes.tolist()), grid.extent), Grid(tuple(products), grid.extent)
