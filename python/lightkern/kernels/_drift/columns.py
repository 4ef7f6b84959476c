"""Whether one column has changed, and by how much."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import fisher_exact

from lightkern._arrays import Doubles
from lightkern._pickling import part
from lightkern.kernels._drift.counts import design_effects, label_test, pearson_test
from lightkern.kernels._drift.effect import Effect
from lightkern.kernels._drift.pairs import ColumnPair
from lightkern.kernels._drift.scaling import LARGEST_DEVIATION
from lightkern.kernels._drift.setting import Setting, by_first_appearance
from lightkern.kernels._nulls.dependent.long_run import FEWEST_STEPS
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.table import Column
from lightkern.kernels._statistics.fitted_kernel import check_options, fit_kernels

_FEWEST_VALUES, _FEWEST_CLUSTERS = 2, 4
_MOST_LABELS = 255  # The rarer ones count as one, except in the count test.
_MOST_CODES = 32  # Numbers with no more distinct values may be codes, and get the count test too.
_GLANCE_ROWS = 1000
# The columns' tests take most of a large table's time, and one column's median kernel needs few features.
_LARGE_COLUMN_FEATURES = 32
_CELLS_PER_UNIT = 32
_MIDDLE_CELL = int(LARGEST_DEVIATION * _CELLS_PER_UNIT)


def _features_of_grid() -> Doubles:
    """Return features whose products are exp(−(z − z′)² / 2), for each cell; a gap is like no number."""
    spacing = 0.5  # The sum over Gaussian bumps this far apart is their integral, to 1e-8.
    z = np.arange(-_MIDDLE_CELL, _MIDDLE_CELL + 1) / _CELLS_PER_UNIT
    centres = np.arange(-LARGEST_DEVIATION - 3, LARGEST_DEVIATION + 3 + spacing, spacing)
    features = np.zeros((len(z) + 1, len(centres) + 1))
    features[:-1, :-1] = (2 * spacing**2 / math.pi) ** 0.25 * np.exp(-np.square(z[:, None] - centres))
    features[-1, -1] = 1
    return features


_GRID_FEATURES = _features_of_grid()


@part("column cells")
@dataclass(frozen=True, eq=False)
class Cells:
    """Sorts a column's values into a few hundred cells, so that counting them gives the mean features."""

    labels: tuple[Hashable, ...] | None  # None for numbers
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, pair: ColumnPair) -> Cells:
        return cls(pair.labels[:_MOST_LABELS]) if pair.kind == "text" else cls(None, *pair.scaling)

    @property
    def n_cells(self) -> int:
        """The last is for gaps. Among labels, the one before it is for all others."""
        return len(_GRID_FEATURES) if self.labels is None else len(self.labels) + 2

    def cells(self, column: Column) -> NDArray[Any]:
        gap = self.n_cells - 1
        if self.labels is not None:
            return column.codes_among({label: place for place, label in enumerate(self.labels)}, gap - 1, gap)
        with np.errstate(over="ignore"):
            steps = (column.values - np.float64(self.centre)) / (self.scale / _CELLS_PER_UNIT)
        steps = np.rint(np.clip(steps, -_MIDDLE_CELL, _MIDDLE_CELL, out=steps), out=steps) + _MIDDLE_CELL
        return np.asarray(np.fmin(steps, gap, out=steps).astype(np.int16))  # fmin turns NaN into `gap`

    def features(self) -> Doubles:
        """Return a row for each cell."""
        return np.eye(self.n_cells) if self.labels is not None else _GRID_FEATURES


@dataclass(frozen=True, eq=False)
class ColumnShift:
    """One column's effect and tests. `pvalue` joins those of its values and of its missing rate."""

    effect: Effect
    difference: Doubles  # of the mean features
    pvalue: float
    statistic: float
    values_pvalue: float | None
    missing_pvalue: float | None
    clearest: Hashable | None  # the label or value that moved, where the count test saw more than the kernel


def column_shift(pair: ColumnPair, setting: Setting) -> ColumnShift:
    cells, groups = Cells.of(pair), setting.groups
    counts = groups.count_cells([cells.cells(side) for side in pair.sides], cells.n_cells)
    sums, sizes = counts if pair.kind == "text" else counts @ cells.features(), counts.sum(axis=2)
    effect = Effect.of_sums(sums, sizes, groups.design)
    first, second = sums.sum(axis=1) / sizes.sum(axis=1, keepdims=True)

    statistic, values_pvalue, clearest = 0.0, None, None
    if _has_values_to_test(pair, counts[:, :, :-1].sum(axis=2), setting):
        statistic, values_pvalue = _test_values(pair, setting)
        if (counted := _test_counts(pair, setting)) is not None:
            clearest = counted[1] if counted[0] < values_pvalue else None
            values_pvalue = _bonferroni([values_pvalue, counted[0]])
    missing_pvalue = _test_gaps(counts[:, :, -1], sizes, groups.design) if pair.has_gaps else None
    pvalue = _bonferroni([p for p in (values_pvalue, missing_pvalue) if p is not None])
    pvalue = setting.beyond_margin(pvalue, effect)
    return ColumnShift(effect, second - first, pvalue, statistic, values_pvalue, missing_pvalue, clearest)


