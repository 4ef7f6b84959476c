"""A user's table, a column at a time, as numbers, times or labels."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lightkern._arrays import converting
from lightkern._frames import as_numpy_or_pandas, as_pandas, frame_columns
from lightkern.kernels._samples.columns import as_matrix, column_numbers
from lightkern.kernels._samples.kinds import describe_identifier, is_identifier

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TIME_NAME = re.compile(
    r"(?i)(.*[\W_])?(time|timestamp|ts|date|datetime|epoch|day|week|month|year)([\W_].*)?"
)
_GLANCE_ROWS = 1000  # enough to see that a column of numbers is no identifier


@dataclass(frozen=True, eq=False)
class Table:
    """Columns by name, not yet converted. An array's are named by their positions."""

    source: str  # what messages call it
    columns: dict[Hashable, Any]
    has_names: bool
    n_rows: int

    @classmethod
    def of(cls, source: str, data: Any) -> Table:
        if isinstance(data, str | os.PathLike):
            raise TypeError(f"{source} must be a frame or an array; to read a file, use lightkern.read_table")
        if isinstance(data, Mapping) or (isinstance(data, list) and data and isinstance(data[0], Mapping)):
            with converting(source):
                data = pd.DataFrame(data)
        columns = frame_columns(data)
        if columns is None:
            data = as_numpy_or_pandas(data)
            is_pandas = isinstance(data, pd.DataFrame | pd.Series | pd.Categorical)
            columns = list(pd.DataFrame(data if is_pandas else as_matrix(source, data), copy=False).items())
        if not columns:
            raise ValueError(f"{source} must have at least one column")
        names = [name for name, _ in columns]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"{source} repeats the column name {repeated[0]!r}; rename or drop one")
        has_names = names != list(range(len(names))) and not isinstance(data, pd.Series)
        return cls(source, dict(columns), has_names, len(columns[0][1]))

    def named_like(self, names: Collection[Hashable], other: str) -> Table:
        """Match the columns to another table's by position."""
        if len(names) != len(self.columns):
            raise ValueError(
                f"{self.source} has {len(self.columns)} columns and {other} has {len(names)}, "
                "with no names to match them by"
            )
        return Table(self.source, dict(zip(names, self.columns.values(), strict=True)), True, self.n_rows)

    def series(self, name: Hashable) -> pd.Series:
        return as_pandas(self.columns[name]).rename(name)

    def sliced(self, rows: slice) -> Table:
        """Return a run of rows, still unconverted."""
        columns = {name: getattr(column, "iloc", column)[rows] for name, column in self.columns.items()}
        return replace(self, columns=columns, n_rows=len(range(self.n_rows)[rows]))

    def taken(self, rows: NDArray[np.intp]) -> Table:
        """Return some rows. Only one whole column is converted at a time."""
        columns = {name: self.series(name).iloc[rows] for name in self.columns}
        return replace(self, columns=columns, n_rows=len(rows))


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, or times in seconds, with NaN for a gap; or places in `labels`, with -1 for a gap."""

    kind: str  # "numbers", "times", "text" or "empty"
    values: NDArray[Any]  # often the user's own memory
    labels: tuple[Hashable, ...] = ()

    @property
    def is_gap(self) -> NDArray[np.bool_]:
        return np.asarray(self.values < 0 if self.kind == "text" else np.isnan(self.values))

    def packed(self) -> Column:
        """Copy a column of a row-major array, whose scattered values make each pass over them slow."""
        return replace(self, values=np.ascontiguousarray(self.values))

    def codes_among(self, places: Mapping[Hashable, int], other: int, gap: int) -> NDArray[Any]:
        """Number the labels by `places`, in the smallest type that holds them."""
        if self.kind == "empty":
            return np.full(len(self.values), gap, np.int32)
        # The last entry is where the code -1 looks.
        codes = np.array([*(places.get(label, other) for label in self.labels), gap])
        return np.asarray(codes.astype(np.min_scalar_type(-2 - codes.max()))[self.values])


def read_column(series: pd.Series, source: str, holds_labels: bool) -> Column:
    """Booleans, categories and text are labels, unless the text is ISO dates."""
    where = f"column {series.name!r} of {source}"
    if series.iloc[:1].isna().all() and series.isna().all():
        return Column("empty", np.full(len(series), np.nan))
    inferred = pd.api.types.infer_dtype(series, skipna=True)
    if not holds_labels and inferred not in ("boolean", "categorical"):
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
            return Column("numbers", series.to_numpy())
        with converting(where):
            numbers = column_numbers(where, series)
        if numbers is not None:
            is_time = inferred in ("datetime64", "datetime", "date", "period")
            return Column("times" if is_time else "numbers", numbers)
    try:
        codes, distinct = series.factorize()
    except TypeError as error:
        raise ValueError(f"{where} must hold one number or label in each cell ({error})") from error
    if not holds_labels and inferred == "string" and _ISO_DATE.match(distinct[0]):
        dates = pd.to_datetime(distinct, format="ISO8601", utc=True, errors="coerce")
        if not dates.hasnans:
            seconds = read_column(pd.Series(dates), source, False).values
            return Column("times", np.append(seconds, np.nan)[codes])
    return Column("text", codes, tuple(distinct.tolist()))


def require_finite(column: Column, name: Hashable, source: str) -> None:
    if column.values.dtype.kind == "f" and (is_infinite := np.isinf(column.values)).any():
        raise ValueError(
            f"column {name!r} of {source} has an infinity in row {is_infinite.argmax()}, counting from 0; "
            "replace it by a number, or by NaN for a gap"
        )


def identifier_reason(series: pd.Series, column: Column) -> str | None:
    """Say why a column has nothing to measure, if it names its rows or is free text."""
    if column.kind == "text":
        is_declared = isinstance(series.dtype, pd.CategoricalDtype)
        return describe_identifier(series) if not is_declared and is_identifier(series) else None
    if column.kind != "numbers":
        return None
    numbers = pd.Series(column.values, name=series.name, copy=False)
    is_suspect = is_identifier(numbers.iloc[:_GLANCE_ROWS])
    return describe_identifier(numbers) if is_suspect and is_identifier(numbers) else None


def tells_time(name: Hashable, column: Column) -> bool:
    """Say whether a column holds dates, or numbers that are named like a time and never fall."""
    if column.kind != "numbers" or not _TIME_NAME.fullmatch(str(name)):
        return column.kind == "times"
    present = column.values[~column.is_gap]
    return bool((present[1:] >= present[:-1]).all())


def check_names(argument: str, given: Any, known: Collection[Hashable]) -> list[Hashable]:
    """Return the columns that an argument such as `ignore` lists."""
    names = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    for name in names:
        if not isinstance(name, Hashable) or name not in known:
            raise ValueError(f"{argument} names {name!r:.80}, but there is no such column")
    return names


def require_a_column(n_kept: int, left_out: Mapping[Hashable, str], verb: str) -> None:
    if n_kept == 0:
        reasons = "".join(f"; {name!r} is {reason}" for name, reason in list(left_out.items())[:5])
        raise ValueError(f"no column is left to {verb}{reasons}")
