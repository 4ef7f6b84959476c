"""HSIC tests over many columns, each column's features being computed once."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import RandomSeed
from lightkern._checks import require_memory
from lightkern.kernels._columns import is_pandas
from lightkern.kernels._comparison import CONSTANT, Comparison, compare_stored
from lightkern.kernels._decision import UNRELIABLE, check_null_options, decide
from lightkern.kernels._fitted_kernel import Gamma, KernelOptions, check_options, fit_kernel
from lightkern.kernels._hsic import MIN_ROWS
from lightkern.kernels._samples import (
    Sample,
    check_nan_policy,
    paired_samples,
    read_paired,
    refuse_incomplete,
)
from lightkern.kernels._stored import StoredFeatures, store_features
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


@dataclass(frozen=True, eq=False)
class _Column:
    present: NDArray[np.bool_]
    features: StoredFeatures | None  # of the present rows; None if they are too few, or all alike


def _store_column(sample: Sample, strata: Strata, gamma: object, options: KernelOptions) -> _Column:
    present = np.ones(sample.n_rows, bool)
    present[sample.incomplete_rows()] = False
    if present.sum() < MIN_ROWS:
        return _Column(present, None)
    sample = sample.take(present).without_unused_levels()
    kernel = fit_kernel([sample], gamma, options)
    return _Column(
        present, None if kernel.is_constant else store_features([sample], kernel, strata.keeping(present))
    )


def _compare_columns(x: _Column, y: _Column) -> tuple[Comparison, int]:
    shared = x.present & y.present
    n_rows = int(np.count_nonzero(shared))
    if x.features is None or y.features is None or n_rows < MIN_ROWS:
        return CONSTANT, n_rows
    return compare_stored(
        x.features.keeping(shared[x.present]), y.features.keeping(shared[y.present])
    ), n_rows


def _column_pairs(
    table: Sample, strata: Strata, gamma: object, options: KernelOptions
) -> Iterator[tuple[int, int, _Column, _Column]]:
    """Yield each pair i ≤ j, passing every later column by a group of columns that fits in memory."""
    n_columns, first = len(table.is_categorical), 0
    while first < n_columns:
        group: list[_Column] = []
        n_bytes = 0
        for j in range(first, n_columns):
            column = _store_column(table.columns([j]), strata, gamma, options)
            if n_bytes < _KEPT_BYTES:
                group.append(column)
                n_bytes += 0 if column.features is None else column.features.n_bytes
            for i, other in enumerate(group, first):
                yield i, j, other, column
        first += len(group)


def _read_table(table: Any, strata: Any, nan_policy: str) -> tuple[Sample, Strata]:
    if strata is not None and np.ndim(strata) == 0:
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
        for position, name in enumerate(_names(sample)):
            refuse_incomplete(f"column {name!r} of table", sample.columns([position]).incomplete_rows())
    if labels is None:
        return sample, Strata.single(sample.n_rows)
    labelled = labels >= 0
    if nan_policy == "raise" or not labelled.any():
        refuse_incomplete("strata", np.flatnonzero(~labelled))
    order, groups = sort_into_strata(labels[labelled])
    return sample.take(np.flatnonzero(labelled)[order]), groups


def _names(sample: Sample) -> tuple[Hashable, ...]:
    return sample.column_names or tuple(range(len(sample.is_categorical)))


def benjamini_hochberg(pvalues: NDArray[np.float64]) -> NDArray[np.float64]:
    order = np.argsort(pvalues)[::-1]
    adjusted = np.empty_like(pvalues)
    adjusted[order] = np.minimum.accumulate(pvalues[order] * (len(pvalues) / np.arange(len(pvalues), 0, -1)))
    return adjusted


def _warn(message: str, cases: list[str]) -> None:
    if cases:
        more = f" and {len(cases) - 5:,} more" if len(cases) > 5 else ""
        warnings.warn(f"{message}: {', '.join(cases[:5])}{more}", stacklevel=3)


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
    names = _names(sample)
    statistic, normalized, pvalue, adjusted, n_samples = matrices = np.zeros((5, len(names), len(names)))
    constant: list[int] = []
    untestable, unreliable = [], []
    for i, j, x, y in _column_pairs(sample, groups, gamma, options):
        comparison, n_samples[i, j] = _compare_columns(x, y)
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
    _warn(
        f"these are constant{'' if strata is None else ' within each stratum'} "
        "or have too few rows, so their p-value is 1",
        [repr(names[i]) for i in constant]
        + [f"{names[i]!r} with {names[j]!r}" for i, j in untestable if not (pvalue[i, i] or pvalue[j, j])],
    )
    _warn(UNRELIABLE, unreliable)

    pairs = np.triu_indices(len(names), 1)
    adjusted[pairs] = benjamini_hochberg(pvalue[pairs])
    matrices += np.triu(matrices, 1).transpose(0, 2, 1)
    results = [statistic, normalized, pvalue, adjusted, n_samples.astype(np.int64)]
    if is_pandas(table, "DataFrame"):
        import pandas as pd

        results = [pd.DataFrame(values, index=pd.Index(names), columns=pd.Index(names)) for values in results]
    return HSICMatrixResult(names, *results)


def hsic_scores(
    X: Any,
    y: Any,
    *,
    n_components: int | str = "auto",
    kernel: str = "gaussian",
    gamma: Gamma = "median",
    nu: float = 1.5,
    standardize: bool = True,
    null: str = "auto",
    n_permutations: int | str = "auto",
    nan_policy: str = "raise",
    random_state: RandomSeed = 0,
    n_threads: int | None = None,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each column's normalised HSIC with y, and its p-value: a score function for SelectKBest.

    The arguments are those of `hsic_test`. nan_policy="omit" drops rows column by column. A constant
    column scores 0, with a p-value of 1. Pass unordered classes as text or as a categorical.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> from sklearn.feature_selection import SelectKBest
    >>> X = np.random.default_rng(0).normal(size=(500, 6))
    >>> SelectKBest(lk.hsic_scores, k=2).fit(X, X[:, 1] ** 2 + np.abs(X[:, 4])).get_support(indices=True)
    array([1, 4])
    """
    options = check_options(n_components, kernel, nu, standardize, False, random_state, n_threads)
    null_options = check_null_options(null, n_permutations, options.seed)
    if check_nan_policy(nan_policy) == "raise":
        (table, target), _ = paired_samples({"X": X, "y": y}, min_rows=MIN_ROWS)
    else:
        (table, target), _ = read_paired({"X": X, "y": y})
    names, strata = _names(table), Strata.single(table.n_rows)
    stored_target = _store_column(target, strata, gamma, options)
    verdicts = []
    for position in range(len(names)):
        column = _store_column(table.columns([position]), strata, gamma, options)
        verdicts.append(
            replace(decide(_compare_columns(column, stored_target)[0], null_options), distribution=None)
        )
    _warn(
        "y or these columns are constant or have too few rows, so their p-value is 1",
        [repr(name) for name, verdict in zip(names, verdicts, strict=True) if verdict.is_degenerate],
    )
    _warn(
        UNRELIABLE,
        [repr(name) for name, verdict in zip(names, verdicts, strict=True) if verdict.is_unreliable],
    )
    return np.array([verdict.normalized for verdict in verdicts]), np.array(
        [verdict.pvalue for verdict in verdicts]
    )
