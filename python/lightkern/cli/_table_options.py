"""The options that `independence` and `compare` share, and the reading that they govern."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lightkern._checks import check_integer, check_number
from lightkern.cli._output import check_plot_path

if TYPE_CHECKING:
    import pandas as pd

    from lightkern.cli._table import TableFile

MANY: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print one JSON object")
    add("--plot", metavar="FILE", help="also draw the result, as .png, .svg or .pdf")
    add("--alpha", type=float, default=0.05, help="the level of the tests (default: 0.05)")
    add("--top", type=int, default=20, metavar="N", help="how many lines to print (default: 20)")
    add("--ignore", **MANY, metavar="COL", help="columns to leave out")
    add("--sample", type=int, metavar="N", help="use at most N rows of a table, drawn at random")
    add("--random-state", type=int, default=0, metavar="N", help="seeds the features and --sample")
    add("--n-threads", type=int, metavar="N", help="default: every usable core")

    add = parser.add_argument_group("reading the file (found by themselves unless given)").add_argument
    add("--names", **MANY, metavar="NAME", help="names for the columns, in place of any header")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add("--encoding", help="such as utf-8 or cp1251")
    add("--delimiter", metavar="CHAR", help="what separates the columns; 'tab' for a tab")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--date-order", choices=("dmy", "mdy"), help="how to read a date such as 01/02/2024")
    add("--missing", **MANY, metavar="WORD", help="further spellings of a missing cell, such as -999")
    add("--sheet", help="the sheet of a workbook (default: the largest)")


def check(arguments: argparse.Namespace) -> None:
    """Refuse bad options before any work is done."""
    check_number("--alpha", arguments.alpha, above=0, below=1)
    check_integer("--top", arguments.top)
    check_integer("--random-state", arguments.random_state, 0)
    if arguments.sample is not None:
        check_integer("--sample", arguments.sample, 4)
    if arguments.plot is not None:
        check_plot_path(arguments.plot)


def open_table(path: str, arguments: argparse.Namespace) -> TableFile:
    from lightkern.cli._table import TableFile

    names = arguments.names[0].split(",") if len(arguments.names) == 1 else arguments.names
    return TableFile(
        path,
        names=names or None,
        encoding=arguments.encoding,
        header=arguments.header,
        delimiter=arguments.delimiter,
        sheet=arguments.sheet,
    )


def read_columns(
    table: TableFile, columns: Sequence[str], arguments: argparse.Namespace, seed: int
) -> pd.DataFrame:
    """The given columns, checked for infinities, and cut down to --sample."""
    import numpy as np

    from lightkern.cli._table_cells import CORRECT_IT

    frame = table.read(
        columns, missing=arguments.missing, decimal=arguments.decimal, date_order=arguments.date_order
    )
    for name, column in frame.select_dtypes("floating").items():
        if len(infinite := np.flatnonzero(column.isin([np.inf, -np.inf]))):
            raise ValueError(
                f"{table.name}, row {table.row_number(infinite[0])}, column {name!r}: an infinite value; "
                f"{CORRECT_IT}"
            )
    # In nanoseconds, a span of three centuries would overflow.
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("datetime"), "datetime64[us]"))
    if arguments.sample is not None and arguments.sample < len(frame):
        rows = np.random.default_rng(seed).choice(len(frame), arguments.sample, replace=False)
        return frame.iloc[np.sort(rows)]
    return frame
