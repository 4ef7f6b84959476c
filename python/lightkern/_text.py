"""The one place where a file becomes text: decompressed, decoded, and with "\\n" line ends."""

from __future__ import annotations

import codecs
import io
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

FilePath = str | os.PathLike[str]

STANDARD_INPUT = "-"
_BLOCK_BYTES = 1 << 18
# Left to choose among all that it knows, the detector misreads ordinary files.
_CORPUS_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16")
_TABLE_ENCODINGS = (*_CORPUS_ENCODINGS, "cp1252")


class DecodedText(NamedTuple):
    """A whole file, and the name of the codec that read it."""

    text: str
    encoding: str


def display_name(path: FilePath) -> str:
    """What messages call a file."""
    return "standard input" if os.fspath(path) == STANDARD_INPUT else os.fspath(path)


def read_bytes(path: FilePath) -> bytes:
    """The decompressed content of a file, a pipe or "-" (standard input)."""
    return b"".join(_byte_blocks(path))


def decode_table(data: bytes, path: FilePath, *, encoding: str | None = None) -> DecodedText:
    """The text of a table whose bytes came from `path`. It may be cp1252 as well as Unicode."""
    encoding = encoding or _detect(data, path, _TABLE_ENCODINGS)
    remedy = "name its encoding with encoding= (--encoding)"
    return DecodedText("".join(_decode([data], path, encoding, "strict", remedy)), encoding)


def read_blocks(path: FilePath, *, encoding: str | None = None, errors: str = "strict") -> Iterator[str]:
    """A corpus in blocks of bounded size, each given as soon as it arrives."""
    blocks = _byte_blocks(path)
    head = next(blocks, b"")
    encoding = encoding or _detect(head, path, _CORPUS_ENCODINGS)
    remedy = 'name its encoding with encoding= (--encoding), or pass errors="replace" (--errors replace)'
    yield from _decode(itertools.chain([head], blocks), path, encoding, errors, remedy)


def read_line_batches(
    path: FilePath, *, encoding: str | None = None, errors: str = "strict"
) -> Iterator[list[str]]:
    """The whole lines that have arrived so far, again and again, without their line ends."""
    unfinished: list[str] = []
    for block in read_blocks(path, encoding=encoding, errors=errors):
        *lines, rest = block.split("\n")
        if lines:
            lines[0] = "".join([*unfinished, lines[0]])
            unfinished.clear()
            yield lines
        unfinished.append(rest)
    if any(unfinished):
        yield ["".join(unfinished)]


def _byte_blocks(path: FilePath) -> Iterator[bytes]:
    if os.fspath(path) == STANDARD_INPUT:
        from_terminal_or_pipe = cast("io.BufferedReader", sys.stdin.buffer)
        yield from iter(lambda: from_terminal_or_pipe.read1(_BLOCK_BYTES), b"")
        return
    if os.path.isdir(path):
        raise IsADirectoryError(f"{os.fspath(path)} is a folder: name the files in it instead")
    from xopen import xopen

    with open(path, "rb") as raw:
        try:
            with cast("io.BufferedReader", xopen(raw, "rb", threads=0)) as stream:
                yield from iter(lambda: stream.read1(_BLOCK_BYTES), b"")
        except MemoryError:
            raise
        except Exception as error:  # Each decompressor has exceptions of its own.
            raise ValueError(f"{os.fspath(path)} is damaged or cut short: {error}") from error


def _detect(data: bytes, path: FilePath, candidates: tuple[str, ...]) -> str:
    if os.fspath(path) == STANDARD_INPUT:
        return "utf-8"
    import chardet

    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=candidates, no_match_encoding="utf-8"
    )["encoding"]
    if found is None:
        raise ValueError(f"{display_name(path)} is not text; if it is, pass encoding= (--encoding)")
    return codecs.lookup(found).name


def _decode(
    blocks: Iterable[bytes], path: FilePath, encoding: str, errors: str, remedy: str
) -> Iterator[str]:
    try:
        "".encode(encoding)
        codecs.lookup_error(errors)
    except LookupError as error:
        raise ValueError(f"cannot read {display_name(path)}: {error}") from None
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), True)
    line = 1
    at_start = True

    def fault(text_before: str, cause: str) -> ValueError:
        number = line + text_before.replace("\r\n", "\n").replace("\r", "\n").count("\n")
        return ValueError(f"{display_name(path)}, line {number}: {cause}; {remedy}")

    for block in itertools.chain(filter(None, blocks), [b""]):
        held_back = "\r" * (decoder.getstate()[1] & 1)
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(error.encoding, "replace")
            cause = f"byte 0x{error.object[error.start]:02x} is not valid {encoding}"
            raise fault(held_back + before, cause) from None
        except UnicodeError as error:
            raise fault("", str(error)) from None
        if "\0" in text:
            if errors == "strict":
                raise fault(text[: text.index("\0")], f"a NUL byte, so this is not {encoding} text")
            text = text.replace("\0", "\ufffd")
        if at_start and text:
            text, at_start = text.removeprefix("\ufeff"), False
        line += text.count("\n")
        yield text
