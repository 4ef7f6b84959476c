"""A list of words that takes their bytes and one more each, where a `str` would take sixty more."""

from __future__ import annotations

import dataclasses
import re

import numpy as np
from numpy.typing import ArrayLike

from lightkern._native import core

_SURROGATE = re.compile(rb"\xed[\xa0-\xbf].")  # as the runtime encodes one


@dataclasses.dataclass(frozen=True)
class Spellings:
    """Words in UTF-8, each followed by a byte that UTF-8 never uses."""

    data: bytes = dataclasses.field(default=b"", repr=False)

    def take(self, indexes: ArrayLike) -> Spellings:
        """The words at these places. It goes through all the words, however few it takes."""
        return Spellings(core.text.take_spellings(self.data, np.ascontiguousarray(indexes, np.int64)))

    def strings(self) -> list[str]:
        return [_decoded(word) for word in self.data.split(core.text.AFTER_SPELLING)[:-1]]

    def joined(self) -> bytes:
        """As a model file holds words, with a NUL between each and the next."""
        return self.data[:-1].replace(core.text.AFTER_SPELLING, b"\0")

    def check_storable(self) -> None:
        """Refuse words that a model file cannot hold."""
        if surrogate := _SURROGATE.search(self.data):
            raise ValueError(
                f"the text holds {_decoded(surrogate.group())!r}, which is not a Unicode character: "
                'decode it with its true encoding, or with errors="replace"'
            )
        if (nul := self.data.find(0)) >= 0:
            start = self.data.rfind(core.text.AFTER_SPELLING, 0, nul) + 1
            end = self.data.find(core.text.AFTER_SPELLING, nul)
            before, _, after = _decoded(self.data[start:end]).partition("\0")
            raise ValueError(
                f"the text holds a NUL character between {before[-30:]!r} and {after[:30]!r}: remove it"
            )


def _decoded(word: bytes) -> str:
    return word.decode(errors="surrogatepass")
