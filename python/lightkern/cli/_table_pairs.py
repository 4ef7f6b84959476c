"""Every pair of a table's columns, ranked by dependence."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import lightkern as lk
from lightkern.cli._table_columns import (
    as_numbers,
    association,
    describe_identifier,
    determines,
    is_categorical,
    is_identifier,
)
from lightkern.cli._table_report import format_pvalue, print_rows

_SYMBOLS = {"pearson_r": "r", "correlation_ratio": "η", "cramers_v": "V"}
_LEGEND = {"r": "Pearson's r", "η": "the correlation ratio", "V": "Cramér's V"}


@dataclass(frozen=True)
class Pair:
    x: str
    y: str
    statistic: float
    normalized: float
    pvalue: float
    adjusted_pvalue: float
    n_samples: int
    measure: str
    association: float
    x_determines_y: bool
    y_determines_x: bool

    def remark(self) -> str:
        if self.x_determines_y and self.y_determines_x:
            return "each determines the other"
        if self.x_determines_y or self.y_determines_x:
            return " determines ".join((self.x, self.y) if self.x_determines_y else (self.y, self.x))
        return ""


def reason_to_leave_out(column: pd.Series) -> str | None:
    if column.nunique() < 2:
        return "constant" if column.notna().any() else "empty"
    return describe_identifier(column) if is_identifier(column) else None


def top_pairs(frame: pd.DataFrame, result: lk.HSICMatrixResult, count: int) -> list[Pair]:
    matrices = (result.statistic, result.normalized, result.pvalue, result.adjusted_pvalue, result.n_samples)
    statistic, normalized, pvalue, adjusted, n_samples = map(np.asarray, matrices)
    names = [str(name) for name in result.columns]
    numbers = [as_numbers(frame[name]) for name in names]
    categorical = [is_categorical(frame[name]) for name in names]
    places = np.transpose(np.triu_indices(len(names), 1))
    order = np.argsort(-normalized[tuple(places.T)], kind="stable")
    pairs = []
    for i, j in places[order[:count]]:
        is_complete = ~(np.isnan(numbers[i]) | np.isnan(numbers[j]))
        x, y = numbers[i][is_complete], numbers[j][is_complete]
        labels_first = (x, y) if categorical[i] else (y, x)
        measure, value = association(*labels_first, categorical[i] + categorical[j])
        pairs.append(
            Pair(
                x=names[i],
                y=names[j],
                statistic=float(statistic[i, j]),
                normalized=float(normalized[i, j]),
                pvalue=float(pvalue[i, j]),
                adjusted_pvalue=float(adjusted[i, j]),
                n_samples=int(n_samples[i, j]),
                measure=measure,
                association=value,
                x_determines_y=determines(x, y),
                y_determines_x=determines(y, x),
            )
        )
    return pairs


def print_pairs(pairs: list[Pair], result: lk.HSICMatrixResult, alpha: float) -> None:
    adjusted = np.asarray(result.adjusted_pvalue)[np.triu_indices(len(result.columns), 1)]
    shown = f" The top {len(pairs)}:" if len(pairs) < len(adjusted) else ""
    print(f"Dependent at level {alpha:g}: {(adjusted <= alpha).sum():,} of {len(adjusted):,} pairs.{shown}\n")
    rows = [["x", "y", "HSIC", "adjusted p", "correlation", "rows", ""]]
    for pair in pairs:
        familiar = f"{_SYMBOLS[pair.measure]} {pair.association:5.2f}"
        numbers = [
            f"{pair.normalized:.3f}",
            format_pvalue(pair.adjusted_pvalue),
            familiar,
            f"{pair.n_samples:,}",
        ]
        rows.append([pair.x, pair.y, *numbers, pair.remark()])
    print_rows(rows, "<<>>>><")
    used = {_SYMBOLS[pair.measure] for pair in pairs}
    legend = "; ".join(f"{symbol} is {name}" for symbol, name in _LEGEND.items() if symbol in used)
    print(f"\nHSIC is normalised to run from 0 to 1; {legend}.")
