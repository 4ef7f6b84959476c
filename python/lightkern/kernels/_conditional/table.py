"""Many tests among the columns of one table, as a search for causes makes them."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Hashable, Iterable
from typing import Any

from lightkern._checks import check_choice
from lightkern.kernels._arguments import check_nan_policy, complete_pairs, read_paired
from lightkern.kernels._conditional.api import MIN_ROWS, run_on_samples, split_columns
from lightkern.kernels._conditional.columns import Column
from lightkern.kernels._conditional.residuals import Stratum
from lightkern.kernels._conditional.settings import Settings, check_settings
from lightkern.kernels._conditional.statistic import run_test
from lightkern.kernels._result import KernelTestResult


class TableTests:
    """Keeps each column's ranks and splines, and each answer, for the calls that follow."""

    def __init__(
        self, table: object, *, strata: object = None, nan_policy: str = "raise", **options: Any
    ) -> None:
        self._settings = self.check_options(nan_policy=nan_policy, **options)
        (sample,), self._labels = read_paired({"the data": table}, strata)
        positions = range(len(sample.is_categorical))
        # A copy, so that kept answers and later ones are about the same values.
        self._table = sample.columns(positions)
        names = sample.column_names or positions
        self._positions: dict[Hashable, int] = {name: position for position, name in enumerate(names)}
        if len(self._positions) < len(names):
            raise ValueError("the data has two columns of one name; rename one")
        if nan_policy == "raise":
            complete_pairs([self._table], self._labels, nan_policy, MIN_ROWS)
        columns = [self._table.columns([position]) for position in positions]
        self._varies = [not column.is_constant() for column in columns]
        self._has_gaps = [column.incomplete_rows().size > 0 for column in columns]
        # Random features depend on the order of their inputs, so the contents decide that order.
        self._digests = [
            hashlib.sha256(column.numbers.astype(float).tobytes() + column.codes.tobytes()).digest()
            for column in columns
        ]
        self._columns: dict[int, list[list[Column]]] = {}
        self._results: dict[tuple[int, ...], KernelTestResult] = {}

    @staticmethod
    def check_options(
        *, method: str = "auto", strata: object = None, nan_policy: str = "raise", **options: Any
    ) -> Settings:
        """Check the options that do not depend on the data."""
        check_nan_policy(nan_policy)
        check_choice("method", method, ("auto", "rcot", "rcit"))
        settings = check_settings(method="rcot" if method == "auto" else method, **options)
        return dataclasses.replace(settings, second_look=method == "auto" and not settings.published)

    def run(self, x: Hashable, y: Hashable, z: Iterable[Hashable]) -> KernelTestResult:
        """Test the columns x and y given the columns z, whatever the order of either."""
        pair, given = self._ordered([x, y]), self._ordered([z] if isinstance(z, str) else z)
        if len(pair) < 2 or set(pair) & set(given):
            raise ValueError(
                f"{x!r} and {y!r} must differ from each other, and from the columns that are given"
            )
        given = [position for position in given if self._varies[position]]
        key = (*pair, *given)
        if key not in self._results:
            result = self._compute([pair[:1], pair[1:], given])
            # Without its null distribution, an answer is a few numbers.
            self._results[key] = dataclasses.replace(result, _null=None)
        return self._results[key]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_columns": {}}

    def _ordered(self, names: Iterable[Hashable]) -> list[int]:
        try:
            return sorted({self._positions[name] for name in names}, key=lambda at: (self._digests[at], at))
        except KeyError as error:
            raise ValueError(
                f"the data has no column {error}; give the test and the search the same table"
            ) from None

    def _compute(self, groups: list[list[int]]) -> KernelTestResult:
        if not groups[2] or any(self._has_gaps[position] for group in groups for position in group):
            samples = [
                dataclasses.replace(self._table.columns(group), name=name)
                for name, group in zip("xyz", groups, strict=True)
            ]
            return run_on_samples(samples, self._labels, "omit", self._settings)
        x, y, z = (
            [
                [column for part in parts for column in part]
                for parts in zip(*map(self._split, group), strict=True)
            ]
            for group in groups
        )
        return run_test([Stratum(*parts) for parts in zip(x, y, z, strict=True)], self._settings)

    def _split(self, position: int) -> list[list[Column]]:
        if position not in self._columns:
            (sample,), strata = complete_pairs(
                [self._table.columns([position])], self._labels, "omit", MIN_ROWS
            )
            self._columns[position] = split_columns(sample, strata)
        return self._columns[position]
