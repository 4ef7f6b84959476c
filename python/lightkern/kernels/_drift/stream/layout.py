"""The columns that a monitor watches, and any form of rows as its two matrices: numbers and labels."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern._frames import as_numpy_or_pandas
from lightkern._pickling import part
from lightkern.kernels._samples.table import (
    Column,
    Table,
    identifier_reason,
    read_column,
    require_a_column,
    require_finite,
    tells_time,
)

Encoded = tuple[Doubles, NDArray[np.int32]]

_MOST_LABELS = 254
_FEWEST_ROWS_OF_A_LABEL = 5
_PLAIN_NUMBERS = (float, int, np.floating, np.int64, np.int32)


@part("stream layout")
@dataclass(frozen=True, eq=False)
class Layout:
    """Each column of labels has its known labels, then one code for all others, then one for gaps."""

    all_names: tuple[Hashable, ...]  # the reference's, by which an array's columns go
    has_names: bool
    numeric: tuple[Hashable, ...]
    labels: dict[Hashable, tuple[Hashable, ...]]

    @classmethod
    def of(
        cls, table: Table, rows: NDArray[np.intp], labels: Collection[Hashable], ignore: Collection[Hashable]
    ) -> tuple[Layout, Encoded, dict[Hashable, str]]:
        """Return the layout, these rows of the reference in it, and why any column is left out."""
        columns: dict[Hashable, Column] = {}
        left_out: dict[Hashable, str] = {}
        for name in table.columns:
            if name in ignore:
                continue
            series = table.series(name)
            column = read_column(series, table.source, name in labels)
            require_finite(column, name, table.source)
            used = Column(column.kind, column.values[rows], column.labels)
            if used.is_gap.all():
                left_out[name] = "empty"
            elif tells_time(name, column):
                left_out[name] = "a time, which always moves on"
            elif name not in labels and (reason := identifier_reason(series, column)):
                left_out[name] = reason
            else:
                columns[name] = used
        require_a_column(len(columns), left_out, "watch")
        numeric = tuple(name for name, column in columns.items() if column.kind == "numbers")
        known = {name: _common_labels(column) for name, column in columns.items() if column.kind == "text"}
        layout = cls(tuple(table.columns), table.has_names, numeric, known)
        return layout, layout._stack(columns, len(rows)), left_out

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @property
    def n_codes(self) -> list[int]:
        """For each column of labels."""
        return [len(labels) + 2 for labels in self.labels.values()]

    @cached_property
    def _codes(self) -> list[tuple[Hashable, dict[Hashable, int], int]]:
        """Each column's name, the codes of its labels, and the code of all others."""
        codes, start = [], 0
        for name, labels in self.labels.items():
            codes.append((name, {label: start + k for k, label in enumerate(labels)}, start + len(labels)))
            start += len(labels) + 2
        return codes

    def encode(self, rows: Any) -> Encoded:
        """Take one row, or many."""
        if isinstance(rows, pd.DataFrame) and tuple(rows.columns) == self.numeric == self.all_names:
            are_numbers = all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in rows.dtypes)
            rows = rows.to_numpy() if are_numbers else rows
        if isinstance(rows, np.ndarray) and self._takes_as_it_is(rows):
            numbers = np.ascontiguousarray(rows, np.float64).reshape(-1, len(self.numeric))
            return numbers, np.empty((len(numbers), 0), np.int32)
        if (row := self._as_one_row(rows)) is None:
            return self._encode_table(Table.of("rows", rows if _has_any(rows) else self._no_rows()))
        self._require_columns(row)
        return self._encode_plain_row(row) or self._encode_table(Table.of("rows", [dict(row)]))

    def _takes_as_it_is(self, rows: NDArray[Any]) -> bool:
        width = len(self.all_names)
        has_shape = rows.ndim in (1, 2) and (rows.shape[-1] == width or rows.ndim == width == 1)
        is_plain = rows.dtype.kind in "iuf" and not np.ma.isMaskedArray(rows)
        return has_shape and is_plain and len(self.numeric) == width

    def _no_rows(self) -> pd.DataFrame:
        return pd.DataFrame(columns=pd.Index(self.all_names, tupleize_cols=False))

    def _as_one_row(self, rows: Any) -> Mapping[Hashable, Any] | None:
        if isinstance(rows, Mapping):
            return None if any(map(pd.api.types.is_list_like, rows.values())) else rows
        if isinstance(rows, pd.Series) and self.has_names and not set(self.all_names).isdisjoint(rows.index):
            return dict(rows.items())
        if hasattr(rows, "_asdict") and set(self.all_names) <= set(rows._fields):
            return dict(rows._asdict())
        if isinstance(rows, str | Real | np.generic):
            rows = [rows]
        elif len(self.all_names) == 1:
            return None
        if not isinstance(rows, list | tuple):
            if len(getattr(rows, "shape", ())) != 1:
                return None
            rows = as_numpy_or_pandas(rows).tolist()
        if not rows or pd.api.types.is_list_like(rows[0]):
            return None
        if len(rows) != len(self.all_names):
            raise ValueError(f"a row must have the reference's {len(self.all_names)} values, not {len(rows)}")
        return dict(zip(self.all_names, rows, strict=True))

    def _require_columns(self, given: Collection[Hashable]) -> None:
        for name in (*self.numeric, *self.labels):
            if name not in given:
                raise ValueError(f"rows lack the reference's column {name!r}; for a gap, give it None or NaN")

    def _encode_plain_row(self, row: Mapping[Hashable, Any]) -> Encoded | None:
        """The quick way, without a frame. None unless the numbers are plainly so."""
        numbers = [np.nan if row[name] is None else row[name] for name in self.numeric]
        if not all(isinstance(number, _PLAIN_NUMBERS) for number in numbers):
            return None
        codes = []
        for name, known, other in self._codes:
            label = row[name]
            if not isinstance(label, Hashable):
                return None
            codes.append(known[label] if label in known else other + int(pd.isna(label) is True))
        return np.array([numbers], np.float64), np.array([codes], np.int32)

    def _encode_table(self, table: Table) -> Encoded:
        if not (table.has_names and self.has_names):
            table = table.named_like(self.all_names, "the reference")
        self._require_columns(table.columns)
        columns = {name: _read_numbers(table.series(name)) for name in self.numeric}
        columns |= {name: read_column(table.series(name), "rows", True) for name in self.labels}
        return self._stack(columns, table.n_rows)

    def _stack(self, columns: Mapping[Hashable, Column], n_rows: int) -> Encoded:
        numbers = np.empty((n_rows, len(self.numeric)))
        for place, name in enumerate(self.numeric):
            numbers[:, place] = columns[name].values
        codes = np.empty((n_rows, len(self.labels)), np.int32)
        for place, (name, known, other) in enumerate(self._codes):
            codes[:, place] = columns[name].codes_among(known, other, other + 1)
        return numbers, codes


