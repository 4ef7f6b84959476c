"""Linear maps over rows, which a regression applies to its design and to its targets alike."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._samples.strata import Strata


class RowMap(ABC):
    @abstractmethod
    def of_design(
        self, design: Sequence[core.conditional.Regressors], n_threads: int
    ) -> core.conditional.Regressors:
        """Return the mapped regressors, which are worked out as they are read."""

    def of_values(self, values: Doubles, n_threads: int = 1) -> Doubles:
        return core.conditional.values([self.of_design(_as_design(values), n_threads)], n_threads)


@dataclass(frozen=True, eq=False)
class Filter(RowMap):
    """Row t becomes Σₖ weights[depths[t], k] · row[t − k]."""

    depths: NDArray[np.int32]
    weights: Doubles

    def of_design(
        self, design: Sequence[core.conditional.Regressors], n_threads: int
    ) -> core.conditional.Regressors:
        return core.conditional.filtered(design, self.depths, self.weights)


@dataclass(frozen=True, eq=False)
class WithinGroups(RowMap):
    """Each group's rows Φ become Φ − QQᵀΦ, with Q its rows of `directions`."""

    groups: Strata
    directions: Doubles

    @classmethod
    def less_means(cls, groups: Strata, shares: Doubles | float = 1.0) -> WithinGroups:
        """Subtract each group's mean, or a share of it."""
        return cls(groups, np.repeat(np.sqrt(shares / groups.sizes), groups.sizes)[:, None])

    @property
    def leverage(self) -> Doubles:
        return np.asarray(np.square(self.directions).sum(axis=1))

    def of_design(
        self, design: Sequence[core.conditional.Regressors], n_threads: int
    ) -> core.conditional.Regressors:
        return core.conditional.within_groups(design, self.groups.starts, self.directions, n_threads)


def group_sums(values: Doubles, groups: Strata) -> Doubles:
    """Return one row for each group."""
    return core.conditional.group_sums(_as_design(values), groups.starts, 1)


def _as_design(values: Doubles) -> list[core.conditional.Regressors]:
    return [core.conditional.columns(np.ascontiguousarray(values.reshape(len(values), -1)))]
