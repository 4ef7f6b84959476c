"""The words that a model knows."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from lightkern._native import core

if TYPE_CHECKING:
    from numpy.typing import NDArray

END_ID = 0
UNKNOWN_ID = 1
N_MARKS = 2


class Vocabulary:
    """The end mark, the unknown word, and then words by falling count in the training text."""

    def __init__(self, native: core.runtime.Vocabulary) -> None:
        self.native = native

    @classmethod
    def of(cls, words: Iterable[str]) -> Vocabulary:
        return cls(core.runtime.Vocabulary("\0".join(words).encode()))

    @classmethod
    def from_trie(cls, data: bytes, n_words: int) -> Vocabulary:
        return cls(core.runtime.Vocabulary.from_trie(data, n_words))

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary.from_trie, (self.native.to_trie(), len(self))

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
