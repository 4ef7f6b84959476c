"""What every test of one comparison shares: the options, and how the rows hang together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lightkern.kernels._drift.effect import Effect, Integers, RowGroups
from lightkern.kernels._nulls.result import KernelTestResult
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._statistics.mmd import mmd_test

# Beyond this many rows in all, tests take float32 and never permute, which bounds their time and memory.
_LARGE_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Setting:
    margin: float
    serial: bool | None
    clusters: Sequence[Integers] | None
    groups: RowGroups
    gamma: float | str
    standardize: bool
    seed: int
    n_threads: int

    @property
    def lengths(self) -> list[int]:
        return [len(side) for side in self.groups.sides]

    @property
    def is_large(self) -> bool:
        return sum(self.lengths) > _LARGE_ROWS

    def test(self, samples: Sequence[Sample], **options: Any) -> KernelTestResult:
        return mmd_test(
            *samples,
            gamma=self.gamma,
            null="asymptotic" if self.is_large and self.groups.design == "independent" else "auto",
            serial=self.serial,
            clusters=None if self.clusters is None else (self.clusters[0], self.clusters[1]),
            nan_policy="omit",
            random_state=self.seed,
            n_threads=self.n_threads,
            **options,
        )

    def beyond_margin(self, pvalue: float, effect: Effect) -> float:
        """Turn the p-value of any change into that of a change beyond the margin."""
        return max(pvalue, effect.pvalue_of_exceeding(self.margin)) if self.margin > 0 else pvalue

    def for_test(self, values: NDArray[Any], centre: float) -> NDArray[Any]:
        """Return numbers as the tests take them. Once they are centred, float32 keeps their differences."""
        if not self.is_large:
            return values
        with np.errstate(over="ignore"):
            centred = values - np.float64(centre)
            single = centred.astype(np.float32)
        largest = np.fmax.reduce(np.abs(single))
        fits = not np.isinf(largest) and (largest > 1e-20 or not np.nan_to_num(centred).any())
        return np.asarray(single if fits else centred)


def by_first_appearance(sides: Sequence[NDArray[Any]]) -> tuple[list[NDArray[Any]], tuple[int, ...]]:
    """Number codes as the tests number a frame's labels, and list the levels. A gap, -1, stays."""
    pooled = np.concatenate(sides)
    order = pd.unique(pooled[pooled >= 0])
    places = np.full(int(pooled.max()) + 2, -1, np.int16)
    places[order] = np.arange(len(order))
    return [places[side] for side in sides], tuple(range(len(order)))
