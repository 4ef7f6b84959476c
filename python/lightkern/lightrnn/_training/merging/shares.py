"""Deals a text out in blocks, like cards, so that each share is a fair sample of the whole.

Replicas that each read one author or one topic would pull the model apart between merges.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from lightkern.lightrnn._text.vocabulary import END_ID

_BLOCKS_IN_SHARE = 64  # enough to be a fair sample
# Where two blocks meet, the context is wrong; a block of the longest kind makes that rare enough.
_SHORTEST_BLOCK, _LONGEST_BLOCK = 400, 20_000


@dataclasses.dataclass(frozen=True)
class Deal:
    """Block i of a text of `n_tokens` goes to share i modulo `n_shares`."""

    n_tokens: int
    n_shares: int

    @property
    def block_size(self) -> int:
        share_size = self.n_tokens // self.n_shares
        usual = min(max(share_size // _BLOCKS_IN_SHARE, _SHORTEST_BLOCK), _LONGEST_BLOCK)
        return max(min(usual, share_size // 2), 1)  # the last block may be empty, and no share must be

    def blocks(self, ids: NDArray[np.int32], shares: range, offset: int = 0) -> Iterator[NDArray[np.int32]]:
        """The blocks of these shares in `ids`, a piece of the text that begins at token `offset`."""
        size = self.block_size
        for block in range(offset // size, (offset + len(ids)) // size + 1):
            if block % self.n_shares in shares:
                begin = block * size - offset
                yield ids[_line_start(ids, begin, size) : _line_start(ids, begin + size, size)]


def _line_start(ids: NDArray[np.int32], position: int, reach: int) -> int:
    """The first place where a line starts within `reach` of `position`, or else `position`."""
    if not 0 < position < len(ids):
        return max(position, 0)
    return position + int(np.argmax(ids[position - 1 : position - 1 + reach] == END_ID))
