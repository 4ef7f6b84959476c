"""A table's columns ranked by dependence: every pair, or each against a target.

The order is that of the unbiased statistic. The plain one grows with a column's number of labels.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lightkern._arrays import Doubles
from lightkern.kernels._nulls.false_discovery import benjamini_hochberg
from lightkern.kernels._nulls.result import KernelTestResult
from lightkern.kernels._samples.kinds import as_numbers, is_categorical
from lightkern.kernels._statistics.all_pairs import HSICMatrixResult
from lightkern.kernels._statistics.association import association, determines, within_strata

# What a pair takes from its test's result.
_FIELDS = ("statistic", "normalized", "unbiased", "unbiased_normalized", "pvalue", "n_samples", "lag")
_MOST_NAMED = 5


@dataclass(frozen=True)
class Pair:
    x: str
    y: str
    statistic: float
    normalized: float | None
    unbiased: float
    unbiased_normalized: float
    pvalue: float
    adjusted_pvalue: float
    n_samples: int
    lag: int | None = None
    measure: str | None = None  # None where y is several columns
    association: float | None = None
    x_determines_y: bool = False
    y_determines_x: bool = False


def top_pairs(
    frame: pd.DataFrame, strata: pd.Series | None, result: HSICMatrixResult, count: int
) -> list[Pair]:
    given = {field: getattr(result, field) for field in (*_FIELDS, "adjusted_pvalue")}
    matrices = {field: np.asarray(matrix) for field, matrix in given.items() if matrix is not None}
    names = [str(name) for name in result.columns]
    places = np.transpose(np.triu_indices(len(names), 1))
    order = np.argsort(-matrices["unbiased_normalized"][tuple(places.T)], kind="stable")
    pairs = [
        Pair(names[i], names[j], **{field: matrix[i, j].item() for field, matrix in matrices.items()})
        for i, j in places[order[:count]]
    ]
    return [_with_familiar_measure(pair, frame, strata) for pair in pairs]


def screen_columns(
    names: Sequence[str], test: Callable[[str], KernelTestResult]
) -> tuple[dict[str, KernelTestResult], dict[str, str]]:
    """Each column's result, and why the test refused any other. Each kind of warning is given once."""
    results, refused = {}, {}
    warned_of: dict[str, list[str]] = {}
    for name in names:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                results[name] = test(name)
            except ValueError as error:
                refused[name] = str(error)
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            warned_of.setdefault(message, []).append(name)
    if not results:
        raise ValueError(refused[names[0]])
    for message, columns in warned_of.items():
        more = f" and {len(columns) - _MOST_NAMED:,} more" if len(columns) > _MOST_NAMED else ""
        warnings.warn(f"{', '.join(map(repr, columns[:_MOST_NAMED]))}{more}: {message}", stacklevel=2)
    return results, refused


def top_columns(
    frame: pd.DataFrame,
    strata: pd.Series | None,
    results: Mapping[str, KernelTestResult],
    target: Sequence[str],
    count: int,
) -> tuple[list[Pair], Doubles]:
    """The columns most strongly linked with the target, and the adjusted p-values of all."""
    adjusted = benjamini_hochberg(np.array([result.pvalue for result in results.values()]))
    pairs = []
    for (name, result), pvalue in zip(results.items(), adjusted.tolist(), strict=True):
        fields = {field: getattr(result, field) for field in _FIELDS}
        pairs.append(Pair(name, ", ".join(target), adjusted_pvalue=pvalue, **fields))
    pairs = sorted(pairs, key=lambda pair: -pair.unbiased_normalized)[:count]
    if len(target) == 1:
        pairs = [_with_familiar_measure(pair, frame, strata) for pair in pairs]
    return pairs, adjusted


def _with_familiar_measure(pair: Pair, frame: pd.DataFrame, strata: pd.Series | None) -> Pair:
    first, second = frame[pair.x], frame[pair.y]
    if pair.lag:
        second = (second if strata is None else second.groupby(strata)).shift(-pair.lag)
    x, y = as_numbers(first), as_numbers(second)
    is_complete = ~(np.isnan(x) | np.isnan(y))
    if strata is not None:
        is_complete &= strata.notna().to_numpy()
    x, y = x[is_complete], y[is_complete]
    x_rules, y_rules = determines(x, y), determines(y, x)
    if strata is not None and not (is_categorical(first) or is_categorical(second)):
        # Over all rows, r may have the opposite sign to the link that was tested (Simpson's paradox).
        x, y = (within_strata(values, strata.to_numpy()[is_complete]) for values in (x, y))
    labels_first = (x, y) if is_categorical(first) else (y, x)
    measure, value = association(*labels_first, is_categorical(first) + is_categorical(second))
    return replace(pair, measure=measure, association=value, x_determines_y=x_rules, y_determines_x=y_rules)
