"""Single columns whose features are computed once, and compared with many others."""

from __future__ import annotations

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lightkern.kernels._nulls.comparison import CONSTANT, Comparison
from lightkern.kernels._nulls.method import NullMethod
from lightkern.kernels._nulls.verdict import Verdict
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.strata import Strata
from lightkern.kernels._statistics.comparisons.stored import compare_stored
from lightkern.kernels._statistics.fitted_kernel import (
    FittedKernel,
    KernelOptions,
    fit_kernels,
    pair_bandwidths,
)
from lightkern.kernels._statistics.hsic import MIN_ROWS
from lightkern.kernels._statistics.stored import StoredFeatures, store_features


@dataclass(frozen=True, eq=False)
class StoredColumn:
    present: NDArray[np.bool_]
    features: StoredFeatures | None  # of the present rows; None if they are too few, or all alike
    kernel: FittedKernel | None = None
    other_bandwidths: tuple[StoredColumn, ...] = ()  # of gamma="auto" or "multi"

    @property
    def bandwidths(self) -> tuple[StoredColumn, ...]:
        return (self, *self.other_bandwidths)

    @property
    def kernels(self) -> list[FittedKernel]:
        return [each.kernel for each in self.bandwidths if each.kernel is not None]

    @property
    def n_bytes(self) -> int:
        return sum(each.features.n_bytes for each in self.bandwidths if each.features is not None)


def store_column(sample: Sample, strata: Strata, gamma: object, options: KernelOptions) -> StoredColumn:
    present = np.ones(sample.n_rows, bool)
    present[sample.incomplete_rows()] = False
    if present.sum() < MIN_ROWS:
        return StoredColumn(present, None)
    sample = sample.take(present).without_unused_levels()
    kernels, strata = fit_kernels([sample], gamma, options), strata.keeping(present)
    if kernels[0].is_constant:
        return StoredColumn(present, None, kernels[0])
    first, *others = (
        StoredColumn(present, store_features([sample], kernel, strata), kernel) for kernel in kernels
    )
    return replace(first, other_bandwidths=tuple(others))


def compare_columns(x: StoredColumn, y: StoredColumn) -> tuple[Comparison, int]:
    shared = x.present & y.present
    n_rows = int(np.count_nonzero(shared))
    if x.features is None or y.features is None or n_rows < MIN_ROWS:
        return CONSTANT, n_rows
    x_shared, y_shared = x.features.keeping(shared[x.present]), y.features.keeping(shared[y.present])
    return compare_stored(x_shared, y_shared), n_rows


def decide_columns(method: NullMethod, x: StoredColumn, y: StoredColumn) -> Verdict:
    """Test two columns at each of their bandwidths."""
    if x.features is None or y.features is None:
        return method.degenerate_verdict()
    places, weights = pair_bandwidths(x.kernels, y.kernels)
    comparisons = (compare_columns(x.bandwidths[i], y.bandwidths[j])[0] for i, j in places)
    return method.decide_among(comparisons, weights)


def column_names(sample: Sample) -> tuple[Hashable, ...]:
    return sample.column_names or tuple(range(len(sample.is_categorical)))


def warn_about(message: str, cases: list[str]) -> None:
    if cases:
        more = f" and {len(cases) - 5:,} more" if len(cases) > 5 else ""
        warnings.warn(f"{message}: {', '.join(cases[:5])}{more}", stacklevel=3)