def _bonferroni(pvalues: Sequence[float]) -> float:
    return min(1.0, len(pvalues) * min(pvalues)) if pvalues else 1.0


def _has_values_to_test(pair: ColumnPair, n_present: Doubles, setting: Setting) -> bool:
    """`n_present` is by side and group."""
    if n_present.sum(axis=1).min() < (FEWEST_STEPS if setting.serial else _FEWEST_VALUES):
        return False
    if setting.clusters is not None and np.count_nonzero(n_present.sum(axis=0)) < _FEWEST_CLUSTERS:
        return False
    first, second = pair.present()
    return bool((first != first[0]).any() or (second != first[0]).any())


def _test_values(pair: ColumnPair, setting: Setting) -> tuple[float, float]:
    """Return the squared MMD of the values that are present, and its p-value."""
    if pair.kind != "text":
        numbers = [setting.for_test(side.values, pair.scaling[0])[:, None] for side in pair.sides]
        samples = [Sample("", side, np.empty((len(side), 0), np.int32), (), (False,)) for side in numbers]
        needs_few = setting.is_large and setting.gamma == "median"
        result = setting.test(samples, n_components=_LARGE_COLUMN_FEATURES if needs_few else "auto")
        return result.statistic, result.pvalue

    codes, levels = by_first_appearance(
        [np.minimum(side.values, np.int16(_MOST_LABELS)) for side in pair.sides]
    )
    samples = [Sample("", np.empty((len(side), 0)), side[:, None], (levels,), (True,)) for side in codes]
    if not setting.is_large or setting.groups.design != "independent":
        result = setting.test(samples)
        return result.statistic, result.pvalue
    # The counts tell all, at a hundredth of the cost. Two different labels lie at a squared distance of 2.
    counts = np.array([np.bincount(side + 1, minlength=len(levels) + 1)[1:] for side in codes], np.float64)
    options = check_options("auto", "gaussian", 1.5, True, False, setting.seed, 1)
    gamma = fit_kernels(samples, setting.gamma, options)[0].gamma
    first, second = counts / counts.sum(axis=1, keepdims=True)
    return -math.expm1(-2 * gamma) * float(np.square(second - first).sum()), pearson_test(counts)


def _test_counts(pair: ColumnPair, setting: Setting) -> tuple[float, Hashable | None] | None:
    """Return the count test's p-value and the label that it points to; None for a column of measurements."""
    codes, labels = [side.values for side in pair.sides], pair.labels
    if pair.kind != "text":
        if any(len(pd.unique(side[:_GLANCE_ROWS])) > _MOST_CODES + 1 for side in codes):
            return None
        pooled, distinct = pd.factorize(np.concatenate(codes))
        if len(distinct) > _MOST_CODES:
            return None
        codes, labels = np.split(pooled, [len(codes[0])]), tuple(distinct.tolist())
    counts = np.array([np.bincount(side[side >= 0], minlength=len(labels)) for side in codes], np.float64)
    effects: Doubles | float = 1.0
    if setting.groups.design != "independent":
        # Gaps go to cell 0, and labels beyond the commonest share the last.
        n_cells = min(len(labels), _MOST_LABELS) + 1
        cells = [np.minimum(side.astype(np.int64) + 1, n_cells - 1) for side in codes]
        by_group = setting.groups.count_cells(cells, n_cells)[:, :, 1:]
        effects = design_effects(by_group, setting.groups.design)[
            np.minimum(np.arange(len(labels)), n_cells - 2)
        ]
    pvalue, clearest = label_test(counts, effects)
    return pvalue, None if clearest is None else labels[clearest]


def _test_gaps(gaps: Doubles, sizes: Doubles, design: str) -> float:
    counts = np.stack([gaps, sizes - gaps], axis=2)
    table = counts.sum(axis=1)
    if design != "independent":
        table = table / design_effects(counts, design)
    return float(fisher_exact(np.rint(table).astype(np.int64)).pvalue)
