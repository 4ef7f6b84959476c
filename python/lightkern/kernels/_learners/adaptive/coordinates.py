"""The tables that the search starts from: what each number and label is worth before any is learned."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from lightkern.kernels._learners.adaptive.encoding import NumberReading, Reading
from lightkern.kernels._learners.adaptive.network import Coordinates

_LARGEST_SCORE = 3.0  # in standard deviations
_LABEL_COORDINATES = 3
_PRIOR_ROWS = 20.0  # a label with so many rows starts half as far from the middle as a common one


def first_coordinates(
    readings: list[Reading], positions: NDArray[np.float32], n_draws: int, rng: np.random.Generator
) -> list[Coordinates]:
    """Return several starts, which differ in the labels' random places."""
    draws: list[list[NDArray[np.float64]]] = [[] for _ in range(n_draws)]
    columns: list[int] = []
    for column, reading in enumerate(readings):
        counts = np.bincount(np.rint(positions[:, column]).astype(np.intp), minlength=reading.size)
        fixed = _of_numbers(reading, counts) if isinstance(reading, NumberReading) else None
        for tables in draws:
            tables += fixed or _of_labels(counts, rng)
        columns += [column] * (len(draws[0]) - len(columns))
    sizes = np.array([reading.size for reading in readings], np.int32)
    return [
        Coordinates(sizes, np.array(columns, np.int32), np.concatenate(tables, dtype=np.float32))
        for tables in draws
    ]


def _of_numbers(reading: NumberReading, counts: NDArray[np.intp]) -> list[NDArray[np.float64]]:
    """The mean of the clipped z-score, which keeps distances, and of the rank, which no outlier moves."""
    tables = []
    present = counts[1:]
    if len(reading.knots) > 1 and present.any():
        scores = _standardised(reading.in_own_units(reading.knots), present)
        ranks = _standardised(np.cumsum(present) - present / 2, present)
        blend = _standardised(np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE) + ranks, present)
        tables.append(np.r_[0, blend])
    if counts[0]:
        is_gap = np.arange(reading.size) == 0
        tables.append(2 * (is_gap - counts[0] / counts.sum()))
    return tables


def _of_labels(counts: NDArray[np.intp], rng: np.random.Generator) -> list[NDArray[np.float64]]:
    """Random places, along uncorrelated axes."""
    n_axes = min(int(np.count_nonzero(counts)) - 1, _LABEL_COORDINATES)
    trust = counts / (counts + _PRIOR_ROWS)
    places = rng.normal(size=(len(counts), n_axes)) * trust[:, None]
    places -= counts @ places / counts.sum()
    places[counts == 0] = 0
    axes = np.linalg.qr(places)[0].T
    size = counts @ trust / counts.sum()
    return [size * _standardised(axis, counts) for axis in axes]


def _standardised(values: NDArray[np.float64], counts: NDArray[np.intp]) -> NDArray[np.float64]:
    shares = counts / counts.sum()
    centred = values - shares @ values
    return np.asarray(centred / (np.sqrt(shares @ centred**2) or 1.0))
