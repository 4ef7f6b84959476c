"""`lightkern monitor`: watch a stream of rows against a reference, and print each alarm as it comes."""

from __future__ import annotations

import argparse
import copy
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import lightkern as lk
from lightkern._checks import check_integer, check_number
from lightkern._text import STANDARD_INPUT, display_name, read_line_batches
from lightkern.cli import _table_options as options
from lightkern.cli._output import note, to_json
from lightkern.cli._row_options import messages_in_flags
from lightkern.cli._streams import check_not_output

if TYPE_CHECKING:
    import pandas as pd

    from lightkern._tables.table import TableFile

_WHOLE_FILES = (".xlsx", ".parquet", ".npy")
# After an alarm, the rest of a piece is watched again, so pieces are short.
_PIECE_ROWS = 512
_WORDING = {
    "serial=True": "--serial",
    "ignore=": "--ignore",
    "labels=": "--labels",
    "run_length": "--run-length",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("reference", metavar="REFERENCE", help="a table of rows as they should be")
    add("stream", metavar="STREAM", nargs="?", default=STANDARD_INPUT, help="default: standard input")
    add(
        "--run-length",
        type=float,
        default=100_000,
        metavar="N",
        help="mean rows to a false alarm (default: 100000)",
    )
    add(
        "--serial",
        action=argparse.BooleanOptionalAction,
        help="the reference is a time series; --no-serial says that its order means nothing",
    )
    add("--cooldown", type=int, default=0, metavar="N", help="pass over N rows after each alarm (default: 0)")
    add("--fail-on-alarm", action="store_true", help="stop at the first alarm, with status 1")
    add("--json", action="store_true", help="print each alarm as a line of JSON")
    add("--ignore", **options.MANY, metavar="COL", help="columns to leave out")
    add("--random-state", type=int, default=0, metavar="N", help="seeds the features and the threshold")
    add("--n-threads", type=int, metavar="N", help="for setting the threshold (default: every usable core)")
    add("--stream-decimal", choices=[".", ","], help="the stream's decimal mark (default: the reference's)")
    options.add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    check_number("--run-length", arguments.run_length, at_least=20, at_most=1e12)
    check_integer("--cooldown", arguments.cooldown, 0)
    check_integer("--random-state", arguments.random_state, 0)
    if arguments.reference == arguments.stream == STANDARD_INPUT:
        raise ValueError("the reference and the stream cannot both be standard input; name a file for one")
    check_not_output(arguments.stream)

    table = options.open_table(arguments.reference, arguments)
    ignored, labels = table.find(arguments.ignore), table.find(arguments.labels)
    columns = [name for name in table.columns if name not in ignored]
    if not columns:
        raise ValueError("no column is left to watch")
    reference = options.read_columns(table, columns, labels, arguments)
    with messages_in_flags(_WORDING):
        monitor = lk.DriftMonitor(
            reference,
            run_length=arguments.run_length,
            serial=arguments.serial,
            labels=[name for name in labels if name in columns],
            random_state=arguments.random_state,
            n_threads=arguments.n_threads,
        )
    holds_numbers = {str(name): reference[name].dtype.kind in "iuf" for name in monitor.columns}
    del reference
    arguments.decimal = arguments.stream_decimal or arguments.decimal
    with messages_in_flags(_WORDING | {"--decimal": "--stream-decimal"}):
        return _watch(monitor, _read_stream(table, holds_numbers, arguments), arguments)


def _read_stream(
    reference: TableFile, holds_numbers: dict[str, bool], arguments: argparse.Namespace
) -> Iterator[pd.DataFrame]:
    from lightkern._tables.delimited import check_delimiter
    from lightkern._tables.stream import StreamFormat, read_stream

    labels = reference.find(arguments.labels)
    if Path(arguments.stream).suffix.lower() in _WHOLE_FILES:
        table = options.open_table(arguments.stream, arguments)
        frame = options.read_columns(table, table.find(holds_numbers), table.find(labels), arguments)
        return iter([frame.set_axis(list(holds_numbers), axis=1)])
    form = StreamFormat(
        reference.columns,
        holds_numbers,
        labels,
        arguments.missing,
        arguments.decimal or reference.usual_decimal() or ".",
        None if arguments.delimiter is None else check_delimiter(arguments.delimiter),
        arguments.header,
    )
    lines = read_line_batches(arguments.stream, encoding=arguments.encoding)
    return read_stream(lines, display_name(arguments.stream), form)


def _watch(monitor: lk.DriftMonitor, frames: Iterable[pd.DataFrame], arguments: argparse.Namespace) -> int:
    """After each alarm the monitor starts afresh, so a change that lasts raises one again and again."""
    n_rows = n_alarms = start = 0  # `start` is the row at which the monitor last started
    for frame in frames:
        place = max(start - n_rows, 0)
        while place < len(frame):
            before = copy.copy(monitor)
            status = monitor.update(frame.iloc[place : place + _PIECE_ROWS])
            if status.row is None:
                place += _PIECE_ROWS
                continue
            # Describe the alarm as it stood at its own row, however many more had arrived with it.
            row = start + status.row
            status = before.update(frame.iloc[place : row - n_rows + 1])
            _print_alarm(status, row, int(frame.index[row - n_rows]), arguments.json)
            if arguments.fail_on_alarm:
                return 1
            monitor.reset()
            n_alarms, start = n_alarms + 1, row + 1 + arguments.cooldown
            place = start - n_rows
        n_rows += len(frame)
    note(f"{n_rows:,} row{'s' * (n_rows != 1)}, {n_alarms:,} alarm{'s' * (n_alarms != 1)}")
    return 0


def _print_alarm(status: lk.DriftStatus, row: int, line: int, as_json: bool) -> None:
    if as_json:
        fields = {"statistic": status.statistic, "threshold": status.threshold, "moved": status.moved}
        print(to_json({"alarm": True, "row": row, "line": line, **fields}), flush=True)
    else:
        moved = (
            f"{', '.join(map(repr, status.moved))} moved"
            if status.moved
            else "whole rows moved, but no one column"
        )
        print(f"alarm at line {line}: {moved}", flush=True)
