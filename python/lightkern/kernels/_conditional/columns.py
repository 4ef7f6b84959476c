"""One variable, in the forms that the regression on z needs."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern._resources import unique
from lightkern.kernels._samples.ties import DOUBLE_EPSILON, merge_ties

_MOST_DISCRETE_LEVELS = 8
_ATOM_SHARE = 0.2  # a value that this share of the rows have is an atom
# A value has few roundings, so ties that matter come with exact repeats. Elsewhere they are mere chance.
_MOST_DISTINCT_SHARE_FOR_TIES = 0.9
_NORMAL_QUARTILE_RANGE = 1.349
# Values correlate with their normal scores at 0.98 if uniform, 0.90 if exponential, 0.76 if log-normal.
_WELL_SPREAD_CORRELATION = 0.95
# In robust standard deviations. It keeps fourth powers finite.
_LARGEST_VALUE = 1e30
_KNOT_SAMPLE = 4000


class Column:
    """A column within one block. A search for causes builds it once, for all its tests."""

    def __init__(
        self,
        levels: Doubles,
        codes: NDArray[np.int64],
        counts: NDArray[np.int64],
        untied_scores: Callable[[], Doubles],
    ) -> None:
        """Row i has the value `levels[codes[i]]`. `untied_scores` gives the scores if all rows differ."""
        n_rows = len(codes)
        levels = _near_the_largest_double(levels)
        ends, shares = counts.cumsum(), counts / n_rows
        self.n_levels = len(levels)
        self.is_discrete = self.n_levels <= _MOST_DISCRETE_LEVELS
        self.has_atoms = self.is_discrete or bool(shares.max() >= _ATOM_SHARE)
        quartiles = levels[ends.searchsorted([math.ceil(share * n_rows) for share in (0.25, 0.5, 0.75)])]
        levels = _in_quartile_units(levels, shares, quartiles, self.is_discrete)
        standardized = _unit_variance(levels, shares)
        if self.is_discrete:
            levels = standardized
        scores = untied_scores() if self.n_levels == n_rows else _normal_scores(counts)
        agreement = (standardized * scores) @ shares

        self.values: Doubles = levels[codes]
        self.scores: Doubles = self.values if self.is_discrete else scores[codes]
        self.is_skewed = not self.is_discrete and agreement < _WELL_SPREAD_CORRELATION
        # Where the column sits in a function of several: as it is, unless its tails would dominate.
        self.coordinate = self.scores if self.is_skewed else standardized[codes]
        self._levels, self._ends = levels, ends
        self._splines: dict[int, core.conditional.Regressors] = {}

    def splines(self, n_intervals: int) -> core.conditional.Regressors:
        """Cubic splines with knots at quantiles, or at every level if those are few."""
        if n_intervals not in self._splines:
            ranks = np.ceil(_knot_quantiles(n_intervals) * self._ends[-1]).astype(np.int64)
            chosen = self._ends.searchsorted(ranks)
            # A value shared by many rows, such as a zero, may stand apart from its neighbours.
            atoms = chosen[1:][chosen[1:] == chosen[:-1]]
            if atoms.size:
                chosen = np.concatenate([chosen, atoms - 1, atoms + 1]).clip(0, self.n_levels - 1)
            knots = self._levels if self.n_levels <= n_intervals + 3 else self._levels[chosen]
            self._splines[n_intervals] = _splines(self.values, knots)
        return self._splines[n_intervals]


def columns_of(table: Doubles, n_threads: int, epsilons: ArrayLike = DOUBLE_EPSILON) -> list[Column]:
    """`epsilons` are the columns' relative precisions, within which values are ties."""
    untied_scores = functools.cache(lambda: _normal_scores(np.ones(len(table), np.int64)))
    found = core.conditional.levels(table, n_threads)
    columns = []
    for epsilon in np.broadcast_to(epsilons, len(found)):
        levels, codes, counts = found.pop(0)  # so that only the columns' own arrays pile up
        if len(levels) <= _MOST_DISTINCT_SHARE_FOR_TIES * len(table):
            levels, merged_codes = unique(merge_ties(levels[:, None], epsilon)[:, 0], return_inverse=True)
            codes = merged_codes[codes]
            counts = np.bincount(codes)
        columns.append(Column(levels, codes, counts, untied_scores))
    return columns


def _normal_scores(counts: NDArray[np.int64]) -> Doubles:
    """The normal quantile at each level's middle rank, standardised."""
    ends = counts.cumsum()
    shares = counts / ends[-1]
    return _unit_variance(ndtri(ends / ends[-1] - shares / 2), shares)


def splines_of(values: Doubles, n_intervals: int) -> core.conditional.Regressors:
    """Cubic splines of a derived variable, with knots at its quantiles."""
    sample = np.sort(values[:: len(values) // _KNOT_SAMPLE + 1])
    knots = sample[(_knot_quantiles(n_intervals) * (len(sample) - 1)).astype(int)]
    knots[[0, -1]] = values.min(), values.max()
    return _splines(np.ascontiguousarray(values), knots)


@functools.cache
def _knot_quantiles(n_intervals: int) -> Doubles:
    """Chebyshev points: equal shares would leave the long tails of a variable with one cubic each."""
    quantiles: Doubles = (1 - np.cos(np.arange(n_intervals + 1) * (np.pi / n_intervals))) / 2
    return quantiles


def _splines(values: Doubles, knots: Doubles) -> core.conditional.Regressors:
    # Rounding merges knots that differ only by noise, as the fitted values of one category do.
    distinct = sorted(set(knots.round(9).tolist()))
    return core.conditional.splines(values, distinct if len(distinct) > 1 else [distinct[0], distinct[0] + 1])


def _near_the_largest_double(levels: Doubles) -> Doubles:
    """A power of two changes no digit, and keeps differences from overflowing or vanishing."""
    power = 1000 - math.frexp(max(-levels[0], levels[-1]))[1]
    # A product is several times as quick, where the factor itself is a double.
    return levels * math.ldexp(1, power) if power < sys.float_info.max_exp else np.ldexp(levels, power)


def _in_quartile_units(levels: Doubles, shares: Doubles, quartiles: Doubles, is_discrete: bool) -> Doubles:
    """Centre on the median, and scale by the quartiles or, where ties spoil those, by the mean deviation."""
    lower, median, upper = quartiles
    centred = levels - median
    scale = (upper - lower) / _NORMAL_QUARTILE_RANGE
    if is_discrete or scale == 0:
        scale = np.abs(centred) @ shares or 1.0
    with np.errstate(over="ignore"):
        scaled: Doubles = np.clip(centred / scale, -_LARGEST_VALUE, _LARGEST_VALUE)
    return scaled


def _unit_variance(levels: Doubles, shares: Doubles) -> Doubles:
    centred: Doubles = levels - levels @ shares
    return centred / (float(np.sqrt(centred**2 @ shares)) or 1.0)
