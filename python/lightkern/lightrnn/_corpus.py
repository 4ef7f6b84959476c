"""A corpus as word ids in a memory-mapped temporary file, so that it may exceed memory."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO

import numpy as np
from numpy.typing import NDArray

from lightkern._native import core
from lightkern._text import FilePath, display_name, read_line_batches
from lightkern.lightrnn._sources import Corpus, Reader, describe
from lightkern.lightrnn._tokenizers import END, UNKNOWN, is_collection
from lightkern.lightrnn._vocabulary import UNKNOWN_ID, Vocabulary, encode_words, most_frequent

_FEWEST_WORDS_TO_JUDGE = 100
_CHUNK_BYTES = 1 << 22
# Thai, Lao, Myanmar, Khmer, kana and Han, in a run longer than their words are.
_UNSPACED_RUN = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u9fff\uff0c]{10}")


@dataclass(frozen=True)
class TokenStream:
    """Word ids, each line followed by the end mark (id 0), and each word's count."""

    ids: NDArray[np.int32]
    counts: NDArray[np.int64]
    fingerprint: str

    @property
    def n_unknown(self) -> int:
        """How many tokens are the unknown word."""
        return int(self.counts[UNKNOWN_ID])


def read_training_corpus(
    corpus: Corpus,
    reader: Reader,
    *,
    min_count: int | str = "auto",
    max_vocabulary: int | None = None,
    words: FilePath | Iterable[str] | None = None,
) -> tuple[Vocabulary, TokenStream]:
    """Choose a vocabulary, or take exactly `words`, and encode `corpus` in one reading."""
    seen = core.inference.WordNumbering()
    seen.number(encode_words([END, UNKNOWN, *([] if words is None else _clean(words, reader))]))
    n_given = len(seen)
    counts = np.zeros(n_given, np.int64)
    with tempfile.TemporaryFile() as file:
        for number, block in enumerate(reader.unsplit_blocks(corpus)):
            if number == 0:
                _warn_if_unspaced(block.split() if isinstance(block, str) else block)
            if isinstance(block, str):
                ids = seen.number_text(encode_words([block]))
            else:
                ids = seen.number(encode_words(block))
            if len(seen) > len(counts):
                counts = np.pad(counts, (0, len(seen)))
            np.add.at(counts, ids, 1)
            file.write(ids.data)
        spellings, counts = seen.spellings().decode().split("\0")[:-1], counts[: len(seen)]
        _require_words(counts, describe(corpus, "training"))
        if words is None:
            vocabulary = most_frequent(spellings, counts, min_count, max_vocabulary)
        else:
            vocabulary = most_frequent(spellings[:n_given], counts[:n_given], 0, None)
        return vocabulary, _finish(file, vocabulary, vocabulary.ids(spellings))


def read_corpus(corpus: Corpus, reader: Reader, vocabulary: Vocabulary, role: str) -> TokenStream:
    """Encode `corpus` with a fixed vocabulary. Messages call it "the `role` text"."""
    with tempfile.TemporaryFile() as file:
        for block in reader.word_blocks(corpus):
            file.write(vocabulary.ids(block).data)
        if not file.tell():
            raise _empty(describe(corpus, role))
        stream = _finish(file, vocabulary, np.arange(len(vocabulary), dtype=np.int32))
    _require_words(stream.counts, describe(corpus, role))
    n_words = stream.counts[UNKNOWN_ID:].sum()
    if n_words >= _FEWEST_WORDS_TO_JUDGE and 2 * stream.n_unknown > n_words:
        warnings.warn(
            f"{stream.n_unknown / n_words:.0%} of the words in {describe(corpus, role)} are unknown to the "
            "model, so a low perplexity on it means little; check its language, letter case and encoding",
            stacklevel=3,
        )
    return stream


def _finish(file: IO[bytes], vocabulary: Vocabulary, final_ids: NDArray[np.int32]) -> TokenStream:
    """Renumber the file's ids in place, and map it. The map outlives the file's handle."""
    digest = hashlib.sha256(vocabulary.to_bytes())
    counts = np.zeros(len(vocabulary), np.int64)
    file.seek(0)
    while chunk := file.read(_CHUNK_BYTES):
        ids = final_ids[np.frombuffer(chunk, np.int32)]
        np.add.at(counts, ids, 1)
        digest.update(ids.data)
        file.seek(-len(chunk), 1)
        file.write(ids.data)
    file.flush()
    return TokenStream(np.asarray(np.memmap(file, np.int32, "r")), counts, digest.hexdigest())


def _clean(words: FilePath | Iterable[str], reader: Reader) -> list[str]:
    if isinstance(words, str | os.PathLike):
        batches = read_line_batches(words, encoding=reader.encoding, errors=reader.errors)
        rows = [row for lines in batches for line in lines if (row := line.split())]
        if len(rows) > 1 and all(len(row) == 2 and row[1].isdecimal() for row in rows):
            raise ValueError(f"{display_name(words)} lists counts beside its words; keep only the words")
        words = [word for row in rows for word in row]
    elif not is_collection(words):
        raise TypeError(f"vocabulary must be a path or an iterable of words; got {type(words).__name__}")
    cleaned = reader.tokenizer.words(list(words))
    if not cleaned:
        raise ValueError("vocabulary holds no words; pass None to take them from the text")
    return cleaned


def _require_words(counts: NDArray[np.int64], name: str) -> None:
    if not counts[UNKNOWN_ID:].any():
        raise _empty(name)


def _empty(name: str) -> ValueError:
    return ValueError(f"{name} is empty: it holds no words")


def _warn_if_unspaced(words: list[str]) -> None:
    unspaced = sum(len(word) for word in words if len(word) >= 10 and _UNSPACED_RUN.search(word))
    if 3 * unspaced > sum(len(word) for word in words if word != END):
        warnings.warn(
            "this text has few spaces, so splitting on whitespace fits it badly and makes whole "
            'phrases into words; use tokenizer="char" (--tokenizer char), or segment it first',
            stacklevel=5,
        )
