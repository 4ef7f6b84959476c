"""A table that arrives a line at a time, as delimited text or JSON Lines, read like a known table."""

import csv
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lightkern._tables.cells import CellReader, as_text, kind_of
from lightkern._tables.names import fold

_DELIMITERS = "\t;|, "  # Where several fit, the first wins: a comma may be a decimal mark.
_LONGEST_RECORD = 1 << 20  # characters; beyond this, a quote was surely left open

Batch = tuple[list[int], list[Sequence[Any]]]  # each row's line, and its cells in the wanted columns


@dataclass(frozen=True)
class StreamFormat:
    """What the known table says about the stream's columns, and the options for reading."""

    all_names: Sequence[str]  # by which a stream without a header goes
    wanted: Mapping[str, bool]  # whether each holds numbers
    as_written: Collection[str]
    missing: Collection[str]
    decimal: str
    delimiter: str | None
    header: bool | None


def read_stream(batches: Iterable[list[str]], name: str, form: StreamFormat) -> Iterator[pd.DataFrame]:
    """Yield the rows of each batch of lines, with their line numbers as the index.

    The rows before a faulty one are yielded first, so an alarm among them is not lost.
    """
    parser = _LineParser(name, form)
    for lines in batches:
        numbers: list[int] = []
        rows: list[Sequence[Any]] = []
        try:
            for line in lines:
                if (cells := parser.parse(line)) is not None:
                    numbers.append(parser.line_number)
                    rows.append(cells)
        finally:
            yield from _converted((numbers, rows), name, form)
    parser.finish()


def _converted(batch: Batch, name: str, form: StreamFormat) -> Iterator[pd.DataFrame]:
    numbers, rows = batch
    if not rows:
        return
    try:
        frame = _convert(batch, name, form)
    except ValueError:
        if len(rows) == 1:
            raise
        for half in slice(len(rows) // 2), slice(len(rows) // 2, None):
            yield from _converted((numbers[half], rows[half]), name, form)
    else:
        yield frame


def _convert(batch: Batch, name: str, form: StreamFormat) -> pd.DataFrame:
    lines, rows = batch
    reader = CellReader(name, np.array(lines), form.missing, form.decimal)
    columns = {}
    for (column, holds_numbers), cells in zip(form.wanted.items(), np.array(rows, object).T, strict=True):
        if not holds_numbers:
            # A column of text reads "N/A" and the like as gaps; one that was named as labels does not.
            as_written = column in form.as_written
            labels = reader.read_labels(column, cells, as_written)
            columns[column] = labels if as_written else np.where(reader.are_missing(cells), np.nan, labels)
            continue
        values = reader.read(column, cells)
        if values.dtype.kind not in "iuf":
            strays = [k for k in np.flatnonzero(pd.notna(values)) if kind_of(cells[k]) != "gap"]
            if strays:
                raise ValueError(
                    f"{name}, line {lines[strays[0]]}, column {column!r}: {cells[strays[0]]!r:.80} is not a "
                    "number, as the reference's cells are; correct it, or list it under --missing"
                )
            values = np.full(len(cells), np.nan)
        columns[column] = values
    return pd.DataFrame(columns, lines)


class _LineParser:
    """The first line tells the format."""

    def __init__(self, name: str, form: StreamFormat) -> None:
        self.name, self.form, self.line_number = name, form, 0
        self.is_json: bool | None = None
        self.delimiter = ","
        self.first_cells: list[str] | None = None
        self.places: list[int] = []
        self.has_header = False
        self.unfinished = ""

    def parse(self, line: str) -> Sequence[Any] | None:
        """Return the wanted cells, or None if the line completes no row."""
        self.line_number += 1
        if not self.unfinished and not line.strip():
            return None
        if self.is_json is None:
            self.is_json = line.lstrip().startswith("{")
            self.delimiter = self.form.delimiter or self._find_delimiter(line)
        return self._parse_json(line) if self.is_json else self._parse_delimited(line)

    def finish(self) -> None:
        if self.unfinished:
            raise self._fault("a quote is never closed")

    def _fault(self, problem: str) -> ValueError:
        return ValueError(f"{self.name}, line {self.line_number}: {problem}")

    def _split(self, text: str, delimiter: str) -> list[str]:
        try:
            return [
                cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
            ]
        except csv.Error as error:
            raise self._fault(f"not a readable row; look for an unclosed quote ({error})") from error

    def _find_delimiter(self, line: str) -> str:
        """The mark that gives most of the known names or, failing that, the known number of cells."""
        known = set(map(fold, self.form.all_names))

        def fit(mark: str) -> tuple[int, bool]:
            cells = self._split(line.strip(" "), mark)
            return len(known.intersection(map(fold, cells))), len(cells) == len(known)

        return max(_DELIMITERS, key=fit)

    def _parse_json(self, line: str) -> Sequence[Any]:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise self._fault(f"not valid JSON ({error})") from error
        fields = {fold(key): value for key, value in record.items()} if isinstance(record, dict) else {}
        if fields.keys().isdisjoint(map(fold, self.form.all_names)):
            raise self._fault("not an object with any of the reference's columns")
        return [self._as_cell(record.get(name, fields.get(fold(name))), name) for name in self.form.wanted]

    def _as_cell(self, value: object, column: str) -> str:
        """Spell a JSON value as the known table's file would. An absent one is a gap."""
        text = "" if value is None else as_text(value)
        is_number = isinstance(value, float) and self.form.wanted[column]
        return text.replace(".", self.form.decimal) if is_number else text

    def _parse_delimited(self, line: str) -> Sequence[Any] | None:
        text, self.unfinished = self.unfinished + line, ""
        # Inside an open quote, a further delimiter starts no further cell.
        if '"' in text and len(self._split(text + self.delimiter + "x", self.delimiter)[-1]) > 1:
            self.unfinished = text + "\n"
            if len(text) > _LONGEST_RECORD:
                self.finish()
            return None
        cells = self._split(text.strip(" "), self.delimiter)
        if self.first_cells is None:
            self._find_places(cells)
            self.first_cells = cells
        if self.has_header and cells == self.first_cells:  # Joined files repeat their header.
            return None
        if len(cells) != len(self.first_cells):
            raise self._fault(f"{len(cells)} cells, where the first line has {len(self.first_cells)}")
        return [cells[place] for place in self.places]

    def _find_places(self, cells: list[str]) -> None:
        form, folded = self.form, [fold(cell) for cell in cells]
        named = [name for name in form.wanted if fold(name) in folded]
        # A file without a header has the names 1, 2 and so on, which a row of numbers may hold.
        are_numbered = list(form.all_names) == [str(k + 1) for k in range(len(form.all_names))]
        self.has_header = bool(named and not are_numbered) if form.header is None else form.header
        if self.has_header and named:
            if lacking := [name for name in form.wanted if name not in named]:
                raise self._fault(
                    f"the header lacks the reference's column {lacking[0]!r}; add it, or --ignore it"
                )
            self.places = [cells.index(name) if name in cells else folded.index(fold(name)) for name in named]
        elif len(cells) == len(form.all_names):
            self.places = [form.all_names.index(name) for name in form.wanted]
        else:
            raise self._fault(
                f"neither a header with the reference's names, nor a row of its {len(form.all_names)} cells"
            )
