"""HSIC tests on every pair of a table's columns."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from lightkern._arrays import RandomSeed
from lightkern._frames import as_pandas, is_pandas
from lightkern._pickling import public
from lightkern._resources import require_memory
from lightkern.kernels._nulls.choice import choose_null
from lightkern.kernels._nulls.comparison import Comparison
from lightkern.kernels._nulls.dependent.design import Design, check_design
from lightkern.kernels._nulls.dependent.long_run import FEW_STRETCHES
from lightkern.kernels._nulls.dependent.row_order import ORDER_MATTERS, UNORDERED, RowOrder, order_matters
from lightkern.kernels._nulls.false_discovery import benjamini_hochberg
from lightkern.kernels._nulls.method import NullMethod
from lightkern.kernels._nulls.verdict import UNRELIABLE, Verdict
from lightkern.kernels._samples.arrangement import (
    Arrangement,
    arrange,
    read_clusters,
    require_clusters,
)
from lightkern.kernels._samples.pairing import (
    check_nan_policy,
    read_paired,
    refuse_incomplete,
)
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.time_index import warn_of_broken_time
from lightkern.kernels._statistics.designs.choice import (
    decide_with_wider,
    hsic_null,
    tries_wider_kernel,
    wider,
)
from lightkern.kernels._statistics.designs.order import (
    OrderCheck,
)
from lightkern.kernels._statistics.designs.serial_hsic import require_lags_fit
from lightkern.kernels._statistics.fitted_kernel import Gamma, KernelOptions, check_options
from lightkern.kernels._statistics.hsic import MIN_ROWS
from lightkern.kernels._statistics.stored_columns import (
    StoredColumn,
    column_names,
    compare_columns,
    decide_columns,
    store_column,
    warn_about,
)

# Columns' features are kept up to this size, and computed again beyond it.
_KEPT_BYTES = 1 << 30
_FLOAT_FIELDS = ("statistic", "normalized", "unbiased", "unbiased_normalized", "pvalue")


@public
@dataclass(frozen=True, eq=False)
class HSICMatrixResult:
    """What `hsic_matrix` returns: symmetric matrices, which are DataFrames if the table was one.

    Attributes
    ----------
    columns : tuple
        The columns' names or positions.
    statistic, normalized, unbiased, unbiased_normalized, pvalue, n_samples
        As in `KernelTestResult`, for each pair of columns.
    adjusted_pvalue
        Benjamini and Hochberg's, over the distinct pairs.
    lag
        With `lags`, each pair's best one. lag[i, j] is positive where column j follows column i.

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
    unbiased: Any = None
    unbiased_normalized: Any = None
    lag: Any = None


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
    serial: bool | None = None,
    lags: int | Sequence[int] | None = None,
    clusters: Any = None,
    nan_policy: str = "raise",
    random_state: RandomSeed = 0,
    n_threads: int | None = None,
) -> HSICMatrixResult:
    """Run `hsic_test` on every pair of a table's columns.

    `strata` and `clusters` may also name a column of the table, which is then not tested.
    nan_policy="omit" drops rows pair by pair. A pair with a constant column, or with under 4 shared
    rows, gets a statistic of 0 and a p-value of 1, with a warning. On the diagonal the p-value is
    otherwise 0. A list of `lags` is tried in both directions.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> result = lk.hsic_matrix(np.column_stack([x, np.abs(x), noise]))
    >>> (result.adjusted_pvalue[0] < 0.001).tolist()
    [True, True, False]
    """
    options = check_options(n_components, kernel, nu, standardize, False, random_state, n_threads)
    independent = choose_null(null, n_permutations, options.seed)
    design = check_design(serial, lags, clusters)
    design.require_support(exact=False, null=null)
    if design.lags is not None:
        design = replace(design, lags=tuple(sorted({*design.lags, *(-lag for lag in design.lags)})))

    table = as_pandas(table)
    sample, rows = _read_table(table, strata, clusters, nan_policy)
    require_clusters(rows)
    require_lags_fit(design.lags, rows)
    if design.serial:
        warn_of_broken_time(table, strata=_labels_in(table, "strata", strata))

    names = column_names(sample)
    screen = _Screen(sample, rows, design, gamma, options, independent)
    matrices = _Matrices(names)
    for i, j, x, y in screen.pairs():
        if i == j:
            matrices.add_column(i, *compare_columns(x.stored, x.stored), x.order)
        else:
            matrices.add_pair(i, j, *screen.decide(x, y))

    within = "" if strata is None else " within each stratum"
    warn_about(
        f"these are constant{within} or have too few rows, so their p-value is 1", matrices.untestable()
    )
    warn_about(UNRELIABLE, matrices.unreliable)
    warn_about(FEW_STRETCHES, matrices.with_few_stretches)
    warn_about(ORDER_MATTERS, matrices.in_doubtful_order())
    return matrices.result(as_frames=is_pandas(table, "DataFrame"), with_lags=design.lags is not None)


