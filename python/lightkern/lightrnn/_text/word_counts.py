"""The distinct words of some text, and how often each occurs."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from lightkern._native import core
from lightkern.lightrnn._text.spellings import Spellings
from lightkern.lightrnn._text.tokenizers import Tokenizer
from lightkern.lightrnn._text.vocabulary import UNKNOWN_ID


@dataclasses.dataclass(frozen=True, eq=False)
class WordCounts:
    """The two marks, and then the other words in the order in which they first occur."""

    spellings: Spellings
    counts: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.counts)

    @staticmethod
    def merged(parts: Iterable[WordCounts]) -> WordCounts:
        """The counts of the parts' texts, read one after another."""
        counter = WordCounter(Tokenizer())  # which has nothing to split here
        for part in parts:
            counter.count(counter.numbering.numbers(part.spellings.data), part.counts)
        return counter.result()

    def require_some(self, name: str) -> None:
        """Refuse a text with no words. The message calls it `name`."""
        if not self.counts[UNKNOWN_ID:].any():
            raise ValueError(f"{name} is empty: it holds no words")


class WordCounter:
    """Counts the words that its `numbering` has numbered."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.numbering = core.text.CorpusNumbering(tokenizer.native)
        self._counts = np.zeros(0, np.int64)

    def count(self, numbers: NDArray[np.int32], times: NDArray[np.int64] | int = 1) -> None:
        self._make_room()
        np.add.at(self._counts, numbers, times)

    def result(self) -> WordCounts:
        self._make_room()
        return WordCounts(Spellings(self.numbering.spellings()), self._counts[: len(self.numbering)].copy())

    def _make_room(self) -> None:
        if len(self.numbering) > len(self._counts):
            self._counts = np.pad(self._counts, (0, len(self.numbering)))  # to spare, so that this is rare
