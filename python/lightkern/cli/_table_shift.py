"""How two tables differ: as wholes, and column by column."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

import lightkern as lk
from lightkern.cli._table_columns import as_numbers, is_categorical

_FEWEST_VALUES = 2


@dataclass(frozen=True)
class ColumnShift:
    """One column's tests. `pvalue` joins those of its values and of its missing rate."""

    name: str
    statistic: float
    pvalue: float
    adjusted_pvalue: float
    moved: bool
    values_pvalue: float | None
    missing_pvalue: float | None
    missing_rates: tuple[float, float]
    change: str
    only_in_first: list[str]
    only_in_second: list[str]
    near_matches: list[tuple[str, str]]


def joint_test(first: pd.DataFrame, second: pd.DataFrame, **settings: Any) -> lk.KernelTestResult:
    """MMD on whole rows. Dropping those with gaps would hide a column that has gone blank.

    So each gap gets a flag and a filler. Both come from the pooled rows, which keeps the test valid.
    """
    parts = []
    for name in first:
        pooled = pd.concat([first[name], second[name]], ignore_index=True)
        is_gap = pooled.isna()
        if is_categorical(pooled):
            parts.append(pooled.fillna(""))
        else:
            numbers = pd.Series(as_numbers(pooled))
            parts.append(numbers.fillna(numbers.median()))
            if is_gap.any():
                parts.append(is_gap.astype("category"))
    rows = pd.concat(parts, axis=1, ignore_index=True)
    return lk.mmd_test(rows.iloc[: len(first)], rows.iloc[len(first) :], **settings)


def column_shifts(
    first: pd.DataFrame, second: pd.DataFrame, alpha: float, **settings: Any
) -> list[ColumnShift]:
    """Each column's tests, the smallest p-value first, with Holm's adjustment across the columns."""
    shifts = sorted(
        (_shift(first[name], second[name], alpha, settings) for name in first), key=lambda s: s.pvalue
    )
    scaled = [shift.pvalue * (len(shifts) - rank) for rank, shift in enumerate(shifts)]
    adjusted = np.minimum(np.maximum.accumulate(scaled), 1).tolist()
    shifts = [replace(s, adjusted_pvalue=p) for s, p in zip(shifts, adjusted, strict=True)]
    return sorted(shifts, key=lambda shift: (shift.adjusted_pvalue, -shift.statistic))


def _shift(first: pd.Series, second: pd.Series, alpha: float, settings: dict[str, Any]) -> ColumnShift:
    a, b = first.dropna(), second.dropna()
    gaps = len(first) - len(a), len(second) - len(b)
    rates = gaps[0] / len(first), gaps[1] / len(second)
    statistic, values_pvalue, missing_pvalue = 0.0, None, None
    if min(len(a), len(b)) >= _FEWEST_VALUES and pd.concat([a, b]).nunique() > 1:
        statistic, values_pvalue = lk.mmd_test(a.to_frame(), b.to_frame(), **settings)
    if any(gaps):
        missing_pvalue = float(fisher_exact([gaps, (len(a), len(b))]).pvalue)
    pvalues = [p for p in (values_pvalue, missing_pvalue) if p is not None]
    pvalue = min(1.0, len(pvalues) * min(pvalues, default=1)) if pvalues else 1.0

    changes = []
    if missing_pvalue is not None and missing_pvalue <= alpha:
        changes.append(f"missing {rates[0]:.1%} → {rates[1]:.1%}")
    if values_pvalue is not None and (values_pvalue <= alpha or not changes):
        changes.append(_largest_change_of_share(a, b) if is_categorical(a) else _change_of_summary(a, b))
    labels = [set(side.unique()) if is_categorical(a) and len(a) and len(b) else set() for side in (a, b)]
    only_first, only_second = sorted(labels[0] - labels[1]), sorted(labels[1] - labels[0])
    return ColumnShift(
        name=str(first.name),
        statistic=statistic,
        pvalue=pvalue,
        adjusted_pvalue=pvalue,
        moved=False,  # until the verdict on the whole tables is known
        values_pvalue=values_pvalue,
        missing_pvalue=missing_pvalue,
        missing_rates=rates,
        change="; ".join(changes),
        only_in_first=only_first,
        only_in_second=only_second,
        near_matches=sorted(
            {*_near(only_first, labels[1]), *((x, y) for y, x in _near(only_second, labels[0]))}
        ),
    )


def _largest_change_of_share(a: pd.Series, b: pd.Series) -> str:
    before, after = a.value_counts(normalize=True).align(b.value_counts(normalize=True), fill_value=0)
    label = (after - before).abs().idxmax()
    return f"{label!r} {before[label]:.1%} → {after[label]:.1%}"


def _change_of_summary(a: pd.Series, b: pd.Series) -> str:
    """The median, unless a tail moved much further, as it does when only the spread has changed."""
    before, after = (
        (side if side.dtype.kind == "M" else side.astype(float)).quantile([0.5, 0.1, 0.9]) for side in (a, b)
    )
    moves = np.abs(as_numbers(after) - as_numbers(before))
    which = int(np.argmax(moves * [3, 1, 1]))
    name = ("median", "10th percentile", "90th percentile")[which]
    old, new = before.iloc[which], after.iloc[which]
    if old == new:  # as in a column of mostly zeros
        name, old, new = "mean", a.mean(), b.mean()
    form = "%Y-%m-%d" if a.dtype.kind == "M" else ",.0f" if abs(old) >= 1000 else ".4g"
    return f"{name} {old:{form}} → {new:{form}}"


def _near(strays: list[str], labels: set[str]) -> list[tuple[str, str]]:
    """Each stray with a label that differs only in case, spacing or stops."""

    def key(label: str) -> str:
        return re.sub(r"""[\s.,;:_'"]|(?<=\w)-""", "", label.casefold())

    by_key = {key(label): label for label in sorted(labels)}
    return [(stray, by_key[key(stray)]) for stray in strays if key(stray) in by_key]
