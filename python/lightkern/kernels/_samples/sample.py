"""One argument of a statistic: numbers and labels, encoded a few rows at a time."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lightkern._arrays import row_major
from lightkern._pickling import part
from lightkern._resources import require_memory
from lightkern.kernels._samples.ties import SINGLE_EPSILON, are_tied, epsilon_of

Rows = slice | NDArray[Any]
Levels = tuple[tuple[Hashable, ...], ...]

_CHUNK_VALUES = 1 << 21
_GLANCE_ROWS = 16


def row_chunks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Cut rows into pieces that are cheap to copy."""
    step = max(256, _CHUNK_VALUES // max(n_columns, 1))
    return (slice(begin, begin + step) for begin in range(0, n_rows, step))


@part("sample")
@dataclass(frozen=True, eq=False)
class Sample:
    """Rows whose dense form is their numbers, then a one-hot code of each column of labels."""

    name: str
    numbers: NDArray[Any]  # of any real dtype and layout, and often the user's own memory
    codes: NDArray[np.int32]  # indexes into `levels`, or -1 for none of them
    levels: Levels
    is_categorical: tuple[bool, ...]  # for each column as given
    column_names: tuple[Hashable, ...] | None = None
    single_columns: tuple[int, ...] = ()  # those of `numbers` that came as float32, whatever its dtype

    @property
    def n_rows(self) -> int:
        return len(self.numbers)

    @property
    def n_numeric(self) -> int:
        return int(self.numbers.shape[1])

    @property
    def n_columns(self) -> int:
        return self.n_numeric + sum(map(len, self.levels))

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32 if self.numbers.dtype == np.float32 else np.float64)

    @property
    def epsilons(self) -> NDArray[np.float64]:
        """The relative precision of each column of the dense form."""
        epsilons = np.full(self.n_columns, epsilon_of(self.numbers.dtype))
        if self.single_columns:
            epsilons[list(self.single_columns)] = SINGLE_EPSILON
        return epsilons

    def is_dense(self, dtype: DTypeLike) -> bool:
        """Say whether `dense` can return the rows without a copy."""
        flags = self.numbers.flags
        return not self.levels and self.numbers.dtype == dtype and flags.c_contiguous and flags.aligned

    def dense(self, rows: Rows = slice(None), dtype: DTypeLike | None = None) -> NDArray[Any]:
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        numbers = self.numbers[rows]
        if not self.levels:
            return row_major(self.name, numbers, dtype)
        require_memory(
            len(numbers) * self.n_columns * dtype.itemsize,
            f"the one-hot code of {self.name}",
            "use fewer rows or merge rare labels",
        )
        dense = np.zeros((len(numbers), self.n_columns), dtype)
        dense[:, : self.n_numeric] = numbers
        offset = self.n_numeric
        for codes, levels in zip(self.codes[rows].T, self.levels, strict=True):
            known = np.flatnonzero(codes >= 0)
            dense[known, offset + codes[known]] = 1
            offset += len(levels)
        return dense

    def take(self, rows: Rows) -> Sample:
        return replace(self, numbers=self.numbers[rows], codes=self.codes[rows])

    def layout(self, name: str) -> Sample:
        """Return the columns and labels alone, with no hold on the rows' memory."""
        return replace(self, name=name, numbers=np.empty((0, self.n_numeric)), codes=self.codes[:0].copy())

    @cached_property
    def _places(self) -> NDArray[np.intp]:
        """Where each column as given lies, in `codes` or in `numbers`."""
        categorical = np.array(self.is_categorical, bool)
        return np.where(categorical, np.cumsum(categorical), np.cumsum(~categorical)) - 1

    def columns(self, positions: Sequence[int]) -> Sample:
        """Select columns by their position as given."""
        categorical, places = self.is_categorical, self._places
        labelled = [places[position] for position in positions if categorical[position]]
        numeric = [places[position] for position in positions if not categorical[position]]
        return Sample(
            self.name,
            self.numbers[:, numeric],
            self.codes[:, labelled],
            tuple(self.levels[place] for place in labelled),
            tuple(self.is_categorical[position] for position in positions),
            None if self.column_names is None else tuple(self.column_names[p] for p in positions),
            tuple(new for new, old in enumerate(numeric) if old in self.single_columns),
        )

    def chunks(self, extra_columns: int = 0) -> Iterator[slice]:
        return row_chunks(self.n_rows, self.n_columns + extra_columns)

    def is_constant(self) -> bool:
        """Say whether all rows are alike, but for rounding."""
        epsilons = self.epsilons[: self.n_numeric]
        # The first rows nearly always settle it.
        return all(
            (self.codes[rows] == self.codes[:1]).all()
            and are_tied(self.numbers[rows], self.numbers[:1], epsilons).all()
            for rows in (slice(_GLANCE_ROWS), *self.chunks())
        )

    def incomplete_rows(self) -> NDArray[np.intp]:
        """Return the rows that hold a NaN, an infinity or a missing label."""
        found = [np.empty(0, np.intp)]
        for rows in self.chunks():
            finite, codes = np.isfinite(self.numbers[rows]), self.codes[rows]
            if not finite.all() or (self.levels and codes.min() < 0):
                found.append(rows.start + np.flatnonzero(~(finite.all(axis=1) & (codes >= 0).all(axis=1))))
        return np.concatenate(found)

    def with_levels(self, levels: Levels) -> Sample:
        """Code the labels by other levels. A label that they lack becomes all zeros."""
        codes = np.empty_like(self.codes)
        for column, (old, new) in enumerate(zip(self.levels, levels, strict=True)):
            places = {label: place for place, label in enumerate(new)}
            # The last entry is where the code -1 looks, so that it stays -1.
            new_codes = np.array([*(places.get(label, -1) for label in old), -1])
            codes[:, column] = new_codes[self.codes[:, column]]
        return replace(self, codes=codes, levels=levels)

    def without_unused_levels(self) -> Sample:
        """Number the labels by first appearance again, after rows were dropped."""
        levels = []
        for codes, old in zip(self.codes.T, self.levels, strict=True):
            import pandas as pd  # labels have loaded it already

            levels.append(tuple(old[code] for code in pd.unique(codes) if code >= 0))
        return self.with_levels(tuple(levels))
