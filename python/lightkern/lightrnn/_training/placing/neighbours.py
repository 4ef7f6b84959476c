"""What the context start needs of a text: which words stand next to which."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lightkern._native import core


@dataclasses.dataclass(frozen=True)
class NeighbourCounts:
    """Sparse matrices, words × neighbours: how often the neighbour comes just before the word, and after."""

    left: Any
    right: Any

    def __add__(self, other: NeighbourCounts) -> NeighbourCounts:
        return NeighbourCounts(self.left + other.left, self.right + other.right)


def count_neighbours(
    ids: NDArray[np.int32],
    words: NDArray[np.intp],
    neighbours: NDArray[np.intp],
    n_words: int,
    *,
    n_threads: int,
) -> NeighbourCounts:
    """Count in one shard, whose vocabulary has `n_words`."""
    first, second, count = core.lightrnn.count_neighbours(ids).T
    pairs = sparse.csr_array((count.astype(np.float32), (first, second)), shape=(n_words, n_words))
    return NeighbourCounts(pairs.T.tocsr()[words][:, neighbours], pairs[words][:, neighbours])
