"""When the learning rate falls, and when words move, as shares of a run."""

from __future__ import annotations

import dataclasses
import math

import numpy as np
from numpy.typing import NDArray

from lightkern._native import core
from lightkern.lightrnn._training.recipe import Recipe

_TABLE_FIXED_FROM = 0.6


@dataclasses.dataclass(frozen=True)
class Schedule:
    """A run is as far along as its steps or its clock say, whichever is further."""

    recipe: Recipe
    max_seconds: float
    start_seconds: float  # what placing the words took, before the first step

    @property
    def n_steps(self) -> int:
        return self.recipe.epochs * self.recipe.steps_per_epoch

    @property
    def training_seconds(self) -> float:
        """Where the start ate the time, a late model is of more use than an untrained one."""
        return max(self.max_seconds - self.start_seconds, self.max_seconds / 4)

    def share_done(self, step: int, seconds: float) -> float:
        return max(step / self.n_steps, (seconds - self.start_seconds) / self.training_seconds)

    def learning_rates(self, first_step: int, count: int, seconds: float) -> NDArray[np.float32]:
        """A short warm-up, a plateau, and a straight line down to zero."""
        highest, share_of_time = self.recipe.learning_rate, self.share_done(0, seconds)
        return core.lightrnn.scheduled_rates(highest, first_step, count, self.n_steps, share_of_time)

    def reallocation_share(self, n_done: int) -> float:
        """Rounds come early and then further apart, so that the model has time to settle on the last."""
        if n_done >= self.recipe.reallocations:
            return math.inf
        return float(_TABLE_FIXED_FROM * ((n_done + 1) / (self.recipe.reallocations + 0.5)) ** 1.3)

    def has_time_to_reallocate(self, step: int, seconds: float) -> bool:
        """A round reads the whole text, and the model must recover from it: each takes part of an epoch."""
        epoch_seconds = (seconds - self.start_seconds) / step * self.recipe.steps_per_epoch
        return self.max_seconds - seconds > 1.5 * epoch_seconds
