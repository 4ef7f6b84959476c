"""The options that the commands on tables share, and the reading that they govern."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lightkern._checks import check_integer, check_number
from lightkern.cli._output import check_plot_path

if TYPE_CHECKING:
    import pandas as pd

    from lightkern._tables.table import TableFile

MANY: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
_GAMMA_HELP = "the kernel's bandwidth: median (the default), auto to find fine patterns too, or a number"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print one JSON object")
    add("--plot", metavar="FILE", help="also draw the result, as .png, .svg or .pdf")
    add("--alpha", type=float, default=0.05, help="the level of the tests (default: 0.05)")
    add("--gamma", type=_gamma, default="median", help=_GAMMA_HELP)
    add("--top", type=int, default=20, metavar="N", help="how many lines to print (default: 20)")
    add("--ignore", **MANY, metavar="COL", help="columns to leave out")
    add("--sample", type=int, metavar="N", help="use at most N rows of a table, drawn at random")
    add("--random-state", type=int, default=0, metavar="N", help="seeds the features and --sample")
    add("--n-threads", type=int, metavar="N", help="default: every usable core")
    add_reading_arguments(parser)


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the file (found by themselves unless given)").add_argument
    add("--names", **MANY, metavar="NAME", help="names for the columns, in place of any header")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add("--encoding", help="such as utf-8 or cp1251")
    add("--delimiter", metavar="CHAR", help="what separates the columns; 'tab' for a tab")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--date-order", choices=("dmy", "mdy"), help="how to read a date such as 01/02/2024")
    add("--missing", **MANY, metavar="WORD", help="further spellings of a missing cell, such as -999")
    add("--sheet", help="the sheet of a workbook (default: the largest)")
    add("--labels", **MANY, metavar="COL", help="columns that hold labels, to be kept as written")
    add("--skip-rows", **MANY, type=int, metavar="ROW", help="rows to leave out, counted from 1")
    add(
        "--no-guess-layout",
        dest="guess_layout",
        action="store_false",
        help="skip no title, total or footnote, and take the first row as the header",
    )


def _gamma(text: str) -> float | str:
    if text in ("median", "auto", "multi", "scale"):
        return text
    with contextlib.suppress(ValueError):
        return check_number("--gamma", float(text), above=0)
    raise argparse.ArgumentTypeError(f"must be median, auto or a positive number, not {text!r}")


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
    from lightkern._tables.table import TableFile

    names = arguments.names[0].split(",") if len(arguments.names) == 1 else arguments.names
    return TableFile(
        path,
        names=names or None,
        encoding=arguments.encoding,
        header=arguments.header,
        delimiter=arguments.delimiter,
        sheet=arguments.sheet,
        skip_rows=arguments.skip_rows,
        guess_layout=arguments.guess_layout,
    )


def read_columns(
    table: TableFile, columns: Sequence[str], labels: Sequence[str], arguments: argparse.Namespace
) -> pd.DataFrame:
    """The given columns, checked for infinities."""
    import numpy as np

    from lightkern._tables.cells import CORRECT_IT

    frame = table.read(
        columns,
        missing=arguments.missing,
        labels=labels,
        decimal=arguments.decimal,
        date_order=arguments.date_order,
    )
    for name, column in frame.select_dtypes("floating").items():
        if len(infinite := np.flatnonzero(column.isin([np.inf, -np.inf]))):
            raise ValueError(
                f"{table.name}, row {frame.index[infinite[0]]}, column {name!r}: an infinite value; "
                f"{CORRECT_IT}"
            )
    # In nanoseconds, a span of three centuries would overflow.
    return frame.astype(dict.fromkeys(frame.select_dtypes("datetime"), "datetime64[us]"))


def sample(frame: pd.DataFrame, size: int | None, seed: int) -> pd.DataFrame:
    """At most `size` random rows, in the file's order."""
    import numpy as np

    if size is None or size >= len(frame):
        return frame
    return frame.iloc[np.sort(np.random.default_rng(seed).choice(len(frame), size, replace=False))]
