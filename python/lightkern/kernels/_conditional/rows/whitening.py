"""Maps that make the noise of dependent rows nearly independent, as generalised least squares needs.

Ordinary least squares on a rich design mistakes slow noise, or a cluster's own level, for an effect of z.
x and y share one design, so they share one map: that of the side whose rows depend on each other less.
Once one side is white, the products of the two are uncorrelated.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._conditional.rows.blocks import Rows
from lightkern.kernels._conditional.rows.row_maps import Filter, RowMap, WithinGroups, group_sums
from lightkern.kernels._samples.strata import Strata

_LARGEST_LAG = 25  # a day of hourly readings, and one step more
_ROWS_PER_LAG = 20
# Below an autocorrelation of 0.2 there is little to gain, and a needless filter mixes in other lags.
_LEAST_PREDICTABLE_SHARE = 0.04
# These keep the maps invertible where the noise is perfectly smooth, or constant within clusters.
_LARGEST_CORRELATION = 0.999
_LARGEST_VARIANCE_RATIO = 1e3
_LEAST_DESIGN_EFFECT = 1.5
_DISTINCT_STRENGTHS = 0.7  # one design effect is twice the other
_CLIPPED_AT = 5.0  # median absolute residuals


@dataclass(frozen=True)
class Whitening:
    map: RowMap
    strength: float  # the logarithm of the factor by which dependence inflates a variance


def choose_whitening(x: Doubles, y: Doubles, rows: Rows) -> Whitening | None:
    """Return the map for these residuals, or None if the rows of either are independent enough."""
    if rows.times is not None:
        sides = [_autoregression(_tamed(side), rows) for side in (x, y)]
    elif rows.clusters is not None:
        sides = [_random_effects(_tamed(side), rows.cells) for side in (x, y)]
    else:
        return None
    first, second = sides
    return min(first, second, key=lambda side: side.strength) if first and second else None


def stronger_whitening(x: Doubles, y: Doubles, rows: Rows) -> RowMap | None:
    """Return the map of the side whose clusters differ more, if it is far from that of the other.

    Where the cause varies within clusters, it rids the effect of their levels. Series get no such map:
    it would mix in other lags, at which a white innovation may well depend on the other side.
    """
    if rows.clusters is None:
        return None
    sides = [_random_effects(_tamed(side), rows.cells) for side in (x, y)]
    strengths = [side.strength if side else 0.0 for side in sides]
    stronger = sides[int(np.argmax(strengths))]
    return stronger.map if stronger and abs(strengths[0] - strengths[1]) > _DISTINCT_STRENGTHS else None


def _tamed(residuals: Doubles) -> Doubles:
    """Give the columns one scale, and clip them, so that a few wild rows decide nothing."""
    sizes = np.abs(residuals)
    typical = np.maximum(np.median(sizes, axis=0), 0.2 * sizes.mean(axis=0).clip(max=1)) + 1e-12
    return np.ascontiguousarray(np.clip(residuals / typical, -_CLIPPED_AT, _CLIPPED_AT))


def _autoregression(residuals: Doubles, rows: Rows) -> Whitening | None:
    """The prediction errors of an autoregression, whose order Schwarz's criterion picks."""
    depths = rows.run_depths
    max_lag = min(_LARGEST_LAG, rows.count // _ROWS_PER_LAG + 1)
    correlations = core.conditional.partial_autocorrelations(residuals, depths, max_lag)
    correlations = correlations.clip(-_LARGEST_CORRELATION, _LARGEST_CORRELATION)
    gains = -np.log1p(-(correlations**2))
    n_pairs = rows.count - np.cumsum(np.bincount(depths.clip(max=max_lag), minlength=max_lag)[:max_lag])
    evidence = np.cumsum(n_pairs * gains - math.log(rows.count))
    order = int(evidence.argmax()) + 1
    strength = float(gains[:order].sum())
    if evidence.max() <= 0 or strength < _LEAST_PREDICTABLE_SHARE:
        return None
    return Whitening(Filter(depths.clip(max=order), _error_filters(correlations[:order])), strength)


def _error_filters(correlations: Doubles) -> Doubles:
    """Levinson and Durbin's recursion. Row k predicts from k earlier values; all errors get one variance."""
    order = len(correlations)
    filters = np.zeros((order + 1, order + 1))
    filters[0, 0] = 1
    for lag, correlation in enumerate(correlations, start=1):
        shorter = filters[lag - 1, : lag + 1]
        filters[lag, : lag + 1] = shorter - correlation * shorter[::-1]
    variances = np.cumprod(np.append(1, 1 - correlations**2))
    return np.asarray(filters * np.sqrt(variances[-1] / variances)[:, None])


def _random_effects(residuals: Doubles, cells: Strata) -> Whitening | None:
    """Subtract the share of each cluster's mean that a one-way analysis of variance asks for."""
    n_rows, sizes = len(residuals), cells.sizes
    if not 1 < len(cells) < n_rows:
        return None
    between = float((np.square(group_sums(residuals, cells)).sum(axis=1) / sizes).sum())
    within = float(np.square(residuals).sum()) - between
    between_square, within_square = between / len(cells), max(within / (n_rows - len(cells)), 1e-12)
    design_effect = between_square / within_square
    if design_effect < _LEAST_DESIGN_EFFECT:
        return None
    variance_ratio = min((design_effect - 1) / sizes.mean(), _LARGEST_VARIANCE_RATIO)
    shares = 1 - 1 / np.sqrt(1 + sizes * variance_ratio)
    return Whitening(WithinGroups.less_means(cells, shares), math.log1p(sizes.mean() * variance_ratio))
