"""Documents that are one field of each record, in JSON Lines or Parquet. Both are read as a stream."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from lightkern._checks import import_extra
from lightkern._text import STANDARD_INPUT, display_name, read_line_batches

_PARQUET_START = b"PAR1\x15"  # the signature, and Thrift's tag for the first field of a header
_PARQUET_BATCH_ROWS = 512
_PARQUET_BUFFER_BYTES = 1 << 20  # without a buffer, Arrow reads a row group's whole column at once
_N_NAMES_SHOWN = 10
# JSON can spell these, but they are no text: NUL, and halves of UTF-16 pairs.
_NOT_CHARACTERS = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Records:
    """Consecutive records. `content` is a list of JSON lines as they were written, or an Arrow batch."""

    documents: list[str]
    content: Any


@dataclass(frozen=True)
class RecordFile:
    """A file, and the field of its records that holds the text."""

    path: str
    field: str
    encoding: str | None = None
    errors: str = "strict"

    def documents(self) -> Iterator[str]:
        """The text of each record."""
        batches = self._parquet_batches([self.field]) if is_parquet(self.path) else self._json_batches(())
        for records in batches:
            yield from records.documents

    def batches(self, new_names: Collection[str]) -> Iterator[Records]:
        """Whole records as they arrive, none of which may have a field in `new_names`."""
        if not is_parquet(self.path):
            return self._json_batches(new_names)
        self._check_names(self.schema().names, new_names, self.path)
        return self._parquet_batches(None)

    def schema(self) -> Any:
        """The Arrow schema of a Parquet file."""
        with self._open_parquet() as file:
            return file.schema_arrow

    def _json_batches(self, new_names: Collection[str]) -> Iterator[Records]:
        number = 0
        for lines in read_line_batches(self.path, encoding=self.encoding, errors=self.errors):
            records = Records([], [])
            for written in lines:
                number += 1
                # Joining files with `cat` leaves their byte-order marks inside.
                if not (line := written.removeprefix("\ufeff").strip()):
                    continue
                try:
                    records.documents.append(self._json_document(line, number, new_names))
                except ValueError:
                    yield records  # so that all before a bad record is answered, wherever the batches fall
                    raise
                records.content.append(line)
            yield records

    def _json_document(self, line: str, number: int, new_names: Collection[str]) -> str:
        place = f"{display_name(self.path)}, line {number}"
        remedy = "--field reads JSON Lines, with one whole object on each line, or a Parquet file"
        try:
            record = json.loads(line, parse_int=float)  # `int` refuses very long numbers
        except json.JSONDecodeError as error:
            raise ValueError(
                f"{place}: not valid JSON ({error.msg}: column {error.colno}); {remedy}"
            ) from None
        except RecursionError:
            raise ValueError(f"{place}: this record is nested too deeply to read") from None
        if not isinstance(record, dict):
            raise ValueError(f"{place}: {line!r:.40} is not a JSON object; {remedy}")
        self._check_names(record, new_names, place)
        return self._check_document(record[self.field], place)

    def _parquet_batches(self, columns: list[str] | None) -> Iterator[Records]:
        self._check_names(self.schema().names, (), self.path)
        n_before = 0
        for batch, values in self._arrow_batches(columns):
            documents = [
                self._check_document(value, f"{self.path}, row {number}")
                for number, value in enumerate(values, n_before + 1)
            ]
            yield Records(documents, batch)
            n_before += len(values)

    def _arrow_batches(self, columns: list[str] | None) -> Iterator[tuple[Any, list[Any]]]:
        with self._open_parquet() as file:
            for batch in file.iter_batches(_PARQUET_BATCH_ROWS, columns=columns, use_threads=False):
                yield batch, batch.column(self.field).to_pylist()

    @contextlib.contextmanager
    def _open_parquet(self) -> Iterator[Any]:
        parquet = import_extra("pyarrow.parquet", "tables")
        with open(self.path, "rb") as file:
            try:
                # In nanoseconds, Spark's times would wrap around after the year 2262.
                yield parquet.ParquetFile(
                    file,
                    buffer_size=_PARQUET_BUFFER_BYTES,
                    pre_buffer=False,
                    coerce_int96_timestamp_unit="us",
                )
            except MemoryError:
                raise
            except Exception as error:  # Each layer of the format has exceptions of its own.
                raise ValueError(f"{self.path} is not a readable Parquet file ({error!s:.200})") from error

    def _check_names(self, names: Collection[str], new_names: Collection[str], place: str) -> None:
        if self.field not in names:
            shown = ", ".join(f"{name!r:.40}" for name in list(names)[:_N_NAMES_SHOWN]) or "none"
            raise ValueError(f"{place}: there is no field {self.field!r}; the fields are {shown}")
        for name in new_names:
            if name in names:
                raise ValueError(
                    f"{place}: there is a field {name!r} already; give the new ones a --prefix, such as lm_"
                )

    def _check_document(self, value: object, place: str) -> str:
        if isinstance(value, str):
            return self._without_non_characters(value, place)
        kinds = {type(None): "null", float: "a number", int: "a number", list: "a list", dict: "an object"}
        kind = kinds.get(type(value), f"of type {type(value).__name__}")
        raise ValueError(
            f"{place}: the field {self.field!r} is {kind}, not text; name another, or mend this record"
        )

    def _without_non_characters(self, document: str, place: str) -> str:
        """Holds a document to the rules of a text file."""
        if not (found := _NOT_CHARACTERS.search(document)):
            return document
        if self.errors == "strict":
            raise ValueError(f"{place}: {found[0]!r} is not a character of text; pass --errors replace")
        return _NOT_CHARACTERS.sub("\ufffd" if self.errors == "replace" else "", document)


def is_parquet(path: str) -> bool:
    """Whether `path` starts as Parquet does. Its index is at its end, so a pipe cannot hold it."""
    if path == STANDARD_INPUT or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(_PARQUET_START)) == _PARQUET_START
