"""Centres and scales that one wild value cannot move.

Both scales are the standard deviation on normal data. They differ on tied data:

- `scaling_of_rows` takes the median deviation, zeros included, as the tests' kernels need a 0/1 column
  to weigh about as much as a normal one.
- `scaling_by_nonzero_deviations` leaves the zeros out, and gives a constant column the scale 0.

The conditional test has sorted its columns already, and reads their scale off the quartiles.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.ties import (
    DOUBLE_EPSILON,
    SINGLE_EPSILON,
    are_tied,
    merge_ties,
    sorted_columns,
)

RANDOM_ROWS = 500
_RARE_ROWS = 5
_LARGEST_TYPICAL = 1e306
# Makes the median absolute deviation of normal data equal its standard deviation.
_NORMAL_CONSISTENCY = 1.4826
_DEVIATION_ROWS = 4096
# A constant column's scale is at least this many times its rounding error, which then counts for nothing.
_ROUNDING_MARGIN = 1e4


def pooled_epsilons(samples: Sequence[Sample]) -> Doubles:
    """Return each column's coarsest precision in samples of the same columns."""
    return functools.reduce(np.maximum, (sample.epsilons for sample in samples))


def representative_rows(samples: Sequence[Sample], seed: int) -> Doubles:
    """Return up to RANDOM_ROWS random rows of the pooled samples, then rows with rare values.

    Values that differ by rounding come back equal. A column is constant in the result only if it is
    constant in the samples, but for rounding.
    """
    starts = list(itertools.accumulate((sample.n_rows for sample in samples), initial=0))
    n_rows, epsilons = starts[-1], pooled_epsilons(samples)
    if n_rows <= RANDOM_ROWS:
        return merge_ties(_stacked(samples), epsilons)
    chosen = np.sort(np.random.default_rng(seed).choice(n_rows, RANDOM_ROWS, replace=False))
    chosen_by_sample = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
    drawn = [
        sample.take(rows - start)
        for sample, rows, start in zip(samples, chosen_by_sample, starts[:-1], strict=True)
    ]
    numbers, codes = [sample.numbers for sample in samples], [sample.codes for sample in samples]
    rare = _rare_rows(samples, numbers, np.concatenate([each.numbers for each in drawn]), epsilons)
    rare += _rare_rows(samples, codes, np.concatenate([each.codes for each in drawn]), epsilons)
    return merge_ties(_stacked(drawn + rare), epsilons)


def _stacked(samples: Sequence[Sample]) -> Doubles:
    return np.concatenate([sample.dense(dtype=np.float64) for sample in samples])


def _rare_rows(
    samples: Sequence[Sample], values: Sequence[NDArray[Any]], drawn: NDArray[Any], epsilons: Doubles
) -> list[Sample]:
    """Find a few rows that differ, for each column of the samples' values in which the drawn are alike."""
    if drawn.size == 0:
        return []
    usual, epsilons = drawn[0], epsilons[: drawn.shape[1]]
    n_wanted = np.where(are_tied(drawn.min(axis=0), drawn.max(axis=0), epsilons), _RARE_ROWS, 0)
    found = []
    for sample, sample_values in zip(samples, values, strict=True):
        for rows in sample.chunks():
            columns = np.flatnonzero(n_wanted > 0)
            if columns.size == 0:
                break
            chunk = sample_values[rows][:, columns]
            for place in np.flatnonzero((chunk != usual[columns]).any(axis=0)):
                column = columns[place]
                differs = ~are_tied(chunk[:, place], usual[column], epsilons[column])
                differing = np.flatnonzero(differs)[: n_wanted[column]]
                n_wanted[column] -= differing.size
                found.append(sample.take(rows.start + differing))
    return found


@np.errstate(over="ignore")
def scaling_of_rows(
    rows: Doubles, n_numeric: int, epsilons: ArrayLike = DOUBLE_EPSILON
) -> tuple[Doubles, Doubles]:
    """Return each numeric column's median and robust scale. One-hot columns stay as they are."""
    centre, scale = np.zeros(rows.shape[1]), np.ones(rows.shape[1])
    columns = sorted_columns(rows[:, :n_numeric])
    centre[:n_numeric], deviations = core.features.median_deviations(columns)
    scale[:n_numeric] = _NORMAL_CONSISTENCY * deviations
    rounding = np.abs(centre) * epsilons
    for column in (scale == 0).nonzero()[0]:
        # Most values are tied. Half the typical step away from them is the standard deviation of
        # a fair coin, and unlike a standard deviation it ignores a wild value.
        steps = np.abs(columns[column] - centre[column])
        steps = steps[steps > 0]
        scale[column] = np.median(steps) / 2 if steps.size else max(1.0, _ROUNDING_MARGIN * rounding[column])
    return centre, scale


def scaling_by_nonzero_deviations(x: NDArray[Any], rng: np.random.Generator) -> tuple[Doubles, Doubles]:
    """Return each column's median, and a scale from its median non-zero deviation; 0 if it is constant."""
    sample = x if len(x) <= _DEVIATION_ROWS else x[rng.choice(len(x), _DEVIATION_ROWS, replace=False)]
    sample = merge_ties(sample, _evident_epsilons(sample))
    centre = np.sort(sample, axis=0)[len(sample) // 2]
    half_deviations = np.sort(np.abs(sample / 2 - centre / 2), axis=0)  # halved, so that none overflows
    n_zeros = np.count_nonzero(half_deviations == 0, axis=0)
    middle_of_the_rest = (n_zeros + len(sample) - 1) // 2
    typical = half_deviations[middle_of_the_rest, np.arange(x.shape[1])]
    return centre, 2 * _NORMAL_CONSISTENCY * np.minimum(typical, 1e307)


@np.errstate(over="ignore")
def _evident_epsilons(rows: Doubles) -> Doubles:
    """Return float32's precision for the columns that hold nothing but float32 values."""
    return np.where((rows == rows.astype(np.float32)).all(axis=0), SINGLE_EPSILON, DOUBLE_EPSILON)


def require_representable(name: str, centre: Doubles, scale: Doubles) -> None:
    """Refuse a column whose typical values cannot be subtracted and divided in float64."""
    if max(np.abs(centre).max(), scale.max()) > _LARGEST_TYPICAL or scale.min() < 1 / _LARGEST_TYPICAL:
        raise ValueError(
            f"{name} has a column whose typical values are above {_LARGEST_TYPICAL:g}, "
            f"or differ by less than {1 / _LARGEST_TYPICAL:g}; rescale it"
        )


def rescaled(rows: NDArray[Any], centre: Doubles, scale: Doubles) -> Doubles:
    """Return (rows − centre) / scale in float64, with wild values capped short of overflow."""
    with np.errstate(over="ignore"):
        return np.asarray(np.maximum(np.minimum((rows - centre) / scale, 1e150), -1e150))
