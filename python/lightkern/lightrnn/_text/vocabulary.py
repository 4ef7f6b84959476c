"""The words that a model knows, and how they are chosen."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from lightkern._native import core

if TYPE_CHECKING:
    from numpy.typing import NDArray

END_ID = 0
UNKNOWN_ID = 1
N_MARKS = 2
_TINY_CORPUS_TOKENS = 10_000


class Vocabulary:
    """The end mark, the unknown word, and then words by falling count in the training text."""

    def __init__(self, native: core.runtime.Vocabulary) -> None:
        self.native = native

    @classmethod
    def of(cls, words: Iterable[str]) -> Vocabulary:
        return cls(core.runtime.Vocabulary("\0".join(words).encode()))

    def __len__(self) -> int:
        return len(self.native)

    @functools.cached_property
    def words(self) -> tuple[str, ...]:
        """Every word as a string. These take ten times the vocabulary's memory, and scoring needs none."""
        return tuple(self.to_bytes().decode().split("\0"))

    def ids(self, words: Iterable[str]) -> NDArray[np.int32]:
        """Each word's index, or that of the unknown word."""
        return self.native.ids(words)

    def to_bytes(self) -> bytes:
        """The words in UTF-8, with a NUL between each and the next."""
        return self.native.to_bytes()


def check_spellings(words: Sequence[str]) -> None:
    """Refuse words that a model file cannot hold, which has them in UTF-8 with NULs between."""
    joined = "\0".join(words)
    try:
        data = joined.encode()
    except UnicodeEncodeError as error:
        raise ValueError(
            f"the text holds {joined[error.start]!r}, which is not a Unicode character: "
            'decode it with its true encoding, or with errors="replace"'
        ) from None
    if data.count(0) > max(len(words) - 1, 0):
        before, _, after = next(word for word in words if "\0" in word).partition("\0")
        raise ValueError(
            f"the text holds a NUL character between {before[-30:]!r} and {after[:30]!r}: remove it"
        )


def most_frequent(
    words: Sequence[str], counts: NDArray[np.int64], min_count: int | str, max_size: int | None
) -> tuple[Vocabulary, NDArray[np.int32]]:
    """The vocabulary for these counts, and each word's id in it.

    `words` starts with the two marks; ties keep their order.
    """
    threshold = _automatic_min_count(counts) if isinstance(min_count, str) else min_count
    ranked = N_MARKS + np.argsort(-counts[N_MARKS:], kind="stable")
    kept = ranked[counts[ranked] >= threshold]
    if len(ranked) and not len(kept):
        raise ValueError(
            f"min_count={threshold} leaves no word: the commonest, {words[ranked[0]]!r}, "
            f"has a count of {counts[ranked[0]]}; lower min_count"
        )
    if max_size is not None:
        kept = kept[: max_size - N_MARKS]
    kept = np.concatenate([[END_ID, UNKNOWN_ID], kept])
    ids = np.full(len(words), UNKNOWN_ID, np.int32)
    ids[kept] = np.arange(len(kept))
    return Vocabulary.of(np.array(words, object)[kept].tolist()), ids


def _automatic_min_count(counts: NDArray[np.int64]) -> int:
    """Drop words seen once, so that the model learns how often an unknown word comes."""
    n_tokens = counts[UNKNOWN_ID:].sum()
    mostly_seen_once = 2 * np.count_nonzero(counts[N_MARKS:] == 1) > n_tokens
    return 1 if counts[UNKNOWN_ID] or n_tokens < _TINY_CORPUS_TOKENS or mostly_seen_once else 2
