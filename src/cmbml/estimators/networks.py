"""`spectrum_net` and `map_net`: one network and one training, with different inputs and targets.

`spectrum_net` is Chanda and Saha's: it takes the masked map's spectrum to D_ℓ. `map_net` takes
spectra of the optimally filtered map to ln D_ℓ, as a correction to a first guess.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from cmbml import progress
from cmbml.arrays import Array
from cmbml.errors import InputError
from cmbml.estimators.base import (
    Bins,
    Estimate,
    gaussian_estimate,
    lognormal_estimate,
    make_bins,
    to_correlation,
)
from cmbml.estimators.map_features import baseline_log_cl, map_features
from cmbml.network.calibration import Calibration, fit_calibration
from cmbml.network.domain import Domain, fit_domain
from cmbml.network.examples import Examples
from cmbml.network.prediction import Network, Prediction
from cmbml.network.settings import Kind, Settings
from cmbml.sky.observation import Observation
from cmbml.sky.prior import Prior
from cmbml.sky.setup import Setup
from cmbml.sky.survey import Survey
from cmbml.sky.theory import to_dl

INPUTS: dict[Kind, str] = {"spectrum_net": "pseudo_cl", "map_net": "features"}
"""Which of the simulated skies' arrays each network reads."""

_CALIBRATION_PASSES = 16
_SKIES_PER_INPUT = 4  # with fewer training skies, least squares fits their noise

# `refusal` and `estimate` are called in turn, and the features cost more than the network.
_features: WeakKeyDictionary[Observation, Array] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """A trained network and its survey, as an estimator. It needs no TensorFlow.

    Attributes
    ----------
    prior
        What the training skies' theories were drawn from; None if all had the survey's own.
    seed
        The seed of the training, and of the dropout passes.
    history
        The loss curves and dropout rates, by epoch.
    software
        The versions that trained it.
    scores
        On test skies, once `score_model` has been called.
    bins
        The bins of its estimates.
    """

    name: Kind
    setup: Setup
    prior: Prior | None
    settings: Settings
    seed: int
    network: Network
    calibration: Calibration
    domain: Domain
    bins: Bins
    history: dict[str, list[float]]
    software: dict[str, str]
    scores: dict[str, float] = field(default_factory=dict)

    def binned(self, bins: Bins) -> Self:
        """Return the same model, giving its estimates in `bins`."""
        return replace(self, bins=bins)

    def refusal(self, observation: Observation) -> list[str | None]:
        """Return why each map is too far from the training skies, or None where it is not."""
        excess = self.domain.excess(_log_spectra(self.name, self._inputs(observation)))
        return [
            None
            if abs(value) <= 1
            else f"its spectrum lies far {'above' if value > 0 else 'below'} the range that this "
            f"{self.name} was trained on: check its unit, beam and noise, or use --method qml, "
            "which needs no training"
            for value in excess
        ]

    def estimate(self, observation: Observation) -> Estimate:
        """Estimate each sky's spectrum. Ask `refusal` first about maps that are not simulations.

        The details are D_ℓ in µK²: the `aleatoric` and `epistemic` parts of the error, and one
        `draw` with the predicted noise. Only the draw depends on the other maps in the batch.
        """
        inputs = self._inputs(observation)
        return self.to_estimate(inputs, self.predict(inputs), observation)

    def predict(self, inputs: Array) -> Prediction:
        """Return the calibrated prediction of the targets that `make_examples` defines."""
        prediction = self.network.predict(inputs, passes=self.settings.passes, seed=self.seed)
        return self.calibration.apply(prediction)

    def to_estimate(
        self, inputs: Array, prediction: Prediction, observation: Observation
    ) -> Estimate:
        """Turn the prediction for `inputs` into D_ℓ in the model's bins."""
        survey, correlation = self.setup.survey, self.calibration.correlation
        dl, error = prediction.mean, prediction.sigma
        if self.name == "map_net":
            dl = np.exp(_first_guess(inputs, survey) + dl + error**2 / 2)
            error = dl * np.sqrt(np.expm1(error**2))
        average = self.bins.matrix(survey.lmax)[:, survey.ell].T
        variance = (error @ (correlation * (average @ average.T > 0)) * error) @ average**2
        dl, error = dl @ average, np.sqrt(variance)
        epistemic = np.square(prediction.epistemic / prediction.sigma) @ average
        noise = np.random.default_rng([self.seed, zlib.crc32(inputs.tobytes())]).normal(
            size=dl.shape
        )

        def fields(draw: Array) -> dict[str, object]:
            parts = {"aleatoric": np.sqrt(1 - epistemic), "epistemic": np.sqrt(epistemic)}
            return {
                "correlation": to_correlation(average.T @ correlation @ average),
                "details": {name: error * part for name, part in parts.items()} | {"draw": draw},
            }

        if self.name == "spectrum_net":
            draw = dl + error * noise
            return gaussian_estimate(self.name, self.bins, dl, error, observation, **fields(draw))
        sigma = np.sqrt(np.log1p(variance / dl**2))
        mean = np.log(dl) - sigma**2 / 2
        draw = np.exp(mean + sigma * noise)
        return lognormal_estimate(self.name, self.bins, mean, sigma, observation, **fields(draw))

    def _inputs(self, observation: Observation) -> Array:
        seen, own = observation.setup.survey, self.setup.survey
        if seen is not own and seen.key != own.key:
            raise InputError(
                f"this {self.name} was trained for another Nside, mask, beam or noise: train one "
                "with `cmbml fit`, or use --method qml, which needs no training"
            )
        if self.name == "spectrum_net":
            return observation.pseudo_cl
        if observation not in _features:
            _features[observation] = map_features(observation.filtered)
        return _features[observation]


