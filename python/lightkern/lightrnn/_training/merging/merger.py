"""The outer optimiser: the replicas' mean change, applied with Nesterov's momentum.

This is blockwise model-update filtering (Chen and Huo 2016), also known as DiLoCo.
"""

from __future__ import annotations

import dataclasses
import math

import numpy as np
from numpy.typing import NDArray

from lightkern.lightrnn._training.merging.rounds import Round, Team
from lightkern.lightrnn._training.recipe import Recipe
from lightkern.lightrnn._training.trainer_arrays import Arrays


@dataclasses.dataclass(frozen=True)
class MergeRules:
    """When replicas merge, and how. A checkpoint stores these, so later defaults cannot change its run."""

    # Replicas part quickly at first and slowly later, so a round is this share of the steps so far,
    # within bounds. It also bounds how far a round can overrun a time limit.
    round_share: float = 0.0125
    fewest_steps: int = 4
    most_steps: int = 40
    # The mean of K changes goes only as far as one replica's does, and is made to go K to this power times
    # as far. A higher learning rate does part of that, as for a larger batch, and momentum the rest.
    gain_power: float = 0.8
    most_rate_gain: float = 2.0  # past this, replicas part too far within a round

    def steps_of_replica(self, steps_so_far: float) -> int:
        return min(max(int(self.round_share * steps_so_far), self.fewest_steps, 1), max(self.most_steps, 1))

    def rate_gain(self, n_replicas: int) -> float:
        return min(math.sqrt(n_replicas), self.most_rate_gain)

    def momentum(self, n_replicas: int) -> float:
        return max(1 - self.rate_gain(n_replicas) / math.pow(n_replicas, self.gain_power), 0)


class Merger:
    """Changes a run's arrays in place, as the native trainer does, but by a round of `team` at a time."""

    def __init__(self, recipe: Recipe, rules: MergeRules, team: Team, arrays: Arrays) -> None:
        self.rules, self.team = rules, team
        self.n_replicas = 1
        self._recipe, self._arrays = recipe, arrays

    def prepare_round(self) -> int:
        """Return the steps that the next round should hold, over all replicas."""
        self.n_replicas = self.team.assemble()
        return self.n_replicas * self.rules.steps_of_replica(self._arrays["counters"][0] / self.n_replicas)

    def run(self, learning_rates: NDArray[np.float32]) -> tuple[float, int]:
        """Share out a step for each rate, and merge. Returns the summed loss, and the words read."""
        arrays, n_replicas = self._arrays, self.n_replicas
        rates = learning_rates * np.float32(self.rules.rate_gain(n_replicas))
        change = self.team.train(
            Round(
                arrays["table"],
                arrays["weights"],
                [rates[index::n_replicas].copy() for index in range(n_replicas)],
                epochs_done=int(arrays["counters"][0]) / self._recipe.steps_per_epoch,
            )
        )
        if change is None:
            return 0.0, 0
        if not np.isfinite(change.weights).all():
            return np.nan, change.n_words
        mean_change = np.divide(change.weights, n_replicas, dtype=np.float32)
        momentum, velocity = self.rules.momentum(n_replicas), arrays["velocity"]
        velocity *= momentum
        velocity += mean_change
        arrays["weights"] += mean_change + momentum * velocity
        arrays["counters"][0] += len(learning_rates)
        self._update_average(len(learning_rates))
        return change.loss, change.n_words

    def _update_average(self, n_steps: int) -> None:
        """Move it as far as one trainer's would in as many steps."""
        arrays = self._arrays
        rate = average_rate(int(arrays["counters"][0]), self._recipe.step.average_rate)
        arrays["average"] += (1 - (1 - rate) ** n_steps) * (arrays["weights"] - arrays["average"])


def average_rate(step: int, least: float) -> float:
    """Early on the average is the plain mean of the later steps, so it forgets the random start."""
    return min(max(8 / step, least), 1.0)
