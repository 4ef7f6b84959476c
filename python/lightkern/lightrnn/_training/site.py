"""Where a training text lies, and so where the steps are taken: on this machine, or on a cluster."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from lightkern._text import FilePath
from lightkern.lightrnn._text.corpus import TokenStream, read_training_corpus
from lightkern.lightrnn._text.sources import Corpus, Reader
from lightkern.lightrnn._text.training_text import TrainingText
from lightkern.lightrnn._text.vocabulary import Vocabulary
from lightkern.lightrnn._training.merging.state import MergedState
from lightkern.lightrnn._training.merging.threads import ThreadTeam, count_replicas
from lightkern.lightrnn._training.options import FitOptions
from lightkern.lightrnn._training.recipe import Recipe, require_room
from lightkern.lightrnn._training.run_state import Record, RunState
from lightkern.lightrnn._training.timing import time_step
from lightkern.lightrnn._training.trainer_arrays import Arrays
from lightkern.lightrnn._weights import Network

Words = FilePath | Iterable[str] | None  # a user's own vocabulary


class NoWorkersError(Exception):
    """A site had nobody to train with, up to its deadline."""


class Site(Protocol):
    """`lightkern.integrations` has the one for a Dask cluster."""

    is_cluster: bool

    @property
    def text(self) -> TrainingText: ...

    def seconds_per_step(self, recipe: Recipe) -> float:
        """The mean time from one step to the next, when all replicas work."""

    def stop_waiting_at(self, deadline: float) -> None:
        """From then on `time.monotonic`, a wait for workers raises `NoWorkersError`."""

    def begin(self, recipe: Recipe, network: Network) -> RunState: ...

    def restore(self, arrays: Arrays, fields: dict[str, Any]) -> RunState:
        """The run of which `RunState.snapshot` gave these."""


# Reads a training text and chooses its vocabulary.
OpenSite = Callable[[Any, Reader, Words, FitOptions], tuple[Vocabulary, Site]]


@dataclasses.dataclass
class ThisMachine:
    """One trainer or, where that would leave many threads idle, replicas that merge."""

    text: TokenStream
    n_threads: int
    is_cluster = False

    @classmethod
    def open(
        cls, train: Corpus, reader: Reader, words: Words, options: FitOptions
    ) -> tuple[Vocabulary, Site]:
        arguments = options.arguments
        vocabulary, text = read_training_corpus(
            train, reader, words=words, min_count=arguments.min_count, max_vocabulary=arguments.max_vocabulary
        )
        return vocabulary, cls(text, options.n_threads)

    def seconds_per_step(self, recipe: Recipe) -> float:
        n_replicas = count_replicas(recipe, self.n_threads)
        return time_step(recipe, self.text.head, math.ceil(self.n_threads / n_replicas)) / n_replicas

    def stop_waiting_at(self, deadline: float) -> None:
        """Threads are always there."""

    def begin(self, recipe: Recipe, network: Network) -> RunState:
        n_replicas = count_replicas(recipe, self.n_threads)
        if n_replicas == 1:
            return RunState.begin(recipe, network, self.text, self.n_threads)
        require_room(recipe, self.n_threads, n_replicas)
        team = ThreadTeam.begin(recipe, self.text.ids, n_replicas, self.n_threads)
        return MergedState.begin_with(team, recipe, network, self.text)

    def restore(self, arrays: Arrays, fields: dict[str, Any]) -> RunState:
        recipe = Recipe.from_dict(fields["recipe"])
        if "merging" not in fields:
            return RunState.of_one_trainer(
                recipe, arrays, Record(**fields["record"]), self.text, self.n_threads
            )
        team = ThreadTeam.restore(recipe, self.text.ids, arrays, self.n_threads)
        return MergedState.restore_with(team, arrays, fields, self.text)
