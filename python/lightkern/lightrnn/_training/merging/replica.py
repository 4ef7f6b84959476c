"""One copy of the network, with an optimiser and a share of the text of its own."""

from __future__ import annotations

import dataclasses
import threading

import numpy as np
from numpy.typing import NDArray

from lightkern._native import core
from lightkern.lightrnn._training.merging.rounds import Change, Round
from lightkern.lightrnn._training.recipe import Recipe
from lightkern.lightrnn._training.trainer_arrays import Arrays

# A replica that joins late has no estimate of the gradients' sizes, so its first steps are shortened.
_WARM_UP_STEPS = 20
_STEPS_IN_CALL = 4  # between looks at whether the run has been stopped


class Replica:
    """Changes `own`, its optimiser's arrays, in place. `number` sets its shuffle and its dropout apart."""

    def __init__(
        self, recipe: Recipe, number: int, ids: NDArray[np.int32], own: Arrays, n_threads: int
    ) -> None:
        seed = int(np.random.SeedSequence([recipe.step.seed, number]).generate_state(1)[0])
        self._shape, self._step = recipe.shape, dataclasses.replace(recipe.step, seed=seed)
        self._ids, self._own, self._n_threads = ids, own, n_threads
        self._weights = np.zeros(recipe.shape.n_parameters, np.float32)
        self._table: NDArray[np.int32] | None = None
        self._trainer: core.lightrnn.Trainer | None = None

    def train(self, start: Round, learning_rates: NDArray[np.float32], stop: threading.Event) -> Change:
        """Take a step at each rate from the round's weights."""
        trainer = self.trainer_for(start.table)
        self._weights[...] = start.weights
        counters = self._own["counters"]
        if counters[1] == 0:  # new to this share: go on from where the run's shuffle has got to
            counters[1] = start.epochs_done * len(self._ids) / self._step.segment_length
        steps = counters[0] + 1 + np.arange(len(learning_rates))
        rates = (learning_rates * np.minimum(steps / _WARM_UP_STEPS, 1)).astype(np.float32)
        loss, n_words = 0.0, 0
        for first in range(0, len(rates), _STEPS_IN_CALL):
            if stop.is_set():
                break
            more_loss, more_words = trainer.run(rates[first : first + _STEPS_IN_CALL])
            loss, n_words = loss + more_loss, n_words + more_words
        return Change(self._weights - start.weights, loss, n_words)

    def trainer_for(self, table: NDArray[np.int32]) -> core.lightrnn.Trainer:
        """The native trainer, which is made anew whenever words have moved."""
        if self._table is not None and table is not self._table and not np.array_equal(table, self._table):
            self._own["lanes"][...] = 0  # a lane may be halfway through a word that has moved
            self._trainer = None
        self._table = table
        if self._trainer is None:
            # The merged model keeps the average that counts, so the trainer's own is never read.
            shared = {
                "table": table.copy(),
                "weights": self._weights,
                "average": np.zeros_like(self._weights),
            }
            self._trainer = core.lightrnn.Trainer(
                self._shape, self._ids, self._step, self._own | shared, self._n_threads
            )
        return self._trainer


def forget_place_in_text(own: Arrays) -> None:
    """Make a replica's arrays fit for another share of the text, keeping what its optimiser has learned."""
    own["lanes"][...] = 0
    own["counters"][1] = 0