def _read_table(table: Any, strata: Any, clusters: Any, nan_policy: str) -> tuple[Sample, Arrangement]:
    named = [labels for labels in (strata, clusters) if np.isscalar(labels)]
    strata, clusters = _labels_in(table, "strata", strata), _labels_in(table, "clusters", clusters)
    if named:
        table = table.drop(columns=named)
    (sample,), stratum_labels = read_paired({"table": table}, strata)
    n_columns = len(sample.is_categorical)
    if n_columns < 2 or sample.n_rows < MIN_ROWS:
        raise ValueError(
            f"table must have at least {MIN_ROWS} rows and 2 columns, not {sample.n_rows} and {n_columns}"
        )
    require_memory(
        96 * n_columns**2, f"the results for all pairs of {n_columns:,} columns", "pass fewer columns"
    )
    if check_nan_policy(nan_policy) == "raise":
        for position, name in enumerate(column_names(sample)):
            refuse_incomplete(f"column {name!r} of table", sample.columns([position]).incomplete_rows())
    if clusters is not None:
        clusters = read_clusters("clusters", clusters, {"table": table}, sample.n_rows)
    kept, rows = arrange(sample.n_rows, stratum_labels, clusters, nan_policy)
    return sample.take(kept), rows


def _labels_in(table: Any, argument: str, labels: Any) -> Any:
    """Return the labels, or the column that they name."""
    if not np.isscalar(labels):
        return labels
    if not is_pandas(table, "DataFrame") or labels not in table.columns:
        raise ValueError(
            f"{argument} must be each row's label, or name a column of the table, but {labels!r} does not"
        )
    return table[labels]


@dataclass(frozen=True, eq=False)
class _Column:
    stored: StoredColumn
    wider: StoredColumn | None  # under the wider kernel that clusters also get
    order: RowOrder

    @property
    def n_bytes(self) -> int:
        return self.stored.n_bytes + (0 if self.wider is None else self.wider.n_bytes)


@dataclass(frozen=True, eq=False)
class _Screen:
    """A table, and how its pairs are tested."""

    table: Sample
    rows: Arrangement
    design: Design
    gamma: object
    options: KernelOptions
    independent: NullMethod

    def pairs(self) -> Iterator[tuple[int, int, _Column, _Column]]:
        """Yield each pair i ≤ j, passing every later column by a group of columns that fits in memory."""
        n_columns, first = len(self.table.is_categorical), 0
        while first < n_columns:
            group: list[_Column] = []
            n_bytes = 0
            for j in range(first, n_columns):
                column = self._column(j)
                if n_bytes < _KEPT_BYTES:
                    group.append(column)
                    n_bytes += column.n_bytes
                for i, other in enumerate(group, first):
                    yield i, j, other, column
            first += len(group)

    def decide(self, x: _Column, y: _Column) -> tuple[Verdict, int]:
        shared = x.stored.present & y.stored.present
        method, n_rows = self.independent, int(np.count_nonzero(shared))
        if not self.design.is_independent and n_rows >= MIN_ROWS:
            method = hsic_null(self.design, self.rows.keeping(shared), self.independent)
        if x.wider is None or y.wider is None:
            return decide_columns(method, x.stored, y.stored), n_rows
        comparisons = compare_columns(x.stored, y.stored)[0], compare_columns(x.wider, y.wider)[0]
        return decide_with_wider(method, comparisons), n_rows

    def _column(self, position: int) -> _Column:
        sample = self.table.columns([position])
        stored = store_column(sample, self.rows.strata, self.gamma, self.options)
        wide, order = None, UNORDERED
        if stored.kernel is not None and tries_wider_kernel(self.design, self.gamma):
            wide = store_column(sample, self.rows.strata, wider(stored.kernel).gamma, self.options)
        if stored.features is not None and self.design.checks_order:
            order = self._order_check.order_of_stored(sample, stored.features.values, stored.present)
        return _Column(stored, wide, order)

    @cached_property
    def _order_check(self) -> OrderCheck:
        return OrderCheck.of([self.table], self.rows.strata, width=1)


