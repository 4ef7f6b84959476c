"""Groups of consecutive rows: batches or subjects."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from lightkern._resources import stable_argsort


@dataclass(frozen=True, eq=False)
class Strata:
    """Stratum s is rows starts[s] to starts[s + 1], and none is empty."""

    starts: NDArray[np.int64]

    @classmethod
    def single(cls, n_rows: int) -> Strata:
        return cls(np.array([0, n_rows], np.int64))

    @classmethod
    def of_sizes(cls, sizes: NDArray[np.integer]) -> Strata:
        return cls(np.concatenate([[0], np.cumsum(sizes[sizes > 0])]).astype(np.int64))

    @property
    def sizes(self) -> NDArray[np.int64]:
        return self.starts[1:] - self.starts[:-1]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def slices(self) -> list[slice]:
        return [slice(begin, end) for begin, end in pairwise(self.starts.tolist())]

    def keeping(self, kept: NDArray[np.bool_]) -> Strata:
        """Return the strata of the rows that a mask keeps."""
        return Strata.of_sizes(np.add.reduceat(kept, self.starts[:-1], dtype=np.int64))


def sort_into_strata(labels: NDArray[np.integer]) -> tuple[NDArray[np.intp], Strata]:
    """Return the order that groups rows by their non-negative label, and the groups."""
    order = stable_argsort(labels)
    return order, Strata.of_sizes(np.bincount(labels))
