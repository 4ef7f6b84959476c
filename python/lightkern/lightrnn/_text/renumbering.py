"""Chooses a vocabulary from a text's counts, and says what becomes of each of the text's words."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import os
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from lightkern._native import core
from lightkern._resources import stable_argsort
from lightkern._text import FilePath, display_name, read_line_batches
from lightkern.lightrnn._text.sources import Reader
from lightkern.lightrnn._text.spellings import Spellings
from lightkern.lightrnn._text.tokenizers import is_collection, python_items
from lightkern.lightrnn._text.vocabulary import END_ID, N_MARKS, UNKNOWN_ID, Vocabulary
from lightkern.lightrnn._text.word_counts import WordCounter, WordCounts

_TINY_CORPUS_TOKENS = 10_000
_N_EXAMPLES = 3
_GIVEN_WORDS_AT_ONCE = 1 << 16  # as strings


@dataclasses.dataclass(frozen=True, eq=False)
class Renumbering:
    """The id in `vocabulary` of each of `words`. Those that it lacks are replaced by the unknown word."""

    vocabulary: Vocabulary
    words: WordCounts
    ids: NDArray[np.int32]

    @classmethod
    def of(cls, words: WordCounts, vocabulary: Vocabulary) -> Renumbering:
        return cls(vocabulary, words, vocabulary.native.ids_of_spellings(words.spellings.data))

    @property
    def counts(self) -> NDArray[np.int64]:
        """How often each word of the vocabulary occurs."""
        counts = np.zeros(len(self.vocabulary), np.int64)
        np.add.at(counts, self.ids, self.words.counts)
        return counts

    @property
    def replaced(self) -> Spellings:
        return self.words.spellings.take(self._replaced_numbers)

    @property
    def n_replaced(self) -> int:
        """How many tokens are replaced."""
        return int(self.words.counts[self._replaced_numbers].sum())

    @property
    def commonest_replaced(self) -> tuple[str, ...]:
        numbers = self._replaced_numbers
        commonest = numbers[stable_argsort(-self.words.counts[numbers])[:_N_EXAMPLES]]
        return tuple(self.words.spellings.take(commonest).strings())

    def replaced_order(self, numbers: NDArray[np.int32]) -> NDArray[np.int32]:
        """For each unknown token among `numbers`, its index in `replaced`, or -1 for a literal <unk>."""
        unknown = numbers[self.ids[numbers] == UNKNOWN_ID]
        indexes = np.searchsorted(self._replaced_numbers, unknown)
        return np.where(unknown == UNKNOWN_ID, -1, indexes).astype(np.int32)

    @functools.cached_property
    def _replaced_numbers(self) -> NDArray[np.intp]:
        return N_MARKS + np.flatnonzero(self.ids[N_MARKS:] == UNKNOWN_ID)


def choose_vocabulary(
    words: WordCounts,
    *,
    min_count: int | str = "auto",
    max_vocabulary: int | None = None,
    given: WordCounts | None = None,
) -> Renumbering:
    """The commonest of `words`, or exactly those `given`, by falling count. Ties keep their order."""
    words.spellings.check_storable()
    if given is not None:
        counts = WordCounts.merged([given, words]).counts[: len(given)]
        counted = WordCounts(given.spellings, counts)
        return Renumbering.of(words, choose_vocabulary(counted, min_count=0).vocabulary)
    kept = _most_frequent(words, min_count)[:max_vocabulary]
    ids = np.full(len(words), UNKNOWN_ID, np.int32)
    ids[kept] = np.arange(len(kept), dtype=np.int32)
    return Renumbering(Vocabulary(core.runtime.Vocabulary(words.spellings.take(kept).joined())), words, ids)


def _most_frequent(words: WordCounts, min_count: int | str) -> NDArray[np.intp]:
    """The numbers of the two marks, and of the words that occur often enough, commonest first."""
    counts = words.counts
    threshold = _automatic_min_count(counts) if isinstance(min_count, str) else min_count
    ranked = N_MARKS + stable_argsort(-counts[N_MARKS:])
    n_kept = np.count_nonzero(counts[N_MARKS:] >= threshold)
    if len(ranked) and not n_kept:
        (commonest,) = words.spellings.take(ranked[:1]).strings()
        raise ValueError(
            f"min_count={threshold} leaves no word: the commonest, {commonest!r}, "
            f"has a count of {counts[ranked[0]]}; lower min_count"
        )
    return np.concatenate([[END_ID, UNKNOWN_ID], ranked[:n_kept]])


def _automatic_min_count(counts: NDArray[np.int64]) -> int:
    """Drop words seen once, so that the model learns how often an unknown word comes."""
    n_tokens = counts[UNKNOWN_ID:].sum()
    mostly_seen_once = 2 * np.count_nonzero(counts[N_MARKS:] == 1) > n_tokens
    return 1 if counts[UNKNOWN_ID] or n_tokens < _TINY_CORPUS_TOKENS or mostly_seen_once else 2


def given_words(words: FilePath | Iterable[str], reader: Reader) -> WordCounts:
    """A user's own vocabulary, from a file or a collection, with counts of zero."""
    if isinstance(words, str | os.PathLike):
        tokens = _words_in_file(words, reader)
    elif is_collection(words):
        tokens = python_items(words)
    else:
        raise TypeError(f"vocabulary must be a path or an iterable of words; got {type(words).__name__}")
    counter, has_words = WordCounter(reader.tokenizer), False
    while batch := list(itertools.islice(tokens, _GIVEN_WORDS_AT_ONCE)):
        cleaned = reader.tokenizer.words(batch)
        counter.numbering.add(cleaned)
        has_words = has_words or bool(cleaned)
    if not has_words:
        raise ValueError("vocabulary holds no words; pass None to take them from the text")
    return counter.result()


def _words_in_file(path: FilePath, reader: Reader) -> Iterator[str]:
    n_rows = n_rows_with_counts = 0
    for lines in read_line_batches(path, encoding=reader.encoding, errors=reader.errors):
        for row in filter(None, map(str.split, lines)):
            n_rows += 1
            n_rows_with_counts += len(row) == 2 and row[1].isdecimal()
            yield from row
    if n_rows > 1 and n_rows_with_counts == n_rows:
        raise ValueError(f"{display_name(path)} lists counts beside its words; keep only the words")
