"""The far tail where rare values carry the statistic, from moments alone.

Two 0/1 columns meet in a hypergeometric number of rows, whose tail is far heavier than its normal limit's.
Any other variable is taken for the 0/1 column that is as lopsided as it is. The model needs no rows, so
accumulators have it too. `benchmarks/far_tails.py` checks it by enumeration.
"""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern.kernels._nulls.spectrum import Spectrum

# Within this, a count that was worked out from sums of float32 is a whole number.
_WHOLE = 0.02
# Labels of two values give one dimension. This allows for rounding.
_ONE_DIMENSION = 1.001
# A column of mostly zeros has at most 4. In many more, a sparse direction can hide behind even norms.
_MOST_DIMENSIONS = 8
_NO_SKEWNESS = 1e-4
# Tails are summed over this many standard deviations, and as many counts again.
_TAIL_LENGTH = 12


def squared_skewness(n: Any, trace: Any, square: Any, diagonal_square: Any) -> Any:
    """Return the squared skewness of the 0/1 column whose rows' norms vary as much as a variable's do.

    In one dimension it is the kurtosis less 1. In several, the norms of smooth data vary too, and an
    allowance for that leaves normal data at 0.
    """
    unevenness = (n * diagonal_square - trace**2) / square
    return np.maximum(unevenness - 2 * (1 - square / trace**2), 0)


@dataclass(frozen=True)
class RareValues:
    n_rows: int
    squared_skewness: tuple[float, float]  # of x and of y
    dimensions: tuple[float, float]  # the effective numbers, (tr K)² / tr K²

    @classmethod
    def of_spectra(cls, x: Spectrum, y: Spectrum) -> RareValues:
        x_skewness, y_skewness = (
            float(squared_skewness(each.n_rows, each.trace, each.square, each.diagonal_square))
            for each in (x, y)
        )
        return cls(x.n_rows, (x_skewness, y_skewness), (x.trace**2 / x.square, y.trace**2 / y.square))

    @property
    def is_even(self) -> bool:
        """Say whether a variable is symmetric, which makes the tail no heavier than its limit."""
        return min(self.squared_skewness) < _NO_SKEWNESS

    @property
    def has_few_dimensions(self) -> bool:
        return max(self.dimensions) <= _MOST_DIMENSIONS

    def allowing_for_labels(self) -> RareValues:
        """Equally common labels have even norms, yet each is rare. Make the model at least as lopsided."""
        x, y = (
            max(skewness, (dimensions - 1) ** 2 / dimensions)
            for skewness, dimensions in zip(self.squared_skewness, self.dimensions, strict=True)
        )
        return replace(self, squared_skewness=(x, y))

    def exact_tail(self, ratio_to_mean: float) -> float | None:
        """Return the share of all permutations that reach a statistic, if both variables take two values."""
        if max(self.dimensions) > _ONE_DIMENSION:
            return None
        margins = self._margins()
        if min(margins) < 1 - _WHOLE or not all(map(_is_whole, margins)):
            return None
        overlap = _Overlap(self.n_rows, round(margins[0]), round(margins[1]))
        distance = math.sqrt(ratio_to_mean) * overlap.deviation
        above, below = overlap.mean + distance, overlap.mean - distance
        if not (_is_whole(above) or _is_whole(below)):
            return None
        above = math.ceil(above - _WHOLE)
        below = min(math.floor(below + _WHOLE), above - 1)
        return _probability(overlap.log_share_beyond(below, above))

    def tail(self, limit_pvalue: float, weights: Doubles, degrees: Doubles, excess: float) -> float:
        """Return the model's p-value, for a statistic whose limit is Σ weights·χ² and that exceeds its mean.

        Each of two readings overstates it somewhere, so the smaller counts: that the whole statistic is one
        0/1 pair's, or that one of its largest terms made all of the excess.
        """
        from scipy.special import ndtri

        overlap, largest = _Overlap(self.n_rows, *self._margins()), weights.max()
        as_one_term = overlap.log_tail(-float(ndtri(limit_pvalue / 2)))
        n_largest_terms = float(degrees @ (weights / largest) ** 2)
        by_one_term = math.log(n_largest_terms) + overlap.log_tail(math.sqrt(1 + excess / largest))
        return _probability(min(as_one_term, by_one_term))

    def _margins(self) -> tuple[float, float]:
        """Return the number of ones in each 0/1 column."""
        x, y = (2 / (skew + 4 + math.sqrt(skew * (skew + 4))) for skew in self.squared_skewness)
        return self.n_rows * x, self.n_rows * y


@dataclass(frozen=True)
class _Overlap:
    """The hypergeometric number of rows with a 1 in both columns. Counts need not be whole."""

    n_rows: int
    x_ones: float
    y_ones: float

    @property
    def mean(self) -> float:
        return self.x_ones * self.y_ones / self.n_rows

    @property
    def deviation(self) -> float:
        n = self.n_rows
        return math.sqrt(self.mean * (n - self.x_ones) * (n - self.y_ones) / (n * (n - 1)))

    def log_tail(self, z: float) -> float:
        """Return the log share that lies at least z standard deviations from the mean."""
        distance = z * self.deviation
        reachable = min(distance, min(self.x_ones, self.y_ones) - self.mean)
        if reachable <= 0:
            return 0.0
        # A variable can go further than its model. The log share is concave, so this overstates it there.
        return self.log_share_beyond(self.mean - reachable, self.mean + reachable) * distance / reachable

    def log_share_beyond(self, below: float, above: float) -> float:
        steps = np.arange(math.ceil(_TAIL_LENGTH * (self.deviation + 1)))
        counts = np.concatenate([below - steps, above + steps])
        counts = counts[(counts > -_WHOLE) & (counts < min(self.x_ones, self.y_ones) + _WHOLE)]
        ways = _log_choose(self.x_ones, counts) + _log_choose(self.n_rows - self.x_ones, self.y_ones - counts)
        return float(np.logaddexp.reduce(ways) - _log_choose(self.n_rows, self.y_ones))


def _log_choose(n: float, k: float | NDArray[Any]) -> Any:
    from scipy.special import gammaln

    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def _is_whole(count: float) -> bool:
    return abs(count - round(count)) < _WHOLE


def _probability(logarithm: float) -> float:
    return max(math.exp(min(logarithm, 0.0)), sys.float_info.min)
