"""Which rows are fitted together, and how they depend on each other.

A large stratum is a block of its own. Small strata share one: fitted apart, each could afford only a
straight line, and what all those lines miss would add up and pass for dependence.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lightkern.kernels._conditional.columns import Column
from lightkern.kernels._samples.arrangement import Arrangement
from lightkern.kernels._samples.strata import Strata

Integers = NDArray[np.int64]

# From here on a stratum affords splines of a few columns, and their products, from its own rows.
_FEWEST_ROWS_APART = 100
# Fewer small strata gain too few rows from a shared fit to give up their own curves for it.
_FEWEST_POOLED_STRATA = 5
_FEWEST_ROWS = 3


@dataclass(frozen=True, eq=False)
class Rows:
    """One block's rows. They are grouped by stratum and, within that, by cluster."""

    positions: slice | NDArray[np.intp]  # among all the rows
    count: int
    strata: Strata | None  # only if the block pools several
    times: Integers | None  # only if the rows are serial
    clusters: Integers | None

    @cached_property
    def run_depths(self) -> NDArray[np.int32]:
        """For each row, how many rows lead up to it with no gap in time."""
        assert self.times is not None
        starts_run = self._starts_stratum()
        starts_run[1:] |= np.diff(self.times) != 1
        numbers = np.arange(self.count)
        return (numbers - np.maximum.accumulate(np.where(starts_run, numbers, 0))).astype(np.int32)

    @cached_property
    def cells(self) -> Strata:
        """The groups of rows that share both their stratum and their cluster."""
        assert self.clusters is not None
        starts_cell = self._starts_stratum()
        starts_cell[1:] |= np.diff(self.clusters) != 0
        return Strata(np.append(np.flatnonzero(starts_cell), self.count).astype(np.int64))

    def _starts_stratum(self) -> NDArray[np.bool_]:
        starts = np.zeros(self.count, bool)
        starts[0 if self.strata is None else self.strata.starts[:-1]] = True
        return starts


@dataclass(frozen=True)
class Block:
    """The columns of x, y and z in rows that are fitted together."""

    x: Sequence[Column]
    y: Sequence[Column]
    z: Sequence[Column]
    rows: Rows


def divide_rows(rows: Arrangement, serial: bool) -> list[Rows]:
    """Return the blocks. A stratum that is too small to show any dependence is in none."""
    strata, times = rows.strata, rows.times if serial else None

    def block(positions: slice | NDArray[np.intp], sizes: Integers, is_pooled: bool) -> Rows:
        clusters = None
        if rows.clusters is not None:
            order = np.lexsort((rows.clusters[positions], np.repeat(np.arange(len(sizes)), sizes)))
            positions = order + positions.start if isinstance(positions, slice) else positions[order]
            clusters = rows.clusters[positions]
        pooled = Strata.of_sizes(sizes) if is_pooled else None
        return Rows(
            positions, int(sizes.sum()), pooled, None if times is None else times[positions], clusters
        )

    sizes = strata.sizes
    is_pooled = (sizes > 1) & (sizes < _FEWEST_ROWS_APART)
    if is_pooled.sum() < _FEWEST_POOLED_STRATA:
        is_pooled[:] = False
    blocks = [
        block(slice(*strata.starts[index : index + 2].tolist()), sizes[index : index + 1], is_pooled=False)
        for index in np.flatnonzero(~is_pooled & (sizes >= _FEWEST_ROWS))
    ]
    if is_pooled.any():
        blocks.append(block(np.flatnonzero(np.repeat(is_pooled, sizes)), sizes[is_pooled], is_pooled=True))
    return blocks
