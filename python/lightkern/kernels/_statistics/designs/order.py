"""The default check that rows taken as independent do not look like a series."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern.kernels._nulls.dependent.row_order import SORTED, UNORDERED, RowOrder, order_matters
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.strata import Strata
from lightkern.kernels._statistics.fitted_kernel import FittedKernel

_N_RUNS, _LONGEST_RUN, _SHORTEST_RUN = 4, 256, 32
# Wide variables get shorter runs: each of their rows costs more, and tells more.
_MOST_FEATURE_VALUES = 1 << 17
# Sorting by a column puts all that depends on it in order, but hardly within this few rows.
_ROWS_OF_LIKE_VALUE = 16


@dataclass(frozen=True, eq=False)
class OrderCheck:
    """A few runs of consecutive rows, and the segments of them within which order counts."""

    rows: NDArray[np.intp]
    strata: Strata
    segments: Strata

    @classmethod
    def of(cls, samples: Sequence[Sample], strata: Strata, width: int) -> OrderCheck:
        n_rows = samples[0].n_rows
        length = min(max(_MOST_FEATURE_VALUES // (_N_RUNS * width), _SHORTEST_RUN), _LONGEST_RUN)
        rows = np.arange(min(n_rows, _N_RUNS * length))
        if len(rows) < n_rows:
            rows += rows // length * ((n_rows - len(rows)) // (_N_RUNS - 1))
            strata = Strata(np.unique(np.searchsorted(rows, strata.starts)))
        for sample in samples:
            columns = _columns(sample, rows)
            is_sorted = _find_sorted(columns, strata)
            if is_sorted.any():
                return cls(rows, strata, _segments_of_like_value(columns[:, is_sorted.argmax()], strata))
        return cls(rows, strata, strata)

    def is_sorted(self, sample: Sample) -> bool:
        has_sorted_column = self.segments is not self.strata
        return has_sorted_column and bool(_find_sorted(_columns(sample, self.rows), self.strata).all())

    def order_of(self, sample: Sample, kernel: FittedKernel) -> RowOrder:
        if self.is_sorted(sample):
            return SORTED
        if kernel.is_constant:
            return UNORDERED
        features = kernel.basis.transform(sample.dense(self.rows, np.float64), 1)
        return RowOrder.of_features(features, self.segments)

    def order_of_stored(self, sample: Sample, features: Doubles, present: NDArray[np.bool_]) -> RowOrder:
        """Take the features of those of the sample's rows that are present."""
        if self.is_sorted(sample):
            return SORTED
        complete = present[self.rows]
        if not complete.any():
            return UNORDERED
        places = np.cumsum(present)[self.rows[complete]] - 1
        return RowOrder.of_features(features[places], self.segments.keeping(complete))


def order_matters_to_hsic(samples: Sequence[Sample], kernels: Sequence[FittedKernel], strata: Strata) -> bool:
    check = OrderCheck.of(samples, strata, max(kernel.width for kernel in kernels))
    x = check.order_of(samples[0], kernels[0])
    return x.is_ordered and order_matters(x, check.order_of(samples[1], kernels[1]))


def order_matters_to_mmd(samples: Sequence[Sample], kernel: FittedKernel, paired: bool) -> bool:
    if paired:
        # What the rows of a pair share cancels, in whatever order it comes.
        check = OrderCheck.of(samples, Strata.single(samples[0].n_rows), kernel.width)
        if all(check.is_sorted(sample) for sample in samples):
            return False
        x, y = (kernel.basis.transform(sample.dense(check.rows, np.float64), 1) for sample in samples)
        return RowOrder.of_features(x - y, check.segments).matters_to_a_mean
    return any(
        OrderCheck.of([sample], Strata.single(sample.n_rows), kernel.width)
        .order_of(sample, kernel)
        .matters_to_a_mean
        for sample in samples
    )


def _columns(sample: Sample, rows: NDArray[np.intp]) -> NDArray[np.float64]:
    parts = (sample.numbers[rows], sample.codes[rows]) if sample.levels else (sample.numbers[rows],)
    return np.concatenate(parts, axis=1, dtype=np.float64)


def _find_sorted(columns: NDArray[np.float64], strata: Strata) -> NDArray[np.bool_]:
    """Mark the columns that only rise, or only fall, within the strata."""
    rises, falls = columns[1:] > columns[:-1], columns[1:] < columns[:-1]
    if len(strata) > 1:
        between_strata = strata.starts[1:-1] - 1
        rises[between_strata] = falls[between_strata] = False
    return np.asarray(rises.any(axis=0) != falls.any(axis=0))


def _segments_of_like_value(sorted_column: NDArray[np.float64], strata: Strata) -> Strata:
    changes = 1 + np.flatnonzero(sorted_column[1:] != sorted_column[:-1])
    if len(changes) * _ROWS_OF_LIKE_VALUE > len(sorted_column):
        changes = np.arange(0, len(sorted_column), _ROWS_OF_LIKE_VALUE)
    return Strata(np.union1d(strata.starts, changes))
