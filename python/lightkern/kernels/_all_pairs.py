"""HSIC tests on every pair of a table's columns."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import RandomSeed
from lightkern._checks import require_memory
from lightkern.kernels._arguments import (
    check_nan_policy,
    read_paired,
    refuse_incomplete,
)
from lightkern.kernels._columns import is_pandas
from lightkern.kernels._decision import UNRELIABLE, check_null_options, decide
from lightkern.kernels._fitted_kernel import Gamma, KernelOptions, check_options
from lightkern.kernels._hsic import MIN_ROWS
from lightkern.kernels._sample import Sample
from lightkern.kernels._stored_columns import (
    StoredColumn,
    column_names,
    compare_columns,
    store_column,
    warn_about,
)
from lightkern.kernels._strata import Strata, sort_into_strata

# Columns' features are kept up to this size, and computed again beyond it.
_KEPT_BYTES = 1 << 30


@dataclass(frozen=True, eq=False)
class HSICMatrixResult:
    """What `hsic_matrix` returns: symmetric matrices, which are DataFrames if the table was one.

    Attributes
    ----------
    columns : tuple
        The columns' names or positions.
    statistic, normalized, pvalue, n_samples
        As in `KernelTestResult`, for each pair of columns.
    adjusted_pvalue
        Benjamini and Hochberg's, over the distinct pairs.

    Examples
    --------
    >>> import lightkern as lk
    >>> lk.hsic_matrix([[value, value**2] for value in range(50)]).normalized.shape
    (2, 2)
    """

    columns: tuple[Hashable, ...]
    statistic: Any
    normalized: Any
    pvalue: Any
    adjusted_pvalue: Any
    n_samples: Any


def _column_pairs(
    table: Sample, strata: Strata, gamma: object, options: KernelOptions
) -> Iterator[tuple[int, int, StoredColumn, StoredColumn]]:
    """Yield each pair i ≤ j, passing every later column by a group of columns that fits in memory."""
    n_columns, first = len(table.is_categorical), 0
    while first < n_columns:
        group: list[StoredColumn] = []
        n_bytes = 0
        for j in range(first, n_columns):
            column = store_column(table.columns([j]), strata, gamma, options)
            if n_bytes < _KEPT_BYTES:
                group.append(column)
                n_bytes += 0 if column.features is None else column.features.n_bytes
            for i, other in enumerate(group, first):
                yield i, j, other, column
        first += len(group)


def _read_table(table: Any, strata: Any, nan_policy: str) -> tuple[Sample, Strata]:
    if np.isscalar(strata):
        if not is_pandas(table, "DataFrame") or strata not in table.columns:
            raise ValueError(
                f"strata must be each row's label, or name a column of the table, but {strata!r} does not"
            )
        table, strata = table.drop(columns=[strata]), table[strata]
    (sample,), labels = read_paired({"table": table}, strata)
    n_columns = len(sample.is_categorical)
    if n_columns < 2 or sample.n_rows < MIN_ROWS:
        raise ValueError(
            f"table must have at least {MIN_ROWS} rows and 2 columns, not {sample.n_rows} and {n_columns}"
        )
    require_memory(
        64 * n_columns**2, f"the results for all pairs of {n_columns:,} columns", "pass fewer columns"
    )
    if check_nan_policy(nan_policy) == "raise":
        for position, name in enumerate(column_names(sample)):
            refuse_incomplete(f"column {name!r} of table", sample.columns([position]).incomplete_rows())
    if labels is None:
        return sample, Strata.single(sample.n_rows)
    labelled = labels >= 0
    if nan_policy == "raise" or not labelled.any():
        refuse_incomplete("strata", np.flatnonzero(~labelled))
    order, groups = sort_into_strata(labels[labelled])
    return sample.take(np.flatnonzero(labelled)[order]), groups


def benjamini_hochberg(pvalues: NDArray[np.float64]) -> NDArray[np.float64]:
    order = np.argsort(pvalues)[::-1]
    adjusted = np.empty_like(pvalues)
    adjusted[order] = np.minimum.accumulate(pvalues[order] * (len(pvalues) / np.arange(len(pvalues), 0, -1)))
    return adjusted


def hsic_matrix(
    table: Any,
    *,
    n_components: int | str = "auto",
    kernel: str = "gaussian",
    gamma: Gamma = "median",
    nu: float = 1.5,
    standardize: bool = True,
    null: str = "auto",
    n_permutations: int | str = "auto",
    strata: Any = None,
    nan_policy: str = "raise",
    random_state: RandomSeed = 0,
    n_threads: int | None = None,
) -> HSICMatrixResult:
    """Run `hsic_test` on every pair of a table's columns.

    `strata` may also name a column of the table, which is then not tested. nan_policy="omit" drops
    rows pair by pair. A pair with a constant column, or with under 4 shared rows, gets a statistic
    of 0 and a p-value of 1, with a warning. On the diagonal the p-value is otherwise 0.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> result = lk.hsic_matrix(np.column_stack([x, np.abs(x), noise]))
    >>> (result.adjusted_pvalue[0] < 0.001).tolist()
    [True, True, False]
    """
    options = check_options(n_components, kernel, nu, standardize, False, random_state, n_threads)
    null_options = check_null_options(null, n_permutations, options.seed)
    sample, groups = _read_table(table, strata, nan_policy)
    names = column_names(sample)
    statistic, normalized, pvalue, adjusted, n_samples = matrices = np.zeros((5, len(names), len(names)))
    constant: list[int] = []
    untestable, unreliable = [], []
    for i, j, x, y in _column_pairs(sample, groups, gamma, options):
        comparison, n_samples[i, j] = compare_columns(x, y)
        statistic[i, j], normalized[i, j] = (
            comparison.value / max(n_samples[i, j], 1) ** 2,
            comparison.normalized,
        )
        if i == j:
            pvalue[i, i] = adjusted[i, i] = comparison.is_degenerate
            normalized[i, i] = not comparison.is_degenerate
            constant += [i] * comparison.is_degenerate
            continue
        verdict = decide(comparison, null_options)
        pvalue[i, j] = verdict.pvalue
        untestable += [(i, j)] * verdict.is_degenerate
        unreliable += [f"{names[i]!r} with {names[j]!r}"] * verdict.is_unreliable
    warn_about(
        f"these are constant{'' if strata is None else ' within each stratum'} "
        "or have too few rows, so their p-value is 1",
        [repr(names[i]) for i in constant]
        + [f"{names[i]!r} with {names[j]!r}" for i, j in untestable if not (pvalue[i, i] or pvalue[j, j])],
    )
    warn_about(UNRELIABLE, unreliable)

    pairs = np.triu_indices(len(names), 1)
    adjusted[pairs] = benjamini_hochberg(pvalue[pairs])
    matrices += np.triu(matrices, 1).transpose(0, 2, 1)
    results = [statistic, normalized, pvalue, adjusted, n_samples.astype(np.int64)]
    if is_pandas(table, "DataFrame"):
        import pandas as pd

        results = [pd.DataFrame(values, index=pd.Index(names), columns=pd.Index(names)) for values in results]
    return HSICMatrixResult(names, *results)
