"""Sets up one call of `fit` or `fine_tune`: read the texts, then resume a run or begin one."""

from __future__ import annotations

import time
from typing import Any

from lightkern._native import core
from lightkern._resources import require_memory
from lightkern.lightrnn._perplexity import finite_perplexity
from lightkern.lightrnn._text.sources import Corpus
from lightkern.lightrnn._text.vocabulary import N_MARKS
from lightkern.lightrnn._trained_model import Trained
from lightkern.lightrnn._training.checkpoint import Checkpoint, check_checkpoint_path, text_rules_for
from lightkern.lightrnn._training.loop import Loop
from lightkern.lightrnn._training.options import FitOptions
from lightkern.lightrnn._training.placing.start import new_network
from lightkern.lightrnn._training.recipe import choose_shape
from lightkern.lightrnn._training.run_state import RunState
from lightkern.lightrnn._training.site import OpenSite, ThisMachine, Words
from lightkern.lightrnn._training.sizing import plan_fine_tuning, plan_training
from lightkern.lightrnn._training.texts import Texts
from lightkern.lightrnn._weights import Network

_COPIES_IN_TRAINING = 12  # of the weights, at the least


def prepare_training(
    open_site: OpenSite, train: Any, valid: Corpus | None, words: Words, options: FitOptions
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
    texts = Texts.for_new_model(open_site, train, valid, words, text_rules_for(options), options)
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
    site, text, n_threads = texts.site, texts.train, options.n_threads
    if start:
        assert isinstance(site, ThisMachine)  # only a new model trains on a cluster
        size = core.lightrnn.measure_text(site.text.ids, start.native)
        recipe = plan_fine_tuning(
            start.shape, size, options, site.seconds_per_step, validated=bool(texts.valid)
        )
    else:
        recipe = plan_training(text, options, site.seconds_per_step)
    network = start or new_network(
        recipe.shape, recipe.allocation, text, texts.vocabulary, recipe.step.seed, n_threads
    )

    state = site.begin(recipe, network)
    record = state.record
    record.seconds = time.monotonic() - began
    settings = recipe.as_arguments()
    entry = {"event": "start", "epoch": 0.0, "step": 0, "seconds": record.seconds, "settings": settings}
    if start and texts.valid:  # fine-tuning must never return a worse model than it was given
        state.best, record.best_loss = start, start.mean_loss(texts.valid.ids, n_threads)
        entry["valid_perplexity"] = finite_perplexity(record.best_loss)
    record.history.append(entry)
    return state
