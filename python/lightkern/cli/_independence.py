"""`lightkern independence`: ranks every pair of columns, or runs one test."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

import lightkern as lk
from lightkern import plots
from lightkern._text import printable
from lightkern.cli import _table_options as options
from lightkern.cli import _table_report as report
from lightkern.cli._output import note, public_fields, save_plot, to_json

if TYPE_CHECKING:
    import pandas as pd

    from lightkern.cli._table import TableFile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", metavar="TABLE", help="a CSV, TSV, xlsx, Parquet or .npy file; - for standard input")
    add("--x", **options.MANY, metavar="COL", help="test these columns against --y, and not every pair")
    add("--y", **options.MANY, metavar="COL", help="the other side of the test")
    add("--given", **options.MANY, metavar="COL", help="count only the dependence that these do not explain")
    add("--strata", metavar="COL", help="a batch or subject; only dependence within each one counts")
    options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    options.check(arguments)
    is_one_test = bool(arguments.x or arguments.y or arguments.given)
    if is_one_test and not (arguments.x and arguments.y):
        raise ValueError("one test needs both --x and --y; name no columns to rank every pair")
    table = options.open_table(arguments.table, arguments)
    strata = table.find([] if arguments.strata is None else [arguments.strata])
    if len(strata) > 1:
        raise ValueError("--strata takes one column")
    (_test if is_one_test else _rank)(table, strata, arguments)


def _rank(table: TableFile, strata: list[str], arguments: argparse.Namespace) -> None:
    from lightkern.cli._table_pairs import print_pairs, reason_to_leave_out, top_pairs

    ignored = table.find(arguments.ignore) + strata
    columns = [name for name in table.columns if name not in ignored]
    frame = options.read_columns(table, columns + strata, arguments, arguments.random_state)
    left_out = {name: reason for name in columns if (reason := reason_to_leave_out(frame[name]))}
    for name, reason in left_out.items():
        note(f"left out {name!r}, which is {reason}")
    columns = [name for name in columns if name not in left_out]
    if len(columns) < 2:
        raise ValueError(f"{table.name} needs two columns to test, but has {len(columns)} that can be used")
    n_missing = _count_missing(frame[columns + strata], "pair by pair")
    result = lk.hsic_matrix(
        frame[columns],
        strata=frame[strata[0]] if strata else None,
        nan_policy="omit",
        random_state=arguments.random_state,
        n_threads=arguments.n_threads,
    )
    pairs = top_pairs(frame, result, arguments.top)
    if arguments.json:
        extras = {"pairs": pairs, "n_rows": len(frame), "n_missing": n_missing, "left_out": left_out}
        print(to_json(public_fields(result) | extras))
    else:
        print_pairs(pairs, result, arguments.alpha)
    if arguments.plot:
        save_plot(plots.dependence_heatmap(result, alpha=arguments.alpha), arguments.plot)


def _test(table: TableFile, strata: list[str], arguments: argparse.Namespace) -> None:
    from lightkern.cli._table_columns import is_categorical, is_identifier

    x, y, given = (table.find(names) for names in (arguments.x, arguments.y, arguments.given))
    named = x + y + given + strata + table.find(arguments.ignore)
    if repeated := [name for name in named if named.count(name) > 1]:
        raise ValueError(f"{repeated[0]!r} can be in only one of --x, --y, --given, --strata and --ignore")
    frame = options.read_columns(table, x + y + given + strata, arguments, arguments.random_state)
    for name in x + y + given:
        if is_categorical(frame[name]) and is_identifier(frame[name]):
            note(f"{name!r} is text that seldom repeats, so a test can find little in it")
            frame[name] = frame[name].astype("category")  # so that the test does not say it again
    _count_missing(frame, "from the test")
    settings = {
        "strata": frame[strata[0]] if strata else None,
        "nan_policy": "omit",
        "random_state": arguments.random_state,
        "n_threads": arguments.n_threads,
    }
    if given:
        result = lk.conditional_independence_test(frame[x], frame[y], frame[given], **settings)
    else:
        result = lk.hsic_test(frame[x], frame[y], **settings)

    if arguments.json:
        print(to_json(public_fields(result) | {"x": x, "y": y, "given": given}))
    else:
        question = f"{', '.join(x)} against {', '.join(y)}"
        question += f", given {', '.join(given)}" * bool(given) + "".join(
            f", within {name}" for name in strata
        )
        _print_test(question, result, arguments.alpha)
    if arguments.plot:
        save_plot(plots.null_distribution(result), arguments.plot)


def _print_test(question: str, result: lk.KernelTestResult, alpha: float) -> None:
    verdict = "dependent" if result.pvalue <= alpha else "no dependence found"
    print(f"{printable(question)}: {verdict} at level {alpha:g} ({report.p_equals(result.pvalue)})\n")
    method = {"hsic": "HSIC", "rcot": "RCoT"}[result.method]
    rows = [["statistic", f"{result.statistic:.4g} ({method}, {result.null} null)"]]
    if result.normalized is not None:
        rows.append(["normalised", f"{result.normalized:.3f}"])
    report.print_rows([*rows, ["rows", f"{result.n_samples:,}"]], "<<")


def _count_missing(frame: pd.DataFrame, dropped_how: str) -> dict[str, int]:
    counts = {name: int(count) for name, count in frame.isna().sum().items() if count}
    if counts:
        listed = ", ".join(f"{count:,} in {name!r}" for name, count in list(counts.items())[:10])
        more = f" and some in {len(counts) - 10} more columns" if len(counts) > 10 else ""
        note(f"rows with missing cells are dropped {dropped_how}: {listed}{more}")
    return counts
