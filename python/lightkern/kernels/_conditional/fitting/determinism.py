"""Whether a column is a function of z. Its residual is then rounding or misfit, and must not be tested."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern.kernels._conditional.columns import Column
from lightkern.kernels._conditional.least_squares import side_by_side

_FEWEST_ROWS = 100
_MOST_ROWS = 2000
_MOST_COLUMNS_FOR_NEIGHBOURS = 4
# Shares of the column's variance.
_ROUNDING_SHARE = 1e-10
_NEARLY_EXACT_SHARE = 1e-5
_NEGLIGIBLE_SHARE = 0.01
_SUSPECT_SHARE = 0.15
# The target is in robust units. This cap keeps one wild value from making the rest look negligible.
_LARGEST_VARIANCE = 100.0
# Shares of the regression's errors. With noise, a neighbour's errors are larger than the regression's.
_INTERPOLATION_SHARE, _NEIGHBOUR_SHARE = 0.3, 0.7


def is_determined(
    target: Doubles,
    residual: Doubles,
    z: Sequence[Column],
    distant: NDArray[np.int64] | None,
    seed: int,
) -> bool:
    """Without noise, rows that are close in z predict each other far better than the regression does.

    So do rows that share their noise. If there are such rows, only the `distant` ones are compared.
    """
    variance = min(float(target.var()), _LARGEST_VARIANCE)
    unexplained = residual @ residual / len(residual)
    if unexplained <= _ROUNDING_SHARE * variance:
        return True
    n_rows = len(target if distant is None else distant)
    if unexplained > _SUSPECT_SHARE * variance or n_rows < _FEWEST_ROWS or not z:
        return False
    # A random order keeps ties in z from following the order of the file.
    rows = np.random.default_rng(seed).choice(n_rows, min(n_rows, _MOST_ROWS), replace=False)
    if distant is not None:
        rows = distant[rows]
    target, residual = target[rows], residual[rows]
    misfit = np.abs(residual)

    def is_negligible(errors: Doubles) -> bool:
        return bool(errors @ errors / len(errors) < 2 * _NEGLIGIBLE_SHARE * variance)

    typical = _INTERPOLATION_SHARE * _upper_decile(misfit)
    # The target shows a rough function of one column, and the residual a smooth one that is nearly fitted.
    both = np.stack([target, residual])
    for column in z:
        for errors in _interpolation_errors(column.values[rows], both):
            if is_negligible(errors) and _upper_decile(errors) < typical:
                return True
    # Where the regression is nearly exact, a straight line between neighbours errs as much as it does.
    if unexplained < _NEARLY_EXACT_SHARE * variance and any(
        _upper_decile(_cubic_errors(column.values[rows], target)) < typical for column in z
    ):
        return True
    if not 1 < len(z) <= _MOST_COLUMNS_FOR_NEIGHBOURS:
        return False
    errors = _neighbour_errors(side_by_side(*(column.coordinate[rows] for column in z)), residual)
    return is_negligible(errors) and bool(errors.mean() < _NEIGHBOUR_SHARE * misfit.mean())


def _upper_decile(values: Doubles) -> float:
    rank = len(values) * 9 // 10
    return float(np.partition(values, rank)[rank])


def _interpolation_errors(axis: Doubles, targets: Doubles) -> Doubles:
    """For each of `targets`, each row's distance from the line through its two neighbours along the axis."""
    order = axis.argsort()
    ordered = axis[order]
    # Only ties need the stable sort, which takes several times as long.
    if (ordered[1:] == ordered[:-1]).any():
        order = axis.argsort(kind="stable")
    targets = targets.take(order, axis=1)
    before, middle, after = targets[:, :-2], targets[:, 1:-1], targets[:, 2:]
    span = ordered[2:] - ordered[:-2]
    share = np.divide(ordered[1:-1] - ordered[:-2], span, out=np.zeros(len(span)), where=span > 0)
    errors: Doubles = np.abs(before + share * (after - before) - middle)
    return errors


@np.errstate(all="ignore")
def _cubic_errors(axis: Doubles, target: Doubles) -> Doubles:
    """Each row's distance from Lagrange's cubic through its four neighbours; infinite among ties."""
    order = np.argsort(axis)
    places, values = (sliding_window_view(each[order], 5).T for each in (axis, target))
    neighbours = [0, 1, 3, 4]
    errors = values[2].copy()
    for one in neighbours:
        ratios = [
            (places[2] - places[other]) / (places[one] - places[other])
            for other in neighbours
            if other != one
        ]
        errors -= values[one] * np.prod(ratios, axis=0)
    return np.where(np.isfinite(errors), np.abs(errors), np.inf)


def _neighbour_errors(points: Doubles, residual: Doubles) -> Doubles:
    from scipy.spatial import KDTree

    first, second = KDTree(points).query(points, k=2)[1].T
    # Among tied points, the nearest to a row need not be the row itself.
    neighbour = np.where(first == np.arange(len(points)), second, first)
    errors: Doubles = np.abs(residual - residual[neighbour])
    return errors
