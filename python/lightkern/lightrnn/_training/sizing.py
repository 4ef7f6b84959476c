"""Plans a run. Given a time limit, it times a few steps, and sizes the network to be best when time is up."""

from __future__ import annotations

import bisect
import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lightkern._native import core
from lightkern._resources import fits_in_memory
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._text.training_text import TrainingText
from lightkern.lightrnn._training.options import FitOptions
from lightkern.lightrnn._training.recipe import (
    Recipe,
    choose_recipe,
    choose_shape,
    measure_text,
    require_room,
    round_width,
    training_bytes,
)
from lightkern.lightrnn._weights import Shape

SecondsPerStep = Callable[[Recipe], float]

# A wider network would be left half trained, and a narrower one would stop improving: benchmarks/sizing.py.
_TOKENS_PER_WEIGHT = 20
_NARROWEST, _NARROWEST_EMBEDDING = 48, 32  # below these, a step is hardly quicker
# However long the time, a text can fill only so wide a network: by the log10 of its tokens.
_WIDEST = {6: 272, 7: 512, 8: 1024, 9: 2048}
_DEDICATED_PER_UNIT = 10  # at the least, so that the words with vectors of their own keep up with a wide LSTM
_MEMORY_SHARE = 0.5  # the rest is for the text, the placing of words, and other programs

_FIRST_TIMED = 96  # quick to time, and wide enough to tell the machine's speed
_MOST_TIMINGS = 3
# A token's time grows as about this power of the weights, since vectors cost less than the LSTM's weights.
_TIME_EXPONENT = 1.4
# With time for this many passes, more of them add little, and the exact softmax is worth its cost.
_AMPLE_EPOCHS = 8
_EXACT_SLOWDOWN = 3  # about how much longer it takes


def plan_training(text: TrainingText, options: FitOptions, seconds_per_step: SecondsPerStep) -> Recipe:
    """The recipe for a new model. `seconds_per_step` is called a few times, if there is a time limit."""
    if options.max_minutes is None:
        shape = choose_shape(options.arguments, len(text.counts), text.n_tokens)
        return _plan(shape, measure_text(text, shape), options, seconds_per_step)
    hurried, epochs_in_time = _fit_to_time(text, options, seconds_per_step)
    if epochs_in_time < min(_AMPLE_EPOCHS, _EXACT_SLOWDOWN * hurried.epochs):
        return hurried
    return _plan(hurried.shape, measure_text(text, hurried.shape), options, seconds_per_step)


def plan_fine_tuning(
    shape: Shape,
    size: core.lightrnn.TextSize,
    options: FitOptions,
    seconds_per_step: SecondsPerStep,
    *,
    validated: bool,
) -> Recipe:
    """The recipe for training a network of this shape on."""
    return _plan(shape, size, options, seconds_per_step, fine_tuning=True, validated=validated)


def _plan(
    shape: Shape,
    size: core.lightrnn.TextSize,
    options: FitOptions,
    seconds_per_step: SecondsPerStep,
    **task: bool,
) -> Recipe:
    """Dropout suits the number of epochs, and only timing the network tells how many there will be."""
    if options.max_minutes is None:
        recipe = choose_recipe(options.arguments, shape, size, epochs_in_time=None, **task)
    else:
        endless = choose_recipe(options.arguments, shape, size, epochs_in_time=math.inf, **task)
        epochs = _timed_epochs(endless, options, seconds_per_step)
        recipe = choose_recipe(options.arguments, shape, size, epochs_in_time=epochs, **task)
    require_room(recipe, options.n_threads)
    return recipe


def _timed_epochs(recipe: Recipe, options: FitOptions, seconds_per_step: SecondsPerStep) -> float:
    require_room(recipe, options.n_threads)
    return options.max_seconds / (recipe.steps_per_epoch * seconds_per_step(recipe))


