"""Sets up one call of `fit` or `fine_tune`: read the texts, then resume a run or begin one."""

from __future__ import annotations

import math
import time
import timeit
from collections.abc import Iterable

import numpy as np

from lightkern._resources import require_memory
from lightkern._text import FilePath
from lightkern.lightrnn._perplexity import finite_perplexity
from lightkern.lightrnn._text.corpus import TokenStream
from lightkern.lightrnn._text.sources import Corpus
from lightkern.lightrnn._text.vocabulary import N_MARKS
from lightkern.lightrnn._trained_model import Trained
from lightkern.lightrnn._training.checkpoint import Checkpoint, check_checkpoint_path, text_rules_for
from lightkern.lightrnn._training.loop import Loop
from lightkern.lightrnn._training.options import FitOptions
from lightkern.lightrnn._training.placing.start import new_network
from lightkern.lightrnn._training.recipe import (
    Recipe,
    choose_recipe,
    choose_shape,
    measure_text,
    require_room,
)
from lightkern.lightrnn._training.run_state import RunState
from lightkern.lightrnn._training.texts import Texts
from lightkern.lightrnn._weights import Network

_COPIES_IN_TRAINING = 12  # of the weights, at the least


def prepare_training(
    train: Corpus, valid: Corpus | None, words: FilePath | Iterable[str] | None, options: FitOptions
) -> Loop:
    """The loop that trains a new model."""
    check_checkpoint_path(options)
    # Reading may take minutes, and an LSTM that is too large for any text can be refused before it.
    smallest = choose_shape(options.arguments, N_MARKS, 1)
    require_memory(
        4 * _COPIES_IN_TRAINING * smallest.n_parameters,
        "training this model",
        "lower hidden_size, embedding_size or num_layers",
    )
    texts = Texts.for_new_model(train, valid, words, text_rules_for(options), options)
    return _resume_or_begin(texts, None, options)


def prepare_fine_tuning(model: Trained, train: Corpus, valid: Corpus | None, options: FitOptions) -> Loop:
    """The loop that trains `model`'s weights on."""
    check_checkpoint_path(options)
    return _resume_or_begin(Texts.for_model(model, train, valid, options), model.network, options)


def _resume_or_begin(texts: Texts, start: Network | None, options: FitOptions) -> Loop:
    checkpoint = None if options.checkpoint is None else Checkpoint(options.checkpoint, texts, start, options)
    resumed = checkpoint.load() if checkpoint and options.resume else None
    return Loop(resumed or _begin(texts, start, options), texts, checkpoint, options)


def _begin(texts: Texts, start: Network | None, options: FitOptions) -> RunState:
    """Choose a recipe, make a network unless `start` gives one, and record the start."""
    began = time.monotonic()
    arguments, text, n_threads = options.arguments, texts.train, options.n_threads
    shape = start.shape if start else choose_shape(arguments, len(text.counts), len(text.ids))
    size = measure_text(text, shape, start)

    def recipe_for(epochs_in_time: float | None) -> Recipe:
        return choose_recipe(
            arguments,
            shape,
            size,
            fine_tuning=bool(start),
            validated=bool(texts.valid),
            epochs_in_time=epochs_in_time,
        )

    has_time_limit = options.max_minutes is not None
    recipe = recipe_for(math.inf if has_time_limit else None)
    require_room(recipe, n_threads)
    network = start or new_network(
        shape, recipe.allocation, text, texts.vocabulary, recipe.step.seed, n_threads
    )
    if has_time_limit:
        # Dropout suits the number of epochs, and only timing the network tells how many there will be.
        seconds_left = options.max_seconds - (time.monotonic() - began)
        recipe = recipe_for(seconds_left / _epoch_seconds(recipe, network, text, n_threads))

    state = RunState.begin(recipe, network, text, n_threads)
    record = state.record
    record.seconds = time.monotonic() - began
    settings = recipe.as_arguments()
    entry = {"event": "start", "epoch": 0.0, "step": 0, "seconds": record.seconds, "settings": settings}
    if start and texts.valid:  # fine-tuning must never return a worse model than it was given
        state.best, record.best_loss = start, start.mean_loss(texts.valid.ids, n_threads)
        entry["valid_perplexity"] = finite_perplexity(record.best_loss)
    record.history.append(entry)
    return state


def _epoch_seconds(recipe: Recipe, network: Network, text: TokenStream, n_threads: int) -> float:
    """Estimate an epoch's time from the quickest of a few steps, which are then thrown away."""
    trial = RunState.begin(recipe, network, text, n_threads)
    zero_rate = np.zeros(1, np.float32)
    step_seconds = min(timeit.repeat(lambda: trial.take_steps(zero_rate), number=1, repeat=3))
    return recipe.steps_per_epoch * step_seconds
