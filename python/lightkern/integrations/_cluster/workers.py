"""A Dask client's workers as training uses them: each holds something of its own, and any may be lost."""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import math
import operator
import time
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any

from lightkern._checks import import_extra
from lightkern._warnings import warn
from lightkern.lightrnn._training.site import NoWorkersError

Future = Any  # Dask's, for a value that lies on a worker
Address = str

# Sums climb, and copies descend, a tree of this many branches, so that no one link carries them all.
BRANCHES = 4
_SECONDS_BETWEEN_ROLL_CALLS = 1.0
_MOST_LOSSES_IN_A_ROW = 8  # past this, the work itself must be what kills the workers
_MEMORY_ADVICE = "give each worker more memory, or use a smaller model, or smaller files or partitions"


class WorkerLostError(Exception):
    """A worker left, and with it something that only it held."""


class Workers:
    """`n_threads` is for each worker. None means as many as Dask gave it."""

    def __init__(self, n_threads: int | None) -> None:
        self._distributed = import_extra("distributed", "dask")
        try:
            self.client = self._distributed.get_client()
        except ValueError:
            raise ValueError(
                "there is no Dask client; make one first, as in distributed.Client('tcp://scheduler:8786'), "
                "or train on this machine with model.fit"
            ) from None
        self.deadline = math.inf  # on the monotonic clock
        self._n_threads = n_threads
        self._n_losses_in_a_row = 0

    def present(self) -> dict[Address, int]:
        """Each worker's threads, in a fixed order. Waits until there is at least one, or the deadline."""
        if not (threads := self.client.nthreads()):
            warn("the Dask cluster has no workers, so training waits for one to join")
        while not threads:
            if time.monotonic() > self.deadline:
                raise NoWorkersError
            time.sleep(_SECONDS_BETWEEN_ROLL_CALLS)
            threads = self.client.nthreads()
        return {address: self._n_threads or threads[address] for address in sorted(threads)}

    def run_on(self, worker: Address, function: Callable[..., Any], *arguments: Any, **named: Any) -> Future:
        """A task that only this worker may run."""
        return self.client.submit(function, *arguments, **named, workers=[worker], pure=False)

    def run(self, function: Callable[..., Any], *arguments: Any) -> Future:
        """A task for any worker. Dask runs it again if its result is lost."""
        return self.client.submit(function, *arguments, pure=False)

    def send(self, value: Any, near: Address | None = None) -> Future:
        """Put a value on the cluster. Unlike scattered data, it outlives the worker that holds it."""
        place = {} if near is None else {"workers": [near], "allow_other_workers": True}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(_Parcel.open, _Parcel(value), pure=False, **place)

    def send_to_each(self, value: Any, workers: Sequence[Address]) -> list[Future]:
        """For each of `workers`, the copy of the value that it should read."""
        copies = [self.send(value, near=workers[0])]
        for index in range(1, len(workers)):
            parents = copies[(index - 1) // BRANCHES]
            passes_it_on = index * BRANCHES + 1 < len(workers)
            copies.append(self.run_on(workers[index], _same, parents) if passes_it_on else parents)
        return copies

    def total(
        self,
        parts: Sequence[Future],
        held_by: Collection[Address] = (),
        add: Callable[[list[Any]], Any] = lambda parts: functools.reduce(operator.add, parts),
    ) -> Any:
        """The sum of some results, always in the same order. See `results` for `held_by`."""
        while len(parts) > BRANCHES:
            groups = [list(parts[first : first + BRANCHES]) for first in range(0, len(parts), BRANCHES)]
            parts = [self.run(add, group) for group in groups]
        return add(self.results(parts, held_by))

    def results(self, futures: Sequence[Future], held_by: Collection[Address] = ()) -> list[Any]:
        """Fetch results. Raises WorkerLostError if one of the workers that they need, `held_by`, leaves.

        Dask itself would wait for ever for that worker to come back.
        """
        with concurrent.futures.ThreadPoolExecutor(1) as background:
            fetching = background.submit(self.client.gather, list(futures))
            try:
                while not concurrent.futures.wait([fetching], _SECONDS_BETWEEN_ROLL_CALLS).done:
                    self._call_roll(held_by)
            except BaseException:
                with contextlib.suppress(OSError):  # the scheduler may be what is gone
                    self.client.cancel(list(futures))
                raise
        try:
            results: list[Any] = fetching.result()
        except self._distributed.KilledWorker:
            raise OSError(f"one task killed several Dask workers in turn; {_MEMORY_ADVICE}") from None
        except concurrent.futures.CancelledError:
            raise ConnectionError(
                "the Dask scheduler was lost or restarted; with a checkpoint, resume=True (--resume) goes on"
            ) from None
        self._n_losses_in_a_row = 0
        return results

    def _call_roll(self, needed: Collection[Address]) -> None:
        if not needed or set(needed) <= set(self.client.nthreads()):
            return
        self._n_losses_in_a_row += 1
        if self._n_losses_in_a_row >= _MOST_LOSSES_IN_A_ROW:
            raise OSError(f"a Dask worker died in {self._n_losses_in_a_row} tries in a row; {_MEMORY_ADVICE}")
        raise WorkerLostError


class _Parcel:
    """Hides a value from Dask, which would search a list or a dataclass for tasks."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def open(self) -> Any:
        return self._value


def _same(value: Any) -> Any:
    return value
