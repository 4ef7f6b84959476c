"""Plans a run. Given a time limit, it times a few steps, and sizes the network to be best when time is up."""

from __future__ import annotations

import math
from collections.abc import Callable

from lightkern._native import core
from lightkern.lightrnn._text.training_text import TrainingText
from lightkern.lightrnn._training.options import FitOptions
from lightkern.lightrnn._training.recipe import (
    Recipe,
    choose_recipe,
    choose_shape,
    measure_text,
    require_room,
)
from lightkern.lightrnn._weights import Shape

SecondsPerStep = Callable[[Recipe], float]


def plan_training(text: TrainingText, options: FitOptions, seconds_per_step: SecondsPerStep) -> Recipe:
    """The recipe for a new model. `seconds_per_step` is called a few times, if there is a time limit."""
    shape = choose_shape(options.arguments, len(text.counts), text.n_tokens)
    size = measure_text(text, shape)
    return _plan(
        lambda epochs: choose_recipe(options.arguments, shape, size, epochs_in_time=epochs),
        options,
        seconds_per_step,
    )


def plan_fine_tuning(
    shape: Shape,
    size: core.lightrnn.TextSize,
    options: FitOptions,
    seconds_per_step: SecondsPerStep,
    *,
    validated: bool,
) -> Recipe:
    """The recipe for training a network of this shape on."""

    def recipe_for(epochs_in_time: float | None) -> Recipe:
        return choose_recipe(
            options.arguments,
            shape,
            size,
            fine_tuning=True,
            validated=validated,
            epochs_in_time=epochs_in_time,
        )

    return _plan(recipe_for, options, seconds_per_step)


def _plan(
    recipe_for: Callable[[float | None], Recipe], options: FitOptions, seconds_per_step: SecondsPerStep
) -> Recipe:
    """Dropout suits the number of epochs, and only timing the network tells how many there will be."""
    recipe = recipe_for(None if options.max_minutes is None else math.inf)
    require_room(recipe, options.n_threads)
    if options.max_minutes is None:
        return recipe
    return recipe_for(options.max_seconds / (recipe.steps_per_epoch * seconds_per_step(recipe)))
