"""Whether a column is a function of z. Its residual is then rounding or misfit, and must not be tested."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from lightkern._arrays import FloatArray
from lightkern.kernels._conditional.columns import Column
from lightkern.kernels._conditional.least_squares import side_by_side

_FEWEST_ROWS = 100
_MOST_ROWS = 2000
_MOST_COLUMNS_FOR_NEIGHBOURS = 4
# Shares of the column's variance.
_ROUNDING_SHARE = 1e-10
_NEGLIGIBLE_SHARE = 0.01
_SUSPECT_SHARE = 0.15


def is_determined(target: FloatArray, residual: FloatArray, z: Sequence[Column], seed: int) -> bool:
    """Without noise, rows that are close in z predict each other far better than the regression does."""
    # The target is in robust units. The cap keeps one wild value from making the rest look negligible.
    variance = min(float(target.var()), 100.0)
    unexplained = residual @ residual / len(residual)
    if unexplained < _ROUNDING_SHARE * variance:
        return True
    if unexplained > _SUSPECT_SHARE * variance or len(target) < _FEWEST_ROWS or not z:
        return False
    # A random order keeps ties in z from following the order of the file.
    rows = np.random.default_rng(seed).choice(len(target), min(len(target), _MOST_ROWS), replace=False)
    target, residual = target[rows], residual[rows]
    misfit = np.abs(residual)

    def is_negligible(errors: FloatArray) -> bool:
        return bool(np.square(errors).mean() < 2 * _NEGLIGIBLE_SHARE * variance)

    typical = 0.3 * _upper_decile(misfit)
    # The target shows a rough function of one column, and the residual a smooth one that is nearly fitted.
    for column, values in itertools.product(z, (target, residual)):
        errors = _interpolation_errors(column.values[rows], values)
        if is_negligible(errors) and _upper_decile(errors) < typical:
            return True
    if not 1 < len(z) <= _MOST_COLUMNS_FOR_NEIGHBOURS:
        return False
    errors = _neighbour_errors(side_by_side(*(column.coordinate[rows] for column in z)), residual)
    return is_negligible(errors) and bool(errors.mean() < 0.7 * misfit.mean())


def _upper_decile(values: FloatArray) -> float:
    rank = len(values) * 9 // 10
    return float(np.partition(values, rank)[rank])


def _interpolation_errors(axis: FloatArray, target: FloatArray) -> FloatArray:
    """Each row's distance from the line through its two neighbours along the axis."""
    order = np.argsort(axis, kind="stable")
    axis, target = axis[order], target[order]
    span = axis[2:] - axis[:-2]
    share = np.divide(axis[1:-1] - axis[:-2], span, out=np.zeros_like(span), where=span > 0)
    errors: FloatArray = np.abs(target[:-2] + share * (target[2:] - target[:-2]) - target[1:-1])
    return errors


def _neighbour_errors(points: FloatArray, residual: FloatArray) -> FloatArray:
    from scipy.spatial import KDTree

    first, second = KDTree(points).query(points, k=2)[1].T
    errors: FloatArray = np.abs(residual - residual[np.where(first == np.arange(len(points)), second, first)])
    return errors
