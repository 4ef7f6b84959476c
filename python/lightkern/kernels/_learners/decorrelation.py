"""Sample weights under which columns are independent (StableNet; Zhang et al. 2021)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import RandomSeed, float_matrix, make_generator
from lightkern._checks import check_integer
from lightkern._pickling import part, public
from lightkern.kernels._learners.decorrelation_solver import (
    DecorrelationOptions,
    History,
    Problem,
    draw_column_frequencies,
)
from lightkern.kernels._samples.scaling import scaling_by_nonzero_deviations


def decorrelation_weights(
    X: object,
    *,
    n_components: int = 4,
    penalty: float = 0.01,
    min_effective_share: float = 0.3,
    max_iter: int = 100,
    random_state: RandomSeed = 0,
    n_threads: int | None = None,
) -> NDArray[np.float64]:
    """Return positive row weights, with mean 1, that weaken the dependence between X's columns.

    A model fitted with them leans less on columns that only stand in for the true causes.

    Parameters
    ----------
    X : array-like of numbers, rows × columns
        The columns' units do not matter.
    n_components : int
        Fourier features for each column; even. More see finer dependence, at quadratic cost.
    penalty : float
        The price of the weights' variance. A higher one gives flatter weights.
    min_effective_share : float
        The effective sample size, (Σw)²/Σw², stays at or above this share of the rows.
    max_iter : int
        The most L-BFGS steps.
    random_state : int, Generator, RandomState or None
    n_threads : int or None

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> x = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 2000)
    >>> covariance = np.cov(x.T, aweights=lk.decorrelation_weights(x))
    >>> bool(covariance[0, 1] < 0.3 * np.sqrt(covariance[0, 0] * covariance[1, 1]))
    True
    """
    settings = DecorrelationOptions(n_components, penalty, min_effective_share, max_iter, n_threads)
    rng = make_generator(random_state)
    x = float_matrix("X", X)
    frequencies = draw_column_frequencies(x.shape[1], settings.n_components, rng)
    return Problem(x, frequencies, *scaling_by_nonzero_deviations(x, rng), settings).solve()


@part("decorrelator memory")
class _Memory(NamedTuple):
    frequencies: NDArray[np.float64]
    centre: NDArray[np.float64]
    scale: NDArray[np.float64]
    history: History | None


@public
class OnlineDecorrelator:
    """`decorrelation_weights` for mini-batches, such as a network's features during training.

    It keeps a moving average of earlier batches' weighted features, and solves for each batch's
    weights beside it. Batches may differ in length. It pickles.

    Parameters
    ----------
    memory_rows : int
        How many earlier rows the moving average stands for.
    n_components, penalty, min_effective_share, max_iter, random_state, n_threads
        As in `decorrelation_weights`, for each batch.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> decorrelator = lk.OnlineDecorrelator()
    >>> for batch in np.random.default_rng(0).normal(size=(5, 64, 3)):
    ...     weights = decorrelator.update(batch)
    >>> weights.shape, round(float(weights.mean()), 6)
    ((64,), 1.0)
    """

    def __init__(
        self,
        *,
        memory_rows: int = 2048,
        n_components: int = 4,
        penalty: float = 0.01,
        min_effective_share: float = 0.3,
        max_iter: int = 10,
        random_state: RandomSeed = 0,
        n_threads: int | None = None,
    ) -> None:
        self._settings = DecorrelationOptions(n_components, penalty, min_effective_share, max_iter, n_threads)
        self._capacity = check_integer("memory_rows", memory_rows, 0)
        self._rng = make_generator(random_state)
        self._memory: _Memory | None = None

    def update(self, batch: object) -> NDArray[np.float64]:
        """Return this batch's weights, positive and with mean 1, and remember the batch."""
        x = float_matrix("batch", batch)
        if self._memory is None:
            frequencies = draw_column_frequencies(x.shape[1], self._settings.n_components, self._rng)
            past = _Memory(frequencies, np.zeros(x.shape[1]), np.zeros(x.shape[1]), None)
        else:
            past = self._memory
        if x.shape[1] != len(past.centre):
            raise ValueError(f"batch has {x.shape[1]} columns, but earlier batches had {len(past.centre)}")

        # A network's features drift, so their centres and scales are moving averages too.
        n_earlier = past.history.n_rows if past.history else 0
        share = len(x) / (len(x) + n_earlier)
        centre, scale = scaling_by_nonzero_deviations(x, self._rng)
        moved = 2 * np.minimum(np.abs(centre / 2 - past.centre / 2), 1e307)  # halved, so that none overflows
        scale = np.where(scale > 0, scale, moved if n_earlier else 0)
        centre = (1 - share) * past.centre + share * centre
        scale = np.where(
            (scale > 0) & (past.scale > 0),
            (1 - share) * past.scale + share * scale,
            np.maximum(scale, past.scale),
        )

        problem = Problem(x, past.frequencies, centre, scale, self._settings, past.history)
        weights = problem.solve()
        self._memory = _Memory(past.frequencies, centre, scale, problem.history(weights, self._capacity))
        return weights
