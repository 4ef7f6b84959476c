"""From a raw table to positions: one float32 for each cell, which says where to look in a column's tables.

Position 0 is a gap among numbers, and a rare or unseen label among labels.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from numbers import Number
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pandas import factorize
from pandas.api.types import infer_dtype

from lightkern._pickling import part
from lightkern._warnings import warn
from lightkern.kernels._samples.kinds import looks_like_dates, looks_like_numbers
from lightkern.kernels._samples.table import Column, Table, read_column
from lightkern.kernels._samples.ties import epsilon_of, merge_ties

_ROWS_PER_QUANTILE, _FEWEST_QUANTILES, _MOST_QUANTILES = 48, 16, 128
_FEWEST_CODES, _FEWEST_ROWS_PER_CODE = 16, 4  # fewer codes have a knot each anyway
_ROUGHNESS_OF_CODES = 8.0  # standard deviations above what chance gives a smooth effect
_MOST_LABELS = 4096
_FEWEST_ROWS_OF_A_LABEL = 2  # labels seen once share an entry, which so learns what a new label means
_DEVIATIONS_IN_RANGE, _MOST_OVERSHOOT = 5, 10
_CHUNK_CELLS = 1 << 21
_FEWEST_CHUNK_ROWS = 1024
_NARROWEST = 64  # columns that a chunk is sized for, as each row also gets a few hundred features

_DAY = 86_400.0
_YEAR = 365.2425 * _DAY
# A time is also read within each of these periods that the sample spans. 1970 began on a Thursday.
_PERIODS = {"time of day": _DAY, "weekday": 7 * _DAY, "time of year": _YEAR}
_DAYS_FROM_MONDAY_TO_EPOCH = 3


@part("number reading")
class NumberReading(NamedTuple):
    """Numbers, placed among knots at their quantiles. Beyond the last knots they count as the last."""

    source: int  # the table's column
    kind: str  # "numbers", "times", or a period of times
    knots: NDArray[np.float64]

    @property
    def size(self) -> int:
        return 1 + len(self.knots)

    @np.errstate(over="ignore")
    def in_own_units(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Bring the knots within ±1, so that no difference of them overflows or vanishes."""
        return values / (float(np.abs(self.knots).max()) or 1.0)

    def positions(self, column: Column) -> NDArray[np.float64]:
        values = self.in_own_units(_numbers(column, self.kind))
        positions = np.interp(values, self.in_own_units(self.knots), np.arange(1.0, self.size))
        return np.where(np.isnan(values), 0, positions)

    @np.errstate(over="ignore")
    def overshoot(self, column: Column) -> NDArray[np.float64]:
        """How far each value lies beyond the knots, roughly in the column's standard deviations."""
        values = self.in_own_units(_numbers(column, self.kind))
        lowest, highest = self.in_own_units(self.knots[[0, -1]])
        beyond = np.fmax(np.maximum(lowest - values, values - highest), 0)
        deviation = (highest - lowest) / _DEVIATIONS_IN_RANGE or 1.0
        return np.asarray(np.minimum(beyond / deviation, _MOST_OVERSHOOT))


@part("label reading")
class LabelReading(NamedTuple):
    """Labels, numbered from 1. A gap is the label None."""

    source: int
    places: dict[Hashable, int]

    @property
    def size(self) -> int:
        return 1 + len(self.places)

    def positions(self, column: Column) -> NDArray[np.float64]:
        return column.codes_among(self.places, other=0, gap=self.places.get(None, 0))


@part("code reading")
class CodeReading(NamedTuple):
    """Whole numbers that name things, such as shops, read as labels."""

    source: int
    codes: NDArray[np.float64]  # sorted

    @property
    def size(self) -> int:
        return 1 + len(self.codes)

    def positions(self, column: Column) -> NDArray[np.float64]:
        places = np.searchsorted(self.codes[:-1], column.values)
        return np.where(self.codes[places] == column.values, places + 1.0, 0)


