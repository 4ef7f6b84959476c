"""Single columns whose features are computed once, and compared with many others."""

from __future__ import annotations

import warnings
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lightkern.kernels._comparison import CONSTANT, Comparison, compare_stored
from lightkern.kernels._fitted_kernel import KernelOptions, fit_kernel
from lightkern.kernels._hsic import MIN_ROWS
from lightkern.kernels._sample import Sample
from lightkern.kernels._stored import StoredFeatures, store_features
from lightkern.kernels._strata import Strata


@dataclass(frozen=True, eq=False)
class StoredColumn:
    present: NDArray[np.bool_]
    features: StoredFeatures | None  # of the present rows; None if they are too few, or all alike


def store_column(sample: Sample, strata: Strata, gamma: object, options: KernelOptions) -> StoredColumn:
    present = np.ones(sample.n_rows, bool)
    present[sample.incomplete_rows()] = False
    if present.sum() < MIN_ROWS:
        return StoredColumn(present, None)
    sample = sample.take(present).without_unused_levels()
    kernel = fit_kernel([sample], gamma, options)
    return StoredColumn(
        present, None if kernel.is_constant else store_features([sample], kernel, strata.keeping(present))
    )


def compare_columns(x: StoredColumn, y: StoredColumn) -> tuple[Comparison, int]:
    shared = x.present & y.present
    n_rows = int(np.count_nonzero(shared))
    if x.features is None or y.features is None or n_rows < MIN_ROWS:
        return CONSTANT, n_rows
    return compare_stored(
        x.features.keeping(shared[x.present]), y.features.keeping(shared[y.present])
    ), n_rows


def column_names(sample: Sample) -> tuple[Hashable, ...]:
    return sample.column_names or tuple(range(len(sample.is_categorical)))


def warn_about(message: str, cases: list[str]) -> None:
    if cases:
        more = f" and {len(cases) - 5:,} more" if len(cases) > 5 else ""
        warnings.warn(f"{message}: {', '.join(cases[:5])}{more}", stacklevel=3)
