"""A table file as a grid of text cells, or as a DataFrame where the format has types of its own."""

import csv
import io
import itertools
import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lightkern._text import (
    FilePath,
    check_decoding,
    decode_table,
    display_name,
    read_bytes,
    without_surrogates,
)
from lightkern.cli._table_binary import TOO_LARGE, read_array, read_parquet, read_workbook, require_cells
from lightkern.cli._table_cells import is_value

# In order of preference: a comma may also be a decimal mark, and a space part of a label.
_DELIMITERS = ["\t", ";", "|", ",", " "]
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*\[')
_SAMPLE_LINES = 40
_PIECE_CHARACTERS = 1 << 21  # between two chances for Ctrl-C
_COPIES = 4  # of a file's bytes that reading needs, at the least


@dataclass(frozen=True)
class Grid:
    """Cells as written. The index holds row numbers from 1; a workbook has no delimiter."""

    cells: pd.DataFrame
    delimiter: str | None


def load(
    path: FilePath, *, encoding: str | None, delimiter: str | None, sheet: str | None
) -> Grid | pd.DataFrame:
    """Read a file, whose first bytes tell its format."""
    if not isinstance(sheet, str | None):
        raise TypeError(f"sheet must be a sheet's name, not {sheet!r:.80}")
    delimiter = None if delimiter is None else _check_delimiter(delimiter)
    check_decoding(encoding)
    data, name = read_bytes(path, _COPIES, TOO_LARGE), display_name(path)
    if data.startswith(b"PK\x03\x04"):
        return Grid(read_workbook(data, name, sheet), None)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{name} is an old or encrypted Excel file; save it as xlsx or CSV")
    if sheet is not None:
        raise ValueError(f"{name} is not a workbook, so it has no sheet {sheet!r}")
    if data.startswith(b"PAR1") and b"\0" in data:
        return read_parquet(data, name)
    if data.startswith(b"\x93NUMPY"):
        return read_array(data, name)
    text, used = decode_table(data, path, encoding=encoding)
    if encoding is None and not used.startswith("utf") and not text.isascii():
        warnings.warn(f"{name} is not Unicode; read it as {used} (--encoding names another)", stacklevel=2)
    return _delimited(without_surrogates(text) if encoding else text, name, delimiter)


def _check_delimiter(delimiter: object) -> str:
    if not isinstance(delimiter, str):
        raise TypeError(f"delimiter must be a string, not {delimiter!r:.80}")
    mark = "\t" if delimiter in ("\\t", "tab") else delimiter
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
        raise ValueError(
            f"delimiter must be one ASCII character, and no quote or line end, not {delimiter!r:.80}"
        )
    return mark


def _delimited(text: str, name: str, delimiter: str | None) -> Grid:
    if not text.strip():
        raise ValueError(f"{name} is empty")
    if delimiter is None and _JSON_START.match(text):
        raise ValueError(f"{name} looks like JSON, which is not read; save it as CSV or Parquet")
    lines = text.split("\n")
    delimiter = delimiter or _find_delimiter(text, name)
    if delimiter == " ":
        # numpy.savetxt puts "# " before the header, where it would pass for a column.
        first = next((number for number, line in enumerate(lines) if not line.startswith("#")), 0)
        if first and len(lines[first - 1][1:].split()) == len(lines[first].split()):
            lines[first - 1] = lines[first - 1][1:]
    try:
        cells = _parse(lines, delimiter, name, _PIECE_CHARACTERS * len(lines) // len(text) + 1)
    except (csv.Error, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise ValueError(f"{name} is not a readable table; look for an unclosed quote ({error})") from error
    if not lines[0].rstrip(" ").endswith((delimiter, '""')) and _has_row_names(cells):
        cells[0] = np.roll(cells[0], 1)
    return Grid(pd.DataFrame(cells, range(1, len(cells) + 1), dtype=object, copy=False), delimiter)


def _has_row_names(cells: np.ndarray) -> bool:
    """R's write.table names each row in a first column, for which its header has no cell."""
    header, body = cells[0], cells[1 : _SAMPLE_LINES + 1]
    body = body[(body != "").any(axis=1)]
    is_one_short = (
        len(header) > 2 and not header[-1] and all(cell and not is_value(cell) for cell in header[:-1])
    )
    return bool(
        is_one_short
        and len(set(body[:, 0])) == len(body) > 1
        and all(body[:, -1])
        and any(map(is_value, body[0]))
    )


def _parse(lines: list[str], delimiter: str, name: str, rows_in_piece: int) -> np.ndarray:
    # A title is narrower than the table below it, so pandas must be told the width.
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    ends, widths = [0], []
    while lengths := list(map(len, itertools.islice(rows, rows_in_piece))):
        ends.append(rows.line_num)
        widths.append(max(lengths))
        require_cells(name, len(lines), widths[-1], f"check its delimiter, or {TOO_LARGE}")
    pieces = []
    for (start, end), width in zip(itertools.pairwise(ends), widths, strict=True):
        # A first row of full width, dropped again, keeps pandas from guessing a narrower one.
        text = "\n".join([delimiter.join(['""'] * max(width, 1)), *lines[start:end], ""])
        frame = pd.read_csv(
            io.StringIO(text),
            sep=delimiter,
            header=None,
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
        piece = np.full((len(frame) - 1, max(widths)), "", object)
        piece[:, :width] = np.frompyfunc(str.strip, 1, 1)(frame.fillna("").to_numpy(object)[1:, :width])
        pieces.append(piece)
    return np.concatenate(pieces)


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
