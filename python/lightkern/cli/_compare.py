"""`lightkern compare`: prints the report of `lightkern.compare` on two files."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import lightkern as lk
from lightkern import plots
from lightkern._checks import check_number
from lightkern.cli import _table_options as options
from lightkern.cli._output import note, public_fields, save_plot, to_json
from lightkern.cli._row_options import messages_in_flags
from lightkern.cli._table_report import print_rows

if TYPE_CHECKING:
    import pandas as pd

    from lightkern._tables.table import TableFile

_MOST_LISTED = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("first", metavar="TABLE", help="a CSV, TSV, xlsx, Parquet or .npy file")
    add("second", metavar="TABLE", help="the table to compare it with")
    add("--margin", type=float, default=0.0, metavar="X", help="count only an effect above X as a difference")
    add("--fail-on-difference", action="store_true", help="exit with status 1 if the tables differ")
    options.add_arguments(parser)

    add = (
        parser.add_argument_group("rows that are not independent").add_mutually_exclusive_group().add_argument
    )
    add("--clusters", metavar="COL", help="the unit, such as a school, where whole units were sampled")
    add("--time", metavar="COL", help="each table is a time series, in the order of this column")
    add(
        "--serial",
        action=argparse.BooleanOptionalAction,
        help="each is a time series, in the order of its file; --no-serial says that the order means nothing",
    )


def run(arguments: argparse.Namespace) -> int:
    from lightkern._tables.table import match_columns

    options.check(arguments)
    check_number("--margin", arguments.margin, at_least=0)
    tables = [options.open_table(path, arguments) for path in (arguments.first, arguments.second)]
    matched, left_out = match_columns(tables[0], tables[1], arguments.ignore)
    _note_left_out(left_out)
    clusters, time = (_shared_column(flag, arguments, tables[0], matched) for flag in ("clusters", "time"))
    labels = [name for name in tables[0].find(arguments.labels) if name in matched]
    # As numbers, long IDs of clusters would run together.
    as_written = labels if clusters is None else [*labels, clusters]
    first = _read(tables[0], {name: name for name in matched}, as_written, time, arguments)
    second = _read(tables[1], matched, as_written, time, arguments)

    with messages_in_flags({"the first table": tables[0].name, "the second table": tables[1].name}):
        report = lk.compare(
            first,
            second,
            alpha=arguments.alpha,
            margin=arguments.margin,
            serial=True if time is not None else arguments.serial,
            clusters=clusters,
            labels=[name for name in labels if name != time],
            gamma=arguments.gamma,
            random_state=arguments.random_state,
            n_threads=arguments.n_threads,
        )
    _note_left_out(report.left_out)
    if arguments.json:
        _print_json(report, left_out | report.left_out)
    else:
        _print_text(report, tables, arguments.top)
    if arguments.plot:
        save_plot(plots.drift(report), arguments.plot)
    return int(arguments.fail_on_difference and report.differ)


def _note_left_out(left_out: Mapping[Any, str]) -> None:
    for name, reason in left_out.items():
        note(f"left out {name!r}, which is {reason}")


def _shared_column(
    flag: str, arguments: argparse.Namespace, table: TableFile, matched: Mapping[str, str]
) -> str | None:
    if getattr(arguments, flag) is None:
        return None
    found = table.find([getattr(arguments, flag)])
    if len(found) != 1 or found[0] not in matched:
        raise ValueError(f"--{flag} takes one column that both tables have, and that is not ignored")
    return found[0]


def _read(
    table: TableFile,
    names: Mapping[str, str],
    labels: Sequence[str],
    time: str | None,
    arguments: argparse.Namespace,
) -> pd.DataFrame:
    """Read columns in the file's own order. `names` has the file's name for each of the first table's."""
    from lightkern._tables.timeline import as_times

    if not names:
        raise ValueError("no column is left to compare")
    renamed = {own: name for name, own in names.items()}
    columns = [own for own in table.columns if own in renamed]
    frame = options.read_columns(table, columns, [names[name] for name in labels], arguments)
    frame = frame.rename(columns=renamed)
    if time is not None:
        frame[time] = as_times(frame[time])
        if frame[time].dtype.kind not in "iufM" or frame[time].isna().any():
            raise ValueError(
                f"{table.name}, column {time!r} must hold a date or a number in every row, to order them; "
                "correct it, or sort the rows yourself and pass --serial"
            )
        frame = frame.sort_values(time, kind="stable").drop(columns=time)
    if time is not None or arguments.serial:
        return frame.iloc[: arguments.sample]  # Random rows would tear a series apart.
    return options.sample(frame, arguments.sample, arguments.random_state)


def _print_json(report: lk.DriftReport, left_out: Mapping[Any, str]) -> None:
    from lightkern.kernels._drift.report import column_records

    columns = [{"name": name, **record} for name, record in column_records(report).items()]
    columns.sort(key=lambda column: (column["adjusted_pvalue"], -column["statistic"]))
    extras = {
        "combined_pvalue": report.pvalue,
        "differ": report.differ,
        "effect": report.effect,
        "interval": report.interval,
        "margin": report.margin,
        "moved": [column["name"] for column in columns if column["moved"]],
        "columns": columns,
        "left_out": left_out,
    }
    print(to_json(public_fields(report.whole_rows) | extras))


def _print_text(report: lk.DriftReport, tables: Sequence[TableFile], top: int) -> None:
    from lightkern.kernels._drift.report import ALIGNMENTS, column_records, summary_lines, table_rows

    records = column_records(report)
    print(*summary_lines(report), "", sep="\n")
    print_rows(table_rows(report, top), ALIGNMENTS)
    if len(records) > top:
        print(f"and {len(records) - top} more (see --top)")
    for name, record in records.items():
        strays = record["only_in_first"], record["only_in_second"]
        if any(strays):
            print(f"\nLabels of column {name!r}:")
        for table, labels in zip(tables, strays, strict=True):
            if labels:
                more = f" and {len(labels) - _MOST_LISTED:,} more" if len(labels) > _MOST_LISTED else ""
                print(f"  only in {table.name}: {', '.join(map(repr, labels[:_MOST_LISTED]))}{more}")
        for in_first, in_second in record["near_matches"][:_MOST_LISTED]:
            print(f"  {in_second!r} nearly matches {in_first!r}")
