"""A training text that lies on Dask's workers, dealt into a share for each."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern.integrations._cluster.workers import Address, Future, WorkerLostError, Workers
from lightkern.lightrnn._text.numbered_text import in_temporary_file
from lightkern.lightrnn._text.spellings import Spellings
from lightkern.lightrnn._text.training_text import Summary
from lightkern.lightrnn._training.merging.shares import Deal


@dataclasses.dataclass(frozen=True, eq=False)
class Share:
    """One worker's part of a deal: a share for each of its replicas, together."""

    ids: NDArray[np.int32]
    numbers: range
    n_shares: int


@dataclasses.dataclass(eq=False)
class ShardedText:
    """A `TrainingText`. Dask reads one of its `pieces` again if the worker that holds it is lost."""

    workers: Workers
    pieces: Sequence[Future]
    sizes: Sequence[int]
    counts: NDArray[np.int64]
    replaced: Spellings
    head: NDArray[np.int32]
    fingerprint: str
    _dealt_to: dict[Address, int] = dataclasses.field(default_factory=dict, init=False)
    _shares: dict[Address, Future] = dataclasses.field(default_factory=dict, init=False)

    @property
    def n_tokens(self) -> int:
        return sum(self.sizes)

    def total(self, summarise: Callable[..., Summary], *arguments: Any, n_threads: int) -> Summary:
        """As in `TrainingText`. Each worker sums over its own share."""
        workers = self.workers
        while True:
            threads_on = self.usable_workers()
            is_dealt = self._dealt_to.keys() == threads_on.keys()
            shares = self.shares(self._dealt_to if is_dealt else dict.fromkeys(threads_on, 1))
            copies = workers.send_to_each((summarise, arguments), list(shares))
            sums = [
                workers.run_on(worker, _summarise_share, share, copy, threads_on[worker])
                for (worker, share), copy in zip(shares.items(), copies, strict=True)
            ]
            with contextlib.suppress(WorkerLostError):
                total: Summary = workers.total(sums, held_by=shares)
                return total

    def usable_workers(self) -> dict[Address, int]:
        """The workers and their threads: all of them, unless the text is too short to go round."""
        present = self.workers.present()
        n_usable = sum(n_threads <= self.n_tokens for n_threads in itertools.accumulate(present.values()))
        return dict(itertools.islice(present.items(), max(n_usable, 1)))

    def shares(self, n_shares_of: Mapping[Address, int]) -> dict[Address, Future]:
        """Each worker's `Share`. The text is dealt anew whenever the workers change."""
        if n_shares_of != self._dealt_to:
            deal = Deal(self.n_tokens, sum(n_shares_of.values()))
            cuts = itertools.pairwise(itertools.accumulate(n_shares_of.values(), initial=0))
            self._shares = {
                worker: self._deal_to(worker, deal, range(*cut))
                for worker, cut in zip(n_shares_of, cuts, strict=True)
            }
            self._dealt_to = dict(n_shares_of)
        return self._shares

    def _deal_to(self, worker: Address, deal: Deal, numbers: range) -> Future:
        offsets = list(itertools.accumulate(self.sizes[:-1], initial=0))
        # Each piece is cut where it lies, so a worker receives no more than its share.
        parts = self.workers.client.map(
            _part_of_piece, self.pieces, offsets, deal=deal, numbers=numbers, pure=False
        )
        return self.workers.run_on(worker, _joined, parts, numbers, deal.n_shares)


def _part_of_piece(ids: NDArray[np.int32], offset: int, *, deal: Deal, numbers: range) -> NDArray[np.int32]:
    return np.concatenate([ids[:0], *deal.blocks(ids, numbers, offset)])


def _joined(parts: Sequence[NDArray[np.int32]], numbers: range, n_shares: int) -> Share:
    return Share(in_temporary_file(parts, "the training text"), numbers, n_shares)


def _summarise_share(
    share: Share, call: tuple[Callable[..., Summary], tuple[Any, ...]], n_threads: int
) -> Summary:
    summarise, arguments = call
    return summarise(share.ids, *arguments, n_threads=n_threads)
