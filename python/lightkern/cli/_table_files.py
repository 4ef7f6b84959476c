"""A table file as a grid of text cells, or as a DataFrame where the format has types of its own."""

import csv
import io
import itertools
import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lightkern._checks import import_extra, require_memory
from lightkern._text import FilePath, decode_table, display_name, read_bytes

# In order of preference: a comma may also be a decimal mark, and a space part of a label.
_DELIMITERS = ["\t", ";", "|", ",", " "]
_SAMPLE_LINES = 40


@dataclass(frozen=True)
class Grid:
    """Cells as written. The index holds row numbers from 1; a workbook has no delimiter."""

    cells: pd.DataFrame
    delimiter: str | None


def load(
    path: FilePath, *, encoding: str | None, delimiter: str | None, sheet: str | None
) -> Grid | pd.DataFrame:
    """Read a file, whose first bytes tell its format."""
    data, name = read_bytes(path), display_name(path)
    if data.startswith(b"PK\x03\x04"):
        return _workbook(data, name, sheet)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{name} is an old or encrypted Excel file; save it as xlsx or CSV")
    if sheet is not None:
        raise ValueError(f"{name} is not a workbook, so it has no sheet {sheet!r}")
    if data.startswith(b"PAR1") and b"\0" in data:
        return _parquet(data, name)
    if data.startswith(b"\x93NUMPY"):
        return _array(data, name)
    text, used = decode_table(data, path, encoding=encoding)
    if encoding is None and not used.startswith("utf") and not text.isascii():
        warnings.warn(f"{name} is not Unicode; read it as {used} (--encoding names another)", stacklevel=2)
    return _delimited(text, name, delimiter)


def _workbook(data: bytes, name: str, sheet: str | None) -> Grid:
    import_extra("openpyxl", "tables")
    try:
        book = pd.ExcelFile(io.BytesIO(data), engine="openpyxl")
        titles = [page.title for page in book.book.worksheets if sheet or page.sheet_state == "visible"]
        pages = {
            title: book.parse(title, header=None, dtype=str, na_filter=False)
            for title in titles
            if sheet in (None, title)
        }
    except MemoryError:
        raise
    except Exception as error:  # The zip, XML and workbook layers each have exceptions of their own.
        raise ValueError(
            f"{name} is not a readable xlsx workbook ({error}); save it as xlsx or CSV"
        ) from error
    if not pages:
        raise ValueError(f"{name} has no sheet {sheet!r}; its sheets are {', '.join(map(repr, titles))}")
    chosen = max(pages, key=lambda title: pages[title].size)
    if sum(page.size > 0 for page in pages.values()) > 1:
        warnings.warn(f"{name}: read the largest sheet, {chosen!r} (--sheet names another)", stacklevel=2)
    return _grid(pages[chosen], None)


def _parquet(data: bytes, name: str) -> pd.DataFrame:
    arrow = import_extra("pyarrow", "tables")
    try:
        frame = pd.read_parquet(io.BytesIO(data))
    except (arrow.ArrowException, OSError) as error:
        raise ValueError(f"{name} is not a readable Parquet file: {error}") from error
    is_named = any(level is not None and level not in frame for level in frame.index.names)
    return frame.reset_index(drop=not is_named)


def _array(data: bytes, name: str) -> pd.DataFrame:
    try:
        array = np.load(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"{name} is not a readable array of numbers or text: {error}") from error
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise ValueError(
            f"{name} holds a {array.ndim}-D array of {array.dtype}; a table is real and 1-D or 2-D"
        )
    frame = pd.DataFrame(array.astype(array.dtype.newbyteorder("=")))
    return frame if array.dtype.names else frame.rename(columns=lambda position: position + 1)


def _delimited(text: str, name: str, delimiter: str | None) -> Grid:
    if not text.strip():
        raise ValueError(f"{name} is empty")
    lines = text.split("\n")
    delimiter = {"\\t": "\t", "tab": "\t"}.get(delimiter or "", delimiter) or _find_delimiter(text, name)
    if len(delimiter) != 1:
        raise ValueError(f"the delimiter must be one character, not {delimiter!r}")
    if delimiter == " ":
        # numpy.savetxt puts "# " before the header, where it would pass for a column.
        first = next((number for number, line in enumerate(lines) if not line.startswith("#")), 0)
        if first and len(lines[first - 1][1:].split()) == len(lines[first].split()):
            lines[first - 1] = lines[first - 1][1:]
            text = "\n".join(lines)
    try:
        # A title is narrower than the table below it, so pandas must be told the width.
        width = max(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
        require_memory(16 * width * len(lines), f"{name}, with {width:,} columns,", "check its delimiter")
        cells = pd.read_csv(
            io.StringIO(text),
            sep=delimiter,
            header=None,
            names=range(width),
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(f"{name} is not a readable table; look for an unclosed quote ({error})") from error
    return _grid(cells, delimiter)


def _find_delimiter(text: str, name: str) -> str:
    unquoted = re.sub(r'"[^"]*"|["\']', "q", text[: 1 << 20])
    filled = (line.strip(" ") for line in unquoted.split("\n") if line.strip() and not line.startswith("#"))
    lines = list(itertools.islice(filled, _SAMPLE_LINES))
    # The later lines are clear of any title.
    sample = re.sub(" +", " ", "\n".join(lines[len(lines) // 3 :]))
    present = [mark for mark in _DELIMITERS[:-1] if sample.count(mark) > sample.count("\n") / 2]
    if not present and not re.search(r"\d [-+.]?\d+(\.|\s|$)", sample):
        return ","
    sniffer = csv.Sniffer()
    sniffer.preferred = _DELIMITERS
    try:
        return present[0] if len(present) == 1 else sniffer.sniff(sample, "".join(present) or " ").delimiter
    except csv.Error:
        raise ValueError(f"cannot tell what separates the columns of {name}; pass --delimiter") from None


def _grid(cells: pd.DataFrame, delimiter: str | None) -> Grid:
    stripped = np.frompyfunc(str.strip, 1, 1)(cells.fillna("").to_numpy(object))
    return Grid(pd.DataFrame(stripped, index=range(1, len(cells) + 1), dtype=object), delimiter)
