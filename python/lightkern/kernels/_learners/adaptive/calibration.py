"""Error bars and probabilities, set right on the rows that the networks held out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern._pickling import part
from lightkern.kernels._learners.adaptive.encoding import Encoding, NumberReading, knots_of
from lightkern.kernels._learners.adaptive.last_fit import Refit
from lightkern.kernels._learners.adaptive.losses import SquaredLoss
from lightkern.kernels._learners.adaptive.network import Network, mean_outputs
from lightkern.kernels._learners.adaptive.sample import Sample
from lightkern.kernels._learners.adaptive.search import CAUTIOUS, Effort, search
from lightkern.kernels._samples.table import Column
from lightkern.kernels._samples.ties import SINGLE_EPSILON

_MOST_ROWS, _DISAGREEMENT_ROWS = 8192, 1024
_MOST_GAIN = 0.5  # of the squared error, that averaging is trusted to remove
_COVERAGE, _NORMAL_QUANTILE = 0.9, 1.6449  # the interval that is made exact
_NOISE_EFFORT = Effort(n_folds=3, n_cosines=32, n_steps=200, recipes=(CAUTIOUS,))
_FEWEST_ROWS_FOR_VARYING_NOISE = 100
_NOISE_FLOOR = 0.05  # of the mean absolute residual; it keeps lucky rows from ruling the logarithms
_LEAST_PENALTY = 1e-5  # for each row; below it the rounding of float32 products would show
_MOST_LEVERAGE = 0.9
_SHARPNESSES = 2.0 ** np.linspace(-1, 1, 21)
_SHARPNESS_PRIOR = 10.0  # times its squared logarithm, so that a few rows cannot move it far


def best_sharpness(sample: Sample, refit: Refit) -> float:
    """Return the factor on the logits, the inverse of a temperature, with the least held-out log loss."""
    rows, outputs = refit.held_out_rows[:_MOST_ROWS], refit.held_out_outputs[:_MOST_ROWS]
    losses = [sample.total_loss(sharpness * outputs, rows) for sharpness in _SHARPNESSES]
    return float(_SHARPNESSES[np.argmin(losses + _SHARPNESS_PRIOR * np.log(_SHARPNESSES) ** 2)])


@part("noise model")
class NoiseModel(NamedTuple):
    """How a residual's size varies with the columns and with the prediction, up to a factor."""

    prediction_reading: NumberReading
    networks: list[Network]
    log_unit: float

    def sizes(self, positions: NDArray[np.float32], predictions: Doubles, n_threads: int) -> Doubles:
        extended = _with_predictions(positions, self.prediction_reading, predictions)
        return np.asarray(np.exp(self.log_unit * mean_outputs(self.networks, extended, n_threads)[:, 0]))


@part("leverage model")
class LeverageModel(NamedTuple):
    """A Bayesian linear model's variance on one network's features, as a multiple of the noise's."""

    network: Network
    features: NDArray[np.int32]
    root: NDArray[np.float32]  # of the posterior covariance

    def leverages(self, positions: NDArray[np.float32], n_threads: int) -> Doubles:
        rows = self.network.native().features(self.network.parameters, positions, self.features)
        rotated = rows.transform(n_threads) @ self.root[:-1]
        rotated += self.root[-1]
        return np.asarray(np.einsum("ij,ij->i", rotated, rotated), np.float64)


@part("error bars")
class ErrorBars(NamedTuple):
    """The standard deviation of a new target about its prediction, in the loss's units."""

    factor: float
    noise: NoiseModel | None
    leverage: LeverageModel
    effect_variances: Doubles  # of each reading: what is at stake when its value is unlike any seen
    has_position_zero: NDArray[np.bool_]  # whether the sample had a gap or a rare label in each reading

    def deviations(
        self,
        encoding: Encoding,
        columns: Mapping[int, Column],
        positions: NDArray[np.float32],
        predictions: Doubles,
        n_threads: int,
    ) -> Doubles:
        sizes = self.noise.sizes(positions, predictions, n_threads) if self.noise else 1.0
        variances = (self.factor * sizes) ** 2 * (1 + self.leverage.leverages(positions, n_threads))
        for place, reading in enumerate(encoding.readings):
            if not self.has_position_zero[place]:
                variances += self.effect_variances[place] * (positions[:, place] == 0)
            if isinstance(reading, NumberReading):
                variances += self.effect_variances[place] * reading.overshoot(columns[reading.source]) ** 2
        return np.sqrt(variances)


