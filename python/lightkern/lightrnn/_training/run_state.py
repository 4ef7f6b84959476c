"""One training run's changing state: all that a checkpoint holds."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._native import core
from lightkern.lightrnn._text.corpus import TokenStream
from lightkern.lightrnn._training.placing.start import row_log_counts
from lightkern.lightrnn._training.recipe import Recipe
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


class RunState:
    """The arrays that the native trainer changes in place, and the best network so far."""

    def __init__(
        self,
        recipe: Recipe,
        arrays: dict[str, NDArray[Any]],
        record: Record,
        text: TokenStream,
        n_threads: int,
    ) -> None:
        self.recipe, self.record = recipe, record
        self.best: Network | None = None
        if "best_weights" in arrays:
            self.best = Network(recipe.shape, arrays.pop("best_table"), arrays.pop("best_weights"))
        self._arrays, self._text, self._n_threads = arrays, text, n_threads
        self._trainer = self._new_trainer()

    @classmethod
    def begin(cls, recipe: Recipe, network: Network, text: TokenStream, n_threads: int) -> RunState:
        shape, n_lanes = recipe.shape, recipe.step.n_lanes
        arrays: dict[str, NDArray[Any]] = {
            "table": network.table.copy(),
            "weights": network.weights.copy(),
            "average": network.weights.copy(),
            "first_moment": np.zeros_like(network.weights),
            "second_moment": np.zeros_like(network.weights),
            "lanes": np.zeros((n_lanes, 4), np.int64),
            "states": np.zeros((n_lanes, shape.n_layers * 2 * shape.hidden_size), np.float32),
            "counters": np.zeros(2, np.int64),
        }
        if size := core.lightrnn.eigenbases_size(shape, recipe.step.widest_rotated):
            arrays["eigenbases"] = np.zeros(size, np.float32)
        return cls(recipe, arrays, Record(), text, n_threads)

    @classmethod
    def restore(
        cls, arrays: dict[str, NDArray[Any]], fields: dict[str, Any], text: TokenStream, n_threads: int
    ) -> RunState:
        copies = {name: np.array(array) for name, array in arrays.items()}
        return cls(Recipe.from_dict(fields["recipe"]), copies, Record(**fields["record"]), text, n_threads)

    def snapshot(self) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
        best = {} if self.best is None else {"best_table": self.best.table, "best_weights": self.best.weights}
        return self._arrays | best, {
            "recipe": dataclasses.asdict(self.recipe),
            "record": vars(self.record),
        }

    def _new_trainer(self) -> core.lightrnn.Trainer:
        return core.lightrnn.Trainer(
            self.recipe.shape, self._text.ids, self.recipe.step, self._arrays, self._n_threads
        )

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
        self._arrays["lanes"][...] = 0  # a lane may be halfway through a word that has moved
        self._trainer = self._new_trainer()
