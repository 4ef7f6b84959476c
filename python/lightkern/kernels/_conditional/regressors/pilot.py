"""A rough quadratic fit, which finds the directions of z along which x and y change."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._conditional.least_squares import LeastSquares, side_by_side, stored_if_small
from lightkern.kernels._conditional.regressors.interactions import Term, clearest_pairs, significant_triples
from lightkern.kernels._conditional.regressors.pursuit import pursue_index

_MOST_ROWS = 5000
_FEWEST_COLUMNS_FOR_PURSUIT = 4
_SIGNIFICANT_T = 3.0
_SAME_DIRECTION = 0.995


@dataclass(frozen=True)
class Pilot:
    """What the fit found."""

    pairs: list[tuple[int, int]]  # the columns whose products deserve a regressor
    clearest_pairs: list[Term]  # those whose products deserve splines
    triples: list[Term]  # the products of three columns that are significant, the clearest first
    directions: list[Doubles]  # unit vectors, none along an axis, the most useful first
    metric: Doubles  # the mean outer product of the gradients; zero if nothing was found


def pilot_cost(n_rows: int, n_columns: int) -> int:
    """Return about how many multiply-adds `fit_pilot` takes."""
    return 30 * (min(n_rows, _MOST_ROWS) + n_columns) * n_columns**2


def fit_pilot(coordinates: Doubles, scores: Doubles, max_pairs: int, rng: np.random.Generator) -> Pilot:
    """Fit the level and the size of each column of `scores` as quadratics in `coordinates`."""
    if len(scores) > _MOST_ROWS:
        rows = rng.choice(len(scores), _MOST_ROWS, replace=False)
        coordinates, scores = coordinates[rows], scores[rows]
    n_columns, n_scores = coordinates.shape[1], scores.shape[1]
    targets = side_by_side(scores, np.abs(scores))
    targets -= targets.mean(axis=0)
    pairs = _choose_pairs(coordinates, targets, max_pairs)
    quadratic = pairs + [(column, column) for column in sorted(set(itertools.chain(*pairs)))]
    coefficients, t_values, residuals = _fit_quadratics(coordinates, targets, quadratic)
    significant = t_values > _SIGNIFICANT_T
    pair_t_values = t_values[n_columns + 1 :][: len(pairs), :n_scores]

    def hessian(weights: Doubles) -> Doubles:
        half = np.zeros((n_columns, n_columns))
        half[[left for left, _ in quadratic], [right for _, right in quadratic]] = weights[n_columns + 1 :]
        return half + half.T

    # With f(z) = bᵀz + zᵀHz/2 and white z, the gradients' mean outer product is bbᵀ + H².
    slopes = (coefficients * significant)[:n_columns]
    hessians = [hessian(weights) for weights in (coefficients * significant).T]
    curvature = np.sum([each @ each for each in hessians], axis=0)
    strengths, axes = np.linalg.eigh(curvature)
    most_curved = (axes * np.sqrt(strengths.clip(0))).T[-2:]
    candidates = [*slopes.T[:n_scores], *most_curved]
    metric = slopes @ slopes.T + curvature
    if n_columns >= _FEWEST_COLUMNS_FOR_PURSUIT:
        for target, weights in zip(targets.T[:n_scores], coefficients.T, strict=False):
            bends, bend_axes = np.linalg.eigh(hessian(weights))
            gradient = pursue_index(
                coordinates, target, [weights[:n_columns], bend_axes[:, np.abs(bends).argmax()]]
            )
            candidates.append(gradient)
            metric += np.outer(gradient, gradient)
    return Pilot(
        pairs,
        clearest_pairs(pairs, pair_t_values),
        significant_triples(coordinates, residuals[:, :n_scores]),
        _distinct_directions(np.column_stack(candidates)),
        metric,
    )


def _fit_quadratics(
    coordinates: Doubles, targets: Doubles, quadratic: list[tuple[int, int]]
) -> tuple[Doubles, Doubles, Doubles]:
    """Return the coefficients in units of each target's noise, their absolute t values, and the residuals.

    The slopes come first, then the intercept, then the products that `quadratic` names.
    """
    n_rows, n_columns = coordinates.shape
    ones = n_columns  # the position of a column of ones
    terms = [(column, ones) for column in range(n_columns + 1)] + quadratic
    regression = LeastSquares(n_rows, ridge=1e-6, n_threads=1)
    design = core.conditional.products(side_by_side(coordinates, np.ones(n_rows)), terms)
    regression.add(stored_if_small([design], n_rows * len(terms), n_threads=1))
    coefficients = regression.solve(targets)
    no_leverages = np.empty((len(terms), 0))
    fitted = core.conditional.fitted_values(regression.design, coefficients, no_leverages, 1)[:, :-1]
    residuals = targets - fitted
    noise = np.sqrt(np.square(residuals).sum(axis=0) / max(n_rows - len(terms), 1)) + 1e-6
    coefficients /= noise
    standard_errors = np.linalg.norm(regression.whitener, axis=1)[:, None]
    return coefficients, np.abs(coefficients) / standard_errors, residuals


def _choose_pairs(coordinates: Doubles, targets: Doubles, max_pairs: int) -> list[tuple[int, int]]:
    """All pairs of columns or, if those are too many, the ones whose products follow the targets best."""
    left, right = np.triu_indices(coordinates.shape[1], 1)
    if len(left) > max_pairs:
        squares = np.square(coordinates)
        evidence = sum(
            np.square((coordinates.T * target) @ coordinates) / ((squares.T * target**2) @ squares + 1e-12)
            for target in targets.T
        )
        best = np.argsort(-np.asarray(evidence)[left, right].round(6), kind="stable")[:max_pairs]
        left, right = left[best], right[best]
    return list(zip(left.tolist(), right.tolist(), strict=True))


def _distinct_directions(candidates: Doubles) -> list[Doubles]:
    lengths = np.linalg.norm(candidates, axis=0)
    directions: list[Doubles] = []
    for index in np.argsort(-lengths):
        if lengths[index] < 0.1:
            break
        direction = candidates[:, index] / lengths[index]
        closest = max([np.abs(direction).max(), *(abs(direction @ other) for other in directions)])
        if closest < _SAME_DIRECTION:
            directions.append(direction)
    return directions