def fit_error_bars(
    sample: Sample,
    refit: Refit,
    first_sums: Doubles,
    effect_variances: Doubles,
    rng: np.random.Generator,
    n_threads: int,
) -> ErrorBars:
    """`first_sums` are the last fit's sums for the first network."""
    rows, predictions = refit.held_out_rows[:_MOST_ROWS], refit.held_out_outputs[:_MOST_ROWS, 0]
    positions, weights = sample.positions[rows], sample.weights[rows]
    errors = np.abs(sample.targets[rows] - predictions)
    noise, sizes = _fit_noise(sample, rows, predictions, errors, rng, n_threads)
    gram = first_sums[0, :, :-1] / sample.own_weights.mean()
    squared_error = float(np.average(errors**2, weights=weights))
    leverage = _fit_leverage(refit, gram, squared_error)

    # The sums hold these rows, so each is given the leverage that it would have if it were new.
    own_leverages = np.minimum(leverage.leverages(positions, n_threads), _MOST_LEVERAGE)
    ratios = errors / sizes * np.sqrt(1 - own_leverages)
    level = min(_COVERAGE * (1 + 1 / len(rows)), 1)  # as in conformal prediction
    factor = np.quantile(ratios, level, weights=weights, method="inverted_cdf") / _NORMAL_QUANTILE
    factor *= _gain_of_averaging(refit, positions[:_DISAGREEMENT_ROWS], squared_error, n_threads)
    return ErrorBars(float(factor), noise, leverage, effect_variances, sample.positions.min(axis=0) == 0)


def _fit_noise(
    sample: Sample,
    rows: NDArray[np.intp],
    predictions: Doubles,
    errors: Doubles,
    rng: np.random.Generator,
    n_threads: int,
) -> tuple[NoiseModel | None, Doubles]:
    """Search again, briefly, with the logarithms of the errors as the target.

    Also return each row's size according to the network that held it out.
    """
    reading = NumberReading(-1, "numbers", knots_of(predictions, SINGLE_EPSILON))
    if len(rows) < _FEWEST_ROWS_FOR_VARYING_NOISE or len(reading.knots) < 2 or not errors.any():
        return None, np.ones(len(rows))
    logarithms, weights = np.log(errors + _NOISE_FLOOR * errors.mean()), sample.weights[rows]
    loss = SquaredLoss.of(logarithms, weights)
    of_errors = sample._replace(
        encoding=Encoding([*sample.encoding.readings, reading]),
        loss=loss,
        positions=_with_predictions(sample.positions[rows], reading, predictions),
        targets=loss.targets(logarithms),
        own_weights=sample.own_weights[rows],
        weights=weights,
        n_folds=_NOISE_EFFORT.n_folds,
    )
    networks = [fold[0] for fold in search(of_errors, _NOISE_EFFORT, rng, n_threads)]
    outputs = np.empty(len(rows))
    for fold, network in enumerate(networks):
        held_out = of_errors.held_out(fold)
        outputs[held_out] = network.outputs(of_errors.positions[held_out], n_threads)[:, 0]
    return NoiseModel(reading, networks, loss.scale), np.exp(loss.scale * outputs)


def _gain_of_averaging(
    refit: Refit, positions: NDArray[np.float32], squared_error: float, n_threads: int
) -> float:
    """Return the whole model's error as a share of one fold's, which is all that held-out rows show.

    A mean's squared error is its members' less their variance (Krogh and Vedelsby 1995). That variance is
    taken among the folds that trained on a row, where it is if anything too small.
    """
    if refit.n_folds < 3 or squared_error == 0:
        return 1.0
    outputs = np.array([network.outputs(positions, n_threads) for network in refit.networks], np.float64)
    by_fold = outputs.reshape(refit.n_folds, -1, len(positions)).mean(axis=1)
    rows = np.arange(len(positions))
    by_fold[rows % refit.n_folds, rows] = np.nan
    disagreement = np.nanvar(by_fold, axis=0, ddof=1).mean() * (1 - 1 / refit.n_folds)
    return float(np.sqrt(1 - min(disagreement / squared_error, _MOST_GAIN)))


def _fit_leverage(refit: Refit, gram: Doubles, noise_variance: float) -> LeverageModel:
    # The prior spreads the target's variance, 1, evenly over features whose mean square is a half.
    n_rows = gram[-1, -1]
    penalty = max(noise_variance * len(gram) / 2, _LEAST_PENALTY * n_rows)
    eigenvalues, vectors = np.linalg.eigh(gram)
    root = vectors / np.sqrt(np.abs(eigenvalues) + penalty)
    return LeverageModel(refit.networks[0], refit.first_features, root.astype(np.float32))


def _with_predictions(
    positions: NDArray[np.float32], reading: NumberReading, predictions: Doubles
) -> NDArray[np.float32]:
    own = reading.positions(Column("numbers", predictions))
    return np.concatenate([positions, own[:, None]], axis=1, dtype=np.float32)
