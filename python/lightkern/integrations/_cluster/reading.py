"""Reads a corpus on the workers. Only its distinct words and their counts come to the client."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._checks import import_extra
from lightkern._warnings import collecting_warnings, warn
from lightkern.integrations._cluster.sources import in_groups, pieces_of
from lightkern.integrations._cluster.text import ShardedText
from lightkern.integrations._cluster.workers import Workers
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._text.advice import warn_if_unspaced
from lightkern.lightrnn._text.numbered_text import NumberedText
from lightkern.lightrnn._text.renumbering import Renumbering, choose_vocabulary, given_words
from lightkern.lightrnn._text.sources import Corpus, Reader, describe
from lightkern.lightrnn._text.training_text import HEAD_TOKENS
from lightkern.lightrnn._text.vocabulary import Vocabulary
from lightkern.lightrnn._text.word_counts import WordCounts
from lightkern.lightrnn._training.site import Words

# A piece's word numbers, its words, and the warnings from reading it. Dask can weigh a tuple's arrays, and
# so knows when to spill them to disk.
_Piece = tuple[NDArray[np.int32], WordCounts, list[str]]


def read_on_workers(
    corpus: Any, reader: Reader, words: Words, arguments: Arguments, workers: Workers
) -> tuple[Vocabulary, ShardedText]:
    """Choose the vocabulary that one machine would, and leave the text on the workers as its ids."""
    given = None if words is None else given_words(words, reader)
    name, sent_reader = describe(corpus, "training"), workers.send(reader)
    read = import_extra("dask", "dask").delayed(_read)
    workers.present()
    pieces = workers.client.compute([read(piece, sent_reader, name) for piece in pieces_of(corpus, workers)])
    groups = in_groups(pieces)

    census: _Census = workers.total([workers.run(_Census.of, group) for group in groups], add=_Census.merged)
    census.words.require_some(name)
    for message in census.warnings:
        warn(message)
    warn_if_unspaced(census.first_words)
    chosen = choose_vocabulary(
        census.words, min_count=arguments.min_count, max_vocabulary=arguments.max_vocabulary, given=given
    )

    sent_vocabulary, counts = workers.send(chosen.vocabulary), chosen.counts
    ids = [workers.run(_as_ids, group, sent_vocabulary) for group in groups]
    heads = [
        workers.run(_first, piece, HEAD_TOKENS - int(offset))
        for piece, offset in zip(ids, np.cumsum([0, *census.sizes]), strict=False)
        if offset < HEAD_TOKENS
    ]
    # Unlike a digest of the tokens, this is the same however the text is cut into pieces.
    digest = chosen.vocabulary.new_digest()
    digest.update(counts.data)
    text = ShardedText(
        workers,
        pieces=ids,
        sizes=census.sizes,
        counts=counts,
        replaced=chosen.replaced,
        head=np.concatenate(workers.results(heads)),
        fingerprint=digest.hexdigest(),
    )
    return chosen.vocabulary, text


@dataclasses.dataclass(frozen=True)
class _Census:
    """What the client needs to know of some consecutive groups of pieces."""

    words: WordCounts
    sizes: list[int]  # the tokens in each group
    first_words: list[str]
    warnings: list[str]

    @staticmethod
    def of(group: Sequence[_Piece]) -> _Census:
        whole = _Census.merged(
            [
                _Census(words, [len(numbers)], NumberedText(numbers, words, "").first_words(), warnings)
                for numbers, words, warnings in group
            ]
        )
        return dataclasses.replace(whole, sizes=[sum(whole.sizes)])

    @staticmethod
    def merged(parts: list[_Census]) -> _Census:
        return _Census(
            parts[0].words if len(parts) == 1 else WordCounts.merged(part.words for part in parts),
            [size for part in parts for size in part.sizes],
            next((part.first_words for part in parts if part.first_words), []),
            list(dict.fromkeys(message for part in parts for message in part.warnings)),
        )


def _read(corpus: Corpus, reader: Reader, name: str) -> _Piece:
    with collecting_warnings() as warnings:
        text = NumberedText.read(corpus, reader, name)
    return np.array(text.numbers), text.words, warnings  # a copy, or each piece would keep a file open


def _as_ids(group: Sequence[_Piece], vocabulary: Vocabulary) -> NDArray[np.int32]:
    return np.concatenate([Renumbering.of(words, vocabulary).ids[numbers] for numbers, words, _ in group])


def _first(ids: NDArray[np.int32], n_tokens: int) -> NDArray[np.int32]:
    return ids[:n_tokens].copy()
