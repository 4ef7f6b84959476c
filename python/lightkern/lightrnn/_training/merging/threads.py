"""Replicas on the threads of one machine, for more cores than one batch can keep busy."""

from __future__ import annotations

import functools
import math
import operator
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from lightkern.lightrnn._text.numbered_text import in_temporary_file
from lightkern.lightrnn._training.merging.replica import Replica
from lightkern.lightrnn._training.merging.rounds import Change, Round
from lightkern.lightrnn._training.merging.shares import Deal
from lightkern.lightrnn._training.recipe import Recipe
from lightkern.lightrnn._training.trainer_arrays import Arrays, new_trainer_arrays

# With fewer lanes than this, a thread mostly waits for the weights to come from memory.
_LANES_IN_THREAD = 5
# With fewer steps than this, a replica learns too little between merges, and the model is worse.
LEAST_STEPS_OF_REPLICA = 1000


def count_replicas(recipe: Recipe, n_threads: int) -> int:
    """How many replicas these threads should be split among. One, unless many would be idle."""
    useful_threads = max(recipe.step.n_lanes // _LANES_IN_THREAD, 4)
    if n_threads < 2 * useful_threads:
        return 1
    most = recipe.epochs * recipe.steps_per_epoch // LEAST_STEPS_OF_REPLICA
    return max(1, min(math.ceil(n_threads / useful_threads), most, recipe.steps_per_epoch // 2))


class ThreadTeam:
    """A replica for each set of arrays in `owned`. They are numbered from `first_number`."""

    def __init__(
        self,
        recipe: Recipe,
        ids: NDArray[np.int32],
        owned: list[Arrays],
        n_threads: int,
        first_number: int = 0,
    ) -> None:
        self._owned = owned
        self._replicas = [
            Replica(
                recipe,
                first_number + index,
                _share(ids, index, len(owned)),
                own,
                math.ceil(n_threads / len(owned)),
            )
            for index, own in enumerate(owned)
        ]

    @classmethod
    def begin(cls, recipe: Recipe, ids: NDArray[np.int32], n_replicas: int, n_threads: int) -> ThreadTeam:
        return cls(recipe, ids, [new_trainer_arrays(recipe) for _ in range(n_replicas)], n_threads)

    @classmethod
    def restore(cls, recipe: Recipe, ids: NDArray[np.int32], arrays: Arrays, n_threads: int) -> ThreadTeam:
        """The team whose `arrays()` are among these."""
        names = list(new_trainer_arrays(recipe))
        n_replicas = max(1, sum(name.endswith(".counters") for name in arrays))
        owned = [{name: arrays[f"replica_{index}.{name}"] for name in names} for index in range(n_replicas)]
        team = cls(recipe, ids, owned, n_threads)
        for replica in team._replicas:
            replica.trainer_for(arrays["table"])  # checks the replica's arrays
        return team

    def assemble(self) -> int:
        return len(self._replicas)

    def train(self, start: Round) -> Change:
        stop = threading.Event()
        with ThreadPoolExecutor(len(self._replicas)) as pool:
            try:
                changes = [
                    pool.submit(replica.train, start, rates, stop)
                    for replica, rates in zip(self._replicas, start.learning_rates, strict=True)
                ]
                total: Change = functools.reduce(operator.add, (change.result() for change in changes))
            finally:
                stop.set()  # at Ctrl-C, which only this thread sees
        return total

    def arrays(self) -> Arrays:
        return {
            f"replica_{index}.{name}": array
            for index, own in enumerate(self._owned)
            for name, array in own.items()
        }


def _share(ids: NDArray[np.int32], index: int, n_shares: int) -> NDArray[np.int32]:
    if n_shares == 1:
        return ids
    blocks = Deal(len(ids), n_shares).blocks(ids, range(index, index + 1))
    return in_temporary_file(blocks, "the training text")
