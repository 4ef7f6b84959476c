"""Centres and scales that one wild value cannot move."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern.kernels._sample import Sample

RANDOM_ROWS = 500
_RARE_ROWS = 5
_LARGEST_TYPICAL = 1e306
# Makes the median absolute deviation of normal data equal its standard deviation.
_NORMAL_CONSISTENCY = 1.4826


def representative_rows(samples: Sequence[Sample], seed: int) -> Doubles:
    """Return up to RANDOM_ROWS random rows of the pooled samples, then rows with rare values.

    A column is constant in the result only if it is constant in the samples.
    """
    starts = np.cumsum([0, *(sample.n_rows for sample in samples)])
    if starts[-1] <= RANDOM_ROWS:
        return np.concatenate([sample.dense(dtype=np.float64) for sample in samples])
    chosen = np.sort(np.random.default_rng(seed).choice(starts[-1], RANDOM_ROWS, replace=False))
    parts = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
    drawn = [sample.take(rows - start) for sample, rows, start in zip(samples, parts, starts, strict=False)]
    rare = [
        sample.take(rows)
        for field in ("numbers", "codes")
        for sample, rows in _rare_rows(samples, field, np.concatenate([getattr(s, field) for s in drawn]))
    ]
    return np.concatenate([sample.dense(dtype=np.float64) for sample in drawn + rare])


def _rare_rows(
    samples: Sequence[Sample], field: str, drawn: NDArray[Any]
) -> list[tuple[Sample, NDArray[np.intp]]]:
    """Find a few rows that differ, for each column in which the drawn rows are all alike."""
    wanted = np.where((drawn == drawn[0]).all(axis=0), _RARE_ROWS, 0)
    found = []
    for sample in samples:
        for rows in sample.chunks():
            columns = np.flatnonzero(wanted > 0)
            if columns.size == 0:
                break
            differs = getattr(sample, field)[rows][:, columns] != drawn[0, columns]
            for place in np.flatnonzero(differs.any(axis=0)):
                differing = np.flatnonzero(differs[:, place])[: wanted[columns[place]]]
                wanted[columns[place]] -= differing.size
                found.append((sample, rows.start + differing))
    return found


@np.errstate(over="ignore")
def scaling_of_rows(rows: Doubles, n_numeric: int) -> tuple[Doubles, Doubles]:
    """Return each numeric column's median and robust scale. One-hot columns stay as they are."""
    centre, scale = np.zeros(rows.shape[1]), np.ones(rows.shape[1])
    columns = np.ascontiguousarray(rows[:, :n_numeric].T)
    centre[:n_numeric] = _medians(columns)
    deviations = np.abs(columns - centre[:n_numeric, None])
    scale[:n_numeric] = _NORMAL_CONSISTENCY * _medians(deviations)
    for column in np.flatnonzero(scale == 0):
        # Most values are tied. Half the typical step away from them is the standard deviation of
        # a fair coin, and unlike a standard deviation it ignores a wild value.
        steps = deviations[column][deviations[column] > 0]
        scale[column] = np.median(steps) / 2 if steps.size else 1.0
    return centre, scale


def require_representable(name: str, centre: Doubles, scale: Doubles) -> None:
    """Refuse a column whose typical values cannot be subtracted and divided in float64."""
    if max(np.abs(centre).max(), scale.max()) > _LARGEST_TYPICAL or scale.min() < 1 / _LARGEST_TYPICAL:
        raise ValueError(
            f"{name} has a column whose typical values are above {_LARGEST_TYPICAL:g}, "
            f"or differ by less than {1 / _LARGEST_TYPICAL:g}; rescale it"
        )


def _medians(columns: Doubles) -> Doubles:
    ordered = np.sort(columns, axis=1)
    n = columns.shape[1]
    return ordered[:, (n - 1) // 2] / 2 + ordered[:, n // 2] / 2


def rescaled(rows: NDArray[Any], centre: Doubles, scale: Doubles) -> Doubles:
    """Return (rows − centre) / scale in float64, with wild values capped short of overflow."""
    with np.errstate(over="ignore"):
        return np.asarray(np.clip((rows - centre) / scale, -1e150, 1e150))
