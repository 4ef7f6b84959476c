"""Any kind of corpus as blocks of words, in bounded memory."""

from __future__ import annotations

import io
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from lightkern._text import FilePath, check_decoding, display_name, read_blocks
from lightkern.lightrnn._tokenizers import END, Sentence, Tokenizer, is_collection

Corpus = FilePath | Iterable[Sentence | os.PathLike[str]]

_BLOCK_SIZE = 1 << 16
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

    def word_blocks(self, corpus: Corpus) -> Iterator[list[str]]:
        """The words of `corpus`, with an end mark after each line. It is read only once."""
        return self._blocks(self._pieces(corpus), self.tokenizer.words, len)

    def unsplit_blocks(self, corpus: Corpus) -> Iterator[list[str] | str]:
        """As `word_blocks`, but a block that only awaits splitting at whitespace stays one string."""
        if self.tokenizer.kind != "whitespace":
            yield from self.word_blocks(corpus)
            return

        def whole(line: Sentence) -> list[str]:
            text = self.tokenizer.spaced_words(str(line))
            return [text] if text else []

        for is_text, pieces in itertools.groupby(
            self._pieces(corpus), lambda piece: isinstance(piece[0], str)
        ):
            if is_text:
                yield from map(" ".join, self._blocks(pieces, whole, lambda texts: len(texts[0])))
            else:
                yield from self._blocks(pieces, self.tokenizer.words, len)

    def _blocks(
        self,
        pieces: Iterable[tuple[Sentence, bool]],
        split: Callable[[Sentence], list[str]],
        size_of: Callable[[list[str]], int],
    ) -> Iterator[list[str]]:
        block: list[str] = []
        size, line_has_words = 0, False
        for piece, ends_line in pieces:
            if words := split(piece):
                block += words
                size += size_of(words)
                line_has_words = True
            if ends_line:
                if line_has_words or self.tokenizer.keep_blank_lines:
                    block.append(END)
                    size += 1
                line_has_words = False
            if size >= _BLOCK_SIZE:
                yield block
                block, size = [], 0
        yield block

    def _pieces(self, corpus: Corpus) -> Iterator[tuple[Sentence, bool]]:
        """Lines, or parts of very long ones, each with whether its line ends there."""
        for item in _items(corpus):
            if isinstance(item, _File):
                blocks = read_blocks(item.path, encoding=self.encoding, errors=self.errors)
                yield from self._text_pieces(blocks)
            elif not isinstance(item, str):
                yield item, True
            elif len(item) <= _PIECE_CHARACTERS and "\r" not in item:
                for line in item.removesuffix("\n").split("\n"):
                    yield line, True
            else:
                yield from self._text_pieces(_string_blocks(item))

    def _text_pieces(self, blocks: Iterable[str]) -> Iterator[tuple[str, bool]]:
        cuts = _BETWEEN_CHARACTERS if self.tokenizer.kind == "char" else _BETWEEN_WORDS
        rest = ""
        for block in blocks:
            *lines, rest = (rest + block).split("\n")
            for line in lines:
                yield line, True
            while len(rest) > 2 * _PIECE_CHARACTERS:
                found = filter(None, (cut.search(rest, _PIECE_CHARACTERS) for cut in cuts))
                position = next((match.start() for match in found), len(rest) - 1)
                yield rest[:position], False
                rest = rest[position:]
        if rest:
            yield rest, True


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
    items = iter(corpus)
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
