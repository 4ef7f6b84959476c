"""Where two tables differ: a score for any row.

With p and q the densities of the first and the second table, least squares on the features estimates
(q − p) / (q + p). That is MMD's witness function, whitened so that a rare kind of row counts too.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lightkern._arrays import Doubles
from lightkern._pickling import part
from lightkern.kernels._drift.columns import Cells
from lightkern.kernels._drift.pairs import ColumnPair
from lightkern.kernels._drift.rows import RowFeatures
from lightkern.kernels._samples.table import Column, Table, read_column

MOST_OWN_COLUMNS = 8  # that moved, and have features of their own beside those of whole rows
_FITTED_ROWS = 1000  # of each side, for the features' covariance
_RIDGE_ROWS = 5.0  # A kind of row needs about this many examples to get half of its score.


@part("witness")
@dataclass(frozen=True, eq=False)
class Witness:
    names: tuple[Hashable, ...]
    kinds: tuple[str, ...]
    row_features: RowFeatures
    own_columns: tuple[tuple[int, Cells], ...]  # by their places
    weights: Doubles
    offset: float

    @classmethod
    def fit(
        cls,
        pairs: Sequence[ColumnPair],
        row_features: RowFeatures,
        row_difference: Doubles,
        column_differences: Mapping[int, Doubles],
        seed: int,
    ) -> Witness:
        """Take the differences of the mean features, over all rows: of whole rows, and of some columns."""
        own_columns = tuple((place, Cells.of(pairs[place])) for place in column_differences)
        names, kinds = tuple(pair.name for pair in pairs), tuple(pair.kind for pair in pairs)
        unfitted = cls(names, kinds, row_features, own_columns, np.empty(0), 0.0)
        rng, sides = np.random.default_rng(seed), []
        for columns in zip(*(pair.sides for pair in pairs), strict=True):
            n_rows = len(columns[0].values)
            rows = rng.choice(n_rows, min(n_rows, _FITTED_ROWS), replace=False)
            drawn = [replace(column, values=column.values[rows]) for column in columns]
            sides.append(np.concatenate(list(unfitted.features(drawn))))

        middle = (sides[0].mean(axis=0) + sides[1].mean(axis=0)) / 2
        deviations = np.concatenate([(side - middle) / np.sqrt(2 * len(side)) for side in sides])
        covariance = deviations.T @ deviations
        covariance[np.diag_indices_from(covariance)] += _RIDGE_ROWS / (2 * min(map(len, sides)))
        weights = np.linalg.solve(
            covariance, np.concatenate([row_difference, *column_differences.values()]) / 2
        )
        return replace(unfitted, weights=weights, offset=-float(middle @ weights))

    def negated(self) -> Witness:
        return replace(self, weights=-self.weights, offset=-self.offset)

    def features(self, columns: Sequence[Column]) -> Iterator[Doubles]:
        own = [(cells.features(), cells.cells(columns[place])) for place, cells in self.own_columns]
        for rows, of_rows in self.row_features.chunks(columns):
            yield np.hstack([of_rows, *(table[cells[rows]] for table, cells in own)])

    def score(self, rows: Any, all_names: Sequence[Hashable]) -> Doubles:
        """`all_names` are the first table's, by which an array's columns go."""
        table = Table.of("rows", rows)
        if not table.has_names:
            table = table.named_like(all_names, "the first table")
        columns = []
        for name, kind in zip(self.names, self.kinds, strict=True):
            if name not in table.columns:
                raise ValueError(f"rows must have all the columns that were compared, but lacks {name!r}")
            column = read_column(table.series(name), "rows", kind == "text")
            if column.kind not in (kind, "empty"):
                raise ValueError(f"column {name!r} holds {column.kind} in rows but {kind} in the tables")
            columns.append(column)
        scores = [chunk @ self.weights + self.offset for chunk in self.features(columns)]
        return np.concatenate([np.empty(0), *scores])
