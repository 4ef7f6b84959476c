"""Which functions of z to regress on.

What the regression misses in both x and y passes for dependence, while a needless regressor costs
only one degree of freedom. So the design is as rich as the rows allow, and is hardly shrunk.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern._resources import EIGEN_COST, eigh, interruptibly
from lightkern._warnings import warn
from lightkern.kernels._conditional.columns import Column, splines_of
from lightkern.kernels._conditional.least_squares import linear_regressors, require_width, side_by_side
from lightkern.kernels._conditional.regressors.interactions import product_of
from lightkern.kernels._conditional.regressors.pilot import Pilot, fit_pilot, pilot_cost
from lightkern.kernels._fourier.basis import FourierBasis

_USUAL_WIDTH = 170
_MOST_NONLINEAR_REGRESSORS = 600
_MOST_DIRECTIONS = 4
_MOST_TRIPLES, _MOST_LONE_TRIPLES = 10, 2
_MOST_SUMMARIES = 2


def spline_intervals(n_rows: int) -> int:
    """A cubic spline's squared error falls as intervals⁻⁸, and has to fall faster than n^(−1/2)."""
    return round(4 * math.pow(n_rows, 1 / 8))


def summarize(values: Doubles) -> Doubles:
    """The columns themselves if they are few, else their leading principal components."""
    return values if values.shape[1] <= _MOST_SUMMARIES else _principal_components(values, _MOST_SUMMARIES)


def choose_regressors(
    z: Sequence[Column], scores: Doubles, n_rows: int, n_fourier: int | None, rng: np.random.Generator
) -> list[core.conditional.Regressors]:
    """Return the design for z's varying columns; `scores` summarise x and y.

    `n_rows` sets its size. It is less than their number where rows repeat each other's information.
    """
    if not z:
        return [linear_regressors(np.empty((len(scores), 0)))]
    require_width(min(len(z), len(scores)), f"a regression on {len(z):,} columns of z", "condition on fewer")
    values = side_by_side(*(column.values for column in z))
    coordinates = side_by_side(*(column.coordinate for column in z))
    if len(z) > max(1, n_rows // 2):
        warn(
            "z has more than half as many columns as there are rows (in a stratum, if any) or clusters, "
            "so only its leading principal components are adjusted for; a small p-value "
            "may come from the rest of z"
        )
        return [linear_regressors(_principal_components(coordinates, max(1, n_rows // 2)))]

    linear = linear_regressors(values)
    budget = _nonlinear_budget(n_rows, linear.width)
    curved = [column for column in z if column.n_levels > 2]
    intervals = spline_intervals(n_rows)
    if len(z) == 1:
        return [linear, *_additive(curved, scores, budget // 2 + 1, 3 * intervals)]
    # Three fifths of the budget may go to single columns, and a quarter to products of two.
    design = [linear, *_additive(curved, scores, budget * 3 // 5, intervals)]
    if budget < 1:
        return design

    def n_spare() -> int:
        return budget - sum(part.width for part in design[1:])

    pilot = interruptibly(
        lambda: fit_pilot(coordinates, scores, max(1, budget // 4), rng), pilot_cost(len(scores), len(z))
    )
    design.append(core.conditional.products(coordinates, pilot.pairs))
    # A skewed column has two natural scales, and an interaction may be simple on either.
    skewed = [(left, right) for left, right in pilot.pairs if z[left].is_skewed or z[right].is_skewed]
    if 0 < len(skewed) <= n_spare() // 3:
        design.append(core.conditional.products(values, skewed))
    spline_width = intervals + 3
    of_products = _clear_products(coordinates, pilot, intervals, n_spare())
    design += of_products
    n_directions = min(_MOST_DIRECTIONS, n_spare() // 2 // spline_width)
    design += [
        splines_of(coordinates @ direction, intervals) for direction in pilot.directions[:n_directions]
    ]
    if n_fourier is None:
        # The clear products take the place of features that would follow them less well.
        fewest = max(20 + 6 * intervals - sum(part.width for part in of_products), 20 + 3 * intervals)
        up_to_usual_width = _USUAL_WIDTH - sum(part.width for part in design)
        n_fourier = min(n_spare(), max(fewest, up_to_usual_width))
    if n_fourier > 1:
        basis = _joint_basis(pilot.metric, n_fourier, rng)
        design.append(core.conditional.fourier(coordinates, basis.native()))
    return design


def _clear_products(
    coordinates: Doubles, pilot: Pilot, intervals: int, n_spare: int
) -> list[core.conditional.Regressors]:
    """The significant products of three columns, and splines of the clearest, as an effect may level off."""
    design = []
    triples = pilot.triples[: min(_MOST_TRIPLES, max(0, n_spare // 4))]
    if triples:
        products = side_by_side(*(product_of(coordinates, each) for each in triples))
        design.append(core.conditional.columns(products))
    # Many significant triples are the trace of a curve along one direction, which has its own splines.
    lone_triples = triples[:1] if len(pilot.triples) <= _MOST_LONE_TRIPLES else []
    for term in [*lone_triples, *pilot.clearest_pairs[:2]]:
        if n_spare - sum(part.width for part in design) >= 3 * (intervals + 3):
            design.append(splines_of(product_of(coordinates, term), intervals))
    return design


def _nonlinear_budget(n_rows: int, n_linear: int) -> int:
    """Each regressor costs the power of one row. Small samples can spare the least, and need the most."""
    affordable = min(n_rows // 2, 100 + n_rows // 4)
    return min(affordable - n_linear, _MOST_NONLINEAR_REGRESSORS)


def _additive(
    columns: Sequence[Column], scores: Doubles, budget: int, intervals: int
) -> list[core.conditional.Regressors]:
    """Splines of each column. If the budget is short, the columns that show a bend are served first."""
    # Splines on k intervals add k + 1 degrees of freedom to a straight line.
    full_cost = intervals + 1
    favoured: list[Column] = []
    if len(columns) > 1 and len(columns) * full_cost > budget:
        ranked = sorted(columns, key=lambda column: -round(_bend(column, scores), 3))
        n_favoured = max(0, budget * 2 // 3 // full_cost)
        favoured, columns = ranked[:n_favoured], ranked[n_favoured:]
    design = [column.splines(intervals) for column in favoured]
    budget_per_column = (budget - len(favoured) * full_cost) // max(1, len(columns))
    fewer_intervals = min(intervals, budget_per_column - 1)
    if fewer_intervals > 0:
        design += [column.splines(fewer_intervals) for column in columns]
    return design


def _bend(column: Column, scores: Doubles) -> float:
    """How much of x and y the first cosines of a column's ranks explain. They are nearly orthogonal."""
    cosines = np.cos(np.outer(np.arange(1, 6) * np.pi, ndtr(column.scores)))
    return float(np.square(cosines @ scores).sum())


def _joint_basis(metric: Doubles, n_components: int, rng: np.random.Generator) -> FourierBasis:
    """Fourier features whose frequencies lie mostly along the directions that matter."""
    n_columns, n_frequencies = len(metric), (n_components + 1) // 2
    strengths, axes = eigh(metric)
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


def _principal_components(values: Doubles, count: int) -> Doubles:
    centred = values - values.mean(axis=0)

    def decompose() -> Doubles:
        if len(centred) < centred.shape[1]:
            return np.asarray(np.linalg.eigh(centred @ centred.T)[1][:, -count:])
        return np.asarray(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -count:])

    components = interruptibly(decompose, (1 + EIGEN_COST) * centred.size * min(centred.shape))
    scaled: Doubles = components / (components.std(axis=0) + 1e-9)
    return scaled
