"""An even share of a long text, which is all that placing words needs to read."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

# By then a word of rank 100,000 has been seen some forty times, if the counts follow Zipf's law.
_MOST_TOKENS = 50_000_000
_PIECE_TOKENS = 4096  # long enough that few words get a false neighbour at a cut


def share_to_read(counts: NDArray[np.int64]) -> float:
    """How much of each shard to read, given the whole text's counts."""
    return min(1.0, _MOST_TOKENS / int(counts.sum()))


def excerpt(ids: NDArray[np.int32], share: float) -> NDArray[np.int32]:
    """Evenly spaced pieces that make up about `share` of `ids`, and at least one."""
    n_pieces = len(ids) // _PIECE_TOKENS
    if share >= 1 or n_pieces == 0:
        return ids
    n_kept = max(1, round(share * n_pieces))
    pieces = ids[: n_pieces * _PIECE_TOKENS].reshape(n_pieces, _PIECE_TOKENS)
    return pieces[np.arange(n_kept) * n_pieces // n_kept].ravel()