def _fit_to_time(
    text: TrainingText, options: FitOptions, seconds_per_step: SecondsPerStep
) -> tuple[Recipe, float]:
    """The widest hurried run that has time to train its weights, and how many epochs that time holds.

    Each timing foretells the best width, which is timed in its turn. The tokens read for each weight fall
    as about the third power of the width, so a timing that is twice too long narrows it by only a fifth.
    """
    arguments = options.arguments

    def recipe_for(shape: Shape, epochs: float) -> Recipe:
        return choose_recipe(arguments, shape, measure_text(text, shape), epochs_in_time=epochs, hurried=True)

    shapes = _within_memory(_candidates(arguments, len(text.counts), text.n_tokens), text, options)
    recipe = recipe_for(min(shapes, key=lambda shape: abs(shape.hidden_size - _FIRST_TIMED)), epochs=0)
    for _ in range(_MOST_TIMINGS):
        timed = recipe
        timed_epochs = _timed_epochs(timed, options, seconds_per_step)
        shape, epochs = _widest_in_time(shapes, timed.shape, timed_epochs, text.n_tokens)
        recipe = recipe_for(shape, epochs)
        if (shape, recipe.step.n_lanes) == (timed.shape, timed.step.n_lanes):
            break
    require_room(recipe, options.n_threads)
    return recipe, epochs


def _widest_in_time(
    shapes: list[Shape], timed: Shape, timed_epochs: float, n_tokens: int
) -> tuple[Shape, float]:
    """The last shape that would read enough tokens, or else the first, and the epochs that it would read."""
    for shape in reversed(shapes):
        epochs = timed_epochs * (_n_weights(timed) / _n_weights(shape)) ** _TIME_EXPONENT
        if epochs * n_tokens >= _TOKENS_PER_WEIGHT * _n_weights(shape):
            break
    return shape, epochs


def _n_weights(shape: Shape) -> int:
    """The parameters but for the words' biases, which start out nearly right."""
    return shape.n_parameters - (shape.n_words if shape.word_bias else 0)


def _candidates(arguments: Arguments, n_words: int, n_tokens: int) -> list[Shape]:
    """The shapes that the arguments and the text allow, narrowest first."""
    usual = choose_shape(arguments, n_words, n_tokens)
    if arguments.hidden_size != "auto":
        return [usual]
    widest = round_width(
        float(np.interp(math.log10(n_tokens), list(_WIDEST), list(_WIDEST.values()), left=0))
    )
    widths = range(_NARROWEST, max(widest, usual.hidden_size) + 1, 16)
    return [shape_of_width(arguments, usual, width) for width in widths]


def _within_memory(shapes: list[Shape], text: TrainingText, options: FitOptions) -> list[Shape]:
    """Those that leave room to spare, and the first in any case."""
    size = measure_text(text, shapes[0])

    def is_too_large(shape: Shape) -> bool:
        recipe = choose_recipe(options.arguments, shape, size, epochs_in_time=math.inf, hurried=True)
        return not fits_in_memory(training_bytes(recipe, options.n_threads) / _MEMORY_SHARE)

    return shapes[: bisect.bisect_left(shapes, True, lo=1, key=is_too_large)]


def shape_of_width(arguments: Arguments, usual: Shape, width: int) -> Shape:
    """`usual` with this hidden size, and the other sizes that were left at "auto" to match."""
    if width == usual.hidden_size:
        return usual
    embedding = max(
        _NARROWEST_EMBEDDING, min(round_width(width / 2), usual.embedding_size), round_width(width / 3)
    )
    matching = {
        "embedding_size": embedding,
        "dedicated_words": max(usual.n_dedicated, min(_DEDICATED_PER_UNIT * width, usual.n_words // 3)),
        "word_bias": usual.word_bias or "auto",
    }
    chosen: dict[str, Any] = {
        name: value for name, value in matching.items() if getattr(arguments, name) == "auto"
    }
    return choose_shape(
        dataclasses.replace(arguments, hidden_size=width, **chosen), usual.n_words, n_tokens=1
    )
