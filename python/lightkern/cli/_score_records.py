"""`lightkern score --field`: each record, with its document's figures added."""

import base64
import dataclasses
import math
from collections.abc import Callable
from typing import Any

from lightkern._checks import import_extra
from lightkern._writing import replacing
from lightkern.cli._output import to_json
from lightkern.lightrnn._documents import DocumentScores
from lightkern.lightrnn._files.records import RecordFile

Scorer = Callable[[list[str]], DocumentScores]

_FIGURES = tuple(field.name for field in dataclasses.fields(DocumentScores))
_ROW_GROUP_BYTES = 32 << 20  # smaller groups compress badly, and a whole one is held in memory


def print_records(source: RecordFile, score: Scorer, prefix: str) -> None:
    """Write JSON Lines to standard output."""
    names = [prefix + figure for figure in _FIGURES]
    for records in source.batches(names):
        lines = records.content
        if not isinstance(lines, list):
            lines = [to_json(_as_json(row)) for row in _rows(records.content, source.path)]
        figures = zip(*(column.tolist() for column in _columns(score(records.documents))), strict=True)
        # A line is extended as text, so that its own numbers and escapes stay exactly as they were written.
        extended = (
            f"{line[:-1]}, {to_json(dict(zip(names, values, strict=True)))[1:]}\n"
            for line, values in zip(lines, figures, strict=True)
        )
        print("".join(extended), end="", flush=True)


def write_parquet(source: RecordFile, score: Scorer, prefix: str, path: str) -> None:
    """Write a Parquet file's columns, with their types, and the four new ones."""
    arrow, parquet = import_extra("pyarrow", "tables"), import_extra("pyarrow.parquet", "tables")
    names = [prefix + figure for figure in _FIGURES]
    schema = source.schema()
    for name, column in zip(names, _columns(score([])), strict=True):
        schema = schema.append(arrow.field(name, arrow.from_numpy_dtype(column.dtype)))
    with replacing(path) as file, parquet.ParquetWriter(file, schema) as writer:
        group, n_bytes = [], 0
        for records in source.batches(names):
            columns = [*records.content.columns, *_columns(score(records.documents))]
            group.append(arrow.record_batch(columns, schema=schema))
            n_bytes += group[-1].nbytes
            if n_bytes >= _ROW_GROUP_BYTES:
                writer.write_table(arrow.Table.from_batches(group))
                group, n_bytes = [], 0
        if group:
            writer.write_table(arrow.Table.from_batches(group))


def _columns(scores: DocumentScores) -> list[Any]:
    return [getattr(scores, figure) for figure in _FIGURES]


def _rows(batch: Any, path: str) -> list[dict[str, Any]]:
    try:
        return list(batch.to_pylist())
    except (OverflowError, ValueError) as error:  # such as a date past the year 9999
        raise ValueError(f"{path} has a value that JSON cannot hold ({error}); pass --output") from error


def _as_json(value: Any) -> Any:
    """A value of Parquet's in the types that JSON has."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
