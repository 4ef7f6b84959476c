"""The training loop: epochs, validation, reallocation, checkpoints and progress."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lightkern._native import core
from lightkern.lightrnn._allocation import reallocate
from lightkern.lightrnn._checkpoint import Checkpoint
from lightkern.lightrnn._corpus import TokenStream
from lightkern.lightrnn._network import Network
from lightkern.lightrnn._progress import ProgressBar
from lightkern.lightrnn._run_state import History, RunState
from lightkern.lightrnn._schedule import Schedule

_CHECKPOINT_SECONDS = 60
_CALL_SECONDS = 0.25  # of one call into C++, between updates of the clock and the progress bar
_PATIENCE = 5  # epochs without a better validation loss, before epochs="auto" stops
_PROBE_WORDS = 50_000


def mean_loss(network: Network, ids: NDArray[np.int32], n_threads: int) -> float:
    return float(network.native.word_losses(ids, core.lightrnn.Context.pieces, n_threads).mean())


def perplexity_of(loss: float) -> float:
    return math.exp(min(loss, 700))


class Loop:
    """Drives one run from its present state to its end."""

    def __init__(
        self,
        state: RunState,
        schedule: Schedule,
        text: TokenStream,
        valid: TokenStream | None,
        checkpoint: Checkpoint | None,
        n_threads: int,
        bar: ProgressBar,
        on_best: Callable[[Network, History], None],
    ) -> None:
        self._state, self._record, self._schedule = state, state.record, schedule
        self._text, self._valid, self._n_threads = text, valid, n_threads
        self._checkpoint, self._bar, self._on_best = checkpoint, bar, on_best
        self._saved_at = self._logged_at = self._record.seconds
        self._origin = time.monotonic() - self._record.seconds
        self._steps_in_call = 1

    def run(self, last_step: float) -> tuple[Network, History]:
        state, record = self._state, self._record
        try:
            while not record.finished and state.step < last_step:
                self._advance(last_step)
        except KeyboardInterrupt:
            if state.step > 0:
                self._on_best(state.best if self._valid and state.best else state.network(), record.history)
            raise
        if record.epoch_words:
            # Cut short by max_steps. Saving first lets a resumed run match an unbroken one.
            self._save()
            self._end_epoch()
        return state.best or state.network(), record.history

    def _seconds(self) -> float:
        return time.monotonic() - self._origin

    def _advance(self, last_step: float) -> None:
        """Move words if a round is due, and train up to the next event at most."""
        state, record, schedule = self._state, self._record, self._schedule
        per_epoch = state.recipe.steps_per_epoch
        if state.step and schedule.share_done(state.step, self._seconds()) >= self._next_round():
            record.n_reallocations += 1
            if schedule.has_time_to_reallocate(state.step, self._seconds()):
                self._reallocate()
        count = min(
            self._steps_in_call,
            per_epoch - state.step % per_epoch,
            last_step - state.step,
            max(1, np.ceil(self._next_round() * schedule.n_steps) - state.step),
        )
        before = self._seconds()
        n_words = state.take_steps(schedule.learning_rates(state.step, int(count), before))
        now = self._seconds()
        self._steps_in_call = max(1, int(count * _CALL_SECONDS / max(now - before, 1e-4)))
        done = schedule.share_done(state.step, now)
        self._bar.update(
            max(done, state.step / last_step),
            self._epoch(),
            n_words / max(now - before, 1e-9),
            self._train_perplexity(),
        )

        ends_epoch = state.step % per_epoch == 0 or done >= 1
        if ends_epoch:
            self._end_epoch()
            record.finished = done >= 1 or (
                state.recipe.stops_early and record.epochs_since_best >= _PATIENCE
            )
        if ends_epoch or self._seconds() - self._saved_at > _CHECKPOINT_SECONDS:
            self._save()

    def _next_round(self) -> float:
        return self._schedule.reallocation_share(self._record.n_reallocations)

    def _epoch(self) -> float:
        return self._state.step / self._state.recipe.steps_per_epoch

    def _train_perplexity(self) -> float:
        return perplexity_of(self._record.epoch_loss / max(self._record.epoch_words, 1))

    def _log(self, event: str, seconds: float, **figures: float | None) -> None:
        entry = {
            "event": event,
            "epoch": self._epoch(),
            "step": self._state.step,
            **figures,
            "seconds": seconds,
        }
        self._record.history.append(entry)
        self._bar.announce(entry)

    def _end_epoch(self) -> None:
        state, record = self._state, self._record
        network = state.network()
        loss = mean_loss(network, self._valid.ids, self._n_threads) if self._valid else None
        seconds, self._logged_at = self._seconds() - self._logged_at, self._seconds()
        self._log(
            "epoch",
            seconds,
            train_perplexity=self._train_perplexity(),
            valid_perplexity=None if loss is None else perplexity_of(loss),
        )
        record.epoch_loss, record.epoch_words = 0.0, 0
        record.epochs_since_best += 1
        if loss is None or record.best_loss is None or loss < record.best_loss:
            state.best, record.best_loss, record.epochs_since_best = network if self._valid else None, loss, 0
            self._on_best(network, record.history)

    def _reallocate(self) -> None:
        state, began = self._state, self._seconds()
        self._bar.show_task("moving words")
        probe = self._text.ids[:_PROBE_WORDS]
        network = state.network()
        table, n_moved = reallocate(network, self._text, self._n_threads)
        state.move_words(table)
        before, after = (mean_loss(each, probe, self._n_threads) for each in (network, state.network()))
        self._record.epochs_since_best = 0
        seconds = self._seconds() - began
        self._logged_at += seconds
        self._log("reallocation", seconds, words_moved=n_moved, loss_before=before, loss_after=after)

    def _save(self) -> None:
        self._saved_at = self._record.seconds = self._seconds()
        if self._checkpoint:
            self._checkpoint.save(*self._state.snapshot())
