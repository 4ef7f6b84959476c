"""The distribution of a weighted sum of independent chi-square variables."""

from __future__ import annotations

import sys
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lightkern._native import core
from lightkern._pickling import part

_NEGLIGIBLE_WEIGHT = 1e-12


def weighted_chi_square_tail(value: float, weights: ArrayLike, degrees: ArrayLike | None = None) -> float:
    """Return P(Σ wᵢ χ²(dᵢ) ≥ value), by Lugannani and Rice's saddlepoint approximation.

    Its error is relative, a few percent, however far out the value lies; a fit to moments has no
    such bound. Weights that are not positive are rounding noise, and are ignored.
    """
    w = np.asarray(weights, np.float64).ravel()
    d = np.ones(len(w)) if degrees is None else np.full(len(w), np.ravel(degrees), np.float64)
    largest = float(w.max(initial=0.0))
    if largest <= 0 or value <= largest * 1e-30:
        return 1.0
    kept = w > largest * _NEGLIGIBLE_WEIGHT
    w, d, value = w[kept] / largest, d[kept], min(value / largest, 1e100)
    if w.size == 1:
        from scipy.special import chdtrc

        tail = float(chdtrc(d[0], value))
    else:
        tail = core.statistics.saddlepoint_tail(value, w, d)
    return min(max(tail, sys.float_info.min), 1.0)


@part("chi-square null")
@dataclass(frozen=True, eq=False)
class ChiSquareNull:
    """The distribution of offset + Σ weightsᵢ χ²(degreesᵢ); the degrees default to 1."""

    weights: NDArray[np.float64]
    degrees: NDArray[np.float64] | None = None
    offset: float = 0.0

    @property
    def mean(self) -> float:
        return self.offset + float(
            self.weights.sum() if self.degrees is None else self.weights @ self.degrees
        )

    def tail(self, value: float) -> float:
        return weighted_chi_square_tail(value - self.offset, self.weights, self.degrees)

    def scaled(self, factor: float) -> ChiSquareNull:
        return ChiSquareNull(self.weights * factor, self.degrees, self.offset * factor)

    def sample(self, size: int, rng: np.random.Generator) -> NDArray[np.float64]:
        degrees = np.ones_like(self.weights) if self.degrees is None else self.degrees
        draws = np.full(size, self.offset)
        for weight, degree in zip(self.weights, degrees, strict=True):
            draws += max(weight, 0.0) * rng.chisquare(degree, size)
        return draws
