"""What passes between the merged model and its replicas in one round."""

from __future__ import annotations

import dataclasses
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from lightkern.lightrnn._training.trainer_arrays import Arrays


@dataclasses.dataclass(frozen=True)
class Round:
    """Where every replica starts from, and how far it goes."""

    table: NDArray[np.int32]
    weights: NDArray[np.floating]
    learning_rates: list[NDArray[np.float32]]  # for each replica, one for each of its steps
    epochs_done: float


@dataclasses.dataclass(frozen=True)
class Change:
    """How far some replicas moved the weights and what they read, each summed over them."""

    weights: NDArray[np.floating]
    loss: float
    n_words: int

    def __add__(self, other: Change) -> Change:
        with np.errstate(invalid="ignore", over="ignore"):  # the merge reports a run that has diverged
            weights = np.add(self.weights, other.weights, dtype=np.float32)
        return Change(weights, self.loss + other.loss, self.n_words + other.n_words)


class Team(Protocol):
    """The replicas of one run, on this machine's threads or on a cluster."""

    def assemble(self) -> int:
        """Get ready for a round, and return how many replicas will take part in it."""

    def train(self, start: Round) -> Change | None:
        """Run the round. None if a replica was lost, so that it must be run again."""

    def arrays(self) -> Arrays:
        """What a checkpoint keeps of the replicas."""
