"""The public function."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import RandomSeed
from lightkern._checks import require_memory
from lightkern.kernels._arguments import complete_pairs, read_paired
from lightkern.kernels._conditional.blas import one_blas_thread
from lightkern.kernels._conditional.columns import Column
from lightkern.kernels._conditional.residuals import Stratum
from lightkern.kernels._conditional.settings import Settings, check_settings
from lightkern.kernels._conditional.statistic import run_test
from lightkern.kernels._hsic import hsic_test
from lightkern.kernels._result import KernelTestResult
from lightkern.kernels._sample import Sample
from lightkern.kernels._strata import Strata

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
    gamma : float or "median"
        The Gaussian kernel's parameter, for the standardised residuals of x and y.
    ridge : float
        The penalty on each regressor, relative to its sum of squares.
    strata : array-like, optional
        Each row's batch or subject. Only dependence within them counts.
    nan_policy : "raise" or "omit"
        "omit" drops every row that holds a NaN or an infinity in any argument.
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
    settings = check_settings(
        method=method,
        regression=regression,
        n_components=n_components,
        z_components=z_components,
        gamma=gamma,
        ridge=ridge,
        random_state=random_state,
        n_threads=n_threads,
    )
    samples, labels = read_paired({"x": x, "y": y, "z": z}, strata, may_be_empty=("z",))
    return run_on_samples(samples, labels, nan_policy, settings)


def run_on_samples(
    given: list[Sample], labels: NDArray[np.int64] | None, nan_policy: str, settings: Settings
) -> KernelTestResult:
    """Test x, y and z, which may still hold missing values."""
    (x, y, z), strata = complete_pairs(given, labels, nan_policy, MIN_ROWS)
    if z.is_constant():
        result = unconditional_test(x, y, strata, settings)
    else:
        n_features = sum(settings.n_features(sample.n_columns) for sample in (x, y))
        _require_room(x.n_rows, x.n_columns + y.n_columns + z.n_columns, n_features)
        columns = [split_columns(sample, strata) for sample in (x, y, z)]
        result = run_test([Stratum(*parts) for parts in zip(*columns, strict=True)], settings)
    return dataclasses.replace(
        result, n_strata=None if strata is None else len(strata), n_omitted=given[0].n_rows - x.n_rows
    )


def _require_room(n_rows: int, n_columns: int, n_features: int = 0) -> None:
    require_memory(
        n_rows * (_BYTES_PER_CELL * n_columns + _BYTES_PER_FEATURE * n_features),
        f"a conditional test on {n_rows:,} rows of {n_columns:,} columns",
        "test a random subset of the rows, or pass a column with many labels as strata",
    )


@one_blas_thread()
def split_columns(sample: Sample, strata: Strata | None) -> list[list[Column]]:
    """Return each stratum's columns."""
    _require_room(sample.n_rows, sample.n_columns)
    slices = [slice(None)] if strata is None else strata.slices()
    return [[Column(values) for values in sample.dense(rows, np.float64).T] for rows in slices]


def unconditional_test(x: Sample, y: Sample, strata: Strata | None, settings: Settings) -> KernelTestResult:
    """HSIC, for when there is nothing to condition on."""
    return hsic_test(
        x,
        y,
        n_components=settings.n_components or "auto",
        gamma=settings.gamma,
        strata=None if strata is None else np.repeat(np.arange(len(strata)), strata.sizes),
        random_state=settings.seed,
        n_threads=settings.n_threads,
    )
