"""A corpus as word ids in a memory-mapped temporary file, so that it may exceed memory."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._native import core
from lightkern._text import FilePath
from lightkern.lightrnn._text.advice import warn_if_unspaced
from lightkern.lightrnn._text.numbered_text import NumberedText
from lightkern.lightrnn._text.renumbering import Renumbering, choose_vocabulary, given_words
from lightkern.lightrnn._text.sources import Corpus, Reader, describe
from lightkern.lightrnn._text.spellings import Spellings
from lightkern.lightrnn._text.training_text import HEAD_TOKENS, Summary
from lightkern.lightrnn._text.vocabulary import UNKNOWN_ID, Vocabulary


@dataclasses.dataclass(frozen=True)
class TokenStream:
    """Word ids, each line followed by the end mark (id 0), and each word's count."""

    ids: NDArray[np.int32]
    counts: NDArray[np.int64]
    fingerprint: str
    n_replaced: int = 0  # unknown tokens that the text spells out, unlike a literal <unk>
    commonest_replaced: tuple[str, ...] = ()
    replaced: Spellings = dataclasses.field(default_factory=Spellings)  # each distinct one
    # For each unknown token in turn, its index in `replaced`, or -1 for a literal <unk>. Not kept for the
    # training text of a new model, which may exceed memory.
    replaced_order: NDArray[np.int32] | None = None

    @property
    def n_tokens(self) -> int:
        return len(self.ids)

    @property
    def head(self) -> NDArray[np.int32]:
        return self.ids[:HEAD_TOKENS]

    @property
    def n_words(self) -> int:
        """How many tokens are not end marks."""
        return int(self.counts[UNKNOWN_ID:].sum())

    @property
    def n_unknown(self) -> int:
        """How many tokens are the unknown word."""
        return int(self.counts[UNKNOWN_ID])

    def spelled(self, max_tokens: int | None = None) -> core.runtime.SpelledCorpus:
        """The text, or its start, with the letters of its unknown words."""
        assert self.replaced_order is not None
        return core.runtime.SpelledCorpus(self.ids[:max_tokens], self.replaced.data, self.replaced_order)

    def total(self, summarise: Callable[..., Summary], *arguments: Any, n_threads: int) -> Summary:
        """As in `TrainingText`, with one shard."""
        return summarise(self.ids, *arguments, n_threads=n_threads)


def read_training_corpus(
    corpus: Corpus,
    reader: Reader,
    *,
    min_count: int | str = "auto",
    max_vocabulary: int | None = None,
    words: FilePath | Iterable[str] | None = None,
) -> tuple[Vocabulary, TokenStream]:
    """Choose a vocabulary, or take exactly `words`, and encode `corpus` in one reading."""
    given = None if words is None else given_words(words, reader)
    text = _read_some_words(corpus, reader, "training")
    warn_if_unspaced(text.first_words())
    chosen = choose_vocabulary(text.words, min_count=min_count, max_vocabulary=max_vocabulary, given=given)
    return chosen.vocabulary, _into_stream(text, chosen, keeps_order=False, has_fingerprint=True)


def read_corpus(
    corpus: Corpus, reader: Reader, vocabulary: Vocabulary, role: str, *, has_fingerprint: bool = True
) -> TokenStream:
    """Encode `corpus` with a fixed vocabulary. Messages call it "the `role` text".

    A fingerprint spells out the whole vocabulary, which may take far longer than reading a short text.
    """
    text = _read_some_words(corpus, reader, role)
    return _into_stream(
        text, Renumbering.of(text.words, vocabulary), keeps_order=True, has_fingerprint=has_fingerprint
    )


def _read_some_words(corpus: Corpus, reader: Reader, role: str) -> NumberedText:
    text = NumberedText.read(corpus, reader, describe(corpus, role))
    text.words.require_some(text.name)
    return text


def _into_stream(
    text: NumberedText, renumbering: Renumbering, *, keeps_order: bool, has_fingerprint: bool
) -> TokenStream:
    """This uses `text` up: its numbers become the stream's ids, so that the disk never holds both."""
    replaced_order = None
    if keeps_order:
        replaced_order = np.concatenate(list(map(renumbering.replaced_order, text.chunks())))
    digest = renumbering.vocabulary.new_digest() if has_fingerprint else None
    for chunk in text.chunks():
        chunk[:] = renumbering.ids[chunk]
        if digest:
            digest.update(chunk.data)
    text.numbers.flags.writeable = False
    return TokenStream(
        ids=text.numbers,
        counts=renumbering.counts,
        fingerprint=digest.hexdigest() if digest else "",
        n_replaced=renumbering.n_replaced,
        commonest_replaced=renumbering.commonest_replaced,
        replaced=renumbering.replaced,
        replaced_order=replaced_order,
    )
