"""The search for frequencies: rounds of gradient descent, each from a draw that favours useful columns."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lightkern._native import core
from lightkern._resources import require_memory
from lightkern.kernels._learners.adaptive.coordinates import first_coordinates
from lightkern.kernels._learners.adaptive.credits import marginal_credits, network_credits
from lightkern.kernels._learners.adaptive.encoding import NumberReading
from lightkern.kernels._learners.adaptive.losses import LogLoss
from lightkern.kernels._learners.adaptive.network import Network, constant_network, draw_network
from lightkern.kernels._learners.adaptive.sample import N_FOLDS, Sample

if TYPE_CHECKING:
    from lightkern._core.learners import NetworkDescent, StepRule


class Recipe(NamedTuple):
    """How one round draws and descends. Frequencies are in turns for each standard deviation."""

    share: float  # of the steps that are left, at most
    typical_frequency: float
    frequency_rate: float
    amplitude_rate: float
    decay: float  # of amplitudes and frequencies, for each unit of rate
    lasso: float  # on amplitudes, in standard errors of their gradients


# The first round finds the columns that matter. The second suits sharp structure with little noise, and where
# that soon overfits, it leaves its steps to the third.
SCOUT = Recipe(0.08, typical_frequency=0.25, frequency_rate=0.005, amplitude_rate=0.003, decay=0, lasso=0.5)
BOLD = Recipe(1, typical_frequency=0.35, frequency_rate=0.015, amplitude_rate=0.003, decay=0, lasso=0)
CAUTIOUS = Recipe(
    1, typical_frequency=0.25, frequency_rate=0.003, amplitude_rate=0.0015, decay=0.5, lasso=0.5
)

_TABLE_RATE, _GATE_RATE = 0.02, 0.02
_RATE_COSINES = 192  # the width at which the amplitudes' rate is as given
_LOGIT_SCALE = 3.0  # logits must travel further than a standardised target
# Sharing the scale of steps lets a rare label, or a useless cosine, move as little as its gradient is small.
_MOSTLY_SHARED, _HALF_SHARED = 0.9, 0.5
# Of a knot's gradient, which the next knot gets too. With fewer knots they lie further apart, and share less.
_NEIGHBOUR_SHARE, _KNOTS_OF_THAT_SHARE = 0.7, 32
_AVERAGED_SHARE = 0.15  # of the steps so far, over which the parameters are averaged
_BLOCKS_PER_STEP, _ROWS_PER_STEP = 2, 128
_LEAST_GAIN_OF_MIXING = 0.003  # a second round doubles the time of the last fit, and of predictions
_FEWEST_STEPS = 40
_PATIENCE = 1.6  # a round ends at this multiple of its best step, plus _FEWEST_STEPS
# The held-out loss is read each time the steps have grown by a quarter, but no more often than it is worth.
_LEGS, _SHORTEST_LEG, _ROWS_PER_STEP_OF_A_LEG = 4, 4, 2500

# Small tables can afford a network for every fold, and gain most from averaging them.
_MOST_SMALL_ROWS, _MOST_SMALL_CELLS, _FOLDS_OF_LARGE_TABLES = 2500, 100_000, 4
_FEWEST_COSINES, _MOST_COSINES = 48, 192
# Together these keep a fit near the time of gradient boosting.
_BASE_STEPS, _STEPS_PER_ROOT_OF_ROWS = 1000, 10
_STEPS_OF_SMALL_TABLES = 2000
_BYTES_PER_COSINE, _BYTES_PER_PAIR = 1024, 72  # a pair is a cosine with a column, or with a class


class Effort(NamedTuple):
    n_folds: int
    n_cosines: int
    n_steps: int
    recipes: tuple[Recipe, ...] = (SCOUT, BOLD, CAUTIOUS)


def choose_effort(sample: Sample, n_cosines: int | None, n_steps: int | None) -> Effort:
    """Fill in what the user left to "auto"."""
    n_rows = len(sample.targets)
    is_small = n_rows <= _MOST_SMALL_ROWS and sample.positions.size <= _MOST_SMALL_CELLS
    n_folds = min(n_rows, N_FOLDS if is_small else _FOLDS_OF_LARGE_TABLES)
    n_cosines = n_cosines or min(max(n_rows, _FEWEST_COSINES), _MOST_COSINES)
    n_classes = sample.loss.n_classes if isinstance(sample.loss, LogLoss) else 1
    n_pairs = len(sample.encoding.readings) + n_folds * n_classes
    bytes_per_cosine = _BYTES_PER_COSINE * n_folds + _BYTES_PER_PAIR * n_pairs
    require_memory(n_cosines * bytes_per_cosine, f"n_components={n_cosines:,}", "lower it")
    automatic_steps = _BASE_STEPS + _STEPS_PER_ROOT_OF_ROWS * math.isqrt(n_rows)
    if is_small:
        automatic_steps = _STEPS_OF_SMALL_TABLES
    return Effort(n_folds, n_cosines, n_steps or automatic_steps)


class _Round(NamedTuple):
    networks: list[Network]  # one for each fold
    loss: float
    n_steps: int


def search(
    sample: Sample,
    effort: Effort,
    rng: np.random.Generator,
    n_threads: int,
    report: Callable[[float], None] = lambda _: None,
) -> list[list[Network]]:
    """Return the networks of each fold, whose mean is the model. `report` hears the share of steps taken."""
    folds = range(effort.n_folds)
    intercepts = sample.loss.intercepts(sample.targets, sample.weights)
    if len(sample.targets) < 2 or not sample.encoding.readings:
        constant = constant_network([reading.size for reading in sample.encoding.readings], intercepts)
        return [[constant] for _ in folds]
    coordinates = first_coordinates(sample.encoding.readings, sample.positions, effort.n_folds, rng)
    credits = marginal_credits(sample, effort.n_folds)
    rounds: list[_Round] = []
    steps_left = effort.n_steps
    shortest_leg = max(_SHORTEST_LEG, len(sample.targets) // _ROWS_PER_STEP_OF_A_LEG)

    def report_step(step: int) -> None:
        report(1 - (steps_left - step) / effort.n_steps)

    for recipe in effort.recipes:
        if len(rounds) > 1 and steps_left < _FEWEST_STEPS:
            break
        if rounds and rounds[-1].loss == min(each.loss for each in rounds):
            credits = [
                network_credits(*pair, sample) for pair in zip(rounds[-1].networks, credits, strict=True)
            ]
        networks = [
            draw_network(
                coordinates[fold], credits[fold], effort.n_cosines, recipe.typical_frequency, intercepts, rng
            )
            for fold in folds
        ]
        descents = [_start_descent(networks[fold], sample, fold, recipe, rng) for fold in folds]
        most_steps = math.ceil(recipe.share * steps_left)
        rounds.append(_descend(networks, descents, most_steps, shortest_leg, n_threads, report_step))
        steps_left -= rounds[-1].n_steps
    chosen = _best_mixture(rounds, sample, n_threads)
    return [[rounds[index].networks[fold] for index in chosen] for fold in folds]


def _start_descent(
    network: Network, sample: Sample, fold: int, recipe: Recipe, rng: np.random.Generator
) -> NetworkDescent:
    is_classes, training = isinstance(sample.loss, LogLoss), sample.training(fold)
    amplitude_rate = recipe.amplitude_rate * math.sqrt(_RATE_COSINES / network.n_cosines)
    amplitude_rate *= _LOGIT_SCALE if is_classes else 1
    # Adam's unit is the standard error of one batch's gradient. The lasso's is that of all the rows'.
    noise = min(math.sqrt(_ROWS_PER_STEP / len(training)), 1)

    def rule(place: slice, rate: float, sharing: float, decay: float = 0, lasso: float = 0) -> StepRule:
        return core.learners.StepRule(
            place.start, place.stop, rate, rate * decay, sharing, rate * lasso * noise
        )

    places = network.places()
    rules = [
        rule(places["tables"], _TABLE_RATE, _MOSTLY_SHARED),
        rule(places["gates"], _GATE_RATE, _HALF_SHARED),
        rule(places["frequencies"], recipe.frequency_rate, _HALF_SHARED, recipe.decay),
        rule(places["phases"], recipe.frequency_rate, _HALF_SHARED),
    ]
    n_features = network.amplitudes().shape[1]
    for first in range(places["amplitudes"].start, places["amplitudes"].stop, n_features):
        intercept = first + n_features - 1
        rules.append(
            rule(slice(first, intercept), amplitude_rate, _MOSTLY_SHARED, recipe.decay, recipe.lasso)
        )
        rules.append(rule(slice(intercept, intercept + 1), amplitude_rate, 0))
    smoothing = [
        _NEIGHBOUR_SHARE ** (_KNOTS_OF_THAT_SHARE / reading.size) if isinstance(reading, NumberReading) else 0
        for reading in sample.encoding.readings
    ]
    settings = core.learners.DescentSettings(
        rules, smoothing, _BLOCKS_PER_STEP, _AVERAGED_SHARE, int(rng.integers(2**63))
    )
    return core.learners.NetworkDescent(
        network.native(),
        network.parameters,
        sample.positions,
        sample.targets.astype(np.float32),
        sample.weights.astype(np.float32),
        is_classes,
        training,
        sample.held_out(fold),
        settings,
    )


def _descend(
    networks: list[Network],
    descents: list[NetworkDescent],
    most_steps: int,
    shortest_leg: int,
    n_threads: int,
    report: Callable[[int], None],
) -> _Round:
    """Descend in step, and keep the networks of the moment at which their held-out losses summed to least."""
    best_loss, best_step, step = sum(core.learners.descend(descents, 0, n_threads)), 0, 0
    while step < min(most_steps, _PATIENCE * best_step + _FEWEST_STEPS):
        n_steps = min(max(step // _LEGS, shortest_leg), most_steps - step)
        loss = sum(core.learners.descend(descents, n_steps, n_threads))
        step += n_steps
        report(step)
        if loss < best_loss:
            best_loss, best_step = loss, step
            networks = [
                network._replace(parameters=descent.average())
                for network, descent in zip(networks, descents, strict=True)
            ]
    return _Round(networks, best_loss, step)


def _best_mixture(rounds: list[_Round], sample: Sample, n_threads: int) -> tuple[int, ...]:
    """Return the one or two rounds whose mean output does best on the held-out rows."""
    n_folds, n_outputs = len(rounds[0].networks), rounds[0].networks[0].n_outputs
    rows = sample.all_held_out(n_folds)
    outputs = np.empty((len(rounds), len(rows), n_outputs), np.float32)
    for fold in range(n_folds):
        positions = sample.positions[sample.held_out(fold)]
        outputs[:, fold::n_folds] = [each.networks[fold].outputs(positions, n_threads) for each in rounds]

    def loss(chosen: tuple[int, ...]) -> float:
        handicap = 1 + _LEAST_GAIN_OF_MIXING * (len(chosen) - 1)
        return handicap * sample.total_loss(outputs[list(chosen)].mean(axis=0), rows)

    places = range(len(rounds))
    return min([*itertools.combinations(places, 1), *itertools.combinations(places, 2)], key=loss)
