"""Whole rows, which also show a change in how columns go together."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern._pickling import part
from lightkern.kernels._drift.effect import Effect
from lightkern.kernels._drift.pairs import ColumnPair
from lightkern.kernels._drift.scaling import Singles, draw_turns, shared_scale
from lightkern.kernels._drift.setting import Setting, by_first_appearance
from lightkern.kernels._nulls.result import KernelTestResult
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.table import Column

_MOST_LABELS = 63  # in a row's features; the rarer ones count as one
_FEWEST_ANGLES = 256
_LARGE_TABLE_FEATURES = 256
_CHUNK_VALUES = 1 << 20
# The effect's frequencies never change, so that one day's effect can be set beside another's.
_EFFECT_SEED = 0


def whole_row_test(pairs: Sequence[ColumnPair], setting: Setting) -> KernelTestResult:
    """Run `mmd_test`. Dropping the rows with gaps would hide a column that has gone blank.

    So each gap gets a flag and a filler. Both come from the pooled rows, which keeps the test valid.
    """
    numeric = [pair for pair in pairs if pair.kind != "text"]
    numbers = [
        np.empty((n_rows, len(numeric)), np.float32 if setting.is_large else np.float64, "F")
        for n_rows in setting.lengths
    ]
    single_columns = []
    for place, pair in enumerate(map(ColumnPair.packed, numeric)):
        filler = np.median(np.concatenate(pair.present())) if pair.has_gaps else 0.0
        for which, side in enumerate(pair.sides):
            filled = np.where(side.is_gap, filler, side.values) if pair.has_gaps else side.values
            values = setting.for_test(filled, pair.scaling[0])
            if setting.is_large and values.dtype != np.float32:
                numbers = [matrix.astype(np.float64, copy=False) for matrix in numbers]
            numbers[which][:, place] = values
        if any(side.values.dtype == np.float32 for side in pair.sides):
            single_columns.append(place)

    coded = [pair for pair in pairs if pair.kind == "text" or pair.has_gaps]
    most_inputs = len(numeric) + sum(min(len(pair.labels), _MOST_LABELS) + 2 for pair in coded)
    codes = [np.empty((n, len(coded)), np.min_scalar_type(-1 - most_inputs), "F") for n in setting.lengths]
    levels = []
    for place, pair in enumerate(coded):
        given = [
            np.minimum(side.values, _MOST_LABELS) + 1 if pair.kind == "text" else side.is_gap.view(np.int8)
            for side in pair.sides
        ]
        (codes[0][:, place], codes[1][:, place]), its_levels = by_first_appearance(given)
        levels.append(its_levels)

    is_categorical = (False,) * len(numeric) + (True,) * len(coded)
    samples = [
        Sample("", *side, tuple(levels), is_categorical, single_columns=tuple(single_columns))
        for side in zip(numbers, codes, strict=True)
    ]
    n_components = max(_LARGE_TABLE_FEATURES, 2 * len(numeric)) if setting.is_large else "auto"
    return setting.test(samples, n_components=n_components, standardize=setting.standardize)


@part("row features")
@dataclass(frozen=True, eq=False)
class RowFeatures:
    """The features whose mean difference is the effect. Their kernel does not depend on the tables' sizes."""

    numeric: tuple[int, ...]  # places among the columns
    centres: Doubles
    scales: Doubles
    coded: tuple[tuple[int, tuple[Hashable, ...]], ...]  # places, with their labels; none for a flag of gaps
    turns: Singles

    @classmethod
    def of(cls, pairs: Sequence[ColumnPair], standardize: bool) -> RowFeatures:
        numeric = tuple(place for place, pair in enumerate(pairs) if pair.kind != "text")
        centres, scales = np.reshape([pairs[place].scaling for place in numeric], (-1, 2)).T.copy()
        if numeric and not standardize:
            scales[:] = shared_scale(scales.tolist())
        # Labels go in the order of their names, as that of their counts changes from day to day.
        coded = tuple(
            (place, tuple(sorted(pair.labels[:_MOST_LABELS], key=str)))
            for place, pair in enumerate(pairs)
            if pair.kind == "text" or pair.has_gaps
        )
        n_labels = sum(len(labels) + 2 for _, labels in coded)
        turns = draw_turns(len(numeric), n_labels, len(pairs), _FEWEST_ANGLES, _EFFECT_SEED)
        return cls(numeric, centres, scales, coded, turns)

    @property
    def width(self) -> int:
        return 2 * int(self.turns.shape[1])

    def chunks(self, columns: Sequence[Column]) -> Iterator[tuple[slice, Doubles]]:
        """Yield the features of a few rows at a time."""
        zeros = np.zeros(len(self.numeric), np.float32)
        signals = core.drift.RowSignals(self.centres, self.scales, zeros, zeros + 1, zeros, zeros, self.turns)
        n_rows = len(columns[0].values)
        step = max(_CHUNK_VALUES // (self.width + 4 * len(self.turns)), 64)
        codes = [self._codes(columns[place], labels) for place, labels in self.coded]
        offsets = np.cumsum([0, *(len(labels) + 2 for _, labels in self.coded)], dtype=np.int32)[:-1]
        for begin in range(0, n_rows, step):
            rows, count = slice(begin, begin + step), min(step, n_rows - begin)
            numbers = np.array([columns[place].values[rows] for place in self.numeric], np.float64)
            labels = np.array([each[rows] for each in codes], np.int32).reshape(-1, count).T + offsets
            features = signals.map(numbers.reshape(-1, count).T, labels)[:, : self.width]
            yield rows, np.multiply(features, np.sqrt(2 / self.width), dtype=np.float64)

    @staticmethod
    def _codes(column: Column, labels: Sequence[Hashable]) -> np.ndarray:
        """The labels come first, then all other values, then gaps."""
        if not labels:
            return column.is_gap
        places = {label: place for place, label in enumerate(labels)}
        return column.codes_among(places, len(labels), len(labels) + 1)


def whole_row_effect(
    pairs: Sequence[ColumnPair], features: RowFeatures, setting: Setting
) -> tuple[Effect, Doubles]:
    """Return the effect, and the difference of the mean features."""
    groups = setting.groups
    sums = np.zeros((2, groups.n_groups, features.width))
    chunks = [features.chunks([pair.sides[which] for pair in pairs]) for which in (0, 1)]

    def add_next_chunk(which: int) -> bool:
        if (found := next(chunks[which], None)) is None:
            return False
        rows, chunk = found
        core.statistics.add_group_sums(chunk, groups.sides[which][rows], sums[which])
        return True

    # Each table has a thread. They go a chunk at a time, so that Ctrl-C need not wait for a whole table.
    with ThreadPoolExecutor(min(setting.n_threads, 2)) as pool:
        while sum(pool.map(add_next_chunk, (0, 1))):
            pass
    sizes = np.array([np.bincount(side, minlength=groups.n_groups) for side in groups.sides], np.float64)
    first, second = sums.sum(axis=1) / sizes.sum(axis=1, keepdims=True)
    return Effect.of_sums(sums, sizes, groups.design), second - first
