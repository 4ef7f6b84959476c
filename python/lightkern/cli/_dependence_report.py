"""How `independence` prints a ranking, and one test."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lightkern._text import printable
from lightkern.cli._table_report import format_pvalue, p_equals, print_rows

if TYPE_CHECKING:
    import lightkern as lk
    from lightkern._arrays import Doubles
    from lightkern.kernels._statistics.ranking import Pair

_SYMBOLS = {"pearson_r": "r", "correlation_ratio": "η", "cramers_v": "V"}
_LEGEND = {"r": "Pearson's r", "η": "the correlation ratio", "V": "Cramér's V"}


def describe(y: list[str], given: list[str], strata: str | None) -> str:
    text = ", ".join(y)
    if given:
        text += f", given {', '.join(given)}"
    return text if strata is None else f"{text}, within {strata}"


def print_ranking(
    question: str,
    things: str,
    pairs: list[Pair],
    adjusted: Doubles,
    alpha: float,
    strata: str | None,
    is_given: bool = False,
) -> None:
    """`pairs` are the strongest, and `adjusted` holds the p-values of all."""
    found = f"{(adjusted <= alpha).sum():,} of {len(adjusted):,} {things}"
    shown = f" The top {len(pairs)}:" if len(pairs) < len(adjusted) else ""
    print(f"{printable(question)} at level {alpha:g}: {found}.{shown}\n")

    # A correlation, and what determines what, take no account of what is given.
    measures = [] if is_given else [_SYMBOLS[pair.measure] for pair in pairs if pair.measure]
    has_lags = pairs[0].lag is not None
    columns = [("x", "<", [pair.x for pair in pairs]), ("y", "<", [pair.y for pair in pairs])]
    if has_lags:
        columns.append(("lag", ">", [str(pair.lag) for pair in pairs]))
    columns.append(("HSIC", ">", [f"{pair.unbiased_normalized:z.3f}" for pair in pairs]))
    columns.append(("adjusted p", ">", [format_pvalue(pair.adjusted_pvalue) for pair in pairs]))
    if measures:
        familiar = [f"{symbol} {pair.association:5.2f}" for symbol, pair in zip(measures, pairs, strict=True)]
        columns.append(("correlation", ">", familiar))
    columns.append(("rows", ">", [f"{pair.n_samples:,}" for pair in pairs]))
    if measures:
        columns.append(("", "<", [_remark(pair) for pair in pairs]))
    titles, alignments, cells = zip(*columns, strict=True)
    print_rows([titles, *zip(*cells, strict=True)], "".join(alignments))

    legend = [
        f"HSIC{' of what is left unexplained' if is_given else ''} is about 0 for no link, and at most 1"
    ]
    for symbol, name in _LEGEND.items():
        if symbol in measures:
            scope = "" if strata is None else f" within {strata}" if symbol == "r" else " over all rows"
            legend.append(f"{symbol} is {name}{printable(scope)}")
    legend += ["at a positive lag, y follows x"] if has_lags else []
    print(f"\n{'; '.join(legend)}.")


def _remark(pair: Pair) -> str:
    if pair.x_determines_y and pair.y_determines_x:
        return "each determines the other"
    if pair.x_determines_y:
        return f"{pair.x} determines {pair.y}"
    return f"{pair.y} determines {pair.x}" if pair.y_determines_x else ""


def print_test(question: str, result: lk.KernelTestResult, alpha: float) -> None:
    verdict = "dependent" if result.pvalue <= alpha else "no dependence found"
    print(f"{printable(question)}: {verdict} at level {alpha:g} ({p_equals(result.pvalue)})\n")
    method = {"hsic": "HSIC", "rcot": "RCoT"}[result.method]
    rows = [["statistic", f"{result.statistic:.4g} ({method}, {result.null} null)"]]
    if result.normalized is not None:
        rows.append(["normalised", f"{result.normalized:.3f}"])
    if result.unbiased_normalized is not None:
        rows.append(["without bias", f"{result.unbiased_normalized:z.3f} (normalised)"])
    if result.lag is not None:
        order = "y follows x" if result.lag > 0 else "x follows y" if result.lag < 0 else "at the same time"
        rows.append(["strongest lag", f"{result.lag} ({order})"])
    if result.n_clusters is not None:
        rows.append(["clusters", f"{result.n_clusters:,}"])
    print_rows([*rows, ["rows", f"{result.n_samples:,}"]], "<<")
