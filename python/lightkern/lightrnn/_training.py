"""Sets a training run up, afresh or from a checkpoint."""

from __future__ import annotations

import functools
import math
import time
import timeit
from collections.abc import Callable, Sequence

import numpy as np

from lightkern._checks import check_integer, check_number
from lightkern.lightrnn._checkpoint import Checkpoint
from lightkern.lightrnn._corpus import TokenStream
from lightkern.lightrnn._loop import Loop, mean_loss, perplexity_of
from lightkern.lightrnn._network import Network
from lightkern.lightrnn._progress import ProgressBar
from lightkern.lightrnn._recipe import (
    Recipe,
    Settings,
    choose_bptt,
    choose_recipe,
    choose_shape,
    require_room,
)
from lightkern.lightrnn._run_state import History, RunState
from lightkern.lightrnn._schedule import Schedule
from lightkern.lightrnn._start import commonest, new_network


def _epoch_seconds(recipe: Recipe, network: Network, text: TokenStream, n_threads: int) -> float:
    """Estimate an epoch's time from the quickest of a few steps, which are then thrown away."""
    trial, no_change = RunState.begin(recipe, network, text, n_threads), np.zeros(1, np.float32)
    return recipe.steps_per_epoch * min(
        timeit.repeat(lambda: trial.take_steps(no_change), number=1, repeat=3)
    )


def train(
    settings: Settings,
    text: TokenStream,
    valid: TokenStream | None,
    *,
    words: Sequence[str],
    start: Network | None = None,
    max_steps: int | None = None,
    max_minutes: float | None = None,
    checkpoint: Checkpoint | None = None,
    n_threads: int = 1,
    progress: bool = False,
    on_best: Callable[[Network, History], None] = lambda network, history: None,
) -> tuple[Network, History]:
    """Train a new network, or `start` further. `on_best` gets each network worth keeping."""
    began = time.monotonic()
    last_step = math.inf if max_steps is None else check_integer("max_steps", max_steps, 0)
    max_seconds = math.inf if max_minutes is None else 60 * check_number("max_minutes", max_minutes, above=0)
    saved = checkpoint.load() if checkpoint else None
    if saved:
        state = RunState.restore(*saved, text, n_threads)
    else:
        shape = start.shape if start else choose_shape(settings, len(text.counts), len(text.ids))
        dedicated = (
            start.table[: shape.n_dedicated, 0] if start else commonest(text.counts, shape.n_dedicated)
        )
        choose = functools.partial(
            choose_recipe, settings, shape, text.counts, dedicated, fine_tuning=start is not None
        )
        recipe = choose(epochs_in_time=None if max_minutes is None else math.inf)
        require_room(recipe, n_threads)
        network = start or new_network(shape, recipe.allocation, text, words, recipe.step.seed, n_threads)
        if max_minutes is not None:
            seconds_left = max_seconds - (time.monotonic() - began)
            recipe = choose(epochs_in_time=seconds_left / _epoch_seconds(recipe, network, text, n_threads))
        state = RunState.begin(recipe, network, text, n_threads)
        state.record.seconds = time.monotonic() - began
        state.record.history.append(
            {
                "event": "start",
                "epoch": 0.0,
                "step": 0,
                "seconds": state.record.seconds,
                "settings": recipe.as_arguments() | {"bptt": choose_bptt(settings, len(text.ids))},
            }
        )
        if start and valid:  # fine-tuning must never return a worse model than it was given
            state.best, state.record.best_loss = start, mean_loss(start, valid.ids, n_threads)
            state.record.history[0]["valid_perplexity"] = perplexity_of(state.record.best_loss)
    schedule = Schedule(state.recipe, max_seconds, state.record.history[0]["seconds"])
    with ProgressBar(progress) as bar:
        return Loop(state, schedule, text, valid, checkpoint, n_threads, bar, on_best).run(last_step)
