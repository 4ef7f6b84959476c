"""A Dask cluster as the place where a run's text lies and its steps are taken."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

from lightkern.integrations._cluster.reading import read_on_workers
from lightkern.integrations._cluster.team import ClusterTeam
from lightkern.integrations._cluster.text import ShardedText
from lightkern.integrations._cluster.workers import Workers
from lightkern.lightrnn._text.sources import Reader
from lightkern.lightrnn._text.vocabulary import Vocabulary
from lightkern.lightrnn._training.merging.state import MergedState
from lightkern.lightrnn._training.merging.threads import count_replicas
from lightkern.lightrnn._training.options import FitOptions
from lightkern.lightrnn._training.recipe import Recipe
from lightkern.lightrnn._training.run_state import RunState
from lightkern.lightrnn._training.site import Site, Words
from lightkern.lightrnn._training.timing import time_step
from lightkern.lightrnn._training.trainer_arrays import Arrays
from lightkern.lightrnn._weights import Network


@dataclasses.dataclass
class Cluster:
    """A `Site`."""

    text: ShardedText
    is_cluster = True

    @classmethod
    def open(
        cls, workers: Workers, train: Any, reader: Reader, words: Words, options: FitOptions
    ) -> tuple[Vocabulary, Site]:
        vocabulary, text = read_on_workers(train, reader, words, options.arguments, workers)
        return vocabulary, cls(text)

    def seconds_per_step(self, recipe: Recipe) -> float:
        """A round waits for its slowest replica, which is one with the fewest threads."""
        workers, threads = self.text.workers, self.text.usable_workers().values()
        replicas = [count_replicas(recipe, n_threads) for n_threads in threads]
        fewest = min(math.ceil(n_threads / n) for n_threads, n in zip(threads, replicas, strict=True))
        (seconds,) = workers.results([workers.run(time_step, workers.send(recipe), self.text.head, fewest)])
        return float(seconds) / sum(replicas)

    def stop_waiting_at(self, deadline: float) -> None:
        self.text.workers.deadline = deadline

    def begin(self, recipe: Recipe, network: Network) -> RunState:
        return MergedState.begin_with(ClusterTeam(recipe, self.text), recipe, network, self.text)

    def restore(self, arrays: Arrays, fields: dict[str, Any]) -> RunState:
        team = ClusterTeam(Recipe.from_dict(fields["recipe"]), self.text)
        return MergedState.restore_with(team, arrays, fields, self.text)
