import numpy as np
import pytest
from numpy.testing import assert_allclose
from quadratic.examples import relative_error

from cmbml.errors import InputError
from cmbml.quadratic.coverage import Coverage
from cmbml.quadratic.description import FieldDescription
from cmbml.quadratic.experiments.fields import run_field, run_twin
from cmbml.quadratic.experiments.settings import FieldExperiment, TwinExperiment
from cmbml.quadratic.field import estimate_field, simulate_field
from cmbml.quadratic.matern import Matern

WARP, GAIN = {"kind": "warp"}, {"kind": "amplitude", "power": 0}


def potential(modulation, xi, sigma, rho=1):
    return {"modulation": modulation, "xi": xi, "prior": {"nu": 4, "rho": rho, "sigma": sigma}}


def describe(potentials, shape=(1000,), **options):
    pixel, rho = (0.005, 0.05) if len(shape) == 1 else (0.04, 0.15)
    model = {"shape": shape, "extent": [n * pixel for n in shape], "potentials": potentials}
    model |= {"spectrum": {"nu": 2, "rho": rho}, "noise_rms": 0.01, "lmax": 20}
    return FieldDescription.model_validate(model | options)


MODELS = {
    "warp": ([potential(WARP, "scalar", 0.02)], (1000,)),
    "gradient": ([potential(WARP, "gradient", 0.006)], (999,)),
    "amplitude": ([potential(GAIN, "scalar", 0.1)], (1000,)),
    "joint": ([potential(WARP, "scalar", 0.02), potential(GAIN, "scalar", 0.1)], (1000,)),
    "curl": ([potential(WARP, "curl", 0.004)], (64, 75)),
}


@pytest.mark.parametrize("coverage", ["periodic", "hole", "open"])
@pytest.mark.parametrize("name", MODELS)
def test_the_error_band_is_the_rms_error(name, coverage):
    potentials, shape = MODELS[name]
    description, window = describe(potentials, shape), (..., *map(slice, shape))
    whole = describe(potentials, [2 * n for n in shape]) if coverage == "open" else description
    mask = np.ones(shape)
    if coverage == "hole":
        mask[*(slice(n // 3, n // 3 + n // 8) for n in shape)] = 0
    rng, axes = np.random.default_rng(0), tuple(range(-len(shape), 0))
    draws = [simulate_field(whole, rng) for _ in range(200 if len(shape) == 1 else 50)]
    observed = Coverage(mask, periodic=coverage != "open", simulations=100)
    result = estimate_field(draws[0][0][window], description, observed)
    truths = np.array([truth[window] for _, truth in draws])
    truths -= truths.mean(axis=axes, keepdims=True)
    estimates = np.array([result.patch.estimate(field[window]) for field, _ in draws])
    pulls = np.mean(((estimates - truths) / result.error) ** 2, axis=(0, *axes)) ** 0.5
    assert_allclose(pulls, 1, 0.15)  # a few modes dominate, so the standard error is up to 0.06


def test_without_a_prior_the_error_is_the_noise():
    potentials, _ = MODELS["warp"]
    field, _ = simulate_field(describe(potentials), np.random.default_rng(0))
    bare = estimate_field(field, describe([{"modulation": WARP, "xi": "scalar"}]))
    assert "bias" not in bare.rings
    assert_allclose(bare.error**2, 2 * bare.patch.estimator.variance().sum() / 5)
    assert np.all(bare.error < estimate_field(field, describe(potentials)).error)


def test_a_table_acts_as_the_spectrum_that_it_holds():
    potentials, _ = MODELS["warp"]
    field, _ = simulate_field(describe(potentials), np.random.default_rng(0))
    k = np.linspace(0, 700, 2000)
    table = {"k": k.tolist(), "values": Matern(nu=2, rho=0.05).density(k, 1).tolist()}
    found = estimate_field(field, describe(potentials, spectrum=table)).potential
    assert relative_error(found, estimate_field(field, describe(potentials)).potential) < 1e-3
    with pytest.raises(ValueError, match="extend the table"):
        describe(potentials, spectrum={key: column[:500] for key, column in table.items()})


def test_a_field_that_is_not_the_model_s_is_refused():
    description = describe(MODELS["warp"][0])
    field, _ = simulate_field(description, np.random.default_rng(0))
    with pytest.raises(InputError, match="times the power that the model expects"):
        estimate_field(10 * field, description)
    with pytest.raises(InputError, match=r"the field has shape \(999,\)"):
        estimate_field(field[1:], description)


def test_the_estimate_saturates_past_the_cut_locus():
    def run(t0):
        modulation = {"kind": "transport", "target": {"nu": 2.1, "rho": 0.05}, "t0": t0}
        model = describe(
            [potential(modulation, "gradient", 0.38, 1.5)], (8000,), extent=[10], noise_rms=0
        )
        settings = FieldExperiment(kind="field", model=model, modes=25, draws=60)
        scores, arrays = run_field(settings, np.random.default_rng(0))
        error = relative_error(arrays["map/mean"], arrays["map/truth"])
        return scores["largest_gradient"] / scores["cut_locus"], error

    (weak, small_error), (strong, large_error) = run(1.5), run(0.2)
    assert weak < 1 < strong
    assert small_error < 0.3 < 0.5 < large_error


def test_the_twin_has_less_noise_and_far_more_bias():
    model = describe(MODELS["warp"][0], noise_rms=0)
    scores = run_twin(TwinExperiment(kind="twin", model=model, modes=10)).scores
    assert scores["twin_noise"] < scores["invariant_noise"]
    assert scores["invariant_bias"] < 0.1 < 10 < scores["twin_bias"]
