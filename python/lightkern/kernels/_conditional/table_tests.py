"""Many tests among the columns of one table, as a search for causes makes them."""

from __future__ import annotations

import dataclasses
import hashlib
import itertools
import math
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

from lightkern._checks import check_choice
from lightkern._pickling import part
from lightkern.kernels._conditional.api import MIN_ROWS, Labels, run_on_samples, split_columns
from lightkern.kernels._conditional.columns import Column
from lightkern.kernels._conditional.options import ConditionalOptions, check_options
from lightkern.kernels._conditional.rows.blocks import Block, Rows, divide_rows
from lightkern.kernels._conditional.statistic import run_test
from lightkern.kernels._nulls.result import KernelTestResult
from lightkern.kernels._samples.arrangement import Arrangement, complete_rows, read_clusters, require_clusters
from lightkern.kernels._samples.pairing import check_nan_policy, read_paired
from lightkern.kernels._samples.sample import Sample


@part("table tests")
class TableTests:
    """Keeps each column's ranks and splines, and each answer, for the calls that follow."""

    _clusters: Labels = None  # for pickles from before there were any

    def __init__(
        self,
        table: object,
        *,
        strata: object = None,
        clusters: object = None,
        nan_policy: str = "raise",
        **options: Any,
    ) -> None:
        self._settings = self.check_options(clusters=clusters, nan_policy=nan_policy, **options)
        (sample,), self._labels = read_paired({"the data": table}, strata)
        if clusters is not None:
            self._clusters = read_clusters("clusters", clusters, {"the data": table}, sample.n_rows)
        positions = range(len(sample.is_categorical))
        # A copy, so that kept answers and later ones are about the same values.
        self._table = sample.columns(positions)
        names = sample.column_names or positions
        self._positions: dict[Hashable, int] = {name: position for position, name in enumerate(names)}
        if len(self._positions) < len(names):
            raise ValueError("the data has two columns of one name; rename one")
        if nan_policy == "raise":
            complete_rows([self._table], self._labels, self._clusters, nan_policy, MIN_ROWS)
        columns = [self._table.columns([position]) for position in positions]
        self._varies = [not column.is_constant() for column in columns]
        self._has_gaps = [column.incomplete_rows().size > 0 for column in columns]
        # Random features depend on the order of their inputs, so the contents decide that order.
        self._digests = [
            hashlib.sha256(column.numbers.astype(float).tobytes() + column.codes.tobytes()).digest()
            for column in columns
        ]
        self._columns: dict[int, list[list[Column]]] = {}
        self._results: dict[tuple[tuple[int, ...], ...], KernelTestResult] = {}

    @staticmethod
    def check_options(
        *, method: str = "auto", strata: object = None, nan_policy: str = "raise", **options: Any
    ) -> ConditionalOptions:
        """Check the options that do not depend on the data."""
        check_nan_policy(nan_policy)
        check_choice("method", method, ("auto", "rcot", "rcit"))
        checked = check_options(method="rcot" if method == "auto" else method, **options)
        return dataclasses.replace(checked, second_look=method == "auto" and not checked.published)

    def run(self, x: Hashable, y: Hashable, z: Iterable[Hashable]) -> KernelTestResult:
        """Test the columns x and y given the columns z, whatever the order of either."""
        pair, given = self._positions_of([x, y]), self._positions_of([z] if isinstance(z, str) else z)
        if pair[0] == pair[1] or set(pair) & set(given):
            raise ValueError(
                f"{x!r} and {y!r} must differ from each other, and from the columns that are given"
            )
        return self.run_on_groups(pair[:1], pair[1:], given)

    def run_on_groups(self, x: list[int], y: list[int], z: list[int]) -> KernelTestResult:
        """Test groups of columns, by their positions."""
        given = [position for position in z if self._varies[position]]
        x, y, z = (sorted(set(group), key=self._place) for group in (x, y, given))
        if self._place(y[0]) < self._place(x[0]):
            x, y = y, x
        key = (tuple(x), tuple(y), tuple(z))
        if key not in self._results:
            # Without its null distribution, an answer is a few numbers.
            self._results[key] = dataclasses.replace(self._compute([x, y, z]), _null=None)
        elif self._results[key].unbiased_normalized is None:
            # The answer is from a pickle that is older than effect sizes.
            size = self._compute([x, y, z]).unbiased_normalized
            self._results[key] = dataclasses.replace(self._results[key], unbiased_normalized=size)
        return self._results[key]

    def __getstate__(self) -> dict[str, Any]:
        return {**{name: value for name, value in vars(self).items() if name != "_layout"}, "_columns": {}}

    def _positions_of(self, names: Iterable[Hashable]) -> list[int]:
        try:
            return [self._positions[name] for name in names]
        except KeyError as error:
            raise ValueError(
                f"the data has no column {error}; give the test and the search the same table"
            ) from None

    def _place(self, position: int) -> tuple[bytes, int]:
        return self._digests[position], position

    def _compute(self, groups: list[list[int]]) -> KernelTestResult:
        if not groups[2] or any(self._has_gaps[position] for group in groups for position in group):
            samples = [
                dataclasses.replace(self._table.columns(group), name=name)
                for name, group in zip("xyz", groups, strict=True)
            ]
            return run_on_samples(samples, self._labels, self._clusters, "omit", self._settings)
        rows, divided = self._layout
        x, y, z = (self._columns_by_block(group) for group in groups)
        return run_test([Block(*parts) for parts in zip(x, y, z, divided, strict=True)], rows, self._settings)

    @cached_property
    def _layout(self) -> tuple[Arrangement, list[Rows]]:
        """It is the same for all columns that have no gaps."""
        rows = self._complete([])[1]
        require_clusters(rows)
        return rows, divide_rows(rows, bool(self._settings.serial))

    def _complete(self, positions: list[int]) -> tuple[Sample, Arrangement]:
        given = [self._table.columns(positions)]
        (sample,), rows, _ = complete_rows(given, self._labels, self._clusters, "omit", MIN_ROWS)
        return sample, rows

    def _columns_by_block(self, positions: list[int]) -> list[list[Column]]:
        """A column of labels gives several columns, one for each label."""
        for position in positions:
            if position not in self._columns:
                sample = self._complete([position])[0]
                self._columns[position] = split_columns(sample, self._layout[1], self._settings.n_threads)
        by_block = zip(*(self._columns[position] for position in positions), strict=True)
        return [list(itertools.chain(*parts)) for parts in by_block]


def effect_size(result: KernelTestResult) -> float:
    """From 0 to 1. A weak linear link gets about three quarters of its absolute partial correlation."""
    return math.sqrt(min(max(result.unbiased_normalized or 0.0, 0.0), 1.0))
