"""The one place where a file becomes text: decompressed, decoded, and with "\\n" line ends."""

from __future__ import annotations

import codecs
import io
import itertools
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

from lightkern._checks import check_choice
from lightkern._resources import require_memory

FilePath = str | os.PathLike[str]

STANDARD_INPUT = "-"
ERROR_HANDLERS = ("strict", "replace", "ignore")
_BLOCK_BYTES = 1 << 18
# Left to choose among all that it knows, the detector misreads ordinary files.
_CORPUS_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16")
_TABLE_ENCODINGS = (*_CORPUS_ENCODINGS, "cp1252")
# The detector calls a file binary for these, though colours and delimiters use them. NUL still counts.
_CONTROLS_AS_SPACES = bytes.maketrans(bytes([*range(1, 9), *range(14, 32)]), b" " * 26)
_DOS_END = "\x1a"  # Ctrl-Z, with which old programs close a file
_PUNCTUATION = re.compile(r"""[\s_'"‘’“”\u200b\u00ad]|(?<!\d)[.,;:]|[.,;:](?!\d)|(?<=\w)[-–](?=\D)""")


class DecodedText(NamedTuple):
    """A whole file, and the name of the codec that read it."""

    text: str
    encoding: str


def check_path(path: object) -> str:
    """Return `path` as a string, if it could name a file."""
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(name, str):
        raise TypeError(f"a path must be a string or a Path, not {path!r:.80}")
    try:
        is_possible = name != "" and b"\0" not in os.fsencode(name)
    except UnicodeEncodeError:
        is_possible = False
    if not is_possible:
        raise ValueError(f"{name!r:.80} cannot be the name of a file")
    return name


def check_decoding(encoding: str | None, errors: str = "strict") -> None:
    """Refuse an encoding or a way to handle errors that Python does not have."""
    check_choice("errors", errors, ERROR_HANDLERS)
    try:
        if encoding is not None:
            "".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise ValueError(f"unknown encoding {encoding!r:.80}; name one such as 'utf-8' or 'cp1251'") from None


def display_name(path: FilePath) -> str:
    """What messages call a file."""
    name = check_path(path)
    return "standard input" if name == STANDARD_INPUT else name


def printable(text: str) -> str:
    """A user's text, with anything that would steer a terminal or break a label spelled out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def without_surrogates(text: str) -> str:
    """Spell out the halves of UTF-16 pairs, which are no characters, and which pandas cannot store."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def label_key(label: str) -> str:
    """What is left of a label without the case, width, spacing and punctuation in which people slip."""
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", label).casefold())


def read_bytes(path: FilePath, n_copies: int, remedy: str) -> bytes:
    """The decompressed content of a file, a pipe or "-" (standard input), if memory holds `n_copies`."""
    name = display_name(path)
    if os.fspath(path) != STANDARD_INPUT and os.path.isfile(path):
        require_memory(n_copies * os.path.getsize(path), f"reading {name}", remedy)
    content = io.BytesIO()
    for block in _byte_blocks(path):  # An archive or a pipe tells its size only as it is read.
        content.write(block)
        require_memory(
            n_copies * content.tell(), f"even the first {content.tell():,} bytes of {name}", remedy
        )
    return content.getvalue()


def decode_table(data: bytes, path: FilePath, *, encoding: str | None = None) -> DecodedText:
    """The text of a table whose bytes came from `path`. It may be cp1252 as well as Unicode."""
    check_decoding(encoding)
    encoding = encoding or _detect(data, path, _TABLE_ENCODINGS)
    remedy = "name its encoding with encoding= (--encoding)"
    return DecodedText("".join(_decode([data], path, encoding, "strict", remedy)), encoding)


def read_blocks(path: FilePath, *, encoding: str | None = None, errors: str = "strict") -> Iterator[str]:
    """A corpus in blocks of bounded size, each given as soon as it arrives."""
    check_decoding(encoding, errors)
    blocks = _byte_blocks(path)
    head = next(blocks, b"")
    encoding = encoding or _detect(head, path, _CORPUS_ENCODINGS)
    remedy = 'name its encoding with encoding= (--encoding), or pass errors="replace" (--errors replace)'
    if os.fspath(path) == STANDARD_INPUT:
        remedy = f"decompress it if it is compressed; if not, {remedy}"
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
    if check_path(path) == STANDARD_INPUT:
        if sys.stdin is None:
            raise ValueError("standard input is closed; name a file instead")
        from_terminal_or_pipe = cast("io.BufferedReader", sys.stdin.buffer)
        yield from iter(lambda: from_terminal_or_pipe.read1(_BLOCK_BYTES), b"")
        return
    if os.path.isdir(path):
        raise IsADirectoryError(f"{os.fspath(path)} is a folder: name the files in it instead")
    from xopen import xopen

    # Given a name, xopen would trust its ending over the content. A file opened by number has none.
    with open(path, "rb", buffering=0) as named, open(named.fileno(), "rb", closefd=False) as raw:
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
        data.translate(_CONTROLS_AS_SPACES),
        max_bytes=len(data) + 1,
        include_encodings=candidates,
        no_match_encoding="utf-8",
    )["encoding"]
    if found is None:
        raise ValueError(
            f"{display_name(path)} is not text; unpack it if it is an archive, or pass encoding= (--encoding)"
        )
    return codecs.lookup(found).name


def _decode(
    blocks: Iterable[bytes], path: FilePath, encoding: str, errors: str, remedy: str
) -> Iterator[str]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), True)
    line = 1
    at_start = True
    may_be_end = ""

    def fault(text_before: str, cause: str) -> ValueError:
        number = line + text_before.replace("\r\n", "\n").replace("\r", "\n").count("\n")
        return ValueError(f"{display_name(path)}, line {number}: {cause}; {remedy}")

    for block in itertools.chain(filter(None, blocks), [b""]):
        held_back = "\r" * (decoder.getstate()[1] & 1)
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            # Only its line ends count, and `error.encoding` is not always a codec's name.
            codec = error.encoding if error.encoding.startswith("utf") else "latin-1"
            before = error.object[: error.start].decode(codec, "replace")
            cause = f"byte 0x{error.object[error.start]:02x} is not valid {encoding}"
            raise fault(held_back + before, cause) from None
        except UnicodeError as error:
            raise fault("", str(error)) from None
        if "\0" in text:
            if errors == "strict":
                raise fault(
                    text[: text.index("\0")], f"a NUL byte, so this is damaged, or not {encoding} text"
                )
            text = text.replace("\0", "\ufffd")
        if at_start and text:
            text, at_start = text.removeprefix("\ufeff"), False
        line += text.count("\n")
        text = may_be_end + text
        may_be_end = _DOS_END if text.endswith(_DOS_END) else ""
        yield text.removesuffix(_DOS_END)
