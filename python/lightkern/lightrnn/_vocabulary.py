"""The words that a model knows, and how they are chosen."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np

from lightkern.lightrnn._tokenizers import END, UNKNOWN

if TYPE_CHECKING:
    from numpy.typing import NDArray

END_ID = 0
UNKNOWN_ID = 1
N_MARKS = 2
_TINY_CORPUS_TOKENS = 10_000


class Vocabulary:
    """The end mark, the unknown word, and then words by falling count in the training text."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = tuple(words)
        self.index = dict(zip(self.words, range(len(self.words)), strict=True))
        if self.words[:N_MARKS] != (END, UNKNOWN) or len(self.index) != len(self.words):
            raise ValueError(f"a vocabulary must start with {END} and {UNKNOWN}, and repeat no word")

    def __len__(self) -> int:
        return len(self.words)

    def __reduce__(self) -> tuple[type[Vocabulary], tuple[tuple[str, ...]]]:
        return Vocabulary, (self.words,)

    def ids(self, words: Sequence[str]) -> NDArray[np.int32]:
        """Each word's index, or that of the unknown word."""
        return np.fromiter(map(self.index.get, words, repeat(UNKNOWN_ID)), np.int32, len(words))

    def starting_with(self, letters: str) -> NDArray[np.int32]:
        """The indexes of the words that start with `letters`."""
        words, ids = self._alphabetical
        first = bisect.bisect_left(words, letters)
        last = bisect.bisect_right(words, letters, first, key=lambda word: word[: len(letters)])
        return ids[first:last]

    @functools.cached_property
    def _alphabetical(self) -> tuple[list[str], NDArray[np.int32]]:
        words = sorted(self.words)
        return words, self.ids(words)

    def to_bytes(self) -> bytes:
        """The words as a model file holds them."""
        return encode_words(self.words)

    @classmethod
    def from_bytes(cls, data: bytes) -> Vocabulary:
        """The inverse of `to_bytes`."""
        return cls(data.decode().split("\0"))


def encode_words(words: Sequence[str]) -> bytes:
    """The words in UTF-8, with a NUL between each and the next."""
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
    return data


def most_frequent(
    words: Sequence[str], counts: NDArray[np.int64], min_count: int | str, max_size: int | None
) -> Vocabulary:
    """The vocabulary for these counts. `words` starts with the two marks; ties keep their order."""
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
    return Vocabulary([END, UNKNOWN, *(words[i] for i in kept.tolist())])


def _automatic_min_count(counts: NDArray[np.int64]) -> int:
    """Drop words seen once, so that the model learns how often an unknown word comes."""
    n_tokens = counts[UNKNOWN_ID:].sum()
    mostly_seen_once = 2 * np.count_nonzero(counts[N_MARKS:] == 1) > n_tokens
    return 1 if counts[UNKNOWN_ID] or n_tokens < _TINY_CORPUS_TOKENS or mostly_seen_once else 2
