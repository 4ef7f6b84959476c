"""Ties: values that differ only by rounding.

A robust scale or a median distance takes whatever difference is typical as its unit. Where most values
are meant to be equal, that would be the rounding error, and a kernel would then magnify it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from lightkern._arrays import Doubles
from lightkern._native import core

SINGLE_EPSILON, DOUBLE_EPSILON = float(np.finfo(np.float32).eps), float(np.finfo(np.float64).eps)
# A few operations err by up to this many epsilons.
_ROUNDINGS = 4
# float64 has digits to spare, so its ties also cover long sums, and text with 15 digits.
_LEAST_TOLERANCE = 32 * DOUBLE_EPSILON
# All ties are this near, relative to their size, and few other values are.
_NEAR = 2 * _ROUNDINGS * SINGLE_EPSILON


def epsilon_of(dtype: DTypeLike) -> float:
    """Return the relative precision of values that came in this dtype, once they are float64."""
    return SINGLE_EPSILON if np.dtype(dtype).type is np.float32 else DOUBLE_EPSILON


@np.errstate(over="ignore", invalid="ignore")
def are_tied(a: ArrayLike, b: ArrayLike, epsilon: ArrayLike) -> NDArray[np.bool_]:
    """Say, element by element, whether values of that relative precision differ by rounding at most."""
    a, b, epsilon = (np.asarray(values, np.float64) for values in (a, b, epsilon))
    size = np.maximum(np.abs(a), np.abs(b))
    tolerance = np.maximum(_ROUNDINGS * epsilon, _LEAST_TOLERANCE)
    are_close = np.abs(a - b) / tolerance < size
    # Counts, codes and timestamps are not rounded, as long as the dtype holds every whole number.
    are_exact = _is_whole(a) & _is_whole(b) & (size <= 2 / epsilon)
    return np.asarray((a == b) | (are_close & ~are_exact) | _is_single_copy(a, b) | _is_single_copy(b, a))


def _is_whole(values: Doubles) -> NDArray[np.bool_]:
    return np.asarray(values == np.rint(values))


def _is_single_copy(copy: Doubles, original: Doubles) -> NDArray[np.bool_]:
    """Recognise a value that has been through float32, though its dtype no longer says so."""
    is_round_anyway = _is_whole(copy) | (copy == copy.astype(np.float16))
    return np.asarray((copy == original.astype(np.float32)) & ~is_round_anyway)


def merge_ties(rows: Doubles, epsilon: ArrayLike) -> Doubles:
    """Make each column's tied values equal. `epsilon` is one number, or one for each column."""
    suspects = core.features.columns_with_near_values(sorted_columns(rows), _NEAR)
    if not suspects:
        return rows
    merged, epsilons = rows.copy(), np.broadcast_to(epsilon, rows.shape[1])
    for column in _columns_with_ties(rows, np.array(suspects), epsilons):
        levels, codes = np.unique(rows[:, column], return_inverse=True)
        merged[:, column] = merge_tied_levels(levels, epsilons[column])[codes]
    return merged


def sorted_columns(rows: Doubles) -> Doubles:
    """Return a row for each column, in rising order."""
    ordered = np.array(rows.T, order="C")
    ordered.sort(axis=1)
    return ordered


@np.errstate(over="ignore", invalid="ignore")
def _columns_with_ties(rows: Doubles, suspects: NDArray[np.intp], epsilons: NDArray[Any]) -> NDArray[np.intp]:
    ordered = sorted_columns(rows[:, suspects])
    lower, upper = ordered[:, :-1], ordered[:, 1:]
    gaps = upper - lower
    found, places = np.nonzero((gaps > 0) & (gaps <= _NEAR * np.abs(upper)))
    columns = suspects[found]
    return np.unique(columns[are_tied(lower[found, places], upper[found, places], epsilons[columns])])


def merge_tied_levels(levels: Doubles, epsilon: float) -> Doubles:
    """Replace each of the sorted distinct values by the first of its run of ties.

    A run whose ends are not tied is finely spaced data, not rounding, and stays as it is.
    """
    starts_run = np.concatenate([[True], ~are_tied(levels[:-1], levels[1:], epsilon)])
    ends_run = np.roll(starts_run, -1)
    run = np.cumsum(starts_run) - 1
    first, last = levels[starts_run], levels[ends_run]
    return np.where(are_tied(first, last, epsilon)[run], first[run], levels)
