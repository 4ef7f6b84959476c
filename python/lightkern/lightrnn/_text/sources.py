"""Any kind of corpus as blocks of numbered words, in bounded memory."""

from __future__ import annotations

import io
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lightkern._native import core
from lightkern._text import FilePath, check_decoding, display_name, read_blocks
from lightkern.lightrnn._text.advice import warn_if_json
from lightkern.lightrnn._text.tokenizers import (
    Sentence,
    Tokenizer,
    check_sentence,
    is_collection,
    python_items,
)

Corpus = FilePath | Iterable[Sentence | os.PathLike[str]]

_BLOCK_SIZE = 1 << 17  # characters or listed tokens, in one call of the tokenizer or one block of ids
_PIECE_CHARACTERS = 1 << 18
# Where a long line may be cut, best first. The first of each pair changes no word or mark.
_BETWEEN_WORDS = (re.compile(r"(?<=\w)\s(?=\w)"), re.compile(r"\s"))
_BETWEEN_CHARACTERS = (re.compile(r"(?<=\w{3})(?!\w{,4}\.)(?=[^\W\u1160-\u11ff])"), re.compile(r"(?<=\S)\w"))


@dataclass(frozen=True)
class Reader:
    """A tokenizer, and how to decode the files that it reads."""

    tokenizer: Tokenizer
    encoding: str | None = None
    errors: str = "strict"

    def __post_init__(self) -> None:
        check_decoding(self.encoding, self.errors)

    def numbered_blocks(
        self, corpus: Corpus, numbering: core.text.CorpusNumbering
    ) -> Iterator[NDArray[np.int32]]:
        """The words of `corpus` by number, with an end mark after each line. It is read only once."""
        for is_text, pieces in itertools.groupby(self._pieces(corpus), lambda piece: isinstance(piece, str)):
            for batch in batches(pieces, _BLOCK_SIZE):
                if is_text:
                    yield numbering.read("".join(map(str, batch)))
                else:
                    yield np.concatenate([numbering.read_listed(tokens) for tokens in batch])

    def sentences(self, corpus: Corpus) -> Iterator[list[str]]:
        """The words of each line that counts, for a caller that needs their spellings."""
        unfinished = ""
        for piece in self._pieces(corpus):
            lines: Sequence[Sentence] = [piece]
            if isinstance(piece, str):
                *lines, unfinished = (unfinished + piece).split("\n")
            for line in lines:
                if (words := self.tokenizer.words(line)) or self.tokenizer.keep_blank_lines:
                    yield words

    def _pieces(self, corpus: Corpus) -> Iterator[str | list[str]]:
        """Lists of tokens, and text in which "\\n" ends each line. A very long line comes in parts."""
        for position, item in enumerate(_items(corpus)):
            if position == 0:
                warn_if_json(item)
            if isinstance(item, _File):
                blocks = read_blocks(item.path, encoding=self.encoding, errors=self.errors)
                head = next(blocks, "")
                warn_if_json(head)
                yield from self._text_pieces(itertools.chain([head], blocks))
            elif not isinstance(item, str):
                yield check_sentence(item)
            elif len(item) <= _PIECE_CHARACTERS and "\r" not in item:
                yield item if item.endswith("\n") else item + "\n"
            else:
                yield from self._text_pieces(_string_blocks(item))

    def _text_pieces(self, blocks: Iterable[str]) -> Iterator[str]:
        cuts = _BETWEEN_CHARACTERS if self.tokenizer.kind == "char" else _BETWEEN_WORDS
        rest = ""
        for block in blocks:
            lines, line_end, rest = (rest + block).rpartition("\n")
            yield lines + line_end
            while len(rest) > 2 * _PIECE_CHARACTERS:
                found = filter(None, (cut.search(rest, _PIECE_CHARACTERS) for cut in cuts))
                position = next((match.start() for match in found), len(rest) - 1)
                yield rest[:position]
                rest = rest[position:]
        if rest:
            yield rest + "\n"


def batches(sentences: Iterable[str | list[str]], size: int) -> Iterator[list[str | list[str]]]:
    """Consecutive sentences, as many at a time as make `size` characters or tokens."""
    batch: list[str | list[str]] = []
    filled = 0
    for sentence in sentences:
        batch.append(sentence)
        filled += len(sentence) + 1
        if filled >= size:
            yield batch
            batch, filled = [], 0
    if batch:
        yield batch


def describe(corpus: Corpus, role: str) -> str:
    """What messages call a corpus."""
    name = f" ({display_name(corpus)})" if isinstance(corpus, str | os.PathLike) else ""
    return f"the {role} text{name}"


@dataclass(frozen=True)
class _File:
    path: FilePath


def _items(corpus: Corpus) -> Iterator[Sentence | _File]:
    if isinstance(corpus, str) and len(corpus.split(maxsplit=1)) > 1 and not os.path.exists(corpus):
        raise FileNotFoundError(
            f"there is no file {corpus[:80]!r}; if that is the text itself, put sentences in a list"
        )
    if isinstance(corpus, str | os.PathLike):
        yield _File(corpus)
        return
    if isinstance(corpus, Mapping) or not is_collection(corpus):
        raise TypeError(
            "a corpus must be a path, a list of Path objects or an iterable of sentences; "
            f"got {type(corpus).__name__}"
        )
    if hasattr(corpus, "columns"):
        raise TypeError("a table is not a corpus: pass the column that holds the sentences")
    items = python_items(corpus)
    leading = []
    for item in items:
        leading.append(item)
        if not (isinstance(item, os.PathLike) or (isinstance(item, str) and os.path.isfile(item))):
            break
    else:
        if names := [item for item in leading if isinstance(item, str)]:
            raise ValueError(
                f"every sentence, such as {names[0]!r}, is the name of a file: to read the files, "
                "pass Path objects, as in [Path(name) for name in names]"
            )
    for item in itertools.chain(leading, items):
        yield _File(item) if isinstance(item, os.PathLike) else item


def _string_blocks(text: str) -> Iterator[str]:
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    for start in range(0, len(text), _PIECE_CHARACTERS):
        stop = start + _PIECE_CHARACTERS
        yield line_ends.decode(text[start:stop], final=stop >= len(text))
