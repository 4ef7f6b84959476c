"""The arrays that a native trainer keeps from step to step, beside the table and the weights."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._native import core
from lightkern.lightrnn._training.recipe import Recipe

Arrays = dict[str, NDArray[Any]]


def new_trainer_arrays(recipe: Recipe) -> Arrays:
    """The optimiser's state and the place of each lane in the text, before the first step."""
    shape, n_lanes = recipe.shape, recipe.step.n_lanes
    arrays: Arrays = {
        "first_moment": np.zeros(shape.n_parameters, np.float32),
        "second_moment": np.zeros(shape.n_parameters, np.float32),
        "lanes": np.zeros((n_lanes, 4), np.int64),
        "states": np.zeros((n_lanes, shape.n_layers * 2 * shape.hidden_size), np.float32),
        "counters": np.zeros(2, np.int64),  # steps taken, and segments dealt
    }
    if size := core.lightrnn.eigenbases_size(shape, recipe.step.widest_rotated):
        arrays["eigenbases"] = np.zeros(size, np.float32)
    return arrays