Reading = NumberReading | LabelReading | CodeReading


@part("table encoding")
class Encoding(NamedTuple):
    """A constant column, or an identifier, has no reading. A column of times or of codes has several."""

    readings: list[Reading]

    def read(self, table: Table) -> dict[int, Column]:
        """Return the columns that have a reading, by their place in the table."""
        names = list(table.columns)
        by_source = {reading.source: reading for reading in self.readings}
        return {source: _read_like(reading, table, names[source]) for source, reading in by_source.items()}

    def positions(self, columns: Mapping[int, Column], n_rows: int) -> NDArray[np.float32]:
        positions = np.empty((n_rows, len(self.readings)), np.float32)
        for place, reading in enumerate(self.readings):
            positions[:, place] = reading.positions(columns[reading.source])
        return positions


def chunks(table: Table) -> Iterator[tuple[slice, Table]]:
    """Cut a table into runs of rows whose positions take a few megabytes."""
    step = max(_FEWEST_CHUNK_ROWS, _CHUNK_CELLS // max(len(table.columns), _NARROWEST))
    for start in range(0, table.n_rows, step):
        rows = slice(start, min(start + step, table.n_rows))
        yield rows, table if table.n_rows <= step else table.sliced(rows)


def read_cells(table: Table, name: Hashable, holds_labels: bool = False) -> Column:
    series = table.series(name)
    if series.dtype == object and infer_dtype(series, skipna=True).startswith("mixed"):
        for cell in series:
            if not isinstance(cell, Hashable):
                raise TypeError(
                    f"column {name!r} holds a {type(cell).__name__}, but each cell of the X argument must be "
                    "a string, a number, a date or a gap"
                )
    return read_column(series, table.source, holds_labels)


def learn_encoding(columns: dict[Hashable, Column], y: NDArray[np.float64]) -> Encoding:
    ranks = np.searchsorted(np.sort(y), y).astype(np.float64)
    readings: list[Reading] = []
    for source, (name, column) in enumerate(columns.items()):
        if column.kind == "text":
            readings += _label_readings(source, name, column)
        elif column.kind != "empty":
            readings += _number_readings(source, column) + _code_readings(source, column, ranks)
    return Encoding(readings)


def _label_readings(source: int, name: Hashable, column: Column) -> list[Reading]:
    labels = (None, *column.labels)
    counts = np.bincount(column.values + 1, minlength=len(labels))
    commonest = np.argsort(-counts, kind="stable")[:_MOST_LABELS]
    kept = commonest[counts[commonest] >= _FEWEST_ROWS_OF_A_LABEL]
    _warn_of_text_to_convert(name, column)
    if len(kept) == 0 or counts.max() == len(column.values):
        return []
    return [LabelReading(source, {labels[code]: place for place, code in enumerate(kept, 1)})]


def _warn_of_text_to_convert(name: Hashable, column: Column) -> None:
    if len(column.labels) <= _FEWEST_CODES:
        return
    seldom_repeats = len(column.labels) > len(column.values) / _FEWEST_ROWS_PER_CODE
    if looks_like_dates(column.labels):
        warn(
            f"column {name!r} of X is text that looks like dates, but not all are ISO dates, so it is read "
            "as labels; convert it with pandas.to_datetime"
        )
    elif seldom_repeats and looks_like_numbers(column.labels):
        warn(
            f"column {name!r} of X is text that looks like numbers, and is read as labels; "
            "unless it is an identifier, convert it with pandas.to_numeric"
        )


def _number_readings(source: int, column: Column) -> list[Reading]:
    kinds = [column.kind]
    if column.kind == "times":
        span = np.nanmax(column.values) - np.nanmin(column.values)
        kinds += [name for name, period in _PERIODS.items() if span > period]
    readings: list[Reading] = []
    for kind in kinds:
        values = _numbers(column, kind)
        knots = knots_of(values[np.isfinite(values)], epsilon_of(column.values.dtype))
        only_gaps_vary = len(knots) == 1 and kind == column.kind and column.is_gap.any()
        if len(knots) > 1 or only_gaps_vary:
            readings.append(NumberReading(source, kind, knots))
    return readings


def _code_readings(source: int, column: Column, ranks: NDArray[np.float64]) -> list[Reading]:
    """Read whole numbers as labels too, if each one's mean target is far from its neighbours'."""
    is_present = np.isfinite(column.values)
    values, ranks = column.values[is_present], ranks[is_present]
    if column.kind != "numbers" or (values != np.rint(values)).any():
        return []
    places, codes = factorize(values, sort=True)
    if not _FEWEST_CODES < len(codes) <= min(len(values) / _FEWEST_ROWS_PER_CODE, _MOST_LABELS):
        return []
    counts = np.bincount(places)
    means = np.bincount(places, ranks) / counts
    variance_within = np.square(ranks - means[places]).sum() / (len(values) - len(codes))
    squared_bends = np.diff(means, 2) ** 2 / np.convolve(1 / counts, [1, 4, 1], "valid")
    by_chance = variance_within * (1 + _ROUGHNESS_OF_CODES * 2 / np.sqrt(len(codes)))
    kept = codes[counts >= _FEWEST_ROWS_OF_A_LABEL].astype(np.float64)
    return [CodeReading(source, kept)] if squared_bends.mean() > by_chance else []


def knots_of(values: NDArray[np.float64], epsilon: float) -> NDArray[np.float64]:
    """Every value if they are few. Otherwise even quantiles, and in each tail ever finer ones."""
    if len(values) == 0:
        return values
    values = np.sort(values)
    knots = np.unique(values)
    n_quantiles = min(max(len(values) // _ROWS_PER_QUANTILE, _FEWEST_QUANTILES), _MOST_QUANTILES)
    if len(knots) > n_quantiles:
        # A value that fills many quantiles, as zero often does, must not take the knots of the rest.
        longest_run = len(values) // n_quantiles + 1
        counts = np.diff(np.searchsorted(values, knots), append=len(values))
        values = np.repeat(knots, np.minimum(counts, longest_run))
        last = len(values) - 1
        tail = (last // n_quantiles) >> np.arange(1, last.bit_length() + 1)  # halving, down to the extreme
        knots = values[np.r_[np.arange(n_quantiles + 1) * last // n_quantiles, tail, last - tail]]
    return np.unique(merge_ties(np.unique(knots)[:, None], epsilon))


def _numbers(column: Column, kind: str) -> NDArray[np.float64]:
    values = column.values.astype(np.float64)
    if kind == "weekday":
        return (values // _DAY + _DAYS_FROM_MONDAY_TO_EPOCH) % 7
    return values % _PERIODS[kind] if kind in _PERIODS else values


def _read_like(reading: Reading, table: Table, name: Hashable) -> Column:
    """Read a column as its namesake in `fit` was read, or say how it differs."""
    column = read_cells(table, name, isinstance(reading, LabelReading))
    if column.kind == "empty":
        return column
    if isinstance(reading, LabelReading):
        was_text = {isinstance(label, str) for label in reading.places if label is not None}
        if was_text and was_text.isdisjoint(isinstance(label, str) for label in column.labels):
            example = next(label for label in reading.places if label is not None)
            raise _changed_kind(name, f"labels such as {example!r:.40}", f"{column.labels[0]!r:.40}")
        return column
    if column.kind == "text" and all(isinstance(label, Number) for label in column.labels):
        column = Column("numbers", np.array([*column.labels, np.nan], np.float64)[column.values])
    expected = "numbers" if isinstance(reading, CodeReading) or reading.kind == "numbers" else "times"
    if column.kind != expected:
        raise _changed_kind(name, expected, column.kind)
    return column


def _changed_kind(name: Hashable, before: str, now: str) -> ValueError:
    return ValueError(f"column {name!r} of X held {before} in fit, but now holds {now}; convert it")
