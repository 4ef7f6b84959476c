"""Whether two tables come from one distribution: one verdict from their whole rows and their columns."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lightkern._arrays import Doubles, RandomSeed, make_generator
from lightkern._checks import check_flag, check_number, is_count
from lightkern._resources import resolve_threads
from lightkern._warnings import warn
from lightkern.kernels._drift.columns import ColumnShift, column_shift
from lightkern.kernels._drift.description import describe, histogram
from lightkern.kernels._drift.effect import Integers, RowGroups
from lightkern.kernels._drift.pairs import ColumnPair, pair_columns, second_leads
from lightkern.kernels._drift.report import DriftReport
from lightkern.kernels._drift.rows import RowFeatures, whole_row_effect, whole_row_test
from lightkern.kernels._drift.setting import Setting
from lightkern.kernels._drift.witness import MOST_OWN_COLUMNS, Witness
from lightkern.kernels._nulls.dependent.design import check_design
from lightkern.kernels._samples.columns import read_labels
from lightkern.kernels._samples.table import Table, check_names, require_a_column
from lightkern.kernels._statistics.mmd import CONSTANT_INPUT

_MOST_NAMED = 3


def compare(
    first: Any,
    second: Any,
    *,
    alpha: float = 0.05,
    margin: float = 0.0,
    serial: bool | None = None,
    clusters: Any = None,
    labels: Sequence[Hashable] = (),
    ignore: Sequence[Hashable] = (),
    standardize: bool = True,
    gamma: float | str = "median",
    random_state: RandomSeed = 0,
    n_threads: int | None = None,
) -> DriftReport:
    """Say whether two tables differ, by how much, and in which columns. Either order gives one verdict.

    Parameters
    ----------
    first, second : frames, arrays or dicts of columns
        Numbers, labels, dates and gaps. Columns are matched by name, or by position if either has none.
        IDs, free text and times whose ranges do not overlap are left out, as the report says.
    alpha : float
        The level of the verdict. Intervals hold the truth with probability 1 − alpha.
    margin : float
        Count only an effect above this as a difference, for whole rows and for each column. Shifting a
        column by a quarter of its standard deviation has an effect of 0.012, and by a whole one 0.18.
    serial : bool or None
        True: each table is in time order. False: its rows are independent. None takes them to be, with a
        warning if their order suggests otherwise.
    clusters : a column's name, or a pair of labels for the two tables' rows, optional
        Each row's unit, where whole units were sampled. A label that occurs in both tables names one unit.
    labels, ignore : lists of names
        Columns whose values are labels, whatever they look like; and columns to leave out.
    standardize : bool
        False keeps the columns of whole rows on one scale, as suits an embedding.
    gamma : float or str
        The tests' bandwidth, as in `mmd_test`. Effect sizes do not depend on it.
    random_state : int, Generator or None
    n_threads : int, optional

    Returns
    -------
    DriftReport

    Examples
    --------
    >>> import numpy as np, pandas as pd, lightkern as lk
    >>> rows = np.random.default_rng(0).normal(size=(2, 2000, 2))
    >>> before, after = (pd.DataFrame(each, columns=["age", "price"]) for each in rows)
    >>> after["price"] += 0.25
    >>> lk.compare(before, after).moved
    ['price']
    >>> lk.compare(before, after, margin=0.05).differ
    False
    """
    alpha, margin = check_number("alpha", alpha, above=0, below=1), check_number("margin", margin, at_least=0)
    design, standardize = check_design(serial, None, clusters), check_flag("standardize", standardize)
    seed, n_threads = _as_seed(random_state), resolve_threads(n_threads)

    tables = _read_tables(first, second)
    names = tables[0].columns | tables[1].columns
    ignored = check_names("ignore", ignore, names)
    if clusters is not None and isinstance(clusters, str | int):
        ignored += check_names("clusters", clusters, tables[0].columns.keys() & tables[1].columns.keys())
        clusters = [table.series(clusters) for table in tables]
    pairs, left_out = pair_columns(tables[0], tables[1], check_names("labels", labels, names), ignored)
    require_a_column(len(pairs), left_out, "compare")

    # From here on, the work is the same whichever table came first.
    is_swapped = second_leads(pairs)
    if is_swapped:
        given = {pair.name: pair for pair in pairs}
        pairs = [given[name].swapped() for name in tables[1].columns if name in given]
    units = None if clusters is None else _read_clusters(clusters, tables, is_swapped)
    groups = RowGroups.of([len(side.values) for side in pairs[0].sides], bool(design.serial), units, seed)
    setting = Setting(margin, design.serial, units, groups, gamma, standardize, seed, n_threads)

    doubts: dict[str, list[str]] = {}
    with _collecting(doubts, "whole rows"):
        whole_rows = whole_row_test(pairs, setting)
    row_features = RowFeatures.of(pairs, standardize)
    effect, row_difference = whole_row_effect(pairs, row_features, setting)
    shifts, descriptions, histograms = [], [], {}
    for pair in map(ColumnPair.packed, pairs):
        with _collecting(doubts, repr(pair.name)):
            shifts.append(column_shift(pair, setting))
        as_given = pair.swapped() if is_swapped else pair
        descriptions.append(describe(as_given, shifts[-1], alpha))
        histograms[pair.name] = histogram(as_given)
    _warn_once_each(doubts)

    # Whole rows show a change in how columns go together; single columns show what many others would drown.
    adjusted = _holm(np.array([shift.pvalue for shift in shifts]))
    pvalue = min(1.0, 2 * min(setting.beyond_margin(whole_rows.pvalue, effect), float(adjusted.min())))
    has_moved = (adjusted <= alpha) & (pvalue <= alpha)
    effects = np.array([shift.effect.estimate for shift in shifts])
    order = np.lexsort([-effects, np.where(has_moved, 0, adjusted)]).tolist()
    moved = [place for place in order if has_moved[place]]

    own_differences = {place: shifts[place].difference for place in moved[:MOST_OWN_COLUMNS]}
    witness = Witness.fit(pairs, row_features, row_difference, own_differences, seed)
    return DriftReport(
        pvalue=pvalue,
        differ=pvalue <= alpha,
        effect=effect.estimate,
        interval=effect.interval(alpha),
        moved=[pairs[place].name for place in moved],
        left_out=left_out,
        whole_rows=whole_rows,
        n_rows=(tables[0].n_rows, tables[1].n_rows),
        alpha=alpha,
        margin=margin,
        _records={
            pairs[k].name: _record(shifts[k], descriptions[k], adjusted[k], has_moved[k], alpha)
            for k in order
        },
        _histograms=histograms,
        _witness=witness.negated() if is_swapped else witness,
        _first_names=tuple(tables[0].columns),
    )


def _as_seed(random_state: Any) -> int:
    """A number is kept, so that the tests draw what `mmd_test` draws from it."""
    return (
        int(random_state)
        if is_count(random_state) or random_state == 0
        else int(make_generator(random_state).integers(2**63))
    )


def _read_tables(first: Any, second: Any) -> tuple[Table, Table]:
    tables = Table.of("the first table", first), Table.of("the second table", second)
    for table in tables:
        if table.n_rows == 0:
            raise ValueError(f"{table.source} has no rows")
    if not tables[1].has_names:
        return tables[0], tables[1].named_like(tables[0].columns, tables[0].source)
    if not tables[0].has_names:
        return tables[0].named_like(tables[1].columns, tables[1].source), tables[1]
    return tables


def _read_clusters(clusters: Any, tables: Sequence[Table], is_swapped: bool) -> list[Integers]:
    """Number both tables' units together, with the leading table's first."""
    if not (isinstance(clusters, tuple | list) and len(clusters) == 2 and all(map(np.iterable, clusters))):
        raise ValueError("clusters must be a column's name, or a pair with the labels of each table's rows")
    frames = []
    for given, table in zip(clusters, tables, strict=True):
        own = read_labels("clusters", given)
        if len(own) != table.n_rows:
            raise ValueError(
                f"clusters must have a label for each of the {table.n_rows:,} rows of {table.source}, "
                f"not {len(own):,}"
            )
        if (own < 0).any():
            raise ValueError(
                f"{np.count_nonzero(own < 0):,} rows of {table.source} have no cluster; "
                "drop them, or give them one"
            )
        frames.append(pd.DataFrame(np.asarray(given, object)))
    if is_swapped:
        frames.reverse()
    return np.split(read_labels("clusters", pd.concat(frames, ignore_index=True)), [len(frames[0])])


@contextlib.contextmanager
def _collecting(doubts: dict[str, list[str]], subject: str) -> Iterator[None]:
    """Note which subject each warning is about, as many columns tend to raise the same one."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    for message in dict.fromkeys(str(each.message) for each in caught):
        if not message.startswith(CONSTANT_INPUT):  # The report says as much.
            doubts.setdefault(message, []).append(subject)


def _warn_once_each(doubts: dict[str, list[str]]) -> None:
    for message, subjects in doubts.items():
        more = f" and {len(subjects) - _MOST_NAMED:,} more" if len(subjects) > _MOST_NAMED else ""
        warn(f"in {', '.join(subjects[:_MOST_NAMED])}{more}, {message}")


def _holm(pvalues: Doubles) -> Doubles:
    order = np.argsort(pvalues, kind="stable")
    adjusted = np.empty_like(pvalues)
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(pvalues), 0, -1))
    return np.minimum(adjusted, 1)


def _record(
    shift: ColumnShift, description: dict[str, Any], adjusted: float, moved: bool, alpha: float
) -> dict[str, Any]:
    low, high = shift.effect.interval(alpha)
    return {
        "effect": shift.effect.estimate,
        "low": low,
        "high": high,
        "pvalue": shift.pvalue,
        "adjusted_pvalue": float(adjusted),
        "moved": bool(moved),
        **description,
        "statistic": shift.statistic,
        "values_pvalue": shift.values_pvalue,
        "missing_pvalue": shift.missing_pvalue,
    }
