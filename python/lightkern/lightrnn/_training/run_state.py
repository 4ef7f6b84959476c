"""One training run's changing state: all that a checkpoint holds."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from lightkern._native import core
from lightkern.lightrnn._text.corpus import TokenStream
from lightkern.lightrnn._text.training_text import TrainingText
from lightkern.lightrnn._training.placing.start import row_log_counts
from lightkern.lightrnn._training.recipe import Recipe
from lightkern.lightrnn._training.trainer_arrays import Arrays, new_trainer_arrays
from lightkern.lightrnn._weights import Network

History = list[dict[str, Any]]


def best_valid_perplexity(history: History) -> float | None:
    """That of the model which the run keeps. None if nothing was validated."""
    return min(filter(None, (record.get("valid_perplexity") for record in history)), default=None)


@dataclasses.dataclass
class Record:
    """The part of the state that is not arrays."""

    history: History = dataclasses.field(default_factory=list)
    seconds: float = 0.0
    epoch_loss: float = 0.0
    epoch_words: int = 0
    best_loss: float | None = None
    epochs_since_best: int = 0
    n_reallocations: int = 0  # rounds that have come due, skipped ones included
    finished: bool = False


class Trainer(Protocol):
    """Changes a run's arrays in place."""

    def run(self, learning_rates: NDArray[np.float32]) -> tuple[float, int]:
        """Take a step at each rate. Returns the summed loss, NaN if it has diverged, and the words read."""


def network_arrays(network: Network) -> Arrays:
    """The part of a new run's arrays that holds its network."""
    return {
        "table": network.table.copy(),
        "weights": network.weights.copy(),
        "average": network.weights.copy(),
    }


class RunState:
    """The arrays that a trainer changes in place, and the best network so far."""

    def __init__(
        self,
        recipe: Recipe,
        arrays: Arrays,
        record: Record,
        text: TrainingText,
        new_trainer: Callable[[], Trainer],
    ) -> None:
        self.recipe, self.record = recipe, record
        self.best: Network | None = None
        if "best_weights" in arrays:
            self.best = Network(recipe.shape, arrays.pop("best_table"), arrays.pop("best_weights"))
        self._arrays, self._text, self._new_trainer = arrays, text, new_trainer
        self._trainer = new_trainer()

    @staticmethod
    def begin(recipe: Recipe, network: Network, text: TokenStream, n_threads: int) -> RunState:
        """A run with one trainer."""
        arrays = network_arrays(network) | new_trainer_arrays(recipe)
        return RunState.of_one_trainer(recipe, arrays, Record(), text, n_threads)

    @staticmethod
    def of_one_trainer(
        recipe: Recipe, arrays: Arrays, record: Record, text: TokenStream, n_threads: int
    ) -> RunState:
        def new_trainer() -> Trainer:
            return core.lightrnn.Trainer(recipe.shape, text.ids, recipe.step, arrays, n_threads)

        return RunState(recipe, arrays, record, text, new_trainer)

    def snapshot(self) -> tuple[Arrays, dict[str, Any]]:
        best = {} if self.best is None else {"best_table": self.best.table, "best_weights": self.best.weights}
        return self._arrays | best, {
            "recipe": dataclasses.asdict(self.recipe),
            "record": vars(self.record),
        }

    def prepare_round(self) -> int | None:
        """How many steps `take_steps` should be given next. None if any number gives the same model."""
        return None

    def details(self) -> dict[str, float]:
        """What an epoch's entry in the history says of this kind of run."""
        return {}

    @property
    def step(self) -> int:
        return int(self._arrays["counters"][0])

    def network(self) -> Network:
        """A copy of the averaged weights, which predict better than the latest."""
        weights = self._arrays["average"].copy()
        core.lightrnn.round_to_16_bits(self.recipe.shape, weights)
        return Network(self.recipe.shape, self._arrays["table"].copy(), weights)

    def take_steps(self, learning_rates: NDArray[np.float32]) -> int:
        """Train, and return the number of words read."""
        loss, n_words = self._trainer.run(learning_rates)
        if math.isnan(loss):
            raise ValueError(
                f"training diverged by step {self.step} with learning_rate={self.recipe.learning_rate:g}; "
                "try a learning_rate ten times smaller, or 'auto'"
            )
        self.record.epoch_loss += loss
        self.record.epoch_words += n_words
        return n_words

    def move_words(self, table: NDArray[np.int32]) -> None:
        """Go on with a new table."""
        counts = self._text.counts
        change = row_log_counts(table, counts) - row_log_counts(self._arrays["table"], counts)
        for name in ("weights", "average"):
            self.recipe.shape.split(self._arrays[name])["row_bias"] += change
        self._arrays["table"] = table
        if "lanes" in self._arrays:  # replicas keep their own
            self._arrays["lanes"][...] = 0  # a lane may be halfway through a word that has moved
        self._trainer = self._new_trainer()
