"""What the context start needs of a text: which words stand next to which."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lightkern._native import core
from lightkern.lightrnn._text.vocabulary import END_ID
from lightkern.lightrnn._training.placing.excerpt import excerpt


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
    share: float,
    *,
    n_threads: int,
) -> NeighbourCounts:
    """Count in about `share` of one shard."""
    # All other words count as one, so that their pairs take no room. A text is taken to follow an end mark.
    wanted = np.concatenate([[END_ID], words, neighbours])
    other = int(wanted.max()) + 1
    merged = np.full(other + 1, other, np.int32)
    merged[wanted] = wanted
    first, second, count = core.lightrnn.count_neighbours(merged.take(excerpt(ids, share), mode="clip")).T
    pairs = sparse.csr_array((count.astype(np.float32), (first, second)), shape=(other + 1, other + 1))
    return NeighbourCounts(pairs.T.tocsr()[words][:, neighbours], pairs[words][:, neighbours])
