"""StableNet's optimisation: features of each column alone, and the weights that decorrelate them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lightkern._checks import check_integer, check_number
from lightkern._native import core
from lightkern._pickling import part
from lightkern._resources import require_memory, resolve_threads
from lightkern.kernels._fourier.basis import FourierBasis

_BANDWIDTH = 0.6  # in radians for each σ
_BYTES_PER_ROW = 256  # L-BFGS's vectors
_DRIFT_COST = 0.1
_FLOOR = 1e-3
_WALL_STIFFNESS = 10.0


@part("decorrelation options")
@dataclass(frozen=True)
class DecorrelationOptions:
    n_components: int
    penalty: float
    min_effective_share: float
    max_iter: int
    n_threads: int | None

    def __post_init__(self) -> None:
        if check_integer("n_components", self.n_components, 2) % 2:
            raise ValueError(
                f"n_components counts cosines and sines, so it must be even, not {self.n_components}"
            )
        check_number("penalty", self.penalty, above=0, at_most=1e12)
        check_number("min_effective_share", self.min_effective_share, above=0, below=1)
        check_integer("max_iter", self.max_iter)
        resolve_threads(self.n_threads)


def draw_column_frequencies(
    n_columns: int, n_components: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Return frequencies under which feature a depends on column a % n_columns alone."""
    from scipy.special import ndtri

    require_memory(
        8 * 6 * (n_columns * int(n_components)) ** 2,
        f"decorrelating {n_columns:,} columns with n_components={n_components:,}",
        "use fewer columns or lower n_components",
    )
    # Each column gets one normal frequency from each quantile band, so a low one among them.
    count = n_components // 2
    levels = (np.arange(count)[:, None] + rng.uniform(0.25, 0.75, (count, n_columns))) / count
    return np.hstack([np.diag(_BANDWIDTH * band) for band in ndtri((1 + levels) / 2)])


@part("decorrelator history")
class History(NamedTuple):
    """What is kept of earlier rows."""

    n_rows: int
    moments: NDArray[np.float64]  # the weighted mean of aᵀa, for a = [features | 1]
    plain_mean: NDArray[np.float64]  # of the features, unweighted


class Problem:
    """The weights of some rows, beside earlier rows whose weights are settled."""

    def __init__(
        self,
        x: NDArray[np.float64],
        frequencies: NDArray[np.float64],
        centre: NDArray[np.float64],
        scale: NDArray[np.float64],
        settings: DecorrelationOptions,
        history: History | None = None,
    ) -> None:
        require_memory(_BYTES_PER_ROW * len(x), f"the weights of {len(x):,} rows", "weight them in batches")
        n_angles = frequencies.shape[1]
        basis = FourierBasis(
            frequencies, np.zeros(n_angles), centre, np.where(scale > 0, scale, 1), 2 * n_angles
        )
        self._rows, self._settings = basis.rows(x), settings
        self._n_rows, self._n_columns = x.shape
        width = basis.n_components
        history = history or History(0, np.zeros((width + 1, width + 1)), np.zeros(width))
        self._n_all = len(x) + history.n_rows
        earlier = history.n_rows / self._n_all
        self._earlier_moments = earlier * history.moments
        own = core.learners.weighted_gram(
            self._rows,
            np.zeros(width),
            np.empty((len(x), 0)),
            np.full(len(x), 1 / self._n_all),
            resolve_threads(settings.n_threads),
        )
        self._plain_mean = earlier * history.plain_mean + own[width, :width]
        self._largest_variance = 1 / settings.min_effective_share - 1
        self._at_uniform = self.dependence(np.ones(len(x)))[0]

    def dependence(
        self, weights: NDArray[np.float64]
    ) -> tuple[float, NDArray[np.float64], NDArray[np.float64]]:
        """Return the dependence, its gradient times the number of all rows, and the moments."""
        moments = self._earlier_moments.copy()
        # Independent columns show about this much dependence by chance, and fitting it only adds noise.
        threshold = 1 / math.sqrt(self._n_all)
        value, gradient = core.learners.weighted_dependence(
            self._rows,
            self._n_columns,
            threshold,
            _DRIFT_COST,
            self._plain_mean,
            weights / self._n_all,
            moments,
            resolve_threads(self._settings.n_threads),
        )
        return value, gradient, moments

    def history(self, weights: NDArray[np.float64], most_rows: int) -> History:
        return History(min(self._n_all, most_rows), self.dependence(weights)[2], self._plain_mean)

    def objective(self, roots: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        """Return the objective times the number of all rows, and its gradient by the roots."""
        weights = _weights(roots)
        value, gradient, _ = self.dependence(weights)
        variance = float(np.var(weights))  # n / (effective sample size) − 1
        excess = max(0.0, variance / self._largest_variance - 1)
        wall = _WALL_STIFFNESS * self._at_uniform
        value = self._n_all * value + self._n_rows * (self._settings.penalty * variance + wall * excess**2)
        gradient += 2 * (self._settings.penalty + 2 * wall * excess / self._largest_variance) * weights
        return value, 2 * roots / np.mean(roots**2 + _FLOOR) * (gradient - np.mean(weights * gradient))

    def solve(self) -> NDArray[np.float64]:
        from scipy.optimize import minimize

        if self._at_uniform == 0 or self._n_rows == 1:
            return np.ones(self._n_rows)
        options = {"maxiter": self._settings.max_iter, "ftol": 1e-7, "gtol": 0, "maxcor": 5}
        found = minimize(self.objective, np.ones(self._n_rows), jac=True, method="L-BFGS-B", options=options)
        weights = _weights(found.x)
        # The wall is soft, so the limit on the variance is made exact by a step toward equal weights.
        overshoot = float(np.var(weights)) / self._largest_variance * (1 + 1e-9)
        return weights if overshoot <= 1 else 1 + (weights - 1) / math.sqrt(overshoot)


def _weights(roots: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return n·softmax(θ) at θ = log(root² + floor).

    In θ itself the objective goes flat as a weight nears zero, and L-BFGS crawls.
    """
    weights = roots**2 + _FLOOR
    return weights / float(weights.mean())
