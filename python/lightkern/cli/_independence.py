"""`lightkern independence`: ranks every pair of columns, or every column against one, or runs one test."""

from __future__ import annotations

import argparse
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

import lightkern as lk
from lightkern import plots
from lightkern.cli import _dependence_report as report
from lightkern.cli import _row_options as row_options
from lightkern.cli import _table_options as options
from lightkern.cli._output import note, public_fields, save_plot, to_json
from lightkern.cli._row_options import Design, Rows

if TYPE_CHECKING:
    import pandas as pd

    from lightkern._tables.table import TableFile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", metavar="TABLE", help="a CSV, TSV, xlsx, Parquet or .npy file; - for standard input")
    add("--x", **options.MANY, metavar="COL", help="test these columns against --y, and not every pair")
    add("--y", **options.MANY, metavar="COL", help="the other side; alone, ranks every column against it")
    add("--given", **options.MANY, metavar="COL", help="count only the dependence that these do not explain")
    row_options.add_arguments(parser)
    options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    options.check(arguments)
    row_options.check(arguments)
    if (arguments.x or arguments.given) and not arguments.y:
        raise ValueError(
            "one test needs both --x and --y; name only --y to rank the columns against it, "
            "or no columns to rank every pair"
        )
    table = options.open_table(arguments.table, arguments)
    design = Design.find(table, arguments)
    x, y, given = (table.find(names) for names in (arguments.x, arguments.y, arguments.given))
    ignored = table.find(arguments.ignore)
    # Time may be given too, to allow for a trend. In a ranking, a batch may be ignored as well.
    named = x + y + given + [name for name in design.columns if name != design.time or name not in given]
    named += [name for name in ignored if x or name not in design.columns]
    if repeated := [name for name, count in Counter(named).items() if count > 1]:
        raise ValueError(
            f"{repeated[0]!r} can be in only one of --x, --y, --given, --strata, --clusters, --time "
            "and --ignore"
        )
    taken = set(named)
    others = [name for name in table.columns if name not in taken]
    with row_options.messages_in_flags():
        if x:
            _run_one_test(table, design, x, y, given, arguments)
        elif y:
            _rank_columns(table, design, others, y, given, arguments)
        else:
            _rank_pairs(table, design, others, arguments)


def _rank_pairs(table: TableFile, design: Design, columns: list[str], arguments: argparse.Namespace) -> None:
    from lightkern.kernels._statistics.ranking import top_pairs

    frame = design.read(table, columns, arguments)
    left_out = _leave_out(frame, columns, table.find(arguments.labels))
    columns = [name for name in columns if name not in left_out]
    if len(columns) < 2:
        hint = "; if its lines hold several, pass --delimiter" if len(table.columns) == 1 else ""
        raise ValueError(f"{table.name} needs two columns to test, but {len(columns)} can be used{hint}")
    rows = design.arrange(frame.drop(columns=list(left_out)), table.name, "pair by pair", arguments)

    result = lk.hsic_matrix(rows.frame[columns], **rows.settings)

    pairs = top_pairs(rows.frame, rows.settings.get("strata"), result, arguments.top)
    if arguments.json:
        extras = {"pairs": pairs, "n_rows": rows.n_rows, "n_missing": rows.n_missing, "left_out": left_out}
        print(to_json(public_fields(result) | extras))
    else:
        adjusted = np.asarray(result.adjusted_pvalue)[np.triu_indices(len(columns), 1)]
        report.print_ranking("Dependent", "pairs", pairs, adjusted, arguments.alpha, design.strata)
    if arguments.plot:
        save_plot(plots.dependence_heatmap(result, alpha=arguments.alpha), arguments.plot)


def _rank_columns(
    table: TableFile,
    design: Design,
    columns: list[str],
    y: list[str],
    given: list[str],
    arguments: argparse.Namespace,
) -> None:
    from lightkern.kernels._statistics.ranking import screen_columns, top_columns

    frame = design.read(table, columns + y + given, arguments)
    if all(frame[name].nunique() < 2 for name in y):
        raise ValueError(f"{y[0]!r} is constant or empty, so nothing can depend on it")
    left_out = _leave_out(frame, columns, table.find(arguments.labels))
    columns = [name for name in columns if name not in left_out]
    if not columns:
        raise ValueError(f"{table.name} has no other column that can be tested against {y[0]!r}")
    rows = design.arrange(frame.drop(columns=list(left_out)), table.name, "column by column", arguments)

    results, refused = screen_columns(columns, lambda name: _test(rows, [name], y, given))

    for name, reason in refused.items():
        note(f"left out {name!r}: {reason}")
    pairs, adjusted = top_columns(rows.frame, rows.settings.get("strata"), results, y, arguments.top)
    if (adjusted <= arguments.alpha).any():
        _note_codes(frame, given)
    if arguments.json:
        counts = {"n_rows": rows.n_rows, "n_missing": rows.n_missing, "left_out": left_out | refused}
        print(to_json({"y": y, "given": given, "columns": list(results), "pairs": pairs} | counts))
    else:
        closing_comma = "," if given or design.strata is not None else ""
        question = f"Linked with {report.describe(y, given, design.strata)}{closing_comma}"
        report.print_ranking(
            question, "columns", pairs, adjusted, arguments.alpha, design.strata, is_given=bool(given)
        )
    if arguments.plot:
        axes = plots.dependence_ranking(results, alpha=arguments.alpha, top=arguments.top)
        save_plot(axes, arguments.plot)


def _run_one_test(
    table: TableFile,
    design: Design,
    x: list[str],
    y: list[str],
    given: list[str],
    arguments: argparse.Namespace,
) -> None:
    frame = design.read(table, x + y + given, arguments)
    rows = design.arrange(frame, table.name, "from the test", arguments)

    result = _test(rows, x, y, given)

    if result.pvalue <= arguments.alpha:
        _note_codes(frame, given)
    if arguments.json:
        n_omitted = result.n_omitted - (len(rows.frame) - rows.n_rows)  # An absent step was never a row.
        print(to_json(public_fields(result) | {"n_omitted": n_omitted, "x": x, "y": y, "given": given}))
    else:
        question = f"{', '.join(x)} against {report.describe(y, given, design.strata)}"
        report.print_test(question, result, arguments.alpha)
    if arguments.plot:
        by_lag = plots.dependence_by_lag(result, alpha=arguments.alpha) if arguments.lags else None
        save_plot(by_lag or plots.null_distribution(result), arguments.plot)


def _test(rows: Rows, x: list[str], y: list[str], given: list[str]) -> lk.KernelTestResult:
    frame = rows.frame
    if given:
        return lk.conditional_independence_test(frame[x], frame[y], frame[given], **rows.settings)
    return lk.hsic_test(frame[x], frame[y], **rows.settings)


def _leave_out(frame: pd.DataFrame, columns: list[str], labels: list[str]) -> dict[str, str]:
    from lightkern.kernels._samples.kinds import reason_to_leave_out

    reasons = {name: reason_to_leave_out(frame[name], name in labels) for name in columns}
    left_out = {name: reason for name, reason in reasons.items() if reason}
    for name, reason in left_out.items():
        note(f"left out {name!r}, which is {reason}")
    return left_out


def _note_codes(frame: pd.DataFrame, given: list[str]) -> None:
    from lightkern.kernels._samples.kinds import may_be_codes

    if codes := [name for name in given if may_be_codes(frame[name])]:
        note(f"{codes[0]!r} counted as a quantity; if its numbers name groups, add it to --labels")
