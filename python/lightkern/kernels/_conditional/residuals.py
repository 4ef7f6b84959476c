"""The first regression, which replaces x and y by what z leaves of them.

X ⟂ Y | Z holds exactly when X − g(Z) ⟂ Y − h(Z) | Z. So the hypothesis is unchanged, and far less is
left for the second regression to fit.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lightkern._arrays import FloatArray
from lightkern.kernels._conditional.columns import Column, splines_of
from lightkern.kernels._conditional.design import choose_regressors, spline_intervals, summarize
from lightkern.kernels._conditional.determinism import is_determined
from lightkern.kernels._conditional.least_squares import LeastSquares, side_by_side

_FEWEST_ROWS_FOR_LINKS = 200
_NORMAL_MEAN_DEVIATION = 0.8


@dataclass(frozen=True)
class Stratum:
    """The columns of x, y and z in rows that are fitted together."""

    x: Sequence[Column]
    y: Sequence[Column]
    z: Sequence[Column]


@dataclass(frozen=True)
class Prepared:
    """A stratum's inputs to the feature maps, and the regression that their features go through."""

    x: FloatArray
    y: FloatArray
    regression: LeastSquares


def remove_z(stratum: Stratum, regression: LeastSquares, n_fourier: int | None, seed: int) -> Prepared | None:
    """Fit the empty `regression`. Return the scaled residuals, or None where x or y is a function of z."""
    rng = np.random.default_rng(seed)
    z = [column for column in stratum.z if column.n_levels > 1]
    columns, n_x = [*stratum.x, *stratum.y], len(stratum.x)
    scores = side_by_side(*(column.scores for column in columns))
    targets = side_by_side(*(column.values for column in columns), scores)
    n_rows = len(targets)
    summaries = side_by_side(summarize(scores[:, :n_x]), summarize(scores[:, n_x:]))
    regression.add(choose_regressors(z, summaries, n_fourier, rng))
    fitted = regression.fit(targets)
    scale = regression.residual_scale()

    inputs = np.zeros((n_rows, len(columns)))
    levels = np.zeros_like(inputs)
    for index, column in enumerate(columns):
        # Additive noise suits the values. Skew and outliers suit the normal scores.
        forms = (index, index + len(columns))
        residuals = [targets[:, form] - fitted[:, form] for form in forms]
        errors = [np.abs(residual / scale).mean() for residual in residuals]
        best = int(errors[1] < errors[0])
        if column.n_levels == 1 or is_determined(targets[:, forms[best]], residuals[best], z, seed):
            continue
        levels[:, index] = fitted[:, forms[best]]
        # Where many rows share a value, their residual is no noise but a copy of the fit, and so of z.
        inputs[:, index] = (
            column.coordinate
            if column.has_atoms
            else residuals[best] / (scale * errors[best] / _NORMAL_MEAN_DEVIATION)
        )
    if not (inputs[:, :n_x].any() and inputs[:, n_x:].any()):
        return None

    # The shape of the noise often follows its level, as with counts, odds and post-nonlinear models.
    if len(z) > 1 and n_rows >= _FEWEST_ROWS_FOR_LINKS:
        indexes = side_by_side(summarize(levels[:, :n_x]), summarize(levels[:, n_x:]))
        regression.add([splines_of(index, spline_intervals(n_rows) // 2) for index in indexes.T])
    return Prepared(inputs[:, :n_x], inputs[:, n_x:], regression)
