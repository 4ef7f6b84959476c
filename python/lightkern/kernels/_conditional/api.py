"""The public function."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import RandomSeed
from lightkern._resources import require_memory
from lightkern.kernels._conditional.blas import one_blas_thread
from lightkern.kernels._conditional.columns import Column, columns_of
from lightkern.kernels._conditional.options import ConditionalOptions, check_options
from lightkern.kernels._conditional.rows.blocks import Block, Rows, divide_rows
from lightkern.kernels._conditional.statistic import run_test
from lightkern.kernels._nulls.result import KernelTestResult
from lightkern.kernels._samples.arrangement import (
    complete_rows,
    count_clusters,
    read_clusters,
    require_clusters,
)
from lightkern.kernels._samples.pairing import read_paired
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.time_index import warn_of_broken_time
from lightkern.kernels._statistics.hsic import hsic_test

Labels = NDArray[np.int64] | None  # one for each row, and -1 where it is missing

MIN_ROWS = 10
# A column is held as values, normal scores and coordinates, and again in the design.
_BYTES_PER_CELL = 80
_BYTES_PER_FEATURE = 24


def conditional_independence_test(
    x: Any,
    y: Any,
    z: Any,
    *,
    method: str = "rcot",
    regression: str = "adaptive",
    n_components: int | str = "auto",
    z_components: int | str = "auto",
    gamma: float | str = "median",
    ridge: float = 1e-10,
    strata: Any = None,
    serial: bool | None = None,
    clusters: Any = None,
    nan_policy: str = "raise",
    random_state: RandomSeed = 0,
    n_threads: int | None = None,
) -> KernelTestResult:
    """Test whether x and y are independent once z is known, in time linear in the rows.

    Fourier features of x and of y are regressed on functions of z. The statistic is the squared
    norm of the residuals' cross-covariance (Strobl, Zhang and Visweswaran 2019).

    Parameters
    ----------
    x, y, z : array-like, 1-D or 2-D
        One row an observation. Text and categorical columns are one-hot encoded. If z is None,
        empty or constant, the result is that of `hsic_test`.
    method : "rcot" or "rcit"
        RCIT appends z to y, so it also sees dependence that cancels out on average over z.
    regression : "adaptive" or "published"
        "published" regresses on Fourier features of z alone, with the paper's sizes. It rejects
        true nulls once z has a few columns.
    n_components : int or "auto"
        The features of x, and of y. "auto" is 8 a column and at most 24; 5 if published.
    z_components : int or "auto"
        The joint Fourier features of z. "auto" grows slowly with the rows; 100 if published.
    gamma : float, "median" or "auto"
        The Gaussian kernel's parameter, for the standardised residuals of x and y. "auto" tries
        four bandwidths, with one p-value for all.
    ridge : float
        The penalty on each regressor, relative to its sum of squares.
    strata : array-like, optional
        Each row's batch or subject. Only dependence within them counts. They may be as small as two rows.
    serial : bool, optional
        True if the rows are in time order, within each stratum if any. The null is then that what z
        leaves of the two series is independent. None takes the rows as independent, and warns where
        their order makes that doubtful; False takes them so without a check.
    clusters : array-like, optional
        Each row's unit, where whole units were sampled. Dependence within and between them counts.
    nan_policy : "raise" or "omit"
        "omit" drops every row that holds a NaN or an infinity in any argument. With `serial=True`
        it leaves a gap in time.
    random_state : int, numpy.random.Generator or None
        Seeds the features.
    n_threads : int, optional
        All cores by default.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> z, e, f = np.random.default_rng(0).normal(size=(3, 1000))
    >>> x, y = z**2 + e, z**2 + f
    >>> lk.hsic_test(x, y).pvalue < 1e-6
    True
    >>> lk.conditional_independence_test(x, y, z).pvalue > 0.05
    True
    >>> lk.conditional_independence_test(x, y + abs(e), z).pvalue < 1e-6
    True
    """
    options = check_options(
        method=method,
        regression=regression,
        n_components=n_components,
        z_components=z_components,
        gamma=gamma,
        ridge=ridge,
        serial=serial,
        clusters=clusters,
        random_state=random_state,
        n_threads=n_threads,
    )
    arguments = {"x": x, "y": y, "z": z}
    samples, stratum_labels = read_paired(arguments, strata, may_be_empty=("z",))
    if options.serial:
        warn_of_broken_time(x, y, strata=strata)
    cluster_labels = None
    if clusters is not None:
        cluster_labels = read_clusters("clusters", clusters, arguments, samples[0].n_rows)
    return run_on_samples(samples, stratum_labels, cluster_labels, nan_policy, options)


def run_on_samples(
    given: list[Sample], strata: Labels, clusters: Labels, nan_policy: str, options: ConditionalOptions
) -> KernelTestResult:
    """Test x, y and z, which may still hold missing values."""
    (x, y, z), rows, n_omitted = complete_rows(given, strata, clusters, nan_policy, MIN_ROWS)
    require_clusters(rows)
    if z.is_constant():
        return _unconditional_test(given, strata, clusters, options)
    n_features = sum(options.n_features(sample.n_columns) for sample in (x, y))
    _require_room(x.n_rows, x.n_columns + y.n_columns + z.n_columns, n_features)
    divided = divide_rows(rows, bool(options.serial))
    columns = [split_columns(sample, divided, options.n_threads) for sample in (x, y, z)]
    result = run_test([Block(*parts) for parts in zip(*columns, divided, strict=True)], rows, options)
    n_strata = None if strata is None else len(rows.strata)
    return dataclasses.replace(
        result, n_strata=n_strata, n_clusters=count_clusters(rows), n_omitted=n_omitted
    )


def _require_room(n_rows: int, n_columns: int, n_features: int = 0) -> None:
    require_memory(
        n_rows * (_BYTES_PER_CELL * n_columns + _BYTES_PER_FEATURE * n_features),
        f"a conditional test on {n_rows:,} rows of {n_columns:,} columns",
        "test a random subset of the rows, or pass a column with many labels as strata",
    )


@one_blas_thread()
def split_columns(sample: Sample, blocks: Sequence[Rows], n_threads: int) -> list[list[Column]]:
    """Return each block's columns."""
    _require_room(sample.n_rows, sample.n_columns)
    return [
        columns_of(sample.dense(rows.positions, np.float64), n_threads, sample.epsilons) for rows in blocks
    ]


def _unconditional_test(
    given: list[Sample], strata: Labels, clusters: Labels, options: ConditionalOptions
) -> KernelTestResult:
    """HSIC, as there is nothing to condition on. Incomplete rows go along, to keep their place in time."""
    x, y, z = given
    strata_or_gaps, clusters_or_gaps = (
        None if labels is None else np.where(labels < 0, np.nan, labels) for labels in (strata, clusters)
    )
    return hsic_test(
        _with_gaps(x, z.incomplete_rows()),
        y,
        n_components=options.n_components or "auto",
        gamma=options.gamma,
        serial=options.serial,
        strata=strata_or_gaps,
        clusters=clusters_or_gaps,
        nan_policy="omit",
        random_state=options.seed,
        n_threads=options.n_threads,
    )


def _with_gaps(sample: Sample, rows: NDArray[np.intp]) -> Sample:
    if rows.size == 0:
        return sample
    numbers, codes = sample.numbers.astype(sample.dtype), sample.codes.copy()
    numbers[rows], codes[rows] = np.nan, -1
    return dataclasses.replace(sample, numbers=numbers, codes=codes)