def make_examples(kind: Kind, survey: Survey, skies: Mapping[str, Array]) -> Examples:
    """Return a network's inputs and targets, from what `pseudo_spectra` or `map_examples` gives."""
    inputs, dl = skies[INPUTS[kind]], to_dl(skies["cl"])[:, survey.ell]
    return Examples(inputs, np.log(dl) - _first_guess(inputs, survey) if kind == "map_net" else dl)


def train_model(
    kind: Kind,
    setup: Setup,
    train: Mapping[str, Array],
    validation: Mapping[str, Array],
    settings: Settings,
    seed: int,
    prior: Prior | None,
) -> TrainedModel:
    """Train a network on simulated skies of one survey, and calibrate it on `validation`.

    The skies are as `make_examples` takes them, and `prior` records where they came from.
    """
    from cmbml.network.training import software_versions, train_network

    examples, held_out = (make_examples(kind, setup.survey, skies) for skies in (train, validation))
    count, needed = len(examples.inputs), _SKIES_PER_INPUT * examples.inputs.shape[1]
    if count < needed:
        raise InputError(f"{count} training skies are too few for {kind}: use at least {needed}")
    network, history = train_network(examples, held_out, settings, seed)
    if not np.isfinite(history["validation_loss"][-1]):
        raise InputError(f"training diverged: lower learning_rate from {settings.learning_rate}")
    progress.say("Calibrating on the validation skies")
    network = network.without_dead_units(examples.inputs, seed)
    network = network.centred(examples, passes=settings.passes, seed=seed)
    passes = min(settings.passes, _CALIBRATION_PASSES)
    prediction = network.predict(held_out.inputs, passes=passes, seed=seed)
    return TrainedModel(
        name=kind,
        setup=setup,
        prior=prior,
        settings=settings,
        seed=seed,
        network=network,
        calibration=fit_calibration(prediction, held_out.targets, rescale=settings.calibrate),
        domain=fit_domain(_log_spectra(kind, examples.inputs)),
        bins=make_bins(setup.survey.lmax),
        history=history,
        software=software_versions(),
    )


def _first_guess(features: Array, survey: Survey) -> Array:
    """Return ln D_ℓ as the filtered map alone suggests it."""
    return baseline_log_cl(features, survey) + np.log(to_dl(np.ones(survey.lmax + 1))[survey.ell])


def _log_spectra(kind: Kind, inputs: Array) -> Array:
    return inputs if kind == "map_net" else np.log(inputs.clip(np.finfo(np.float32).tiny))
