"""How a column has changed: in a few words, and as a histogram to draw."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lightkern._arrays import Doubles
from lightkern._pickling import part
from lightkern._text import label_key
from lightkern.kernels._drift.columns import ColumnShift
from lightkern.kernels._drift.pairs import ColumnPair

_MEDIAN_WEIGHT = 3  # A tail is named in place of the median only if it moved this many times as far.
_N_BINS, _MOST_BARS = 30, 10
_DRAWN_ROWS = 20_000  # from which the bins are chosen
_OUTLYING_SHARE = 0.005  # at either end; these join the outermost bins


def describe(pair: ColumnPair, shift: ColumnShift, alpha: float) -> dict[str, Any]:
    """Return the entries of a report's row that say what changed."""
    present = pair.present()
    rates = [float(side.is_gap.mean()) for side in pair.sides]
    changes = []
    if shift.missing_pvalue is not None and shift.missing_pvalue <= alpha:
        changes.append(f"missing {rates[0]:.1%} → {rates[1]:.1%}")
    if shift.values_pvalue is not None and (shift.values_pvalue <= alpha or not changes):
        changes.append(_change_of_values(pair, present, shift.clearest))

    first: set[Hashable] = set()
    second: set[Hashable] = set()
    if pair.kind == "text" and all(len(side) for side in present):
        first, second = (
            {pair.labels[code] for code in np.flatnonzero(np.bincount(side))} for side in present
        )
    only_first, only_second = sorted(first - second, key=str), sorted(second - first, key=str)
    near_matches = set(_near(only_first, second)) | {
        (match, stray) for stray, match in _near(only_second, first)
    }
    return {
        "change": "; ".join(changes),
        "missing_rates": tuple(rates),
        "only_in_first": only_first,
        "only_in_second": only_second,
        "near_matches": sorted(near_matches, key=str),
    }


def _change_of_values(pair: ColumnPair, present: Sequence[Any], clearest: Hashable | None) -> str:
    if pair.kind == "text":
        before, after = (np.bincount(side, minlength=len(pair.labels)) / len(side) for side in present)
        code = int(np.abs(after - before).argmax()) if clearest is None else pair.labels.index(clearest)
        return f"{pair.labels[code]!r} {before[code]:.1%} → {after[code]:.1%}"
    if clearest is not None:
        old, new = (np.mean(side == clearest) for side in present)
        return f"share of {_spell(clearest, pair.kind)} {old:.1%} → {new:.1%}"
    # The median, unless a tail moved much further, as it does when only the variance has changed.
    before, after = (_quantiles(side, [0.5, 0.1, 0.9]) for side in present)
    which = int(np.argmax(np.abs(after - before) * [_MEDIAN_WEIGHT, 1, 1]))
    name, old, new = ("median", "10th percentile", "90th percentile")[which], before[which], after[which]
    if old == new:  # as in a column of mostly zeros
        name, old, new = "mean", present[0].mean(), present[1].mean()
    return f"{name} {_spell(old, pair.kind)} → {_spell(new, pair.kind)}"


def _quantiles(values: Any, shares: Sequence[float]) -> Doubles:
    """As numpy.quantile, whose selection of several places takes longer than a sort."""
    ordered, places = np.sort(values), np.multiply(shares, len(values) - 1)
    below, above = (
        ordered[rounded(places).astype(np.intp)].astype(np.float64) for rounded in (np.floor, np.ceil)
    )
    return np.asarray(below + (above - below) * (places % 1))


def _spell(value: Any, kind: str) -> str:
    if kind == "times":
        return str(np.datetime64(int(value), "s")).replace("T", " ")[:-3].removesuffix(" 00:00")
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _near(strays: Sequence[Hashable], labels: set[Hashable]) -> list[tuple[Hashable, Hashable]]:
    """Each stray with a label that differs only in case, spacing or stops."""
    by_key = {label_key(str(label)): label for label in sorted(labels, key=str)} if strays else {}
    return [(stray, by_key[key]) for stray in strays if (key := label_key(str(stray))) in by_key]


@part("drift histogram")
@dataclass(frozen=True, eq=False)
class Histogram:
    """The share of each side's rows in each bin between `edges`, or else with each of `names`."""

    shares: Doubles  # a row for each side
    edges: Any = None  # numbers or dates
    names: tuple[str, ...] = ()


def histogram(pair: ColumnPair) -> Histogram:
    present = pair.present()
    n_rows = np.array([[len(side.values)] for side in pair.sides])
    if pair.kind == "text":
        return _bars(present, [str(label) for label in pair.labels], n_rows, keep_order=False)
    drawn = [side[:: len(side) // _DRAWN_ROWS + 1].astype(np.float64) for side in present if len(side)]
    distinct = np.unique(np.concatenate(drawn))
    if len(distinct) <= _MOST_BARS and all(np.isin(side, distinct).all() for side in present):
        codes = [np.searchsorted(distinct, side) for side in present]
        return _bars(codes, [_spell(value, pair.kind) for value in distinct], n_rows, keep_order=True)
    ends = np.array([_quantiles(side, [_OUTLYING_SHARE, 1 - _OUTLYING_SHARE]) for side in drawn])
    low, high = ends.min(), ends.max()
    if low == high:
        low, high = (reduce(np.concatenate(present)) for reduce in (np.min, np.max))
    edges = np.linspace(low, high, _N_BINS + 1)
    if (distinct % 1 == 0).all():
        # Bins that hold unequal numbers of whole values would draw a comb.
        width = np.ceil((high - low + 1) / _N_BINS)
        edges = np.floor(low) - 0.5 + width * np.arange(np.ceil((high - np.floor(low) + 1) / width) + 1)
    counts = np.array([np.histogram(np.clip(side, low, high), edges)[0] for side in present])
    return Histogram(counts / n_rows, edges.astype("datetime64[s]") if pair.kind == "times" else edges)


def _bars(codes: Sequence[Any], names: Sequence[str], n_rows: Any, keep_order: bool) -> Histogram:
    shares = np.array([np.bincount(side, minlength=len(names)) for side in codes]) / n_rows
    # Hellinger's terms put a small share that has appeared before a large one that has wobbled.
    by_change = np.argsort(-np.abs(np.sqrt(shares[1]) - np.sqrt(shares[0])), kind="stable")
    shown = np.arange(len(names)) if keep_order else by_change[:_MOST_BARS]
    bars = [(names[code], shares[:, code]) for code in shown]
    bars.append(("(others)", np.delete(shares, shown, axis=1).sum(axis=1)))
    bars.append(("(missing)", 1 - np.array([len(side) for side in codes]) / n_rows[:, 0]))
    bars = [(name, heights) for name, heights in bars if heights.any()]
    return Histogram(np.column_stack([heights for _, heights in bars]), names=tuple(name for name, _ in bars))
