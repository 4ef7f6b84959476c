"""The distribution of a weighted sum of independent chi-square variables."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lightkern._pickling import part

_NEGLIGIBLE_WEIGHT = 1e-12
# Closer to the mean than this, the saddlepoint formula is 0/0 and its limit takes over.
_NEAR_THE_MEAN = 1e-3


def weighted_chi_square_tail(value: float, weights: ArrayLike, degrees: ArrayLike | None = None) -> float:
    """Return P(Σ wᵢ χ²(dᵢ) ≥ value), by Lugannani and Rice's saddlepoint approximation.

    Its error is relative, a few percent, however far out the value lies; a fit to moments has no
    such bound. Weights that are not positive are rounding noise, and are ignored.
    """
    w = np.asarray(weights, np.float64).ravel()
    d = (
        np.ones_like(w)
        if degrees is None
        else np.broadcast_to(np.asarray(degrees, np.float64).ravel(), w.shape)
    )
    largest = float(w.max(initial=0.0))
    if largest <= 0 or value <= largest * 1e-30:
        return 1.0
    kept = w > largest * _NEGLIGIBLE_WEIGHT
    w, d, value = w[kept] / largest, d[kept], min(value / largest, 1e100)
    if w.size == 1:
        from scipy.special import chdtrc

        tail = float(chdtrc(d[0], value))
    else:
        tail = _saddlepoint_tail(value, w, d)
    return min(max(tail, sys.float_info.min), 1.0)


def _saddlepoint_tail(value: float, w: NDArray[np.float64], d: NDArray[np.float64]) -> float:
    # Solve K'(t) = value for s = 1 − 2t, K being the cumulant generating function. 1/K' is concave
    # in s, so Newton's method climbs to the root from the bound that the largest weight gives.
    s = float(d[w.argmax()]) / value
    for _ in range(100):
        tilted = w / (1 - w + w * s)
        slope, curvature = float(d @ tilted), float(d @ tilted**2)
        step = (slope / value - 1) * slope / curvature
        if abs(step) <= 1e-14 * s:
            break
        s += step
    excess = (1 - s) * tilted
    root = math.copysign(
        math.sqrt(max(float(d @ (excess - np.log1p(np.maximum(excess, -1 + 1e-16)))), 0)),
        1 - s,
    )
    correction: float
    if abs(root) < _NEAR_THE_MEAN:
        correction = -8 * float(d @ w**3) / (2 * float(d @ w**2)) ** 1.5 / 6
    else:
        correction = 1 / ((1 - s) * math.sqrt(curvature / 2)) - 1 / root
    return math.erfc(root / math.sqrt(2)) / 2 + correction * math.exp(-root * root / 2) / math.sqrt(math.tau)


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
