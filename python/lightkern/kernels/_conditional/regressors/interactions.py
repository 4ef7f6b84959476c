"""Products of two or three columns of z that x or y clearly follows.

Among many columns there are too many such products to give each a regressor, and Fourier features
follow them poorly. So all are screened, and the few that stand out join the design.
"""

from __future__ import annotations

import itertools

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core

Term = tuple[int, ...]  # the columns that are multiplied

# Noise passes this once in 150,000 terms, and 30 columns have 5,000.
_SIGNIFICANT_T = 4.5
_MOST_COLUMNS = 30


def significant_triples(coordinates: Doubles, residuals: Doubles) -> list[Term]:
    """Return the products of three columns that follow a column of `residuals`, the clearest first."""
    n_rows, n_columns = coordinates.shape
    if n_columns > _MOST_COLUMNS:
        return []
    pairs = list(itertools.combinations_with_replacement(range(n_columns), 2))
    pair_products = core.conditional.values([core.conditional.products(coordinates, pairs)], 1)
    lengths = np.sqrt(np.square(pair_products).T @ np.square(coordinates)) + 1e-12
    t_values = np.zeros_like(lengths)  # for each pair and each third column
    for residual in residuals.T:
        noise = np.sqrt(residual @ residual / n_rows) + 1e-12
        sums = pair_products.T @ (coordinates * residual[:, None])
        t_values = np.maximum(t_values, np.abs(sums) / (noise * lengths))
    evidence: dict[Term, float] = {
        (*pairs[pair], third): round(t_values[pair, third], 6)
        for pair, third in np.argwhere(t_values > _SIGNIFICANT_T).tolist()
        # Each product counts once, and a cube is among its column's splines.
        if third >= pairs[pair][1] and third != pairs[pair][0]
    }
    return sorted(evidence, key=lambda term: -evidence[term])


def clearest_pairs(pairs: list[tuple[int, int]], t_values: Doubles) -> list[Term]:
    """Return each target's clearest pair, if it is significant. `t_values` has a row for each pair."""
    best = {int(column.argmax()) for column in t_values.T if column.max() > _SIGNIFICANT_T}
    return [pairs[index] for index in sorted(best)]


def product_of(coordinates: Doubles, term: Term) -> Doubles:
    return np.asarray(coordinates[:, list(term)].prod(axis=1))
