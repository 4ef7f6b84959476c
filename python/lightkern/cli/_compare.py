"""`lightkern compare`: whether two tables come from one distribution, and which columns moved."""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from lightkern import plots
from lightkern.cli import _table_options as options
from lightkern.cli import _table_report as report
from lightkern.cli._output import note, public_fields, save_plot, to_json

if TYPE_CHECKING:
    import pandas as pd

    from lightkern.cli._table import TableFile
    from lightkern.cli._table_shift import ColumnShift

_MOST_LISTED = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="TABLE", help="a CSV, TSV, xlsx, Parquet or .npy file")
    parser.add_argument("second", metavar="TABLE", help="the table to compare it with")
    options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from lightkern.cli._table_shift import column_shifts, joint_test

    options.check(arguments)
    tables = [options.open_table(path, arguments) for path in (arguments.first, arguments.second)]
    matched, left_out = _match_columns(tables[0], tables[1], arguments.ignore)
    first = options.read_columns(tables[0], list(matched), arguments, arguments.random_state)
    second = options.read_columns(tables[1], list(matched.values()), arguments, arguments.random_state + 1)
    second.columns = first.columns
    for name in matched:
        if reason := _reconcile(name, first, second, tables):
            left_out[name] = reason
    for name, reason in left_out.items():
        note(f"left out {name!r}, which is {reason}")
    columns = [name for name in matched if name not in left_out]
    if not columns:
        raise ValueError("no column is left to compare")

    settings = {"random_state": arguments.random_state, "n_threads": arguments.n_threads}
    joint = joint_test(first[columns], second[columns], **settings)
    shifts = column_shifts(first[columns], second[columns], arguments.alpha, **settings)
    # Whole rows show a change in how columns go together; single columns show what many others would drown.
    combined = min(1.0, 2 * min(joint.pvalue, shifts[0].adjusted_pvalue))
    differ = combined <= arguments.alpha
    shifts = [replace(shift, moved=differ and shift.adjusted_pvalue <= arguments.alpha) for shift in shifts]
    if arguments.json:
        moved = [shift.name for shift in shifts if shift.moved]
        extras = {"combined_pvalue": combined, "moved": moved, "columns": shifts, "left_out": left_out}
        print(to_json(public_fields(joint) | extras))
    else:
        verdict = "The tables differ" if differ else "No difference found"
        print(f"{verdict} at level {arguments.alpha:g} ({report.p_equals(combined)}).")
        sizes = f"{len(first):,} against {len(second):,}"
        print(f"Whole rows, {sizes}: MMD² {joint.statistic:.3g}, {report.p_equals(joint.pvalue)}.")
        _print_shifts(shifts, arguments.top)
        _print_labels(shifts, tables)
    if arguments.plot:
        save_plot(plots.null_distribution(joint), arguments.plot)


def _match_columns(
    first: TableFile, second: TableFile, ignore: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The second table's name for each of the first's, and why any other column is left out."""
    from lightkern.cli._table import find_columns, fold

    if not (first.has_names or second.has_names) and len(first.columns) != len(second.columns):
        raise ValueError(
            f"{first.name} has {len(first.columns)} columns and {second.name} has {len(second.columns)}, "
            "with no names to match them by; add a header to each"
        )
    spare = {fold(name): name for name in second.columns if name not in first.columns}
    matched = {name: name if name in second.columns else spare.pop(fold(name), "") for name in first.columns}
    if not any(matched.values()):
        raise ValueError(
            f"{first.name} and {second.name} share no column name; pass --names to match by position"
        )
    unmatched = {name: first.name for name, other in matched.items() if not other}
    unmatched |= {name: second.name for name in second.columns if name not in matched.values()}
    ignored = find_columns(ignore, list(matched | unmatched), "either table")
    return (
        {name: other for name, other in matched.items() if other and name not in ignored},
        {name: f"only in {file}" for name, file in unmatched.items() if name not in ignored},
    )


def _reconcile(name: str, first: pd.DataFrame, second: pd.DataFrame, tables: list[TableFile]) -> str | None:
    """Give a column one type on both sides, or say why it cannot be compared."""
    from lightkern.cli._table_columns import describe_identifier, is_categorical, is_identifier

    if first[name].isna().all() and second[name].isna().all():
        return "empty"
    for blank, other in ((first, second), (second, first)):
        if blank[name].isna().all():
            blank[name] = other[name].iloc[:0].reindex(blank.index)
    sides = first[name], second[name]
    if is_identifier(fuller := max(sides, key=lambda side: side.count())):
        return describe_identifier(fuller)
    kinds = [
        "text" if is_categorical(side) else "times" if side.dtype.kind == "M" else "numbers" for side in sides
    ]
    if kinds[0] != kinds[1]:
        raise ValueError(
            f"column {name!r} holds {kinds[0]} in {tables[0].name} but {kinds[1]} in {tables[1].name}; "
            "correct it, or --ignore the column"
        )
    return None


def _print_shifts(shifts: list[ColumnShift], top: int) -> None:
    n_moved = sum(shift.moved for shift in shifts)
    print(f"Columns that moved: {n_moved} of {len(shifts)}.\n")
    rows = [["column", "MMD²", "adjusted p", "", ""]]
    for shift in shifts[:top]:
        numbers = [f"{shift.statistic:.2g}", report.format_pvalue(shift.adjusted_pvalue)]
        rows.append([shift.name, *numbers, *(("moved", shift.change) if shift.moved else ("", ""))])
    report.print_rows(rows, "<>><<")
    if len(shifts) > top:
        print(f"and {len(shifts) - top} more (see --top)")


def _print_labels(shifts: list[ColumnShift], tables: list[TableFile]) -> None:
    for shift in shifts:
        if shift.only_in_first or shift.only_in_second:
            print(f"\nLabels of column {shift.name!r}:")
        for table, labels in zip(tables, (shift.only_in_first, shift.only_in_second), strict=True):
            if labels:
                more = f" and {len(labels) - _MOST_LISTED:,} more" if len(labels) > _MOST_LISTED else ""
                print(f"  only in {table.name}: {', '.join(map(repr, labels[:_MOST_LISTED]))}{more}")
        for in_first, in_second in shift.near_matches[:_MOST_LISTED]:
            print(f"  {in_second!r} nearly matches {in_first!r}")
