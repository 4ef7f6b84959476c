"""Scoring columns by their dependence on a target."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import RandomSeed
from lightkern.kernels._nulls.choice import choose_null
from lightkern.kernels._nulls.verdict import UNRELIABLE
from lightkern.kernels._samples.columns import read_labels, read_sample
from lightkern.kernels._samples.pairing import (
    check_nan_policy,
    paired_samples,
    read_paired,
    require_one_index,
)
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.strata import Strata
from lightkern.kernels._statistics.fitted_kernel import Gamma, check_options
from lightkern.kernels._statistics.hsic import MIN_ROWS
from lightkern.kernels._statistics.stored_columns import (
    column_names,
    decide_columns,
    store_column,
    warn_about,
)

Scores = tuple[NDArray[np.float64], NDArray[np.float64]]

# Whole numbers look like classes if they are this few, or count from 0 or 1 with this many rows each.
_FEW_CLASSES, _ROWS_PER_CLASS = 20, 5


def hsic_classif(X: Any, y: Any, **options: Any) -> Scores:
    """Return `hsic_scores` for a target of classes, however they are written or numbered.

    Parameters
    ----------
    X : 2-D array-like or frame
    y : labels with one row for each observation
    **options
        As in `hsic_scores`.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> from sklearn.feature_selection import SelectKBest
    >>> X = np.random.default_rng(0).normal(size=(500, 6))
    >>> digit = np.array([7, 0, 9, 3])[np.digitize(X[:, 2], [-1, 0, 1])]
    >>> SelectKBest(lk.hsic_classif, k=1).fit(X, digit).get_support(indices=True)
    array([2])
    """
    import pandas as pd

    require_one_index({"X": X, "y": y})
    classes = read_labels("y", y)
    n_classes = len(np.unique(classes))
    if n_classes > max(_FEW_CLASSES, len(classes) / 2):
        warnings.warn(
            f"y has {n_classes:,} classes in {len(classes):,} rows; if it is a quantity, use hsic_regression",
            stacklevel=2,
        )
    return hsic_scores(X, pd.Categorical(np.where(classes < 0, np.nan, classes)), **options)


def hsic_regression(X: Any, y: Any, **options: Any) -> Scores:
    """Return `hsic_scores` for a target that is a quantity, even if it takes few values.

    Parameters
    ----------
    X : 2-D array-like or frame
    y : numbers with one row for each observation
    **options
        As in `hsic_scores`.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> X = np.random.default_rng(0).normal(size=(500, 6))
    >>> scores, pvalues = lk.hsic_regression(X, np.round(X[:, 3] ** 2))
    >>> int(scores.argmax())
    3
    """
    require_one_index({"X": X, "y": y})
    target = read_sample("y", y)
    if target.levels:
        raise ValueError("y holds labels; convert it to numbers, or use hsic_classif")
    return hsic_scores(X, target, **options)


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
) -> Scores:
    """Return each column's normalised HSIC with y, and its p-value: a score function for SelectKBest.

    The arguments are those of `hsic_test`. nan_policy="omit" drops rows column by column. A constant
    column scores 0, with a p-value of 1. Numbers in y count as a quantity, with a warning if they
    look like classes; `hsic_classif` and `hsic_regression` say which they are.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> from sklearn.feature_selection import SelectKBest
    >>> X = np.random.default_rng(0).normal(size=(500, 6))
    >>> SelectKBest(lk.hsic_scores, k=2).fit(X, X[:, 1] ** 2 + np.abs(X[:, 4])).get_support(indices=True)
    array([1, 4])
    """
    options = check_options(n_components, kernel, nu, standardize, False, random_state, n_threads)
    method = choose_null(null, n_permutations, options.seed)
    if check_nan_policy(nan_policy) == "raise":
        (table, target), _ = paired_samples({"X": X, "y": y}, min_rows=MIN_ROWS)
    else:
        (table, target), _ = read_paired({"X": X, "y": y})
    is_declared = isinstance(y, Sample)  # by hsic_regression
    if not is_declared and _looks_like_classes(target):
        warnings.warn(
            "y looks like numbered classes, but counts as a quantity, so the scores depend on the numbering; "
            "use hsic_classif for classes, or hsic_regression for a quantity",
            stacklevel=2,
        )
    names, strata = column_names(table), Strata.single(table.n_rows)
    stored_target = store_column(target, strata, gamma, options)
    verdicts = []
    for position in range(len(names)):
        column = store_column(table.columns([position]), strata, gamma, options)
        verdicts.append(replace(decide_columns(method, column, stored_target), distribution=None))
    warn_about(
        "y or these columns are constant or have too few rows, so their p-value is 1",
        [repr(name) for name, verdict in zip(names, verdicts, strict=True) if verdict.is_degenerate],
    )
    warn_about(
        UNRELIABLE,
        [repr(name) for name, verdict in zip(names, verdicts, strict=True) if verdict.is_unreliable],
    )
    scores = np.array([verdict.normalized for verdict in verdicts])
    return scores, np.array([verdict.pvalue for verdict in verdicts])


def _looks_like_classes(target: Sample) -> bool:
    """Two classes do not count, as their numbering changes nothing."""
    if target.levels or target.n_numeric != 1:
        return False
    values = np.unique(target.numbers[np.isfinite(target.numbers)]).astype(np.float64)
    if not 2 < len(values) <= target.n_rows / 2 or (values != np.rint(values)).any():
        return False
    are_codes = values[0] in (0, 1) and values[-1] == values[0] + len(values) - 1
    return len(values) <= _FEW_CLASSES or (are_codes and target.n_rows >= _ROWS_PER_CLASS * len(values))
