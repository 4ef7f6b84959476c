"""What `compare` returns, and how it reads."""

from __future__ import annotations

import html
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from lightkern._arrays import Doubles
from lightkern._pickling import public
from lightkern._text import printable
from lightkern.kernels._drift.description import Histogram
from lightkern.kernels._drift.witness import Witness
from lightkern.kernels._nulls.result import KernelTestResult

_MOST_SHOWN = 20


@public
@dataclass(frozen=True, eq=False, repr=False)
class DriftReport:
    """Whether two tables differ, by how much, and where. Print it, or show it in a notebook.

    Attributes
    ----------
    pvalue : float
        The verdict's, for whole rows and all columns together. With a margin, it is that of an effect
        beyond the margin.
    differ : bool
        Whether `pvalue` is at most `alpha`.
    effect : float
        The unbiased squared MMD of whole rows. It is about 0 with no change, and so negative at times.
    interval : (float, float)
        Holds the true effect with probability 1 − alpha.
    moved : list
        The names of the columns that moved, the largest effect first.
    columns : DataFrame
        A row for each column, by its name, with those that moved first. It has `effect`, and `low` and
        `high` for its interval; `pvalue`, and `adjusted_pvalue` for all columns; `moved`; and `change`,
        in words. The rest are details: `statistic`, `values_pvalue`, `missing_pvalue`, `missing_rates`,
        and the labels `only_in_first`, `only_in_second` and `near_matches`.
    left_out : dict
        Why each column that was neither compared nor ignored is left out.
    whole_rows : KernelTestResult
        `mmd_test` on whole rows, which knows of no margin.
    n_rows : (int, int)
    alpha, margin : float

    Examples
    --------
    >>> import lightkern as lk
    >>> report = lk.compare({"size": ["S", "M"] * 200}, {"size": (["S", "M"] * 9 + ["XL"] * 2) * 20})
    >>> report.columns.loc["size", "change"]
    "'XL' 0.0% → 10.0%"
    """

    pvalue: float
    differ: bool
    effect: float
    interval: tuple[float, float]
    moved: list[Hashable]
    left_out: dict[Hashable, str]
    whole_rows: KernelTestResult
    n_rows: tuple[int, int]
    alpha: float
    margin: float
    # Plain records, as a pickled DataFrame would tie the report to one version of pandas.
    _records: dict[Hashable, dict[str, Any]] = field(kw_only=True)
    _histograms: dict[Hashable, Histogram] = field(kw_only=True)
    _witness: Witness = field(kw_only=True)
    _first_names: tuple[Hashable, ...] = field(kw_only=True)

    @property
    def columns(self) -> pd.DataFrame:
        """Each column's effect size, interval and tests."""
        index = pd.Index(list(self._records), name="column", tupleize_cols=False)
        untested_as_nan = {"values_pvalue": float, "missing_pvalue": float}
        return pd.DataFrame(list(self._records.values()), index).astype(untested_as_nan)

    def witness(self, rows: Any) -> Doubles:
        """Score rows by how much more common their kind is in the second table than in the first.

        A score is about 1 for a kind that is new, 0 for no change, and −1 for one that has vanished.

        Parameters
        ----------
        rows : frame or array
            With the tables' columns. They need not be rows of either table.

        Examples
        --------
        >>> import numpy as np, lightkern as lk
        >>> x, y = np.random.default_rng(0).normal(size=(2, 1000))
        >>> np.sign(lk.compare(x, y + 1).witness([-1.0, 2.0])).tolist()
        [-1.0, 1.0]
        """
        return self._witness.score(rows, self._first_names)

    def __repr__(self) -> str:
        rows = table_rows(self, _MOST_SHOWN)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                f"{cell:{side}{width}}" for cell, side, width in zip(row, ALIGNMENTS, widths, strict=True)
            )
            for row in rows
        ]
        return "\n".join([*summary_lines(self), "", *map(str.rstrip, lines), *self._footnotes()])

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            sides = ("left" if side == "<" else "right" for side in ALIGNMENTS)
            parts = zip(sides, map(html.escape, cells), strict=True)
            return (
                "<tr>"
                + "".join(f'<{tag} style="text-align:{side}">{cell}</{tag}>' for side, cell in parts)
                + "</tr>"
            )

        verdict, *summary = map(html.escape, summary_lines(self))
        header, *body = table_rows(self, _MOST_SHOWN)
        # The classes keep a notebook from reading the text between two dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{verdict}</b><br>{"<br>".join(summary)}</p>'
            f"<table><thead>{row(header, 'th')}</thead>"
            f"<tbody>{''.join(row(cells, 'td') for cells in body)}</tbody></table>"
            f"<p>{'<br>'.join(map(html.escape, self._footnotes()))}</p></div>"
        )

    def _footnotes(self) -> list[str]:
        n_hidden = len(self._records) - _MOST_SHOWN
        notes = [f"Left out {name!r}, which is {reason}." for name, reason in self.left_out.items()]
        return [f"and {n_hidden:,} more (see .columns)"] * (n_hidden > 0) + notes[:_MOST_SHOWN]


ALIGNMENTS = "<>>><<"  # of the cells of `table_rows`


def summary_lines(report: DriftReport) -> list[str]:
    verdict = "The tables differ" if report.differ else "No difference found"
    if report.margin > 0:
        verdict += f" {'by more than' if report.differ else 'beyond'} the margin of {report.margin:g},"
    pvalue = f"p = {_spell_pvalue(report.pvalue)}".replace("= <", "< ")
    lines = [
        f"{verdict} at level {report.alpha:g} ({pvalue}).",
        f"Whole rows, {report.n_rows[0]:,} against {report.n_rows[1]:,}: "
        f"effect {_spell_effect(report.effect)} ({_spell_interval(*report.interval)}).",
        f"Columns that moved: {len(report.moved)} of {len(report._records)}.",
    ]
    if report.differ and not report.moved:
        lines.append("So the change lies in how columns go together, or is spread thinly over many.")
    return lines


def table_rows(report: DriftReport, top: int) -> list[list[str]]:
    """Return a header, and the cells of the first columns' lines."""
    rows = [["column", "effect", f"{100 * (1 - report.alpha):g}% interval", "adjusted p", "", ""]]
    for name, record in list(report._records.items())[:top]:
        numbers = [
            _spell_effect(record["effect"]),
            _spell_interval(record["low"], record["high"]),
            _spell_pvalue(record["adjusted_pvalue"]),
        ]
        change = ["moved", printable(record["change"])] if record["moved"] else ["", ""]
        rows.append([printable(str(name)), *numbers, *change])
    return rows


def column_records(report: DriftReport) -> dict[Hashable, dict[str, Any]]:
    """Return the rows of `report.columns` in Python's own types, with None for a test that was not run."""
    return report._records


def column_histogram(report: DriftReport, name: Hashable) -> Histogram:
    return report._histograms[name]


def _spell_effect(effect: float) -> str:
    return f"{round(effect, 4) + 0.0:.4f}"  # Adding zero turns −0 into 0.


def _spell_interval(low: float, high: float) -> str:
    return f"{_spell_effect(low)} to {_spell_effect(high)}"


def _spell_pvalue(pvalue: float) -> str:
    return f"{pvalue:.2g}" if pvalue >= 1e-300 else "<1e-300"
