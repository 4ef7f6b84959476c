"""A corpus as word ids in a memory-mapped temporary file, so that it may exceed memory."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._native import core
from lightkern._text import FilePath, display_name, read_line_batches
from lightkern.lightrnn._text.advice import warn_if_unspaced
from lightkern.lightrnn._text.sources import Corpus, Reader, describe
from lightkern.lightrnn._text.tokenizers import is_collection, python_items
from lightkern.lightrnn._text.training_text import HEAD_TOKENS, Summary
from lightkern.lightrnn._text.vocabulary import (
    N_MARKS,
    UNKNOWN_ID,
    Vocabulary,
    check_spellings,
    most_frequent,
)

_CHUNK_BYTES = 1 << 22
_FIRST_WORDS = 10_000  # by which a text's spacing is judged
_N_EXAMPLES = 3


@dataclasses.dataclass(frozen=True)
class TokenStream:
    """Word ids, each line followed by the end mark (id 0), and each word's count."""

    ids: NDArray[np.int32]
    counts: NDArray[np.int64]
    fingerprint: str
    n_replaced: int = 0  # unknown tokens that the text spells out, unlike a literal <unk>
    commonest_replaced: tuple[str, ...] = ()
    replaced: Sequence[str] = ()  # each distinct one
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
        return core.runtime.SpelledCorpus(self.ids[:max_tokens], self.replaced, self.replaced_order)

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
    with contextlib.closing(_NumberedText(reader, describe(corpus, "training"))) as text:
        n_given = None if words is None else text.reserve(_clean(words, reader))
        text.read(corpus)
        check_spellings(text.spellings)
        warn_if_unspaced(text.first_words())
        if n_given is None:
            vocabulary, ids = most_frequent(text.spellings, text.counts, min_count, max_vocabulary)
        else:
            vocabulary, _ = most_frequent(text.spellings[:n_given], text.counts[:n_given], 0, None)
            ids = vocabulary.ids(text.spellings)
        return vocabulary, text.renumber(vocabulary, ids, keeps_order=False)


def read_corpus(corpus: Corpus, reader: Reader, vocabulary: Vocabulary, role: str) -> TokenStream:
    """Encode `corpus` with a fixed vocabulary. Messages call it "the `role` text"."""
    with contextlib.closing(_NumberedText(reader, describe(corpus, role))) as text:
        text.read(corpus)
        return text.renumber(vocabulary, vocabulary.ids(text.spellings), keeps_order=True)


class _NumberedText:
    """A text in a temporary file, with its words numbered as they first occur, and counted."""

    def __init__(self, reader: Reader, name: str) -> None:
        self._reader = reader
        self._name = name
        self._numbering = core.text.CorpusNumbering(reader.tokenizer.native)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (see `close`)
        self.spellings: list[str] = []
        self.counts = np.zeros(0, np.int64)

    def close(self) -> None:
        with contextlib.suppress(OSError):  # Closing retries a failed write, which has been reported.
            self._file.close()

    def reserve(self, words: list[str]) -> int:
        """Give `words` the first numbers after the marks, and return how many numbers are now taken."""
        self._numbering.add(words)
        return len(self._numbering)

    def read(self, corpus: Corpus) -> None:
        counts = self.counts
        for ids in self._reader.numbered_blocks(corpus, self._numbering):
            if len(self._numbering) > len(counts):
                counts = np.pad(counts, (0, len(self._numbering)))  # with room to spare, so that this is rare
            np.add.at(counts, ids, 1)
            with self._explaining_failure():
                self._file.write(ids.data)
                self._file.flush()
        if not counts[UNKNOWN_ID:].any():
            raise ValueError(f"{self._name} is empty: it holds no words")
        self.spellings = self._numbering.spellings()
        self.counts = counts[: len(self.spellings)]

    def first_words(self) -> list[str]:
        self._file.seek(0)
        ids = np.frombuffer(self._file.read(4 * _FIRST_WORDS), np.int32)
        return [self.spellings[word] for word in ids.tolist()]

    def renumber(
        self, vocabulary: Vocabulary, final_ids: NDArray[np.int32], *, keeps_order: bool
    ) -> TokenStream:
        """Rewrite the file with each spelling's final id, and map it. The map outlives the file's handle."""
        file = self._file
        replaced = N_MARKS + np.flatnonzero(final_ids[N_MARKS:] == UNKNOWN_ID)
        index_in_replaced = np.full(len(final_ids), -1, np.int32)
        index_in_replaced[replaced] = np.arange(len(replaced))
        order = []
        digest = hashlib.sha256(vocabulary.to_bytes())
        with self._explaining_failure():
            file.seek(0)
            while chunk := file.read(_CHUNK_BYTES):
                numbers = np.frombuffer(chunk, np.int32)
                ids = final_ids[numbers]
                if keeps_order:
                    order.append(index_in_replaced[numbers[ids == UNKNOWN_ID]])
                digest.update(ids.data)
                file.seek(-len(chunk), os.SEEK_CUR)
                file.write(ids.data)
            file.flush()
        counts = np.zeros(len(vocabulary), np.int64)
        np.add.at(counts, final_ids, self.counts)
        commonest = replaced[np.argsort(-self.counts[replaced], kind="stable")[:_N_EXAMPLES]]
        return TokenStream(
            ids=np.asarray(np.memmap(file, np.int32, "r")),
            counts=counts,
            fingerprint=digest.hexdigest(),
            n_replaced=int(self.counts[replaced].sum()),
            commonest_replaced=tuple(self.spellings[word] for word in commonest.tolist()),
            replaced=[self.spellings[word] for word in replaced.tolist()],
            replaced_order=np.concatenate(order) if keeps_order else None,
        )

    @contextlib.contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                error.errno,
                f"cannot write the temporary copy of {self._name} in {tempfile.gettempdir()}: "
                f"{str(error.strerror).lower()}; it takes 4 bytes a word, so point TMPDIR at a folder with "
                "room, and check `ulimit -f`",
            ) from None


def _clean(words: FilePath | Iterable[str], reader: Reader) -> list[str]:
    if isinstance(words, str | os.PathLike):
        batches = read_line_batches(words, encoding=reader.encoding, errors=reader.errors)
        rows = [row for lines in batches for line in lines if (row := line.split())]
        if len(rows) > 1 and all(len(row) == 2 and row[1].isdecimal() for row in rows):
            raise ValueError(f"{display_name(words)} lists counts beside its words; keep only the words")
        words = [word for row in rows for word in row]
    elif not is_collection(words):
        raise TypeError(f"vocabulary must be a path or an iterable of words; got {type(words).__name__}")
    cleaned = reader.tokenizer.words(list(python_items(words)))
    if not cleaned:
        raise ValueError("vocabulary holds no words; pass None to take them from the text")
    return cleaned
