"""The training loop: epochs, validation, reallocation, checkpoints and progress."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from lightkern._native import core
from lightkern._warnings import warn
from lightkern.lightrnn._perplexity import finite_perplexity
from lightkern.lightrnn._trained_model import Trained
from lightkern.lightrnn._training.checkpoint import Checkpoint
from lightkern.lightrnn._training.options import FitOptions
from lightkern.lightrnn._training.placing.reallocation import reallocate
from lightkern.lightrnn._training.progress import ProgressBar
from lightkern.lightrnn._training.run_state import RunState, best_valid_perplexity
from lightkern.lightrnn._training.schedule import Schedule
from lightkern.lightrnn._training.signals import holding_signals
from lightkern.lightrnn._training.site import NoWorkersError
from lightkern.lightrnn._training.texts import Texts
from lightkern.lightrnn._weights import Network

_CHECKPOINT_SECONDS = 60  # the longest between saves
# A checkpoint holds the whole history, so saving each of many short epochs would take quadratic time.
# One that ends sooner than this after a save is saved only if the history has grown by this factor.
_SHORT_EPOCH_SECONDS = 5
_HISTORY_GROWTH = 1.1
_CALL_SECONDS = 0.25  # of one call into C++, between updates of the clock and the progress bar
_PATIENCE = 5  # epochs without a better validation loss, before epochs="auto" stops
# Fewer tokens than the least cannot improve on the built-in mixing, and more than the most add nothing.
_LEAST_MIXING_TOKENS, _MOST_MIXING_TOKENS = 5_000, 100_000
_TRAINED_PER_MIXING_TOKEN = 40  # so that fitting it adds only a few percent to a short run


class Loop:
    """Drives one run from its present state to its end. However that ends, `best_model` has its result."""

    def __init__(
        self, state: RunState, texts: Texts, checkpoint: Checkpoint | None, options: FitOptions
    ) -> None:
        self._state = state
        self._record = state.record
        self._texts = texts
        self._checkpoint = checkpoint
        self._options = options
        self._schedule = Schedule(state.recipe, options.max_seconds, state.record.history[0]["seconds"])
        self._bar = ProgressBar(options.shows_progress)
        self._saved_at = self._logged_at = self._record.seconds
        self._origin = time.monotonic() - self._record.seconds
        self._steps_in_call = 1
        self._saved_history_length = 0
        self._is_changing_state = False
        self._kept: Network | None = None
        self._kept_history_length = 0

    def run(self) -> None:
        with self._bar:
            try:
                self._train()
            except KeyboardInterrupt:
                self._keep_interrupted_run()
                raise
            except NoWorkersError:
                warn("max_minutes passed with no Dask worker left, so the model is the best one so far")
            if self._record.epoch_words:
                # Cut short, as by max_steps. This comes after the last save, so a resumed run matches an
                # unbroken one.
                self._keep(self._state.best or self._state.network())
                self._record_epoch(*self._validate())
        self._keep(self._state.best or self._state.network())
        self._warn_if_unchanged()

    def best_model(self, precision: str) -> Trained | None:
        """The best on the validation text or, without one, the latest. None if nothing was trained."""
        if self._kept is None:
            return None
        history = self._record.history[: self._kept_history_length]
        texts = self._texts
        return Trained.of(
            self._kept,
            texts.vocabulary,
            texts.tokenizer,
            history,
            precision,
            speller=texts.speller,
            mixing=texts.mixing,
        )

    def with_fitted_mixing(self, model: Trained) -> Trained:
        """`model`, with the say of a memory fitted on the validation text if there is enough of it."""
        valid, step = self._texts.valid, self._state.recipe.step
        n_trained = self._state.step * step.n_lanes * step.n_steps
        n_tokens = min(_MOST_MIXING_TOKENS, n_trained // _TRAINED_PER_MIXING_TOKEN)
        if valid is None or min(n_tokens, len(valid.ids)) < _LEAST_MIXING_TOKENS:
            return model
        fit = core.runtime.MixingFit()
        fit.read(model.native, valid.spelled(n_tokens))
        return model.with_mixing(fit.solve(model.native.mixing))

    def _keep(self, network: Network) -> None:
        self._kept, self._kept_history_length = network, len(self._record.history)

    def _train(self) -> None:
        while not self._is_over():
            # A run that was interrupted while it validated resumes at the end of an epoch.
            if not self._is_at_epochs_end():
                self._advance()
            ends_epoch = self._is_at_epochs_end()
            if ends_epoch:
                self._end_epoch()
            if self._is_over() or self._is_time_to_save(ends_epoch):
                self._save()

    def _is_over(self) -> bool:
        is_cut_short = self._state.step >= self._options.last_step and not self._is_at_epochs_end()
        return self._record.finished or is_cut_short

    def _is_at_epochs_end(self) -> bool:
        is_whole = self._state.step % self._state.recipe.steps_per_epoch == 0
        return self._record.epoch_words > 0 and (is_whole or self._share_done() >= 1)

    def _is_time_to_save(self, ends_epoch: bool) -> bool:
        unsaved_seconds = self._seconds() - self._saved_at
        if not ends_epoch:
            return unsaved_seconds > _CHECKPOINT_SECONDS
        has_grown = len(self._record.history) >= _HISTORY_GROWTH * self._saved_history_length
        return has_grown or unsaved_seconds > _SHORT_EPOCH_SECONDS

    def _keep_interrupted_run(self) -> None:
        state, checkpoint = self._state, self._checkpoint
        if state.step > 0:
            self._keep(state.best or state.network())
        # A user who was warned that the file holds another run may have stopped in order to keep that one.
        if checkpoint and not checkpoint.holds_another_run and not self._is_changing_state:
            self._save()

    @contextlib.contextmanager
    def _changing_state(self) -> Iterator[None]:
        """Halfway through this block the state is not fit to save, so Ctrl-C waits for its end."""
        with holding_signals() if self._checkpoint else contextlib.nullcontext():
            self._is_changing_state = True
            yield
            self._is_changing_state = False

    def _advance(self) -> None:
        """Move words if that is due, and train up to the next event at most."""
        state, began = self._state, self._seconds()
        if state.step > 0:  # until then there is no model to return
            schedule = self._schedule
            self._texts.site.stop_waiting_at(
                self._origin + schedule.start_seconds + schedule.training_seconds
            )
        is_move_due = state.step > 0 and self._share_done() >= self._next_reallocation()
        move = None
        if is_move_due and self._schedule.has_time_to_reallocate(state.step, began):
            self._bar.show_task("moving words")
            exhaustive = state.recipe.reallocates_exhaustively
            move = reallocate(
                state.network(), self._texts.train, self._options.n_threads, exhaustive=exhaustive
            )
        # This may wait for a cluster's workers, so Ctrl-C must be free to act.
        most_steps = state.prepare_round() or self._steps_in_call
        with self._changing_state():
            if is_move_due:
                self._record.n_reallocations += 1
            if move:
                self._move_words(*move, began)
            self._take_steps(min(most_steps, self._steps_to_next_event()))

    def _steps_to_next_event(self) -> int:
        step, per_epoch = self._state.step, self._state.recipe.steps_per_epoch
        to_epochs_end = per_epoch - step % per_epoch
        to_last_step = self._options.last_step - step
        to_reallocation = max(1, np.ceil(self._next_reallocation() * self._schedule.n_steps) - step)
        return int(min(to_epochs_end, to_last_step, to_reallocation))

    def _take_steps(self, count: int) -> None:
        state, began = self._state, self._seconds()
        n_words = state.take_steps(self._schedule.learning_rates(state.step, count, began))
        seconds = max(self._seconds() - began, 1e-4)
        self._steps_in_call = max(1, int(count * _CALL_SECONDS / seconds))
        share_shown = max(self._share_done(), state.step / self._options.last_step)
        self._bar.update(share_shown, self._epoch(), n_words / seconds, self._train_perplexity())

    def _end_epoch(self) -> None:
        is_last = self._share_done() >= 1
        network, loss = self._validate()
        with self._changing_state():
            self._record_epoch(network, loss)
            has_stalled = self._state.recipe.stops_early and self._record.epochs_since_best >= _PATIENCE
            self._record.finished = is_last or has_stalled

    def _validate(self) -> tuple[Network, float | None]:
        """The present network, and its mean loss on the validation text if there is one."""
        network, valid = self._state.network(), self._texts.valid
        return network, network.mean_loss(valid.ids, self._options.n_threads) if valid else None

    def _record_epoch(self, network: Network, loss: float | None) -> None:
        state, record = self._state, self._record
        now = self._seconds()
        self._log(
            "epoch",
            now - self._logged_at,
            train_perplexity=self._train_perplexity(),
            valid_perplexity=None if loss is None else finite_perplexity(loss),
            **state.details(),
        )
        self._logged_at = now
        record.epoch_loss, record.epoch_words = 0.0, 0
        if loss is None or record.best_loss is None or loss < record.best_loss:
            state.best = None if loss is None else network
            record.best_loss = loss
            record.epochs_since_best = 0
            self._keep(network)
        else:
            record.epochs_since_best += 1

    def _move_words(self, table: NDArray[np.int32], n_moved: int, began: float) -> None:
        state, n_threads = self._state, self._options.n_threads
        probe = self._texts.train.head
        loss_before = state.network().mean_loss(probe, n_threads)
        state.move_words(table)
        loss_after = state.network().mean_loss(probe, n_threads)
        self._record.epochs_since_best = 0
        seconds = self._seconds() - began
        self._logged_at += seconds  # so that the epoch's time leaves this out
        self._log(
            "reallocation", seconds, words_moved=n_moved, loss_before=loss_before, loss_after=loss_after
        )

    def _save(self) -> None:
        self._saved_at = self._record.seconds = self._seconds()
        self._saved_history_length = len(self._record.history)
        if self._checkpoint:
            self._checkpoint.save(self._state)

    def _warn_if_unchanged(self) -> None:
        at_start = self._record.history[0].get("valid_perplexity")
        if at_start and at_start == best_valid_perplexity(self._record.history):
            warn(
                f"no epoch beat the starting model's validation perplexity of {at_start:.2f}, so the "
                "model is unchanged; validate on text like the new text, or lower learning_rate"
            )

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

    def _seconds(self) -> float:
        return time.monotonic() - self._origin

    def _share_done(self) -> float:
        return self._schedule.share_done(self._state.step, self._seconds())

    def _next_reallocation(self) -> float:
        """The share of the run at which words next move."""
        return self._schedule.reallocation_share(self._record.n_reallocations)

    def _epoch(self) -> float:
        return self._state.step / self._state.recipe.steps_per_epoch

    def _train_perplexity(self) -> float:
        return finite_perplexity(self._record.epoch_loss / max(self._record.epoch_words, 1))