class _Matrices:
    """The results so far, and the pairs that need a warning."""

    def __init__(self, names: tuple[Hashable, ...]) -> None:
        self.names, shape = names, (len(names), len(names))
        self.values = {field: np.zeros(shape) for field in _FLOAT_FIELDS}
        self.n_samples, self.lag = np.zeros((2, *shape), np.int64)
        self.orders: dict[int, RowOrder] = {}
        self.constant: list[int] = []
        self.degenerate: list[tuple[int, int]] = []
        self.unreliable: list[str] = []
        self.with_few_stretches: list[str] = []

    def add_column(self, i: int, with_itself: Comparison, n_rows: int, order: RowOrder) -> None:
        verdict = Verdict.on(with_itself, float(with_itself.is_degenerate), "", None)
        self._record(i, i, verdict, n_rows)
        for field in "normalized", "unbiased_normalized":
            self.values[field][i, i] = not with_itself.is_degenerate
        if with_itself.is_degenerate:
            self.constant.append(i)
        if order.is_ordered:
            self.orders[i] = order

    def add_pair(self, i: int, j: int, verdict: Verdict, n_rows: int) -> None:
        self._record(i, j, verdict, n_rows)
        if verdict.by_lag is not None:
            self.lag[i, j], self.lag[j, i] = verdict.by_lag.best, -verdict.by_lag.best
        if verdict.is_degenerate:
            self.degenerate.append((i, j))
        if verdict.is_unreliable:
            self.unreliable.append(self._name(i, j))
        if verdict.has_few_stretches:
            self.with_few_stretches.append(self._name(i, j))

    def _record(self, i: int, j: int, verdict: Verdict, n_rows: int) -> None:
        both_ways = [i, j], [j, i]
        self.n_samples[both_ways] = n_rows
        self.values["statistic"][both_ways] = verdict.value / max(n_rows, 1) ** 2
        self.values["normalized"][both_ways] = verdict.normalized
        self.values["unbiased"][both_ways] = verdict.unbiased
        self.values["unbiased_normalized"][both_ways] = verdict.unbiased_normalized
        self.values["pvalue"][both_ways] = verdict.pvalue

    def _name(self, i: int, j: int) -> str:
        return f"{self.names[i]!r} with {self.names[j]!r}"

    def untestable(self) -> list[str]:
        constant = set(self.constant)
        pairs = [self._name(i, j) for i, j in self.degenerate if not constant & {i, j}]
        return [repr(self.names[i]) for i in self.constant] + pairs

    def in_doubtful_order(self) -> list[str]:
        pairs = combinations(self.orders.items(), 2)
        return [self._name(i, j) for (i, x), (j, y) in pairs if order_matters(x, y)]

    def result(self, as_frames: bool, with_lags: bool) -> HSICMatrixResult:
        pvalue, pairs = self.values["pvalue"], np.triu_indices(len(self.names), 1)
        adjusted = pvalue.copy()
        adjusted[pairs] = adjusted.T[pairs] = benjamini_hochberg(pvalue[pairs])
        matrices: dict[str, Any] = {**self.values, "adjusted_pvalue": adjusted, "n_samples": self.n_samples}
        if with_lags:
            matrices["lag"] = self.lag
        if as_frames:
            import pandas as pd

            index = pd.Index(self.names)
            matrices = {name: pd.DataFrame(values, index, index) for name, values in matrices.items()}
        return HSICMatrixResult(self.names, **matrices)
