"""One step of projection pursuit (Friedman and Stuetzle 1981).

A wave along a diagonal of many columns leaves only a faint trace in a quadratic fit. Gauss–Newton
steps turn that trace into the diagonal itself.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core

_DEGREE = 7  # that of the compiled curve
_REACH = 3.0  # standard deviations, beyond which the curve is flat
_MOST_STEPS = 5
# Any direction explains about one noise variance for each parameter.
_SIGNIFICANT_GAIN = 4.0


def pursue_index(coordinates: Doubles, target: Doubles, starts: Sequence[Doubles]) -> Doubles:
    """Fit target ≈ g(aᵀz). Return a, scaled by g's typical slope over the noise; zeros if g is flat."""
    n_rows, n_columns = coordinates.shape
    target = np.ascontiguousarray(target)
    curve = min((_Curve(coordinates, target, start) for start in starts), key=lambda curve: curve.error)
    for _ in range(_MOST_STEPS):
        step = _regress(coordinates * curve.slope[:, None], curve.residual)
        moved = _Curve(coordinates, target, curve.direction + step)
        settled = moved.error > curve.error * (1 - n_columns / n_rows)
        curve = min(curve, moved, key=lambda curve: curve.error)
        if settled:
            break
    noise = curve.error + 1e-6
    if n_rows * (target.var() - curve.error) < _SIGNIFICANT_GAIN * (n_columns + _DEGREE) * noise:
        return np.zeros(n_columns)
    return curve.direction * float(np.sqrt(np.square(curve.slope).mean() / noise))


class _Curve:
    """The best polynomial along one direction."""

    def __init__(self, coordinates: Doubles, target: Doubles, direction: Doubles) -> None:
        projection = coordinates @ direction
        centred = projection - projection.sum() / len(projection)
        deviation = math.sqrt(centred @ centred / len(centred)) + 1e-12
        self.direction: Doubles = direction / deviation
        index = projection * (1 / (deviation * _REACH))
        sums = core.conditional.curve_sums(index, target)
        fitted, slope = core.conditional.curve_at(index, _solve(sums[:, :-1], sums[:, -1]))
        self.residual = target - fitted
        self.error = float(self.residual @ self.residual) / len(target)
        self.slope = slope * (1 / _REACH)


def _regress(design: Doubles, target: Doubles) -> Doubles:
    return _solve(design.T @ design, design.T @ target)


def _solve(gram: Doubles, moments: Doubles) -> Doubles:
    ridge = 1e-9 * gram.trace() + 1e-12
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), moments)
