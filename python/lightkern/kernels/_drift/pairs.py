"""The columns that two tables share, each with one type and one coding on both sides."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern.kernels._drift.scaling import centre_and_scale
from lightkern.kernels._samples.table import (
    Column,
    Table,
    identifier_reason,
    read_column,
    require_finite,
    tells_time,
)

_GLANCE_ROWS = 1000  # nearly always enough to tell two tables apart


@dataclass(frozen=True, eq=False)
class ColumnPair:
    name: Hashable
    sides: tuple[Column, Column]
    has_gaps: bool
    scaling: tuple[float, float] = (0.0, 1.0)  # the centre and the scale of numbers

    @property
    def kind(self) -> str:
        return self.sides[0].kind

    @property
    def labels(self) -> tuple[Hashable, ...]:
        """Those of both sides, the commonest first."""
        return self.sides[0].labels

    def packed(self) -> ColumnPair:
        return replace(self, sides=(self.sides[0].packed(), self.sides[1].packed()))

    def present(self) -> list[NDArray[Any]]:
        return [side.values[~side.is_gap] if self.has_gaps else side.values for side in self.sides]

    def swapped(self) -> ColumnPair:
        return replace(self, sides=(self.sides[1], self.sides[0]))


def pair_columns(
    first: Table, second: Table, labels: Collection[Hashable], ignore: Collection[Hashable]
) -> tuple[list[ColumnPair], dict[Hashable, str]]:
    """Return the columns to compare, and why any other that is not ignored is left out."""
    left_out = {
        name: f"only in {table.source}"
        for table, other in ((first, second), (second, first))
        for name in table.columns
        if name not in other.columns and name not in ignore
    }
    pairs = []
    for name in first.columns:
        if name not in left_out and name not in ignore:
            found = _pair(name, (first, second), name in labels)
            if isinstance(found, str):
                left_out[name] = found
            else:
                pairs.append(found)
    return pairs, left_out


def _pair(name: Hashable, tables: Sequence[Table], holds_labels: bool) -> ColumnPair | str:
    given = [table.series(name) for table in tables]
    # A category or a Boolean on one side says what the other's numbers stand for.
    are_codes = all(series.dtype.kind in "iufb" or series.dtype == "category" for series in given) and any(
        series.dtype.kind == "b" or series.dtype == "category" for series in given
    )
    views = [
        read_column(series, table.source, holds_labels or are_codes)
        for series, table in zip(given, tables, strict=True)
    ]
    sides = [view.packed() for view in views]
    kinds = {side.kind for side in sides} - {"empty"}
    if not kinds:
        return "empty"
    n_gaps = [np.count_nonzero(side.is_gap) for side in sides]
    n_present = [table.n_rows - count for table, count in zip(tables, n_gaps, strict=True)]
    for series, side, count in zip(given, sides, n_present, strict=True):
        # In a short table, ordinary labels may seldom repeat.
        if count == max(n_present) and not holds_labels and (reason := identifier_reason(series, side)):
            return reason
    if len(kinds) > 1:
        raise ValueError(
            f"column {name!r} holds {sides[0].kind} in {tables[0].source} but {sides[1].kind} in "
            f"{tables[1].source}; correct it, or name it under labels= or ignore="
        )
    (kind,) = kinds
    if kind == "text":
        return ColumnPair(name, _with_shared_labels(sides), any(n_gaps))
    for side, table in zip(sides, tables, strict=True):
        require_finite(side, name, table.source)
    if all(tells_time(name, side) for side in sides) and _are_apart(sides):
        return "a time whose ranges in the two tables do not overlap"
    first, second = (replace(view, kind=kind) for view in views)
    return ColumnPair(name, (first, second), any(n_gaps), centre_and_scale([side.values for side in sides]))


def _are_apart(sides: Sequence[Column]) -> bool:
    """Tables that were cut from one log may share the time at which it was cut."""
    earlier, later = sorted((np.nanmin(side.values), np.nanmax(side.values)) for side in sides)
    return bool(earlier[1] <= later[0] and earlier != later)


def _with_shared_labels(sides: Sequence[Column]) -> tuple[Column, Column]:
    counts: dict[Hashable, int] = {}
    for side in sides:
        if side.kind == "text":
            for label, count in zip(side.labels, np.bincount(side.values + 1)[1:].tolist(), strict=True):
                counts[label] = counts.get(label, 0) + count
    labels = tuple(sorted(counts, key=lambda label: (-counts[label], str(label))))
    places = {label: place for place, label in enumerate(labels)}
    first, second = (Column("text", side.codes_among(places, -1, -1), labels) for side in sides)
    return first, second


def second_leads(pairs: Sequence[ColumnPair]) -> bool:
    """Put two tables in an order that their content decides, so that random draws fall alike either way."""
    lengths = [len(side.values) for side in pairs[0].sides]
    if lengths[0] != lengths[1]:
        return lengths[1] > lengths[0]
    for n_rows in _GLANCE_ROWS, lengths[0]:
        first, second = (sorted(_checksum(pair.sides[which], n_rows) for pair in pairs) for which in (0, 1))
        if first != second:
            return second > first
    return False


def _checksum(column: Column, n_rows: int) -> int:
    values = column.values[:n_rows].astype(np.float64)
    return zlib.crc32(np.where(np.isnan(values), -1.0, values).data)
