"""How long a step of training takes on this machine."""

from __future__ import annotations

import time
import timeit
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lightkern.lightrnn._text.corpus import TokenStream
from lightkern.lightrnn._training.recipe import Recipe
from lightkern.lightrnn._training.run_state import RunState
from lightkern.lightrnn._weights import EMPTY, Network, Shape

_N_TIMED = 3  # the first is slowed by fresh memory, and any one may be by another program


def time_step(
    recipe: Recipe, ids: NDArray[np.int32], n_threads: int, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The seconds of the quickest of a few steps on `ids`, with a network that is then thrown away."""
    text = TokenStream(ids, counts=np.zeros(0, np.int64), fingerprint="")
    trial = RunState.begin(recipe, _stand_in(recipe.shape), text, n_threads)
    zero_rate = np.zeros(1, np.float32)
    return min(timeit.repeat(lambda: trial.take_steps(zero_rate), timer=clock, number=1, repeat=_N_TIMED))


def _stand_in(shape: Shape) -> Network:
    """A network that is as slow as a real one, and quick to make. The commonest words have the first ids."""
    table = np.full((shape.n_rows, shape.n_columns), EMPTY, np.int32)
    table[: shape.n_dedicated, 0] = np.arange(shape.n_dedicated)
    shared = np.arange(shape.n_dedicated, shape.n_words, dtype=np.int32)
    table[shape.n_dedicated :].reshape(-1)[: len(shared)] = shared
    return Network(shape, table, np.zeros(shape.n_parameters, np.float32))