def _has_any(rows: Any) -> bool:
    return not isinstance(rows, list | tuple) or len(rows) > 0


def _read_numbers(series: pd.Series) -> Column:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return Column("numbers", series.to_numpy())
    column = read_column(series, "rows", False)
    if column.kind == "text" and all(isinstance(label, Real) for label in column.labels):
        return Column("numbers", np.array([*column.labels, np.nan], np.float64)[column.values])
    if column.kind not in ("numbers", "empty"):
        raise ValueError(
            f"column {series.name!r} holds numbers in the reference, but {column.kind} in rows, such as "
            f"{series.dropna().iloc[0]!r:.40}; convert it, or name it under labels="
        )
    return column


def _common_labels(column: Column) -> tuple[Hashable, ...]:
    """Return the labels that get a code of their own.

    Those that just make the cut were lucky, so a stream has more of the others than the reference has.
    The excess is the rows of the labels at the cut (Good and Turing), so it is put where they are fewest.
    """
    counts = np.bincount(column.values + 1, minlength=len(column.labels) + 1)[1:]
    ranked = np.argsort(-counts, kind="stable")
    lowest = max(
        _FEWEST_ROWS_OF_A_LABEL, counts[ranked[_MOST_LABELS]] + 1 if len(counts) > _MOST_LABELS else 0
    )
    cut = min(range(lowest, 4 * lowest), key=lambda count: count * np.count_nonzero(counts == count))
    return tuple(column.labels[code] for code in ranked if counts[code] >= cut)
