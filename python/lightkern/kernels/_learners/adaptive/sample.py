"""The bounded sample of rows on which the frequencies are sought."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lightkern._arrays import Doubles, FloatArray
from lightkern.kernels._learners.adaptive.encoding import Encoding, learn_encoding, read_cells
from lightkern.kernels._learners.adaptive.losses import LogLoss, Loss, SquaredLoss
from lightkern.kernels._samples.table import Column, Table

N_FOLDS = 8
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 100_000, 10_000_000, 2000
_CELLS_PER_CLASS = 4  # for the held-out outputs that the last fit compares
_SHARE_KEPT_FOR_CLASSES = 0.2  # of the sample, split evenly, so that rare classes are in it

# Rows that repeat more than this, or whose twins often have another target, are separate observations of a
# few possible rows. Other repeats are copies, as oversampling and joins make.
_MOST_COPIES = 4
_MOST_CONFLICTS_PER_COPY = 0.05
# In a table of counts, rows share their columns with a row of another target, yet never repeat.
_FEWEST_CONFLICTS_PER_ROW_OF_COUNTS = 0.2
_MOST_ROWS_FROM_COUNTS = 20_000


class Sample(NamedTuple):
    """Encoded rows in random order. Row i is in fold i % n_folds, and the folds have like targets."""

    encoding: Encoding
    loss: Loss
    positions: NDArray[np.float32]
    targets: Doubles
    own_weights: Doubles  # the user's, in units of weight_unit
    weights: Doubles  # with those of the rows that each stands for, and a mean of 1
    weight_unit: float
    is_whole: bool  # whether the table has no other row of any weight
    n_folds: int = N_FOLDS

    def held_out(self, fold: int) -> NDArray[np.intp]:
        return np.arange(fold, len(self.targets), self.n_folds)

    def all_held_out(self, n_folds: int) -> NDArray[np.intp]:
        """Those of the first folds, in order, so that a fold's are every n_folds-th."""
        return np.flatnonzero(np.arange(len(self.targets)) % self.n_folds < n_folds)

    def training(self, fold: int) -> NDArray[np.intp]:
        return np.flatnonzero(np.arange(len(self.targets)) % self.n_folds != fold)

    def total_loss(self, outputs: FloatArray, rows: NDArray[np.intp]) -> float:
        return float((self.loss.values(outputs, self.targets[rows]) * self.weights[rows]).sum())


def draw_sample(
    table: Table, y: Doubles, weights: Doubles, n_classes: int | None, rng: np.random.Generator
) -> Sample:
    rows = np.flatnonzero(weights)
    cells_in_row = len(table.columns) + _CELLS_PER_CLASS * (n_classes or 0)
    size = int(np.clip(_MOST_CELLS // cells_in_row, _FEWEST_ROWS, _MOST_ROWS))
    is_whole, chances = len(rows) <= size, np.ones(len(rows))
    if not is_whole:
        chances = _chances(y[rows], n_classes, size)
        is_drawn = rng.uniform(size=len(rows)) < chances
        rows, chances = rows[is_drawn], chances[is_drawn]
    drawn = table if len(rows) == table.n_rows else table.taken(rows)
    columns = {name: read_cells(drawn, name) for name in table.columns}

    # A power of two rounds nothing, so a row of weight 3 and three copies of it give the same bits.
    unit = 2.0 ** math.floor(math.log2(weights.max()))
    kept, own_weights = _observations(columns.values(), y[rows], weights[rows])
    own_weights = own_weights / unit
    order = _deal_into_folds(y[rows][kept], rng)
    kept, own_weights = kept[order], own_weights[order]
    columns = {name: replace(column, values=column.values[kept]) for name, column in columns.items()}
    encoding = learn_encoding(columns, y[rows][kept])
    y, weights = y[rows][kept], own_weights / chances[kept]
    weights /= weights.mean()
    loss = SquaredLoss.of(y, weights) if n_classes is None else LogLoss(n_classes)
    positions = encoding.positions(dict(enumerate(columns.values())), len(y))
    return Sample(encoding, loss, positions, loss.targets(y), own_weights, weights, unit, is_whole)


def _chances(y: Doubles, n_classes: int | None, size: int) -> Doubles:
    even = np.full(len(y), size / len(y))
    if n_classes is None:
        return even
    classes = y.astype(np.intp)
    reserved = _SHARE_KEPT_FOR_CLASSES * size / n_classes / np.bincount(classes)[classes]
    return np.asarray(np.minimum(np.maximum(even, reserved), 1))


def _observations(
    columns: Iterable[Column], y: Doubles, weights: Doubles
) -> tuple[NDArray[np.intp], Doubles]:
    """Return a row for each independent observation, and its weight, so that any may be held out.

    Copies merge, as a held-out row's copy in training would flatter the fit. Counts are spread out, as
    holding out a whole count would leave only the other targets of its cell to learn from.
    """
    hashes = np.zeros(len(y), np.uint64)
    for column in columns:
        hashes = pd.util.hash_array(hashes) + pd.util.hash_array(column.values)
    _, firsts, groups = np.unique(
        pd.util.hash_array(hashes) + pd.util.hash_array(y), return_index=True, return_inverse=True
    )
    n_copies, n_conflicts = len(y) - len(firsts), len(firsts) - len(pd.unique(hashes))
    is_cross_table = (
        n_copies == 0
        and n_conflicts >= _FEWEST_CONFLICTS_PER_ROW_OF_COUNTS * len(y)
        and len(pd.unique(y)) <= len(y) / 2
    )
    if is_cross_table and (weights == np.rint(weights)).all():
        repeats = np.ceil(weights * min(_MOST_ROWS_FROM_COUNTS / weights.sum(), 1)).astype(np.intp)
        return np.repeat(np.arange(len(y)), repeats), np.repeat(weights / repeats, repeats)
    if len(y) > _MOST_COPIES * len(firsts) or n_conflicts > _MOST_CONFLICTS_PER_COPY * n_copies:
        return np.arange(len(y)), weights
    return firsts, np.asarray(np.bincount(groups, weights))


def _deal_into_folds(y: Doubles, rng: np.random.Generator) -> NDArray[np.intp]:
    """Deal the rows out in order of their targets, and then shuffle each fold."""
    shuffled = rng.permutation(len(y))
    order = shuffled[np.argsort(y[shuffled], kind="stable")]
    for fold in range(N_FOLDS):
        rng.shuffle(order[fold::N_FOLDS])
    return order
