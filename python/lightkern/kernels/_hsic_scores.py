"""Scoring columns by their dependence on a target."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import RandomSeed
from lightkern.kernels._arguments import check_nan_policy, paired_samples, read_paired
from lightkern.kernels._decision import UNRELIABLE, check_null_options, decide
from lightkern.kernels._fitted_kernel import Gamma, check_options
from lightkern.kernels._hsic import MIN_ROWS
from lightkern.kernels._stored_columns import column_names, compare_columns, store_column, warn_about
from lightkern.kernels._strata import Strata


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
    names, strata = column_names(table), Strata.single(table.n_rows)
    stored_target = store_column(target, strata, gamma, options)
    verdicts = []
    for position in range(len(names)):
        column = store_column(table.columns([position]), strata, gamma, options)
        verdicts.append(
            replace(decide(compare_columns(column, stored_target)[0], null_options), distribution=None)
        )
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
