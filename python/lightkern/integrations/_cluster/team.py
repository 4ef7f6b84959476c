"""Replicas on Dask's workers. Each keeps its optimiser there, so only weights and their changes travel."""

from __future__ import annotations

import dataclasses
import functools
import operator
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._warnings import warn
from lightkern.integrations._cluster.text import ShardedText, Share
from lightkern.integrations._cluster.workers import Address, Future, WorkerLostError
from lightkern.lightrnn._training.merging.replica import forget_place_in_text
from lightkern.lightrnn._training.merging.rounds import Change, Round
from lightkern.lightrnn._training.merging.threads import LEAST_STEPS_OF_REPLICA, ThreadTeam, count_replicas
from lightkern.lightrnn._training.recipe import Recipe, require_room
from lightkern.lightrnn._training.trainer_arrays import Arrays, new_trainer_arrays


class ClusterTeam:
    """A `Team` of whichever workers are there when a round begins."""

    def __init__(self, recipe: Recipe, text: ShardedText) -> None:
        self._recipe, self._workers, self._text = recipe, text.workers, text
        self._replicas_on: dict[Address, int] = {}
        self._worker_teams: dict[Address, Future] = {}
        self._table: NDArray[np.int32] | None = None
        self._sent_table: Future = None
        self._has_warned = False

    def assemble(self) -> int:
        threads_on = self._text.usable_workers()
        for worker in self._replicas_on.keys() - threads_on.keys():
            warn(f"the Dask worker {worker} has left, so training goes on without it")
        self._replicas_on = {worker: count_replicas(self._recipe, n) for worker, n in threads_on.items()}
        self._worker_teams = {
            worker: self._worker_teams.get(worker)
            or self._workers.run_on(worker, _new_worker_team, self._workers.send(self._recipe), n_threads)
            for worker, n_threads in threads_on.items()
        }
        n_replicas = sum(self._replicas_on.values())
        self._warn_if_too_many(n_replicas)
        return n_replicas

    def train(self, start: Round) -> Change | None:
        workers, members = self._workers, list(self._replicas_on)
        if start.table is not self._table:
            self._table, self._sent_table = start.table, workers.send(start.table)
        shares = self._text.shares(self._replicas_on)
        weights = workers.send_to_each(_halved(start.weights), members)
        rates = iter(start.learning_rates)
        changes = [
            workers.run_on(
                worker,
                _train_round,
                self._worker_teams[worker],
                shares[worker],
                self._sent_table,
                workers_weights,
                [next(rates) for _ in range(self._replicas_on[worker])],
                start.epochs_done,
            )
            for worker, workers_weights in zip(members, weights, strict=True)
        ]
        try:
            total: Change = workers.total(changes, held_by=members, add=_add_changes)
        except WorkerLostError:
            return None
        return total

    def arrays(self) -> Arrays:
        """None: a resumed run may have other workers, whose optimisers warm up in a few steps."""
        return {}

    def _warn_if_too_many(self, n_replicas: int) -> None:
        n_steps = self._recipe.epochs * self._recipe.steps_per_epoch
        if n_replicas > 2 and n_steps < n_replicas * LEAST_STEPS_OF_REPLICA / 2 and not self._has_warned:
            self._has_warned = True
            warn(
                f"{n_replicas} replicas share only {n_steps:,} steps, so the model will be worse than one "
                "machine's; use fewer workers, more text or more epochs"
            )


class _WorkerTeam:
    """One worker's replicas. It lives as long as the client holds its future."""

    def __init__(self, recipe: Recipe, n_threads: int, owned: list[Arrays]) -> None:
        self._recipe, self._n_threads, self._owned = recipe, n_threads, owned
        self._team: ThreadTeam | None = None
        self._shares = range(0)
        self._n_shares = 0
        # Dask cannot stop a round that was given up, so the next one may arrive while it runs.
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask pickles it when it spills to disk, or when it retires the worker."""
        return _WorkerTeam, (self._recipe, self._n_threads, self._owned)

    def train(self, share: Share, start: Round) -> Change:
        with self._lock:
            if self._team is None or (share.numbers, share.n_shares) != (self._shares, self._n_shares):
                for own in self._owned:
                    forget_place_in_text(own)
                self._team = ThreadTeam(
                    self._recipe, share.ids, self._owned, self._n_threads, share.numbers[0]
                )
                self._shares, self._n_shares = share.numbers, share.n_shares
            return self._team.train(start)


def _new_worker_team(recipe: Recipe, n_threads: int) -> _WorkerTeam:
    n_replicas = count_replicas(recipe, n_threads)
    require_room(recipe, n_threads, n_replicas)
    return _WorkerTeam(recipe, n_threads, [new_trainer_arrays(recipe) for _ in range(n_replicas)])


def _train_round(
    team: _WorkerTeam,
    share: Share,
    table: NDArray[np.int32],
    weights: NDArray[np.float16],
    learning_rates: list[NDArray[np.float32]],
    epochs_done: float,
) -> Change:
    return _add_changes(
        [team.train(share, Round(table, weights.astype(np.float32), learning_rates, epochs_done))]
    )


def _add_changes(changes: list[Change]) -> Change:
    total = functools.reduce(operator.add, changes)
    return dataclasses.replace(total, weights=_halved(total.weights))


def _halved(values: NDArray[np.floating]) -> NDArray[np.float16]:
    """Half the bytes for the way. The merged weights stay in float32, so rounding does not add up."""
    with np.errstate(over="ignore"):  # a run that has diverged is told by its infinities
        return values.astype(np.float16)
