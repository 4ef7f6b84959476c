"""Which functions of z to regress on.

What the regression misses in both x and y passes for dependence, while a needless regressor costs
only one degree of freedom. So the design is as rich as the rows allow, and is hardly shrunk.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from lightkern._arrays import FloatArray
from lightkern._interrupts import EIGEN_COST, interruptibly
from lightkern._native import core
from lightkern.kernels._conditional.columns import Column, splines_of
from lightkern.kernels._conditional.least_squares import linear_regressors, require_width, side_by_side
from lightkern.kernels._conditional.pilot import fit_pilot, pilot_cost
from lightkern.kernels._frequencies import FourierBasis

_USUAL_WIDTH = 170
_MOST_NONLINEAR_REGRESSORS = 600
_MOST_DIRECTIONS = 4
_MOST_SUMMARIES = 2


def spline_intervals(n_rows: int) -> int:
    """A cubic spline's squared error falls as intervals⁻⁸, and has to fall faster than n^(−1/2)."""
    return round(4 * math.pow(n_rows, 1 / 8))


def summarize(values: FloatArray) -> FloatArray:
    """The columns themselves if they are few, else their leading principal components."""
    return values if values.shape[1] <= _MOST_SUMMARIES else _principal_components(values, _MOST_SUMMARIES)


def choose_regressors(
    z: Sequence[Column], scores: FloatArray, n_fourier: int | None, rng: np.random.Generator
) -> list[core.conditional.Regressors]:
    """Return the design for z's varying columns; `scores` summarise x and y."""
    n_rows = len(scores)
    if not z:
        return [linear_regressors(np.empty((n_rows, 0)))]
    require_width(min(len(z), n_rows), f"a regression on {len(z):,} columns of z", "condition on fewer")
    values = side_by_side(*(column.values for column in z))
    coordinates = side_by_side(*(column.coordinate for column in z))
    if len(z) > max(1, n_rows // 2):
        warnings.warn(
            "z has more than half as many columns as there are rows (in a stratum, if any), so only its "
            "leading principal components are adjusted for; a small p-value may come from the rest of z",
            stacklevel=2,
        )
        return [linear_regressors(_principal_components(coordinates, n_rows // 2))]

    design = [linear_regressors(values)]
    # Each regressor costs the power of one row. Small samples can spare the least, and need the most.
    budget = min(min(n_rows // 2, 100 + n_rows // 4) - design[0].width, _MOST_NONLINEAR_REGRESSORS)
    curved = [column for column in z if column.n_levels > 2]
    intervals = spline_intervals(n_rows)
    if len(z) == 1:
        return design + _additive(curved, scores, budget // 2 + 1, 3 * intervals)
    design += _additive(curved, scores, budget * 3 // 5, intervals)
    if budget < 1:
        return design

    pilot = interruptibly(
        lambda: fit_pilot(coordinates, scores, max(1, budget // 4), rng), pilot_cost(n_rows, len(z))
    )
    design.append(core.conditional.products(coordinates, pilot.pairs))
    # A skewed column has two natural scales, and an interaction may be simple on either.
    skewed = [(left, right) for left, right in pilot.pairs if z[left].is_skewed or z[right].is_skewed]
    spare = budget - sum(part.width for part in design[1:])
    if 0 < len(skewed) <= spare // 3:
        design.append(core.conditional.products(values, skewed))
        spare -= len(skewed)
    for direction in pilot.directions[: min(_MOST_DIRECTIONS, spare // (2 * (intervals + 3)))]:
        design.append(splines_of(coordinates @ direction, intervals))
        spare -= design[-1].width
    if n_fourier is None:
        n_fourier = min(spare, max(20 + 6 * intervals, _USUAL_WIDTH - sum(part.width for part in design)))
    if n_fourier > 1:
        design.append(
            core.conditional.fourier(coordinates, _joint_basis(pilot.metric, n_fourier, rng).native())
        )
    return design


def _additive(
    columns: Sequence[Column], scores: FloatArray, budget: int, intervals: int
) -> list[core.conditional.Regressors]:
    """Splines of each column. If the budget is short, the columns that show a bend are served first."""
    # Splines on k intervals add k + 1 degrees of freedom to a straight line.
    favoured: list[Column] = []
    if len(columns) > 1 and len(columns) * (intervals + 1) > budget:
        ranked = sorted(columns, key=lambda column: -round(_bend(column, scores), 3))
        count = max(0, budget * 2 // 3 // (intervals + 1))
        favoured, columns = ranked[:count], ranked[count:]
    rest = min(intervals, (budget - len(favoured) * (intervals + 1)) // max(1, len(columns)) - 1)
    return [column.splines(intervals) for column in favoured] + [
        column.splines(rest) for column in columns if rest > 0
    ]


def _bend(column: Column, scores: FloatArray) -> float:
    """How much of x and y the first cosines of a column's ranks explain. They are nearly orthogonal."""
    cosines = np.cos(np.outer(np.arange(1, 6) * np.pi, ndtr(column.scores)))
    return float(np.square(cosines @ scores).sum())


def _joint_basis(metric: FloatArray, n_components: int, rng: np.random.Generator) -> FourierBasis:
    """Fourier features whose frequencies lie mostly along the directions that matter."""
    n_columns, n_frequencies = len(metric), (n_components + 1) // 2
    strengths, axes = interruptibly(lambda: np.linalg.eigh(metric), EIGEN_COST * n_columns**3)
    # The power keeps weak directions in play, and the floor those that the pilot cannot see.
    shares = (strengths.clip(0) + 1e-3) ** 0.75
    shares /= shares.sum()
    dimension = 1 / np.square(shares).sum()
    # In few dimensions the same number of frequencies can cover a wider ball without gaps.
    radius = np.clip(0.42 * n_frequencies ** (1 / dimension), 1.2, 3.2)
    stretch = interruptibly(lambda: radius * (axes * np.sqrt(shares)) @ axes.T, n_columns**3)
    frequencies = stretch @ rng.standard_normal((n_columns, n_frequencies))
    return FourierBasis(
        frequencies, np.zeros(n_frequencies), np.zeros(n_columns), np.ones(n_columns), n_components
    )


def _principal_components(values: FloatArray, count: int) -> FloatArray:
    centred = values - values.mean(axis=0)

    def decompose() -> FloatArray:
        if len(centred) < centred.shape[1]:
            return np.asarray(np.linalg.eigh(centred @ centred.T)[1][:, -count:])
        return np.asarray(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -count:])

    components = interruptibly(decompose, (1 + EIGEN_COST) * centred.size * min(centred.shape))
    scaled: FloatArray = components / (components.std(axis=0) + 1e-9)
    return scaled
