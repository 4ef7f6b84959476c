"""The words that a model knows."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lightkern._native import core

if TYPE_CHECKING:
    import hashlib

    from numpy.typing import NDArray

END_ID = 0
UNKNOWN_ID = 1
N_MARKS = 2
# Earlier releases read only strings, and this many take a fifth of a second and 15 MB.
_MOST_WORDS_PICKLED_AS_STRINGS = 100_000


class Vocabulary:
    """The end mark, the unknown word, and then words by falling count in the training text."""

    def __init__(self, native: core.runtime.Vocabulary) -> None:
        self.native = native

    @classmethod
    def of(cls, words: Iterable[str]) -> Vocabulary:
        return cls(core.runtime.Vocabulary("\0".join(words).encode()))

    def to_plain(self) -> dict[str, Any]:
        """What a pickle holds."""
        trie = self.native.to_trie() if len(self) > _MOST_WORDS_PICKLED_AS_STRINGS else None
        return {"words": self.words} if trie is None else {"trie": trie, "n_words": len(self)}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Vocabulary:
        if "words" in plain:
            return cls.of(plain["words"])
        return cls(core.runtime.Vocabulary.from_trie(plain["trie"], plain["n_words"]))

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary.from_plain, (self.to_plain(),)

    def __len__(self) -> int:
        return len(self.native)

    @functools.cached_property
    def words(self) -> tuple[str, ...]:
        """Every word as a string. These take ten times the vocabulary's memory, and scoring needs none."""
        return tuple(self.to_bytes().decode().split("\0"))

    def words_of(self, ids: Iterable[int]) -> list[str]:
        """Some of `words`, without making the rest."""
        return [self.native.spelling(word) for word in ids]

    def ids(self, words: Iterable[str]) -> NDArray[np.int32]:
        """Each word's index, or that of the unknown word."""
        return self.native.ids(words)

    def to_bytes(self) -> bytes:
        """The words in UTF-8, with a NUL between each and the next."""
        return self.native.to_bytes()

    def new_digest(self) -> hashlib._Hash:
        """A SHA-256 that has been fed `to_bytes()`. Only the first takes time."""
        return self._digest.copy()

    @functools.cached_property
    def _digest(self) -> hashlib._Hash:
        import hashlib  # only here, as scoring should start quickly

        return hashlib.sha256(self.to_bytes())
