"""The first regression, which replaces x and y by what z leaves of them.

X ⟂ Y | Z holds exactly when X − g(Z) ⟂ Y − h(Z) | Z. So the hypothesis is unchanged, and far less is
left for the second regression to fit.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._conditional.columns import Column, splines_of
from lightkern.kernels._conditional.fitting.determinism import is_determined
from lightkern.kernels._conditional.fitting.regression import Regression
from lightkern.kernels._conditional.least_squares import side_by_side
from lightkern.kernels._conditional.options import ConditionalOptions
from lightkern.kernels._conditional.regressors.design import choose_regressors, spline_intervals, summarize
from lightkern.kernels._conditional.rows.blocks import Block, Rows
from lightkern.kernels._conditional.rows.own_terms import add_own_curves
from lightkern.kernels._conditional.rows.row_maps import RowMap, WithinGroups
from lightkern.kernels._conditional.rows.whitening import choose_whitening, stronger_whitening
from lightkern.kernels._samples.strata import Strata

_FEWEST_ROWS_FOR_LINKS = 200
_NORMAL_MEAN_DEVIATION = 0.8
_MOST_WHITENING_ROUNDS = 4
_SETTLED_CHANGE = 0.3  # in a whitening's strength
# A column of z that varies this little within clusters describes the cluster, and not the row.
_CLUSTER_LEVEL_SHARE = 0.1


@dataclass(frozen=True)
class Prepared:
    """A block's inputs to the feature maps, and the regression that their features go through."""

    block: Block
    x: Doubles
    y: Doubles
    regression: Regression
    stronger_whitening: RowMap | None = None  # than the regression's own, for one more view of the rows


class _Fit:
    """Each column's fit, on its values or on its normal scores, whichever leaves less."""

    def __init__(self, regression: Regression, both_forms: Doubles) -> None:
        self.regression = regression
        fitted = regression.fit(both_forms)
        self.scale = regression.residual_scale()
        if regression.whitening is not None:
            # The leverages are those of whitened rows. Row by row, they would only roughen a smooth residual.
            self.scale = np.full_like(self.scale, self.scale.mean())
        residuals = both_forms - fitted
        errors = np.array([np.abs(residual / self.scale).mean() for residual in residuals.T])
        # Additive noise suits the values. Skew and outliers suit the normal scores.
        n_columns = len(errors) // 2
        forms = np.arange(n_columns) + n_columns * (errors[n_columns:] < errors[:n_columns])
        self.targets, self.fitted = both_forms[:, forms], fitted[:, forms]
        self.residuals, self.errors = residuals[:, forms], errors[forms]


def remove_z(block: Block, n_held_rows: int, options: ConditionalOptions) -> Prepared | None:
    """Return the scaled residuals, or None where x or y is a function of z."""
    rows, columns, n_x = block.rows, [*block.x, *block.y], len(block.x)
    z = [column for column in block.z if _varies(column, rows.strata)]
    fit = _fit(block, z, n_held_rows, options)

    inputs, levels = np.zeros((2, rows.count, len(columns)))
    targets = fit.regression.within_strata(fit.targets)
    distant = _distant_rows(rows, fit.regression)
    for index, column in enumerate(columns):
        residual = fit.residuals[:, index]
        if not _varies(column, rows.strata) or is_determined(
            targets[:, index], residual, z, distant, options.seed
        ):
            continue
        levels[:, index] = fit.fitted[:, index]
        # Where many rows share a value, their residual is no noise but a copy of the fit, and so of z.
        unit = fit.scale * fit.errors[index] / _NORMAL_MEAN_DEVIATION
        inputs[:, index] = column.coordinate if column.has_atoms else residual / unit
    if not (inputs[:, :n_x].any() and inputs[:, n_x:].any()):
        return None

    # The shape of the noise often follows its level, as with counts, odds and post-nonlinear models.
    # A level that one column sets is in that column's splines already.
    has_several_causes = len(z) + (rows.strata is not None) > 1
    n_distinct = len(rows.cells) if _cluster_level(z, rows) else rows.count
    if has_several_causes and n_distinct >= _FEWEST_ROWS_FOR_LINKS:
        indexes = side_by_side(summarize(levels[:, :n_x]), summarize(levels[:, n_x:]))
        fit.regression.add([splines_of(index, spline_intervals(n_distinct) // 2) for index in indexes.T])
    stronger = stronger_whitening(fit.residuals[:, :n_x], fit.residuals[:, n_x:], rows)
    return Prepared(block, inputs[:, :n_x], inputs[:, n_x:], fit.regression, stronger)


def _fit(block: Block, z: Sequence[Column], n_held_rows: int, options: ConditionalOptions) -> _Fit:
    """Fit by ordinary least squares, and again as the residuals show how the rows belong together."""
    rows, columns, n_x = block.rows, [*block.x, *block.y], len(block.x)
    scores = side_by_side(*(column.scores for column in columns))
    both_forms = side_by_side(*(column.values for column in columns), scores)
    levels = None if rows.strata is None else WithinGroups.less_means(rows.strata)
    regression = Regression(rows.count, n_held_rows, options, levels)
    if levels is not None:
        scores = _unit_columns(levels.of_values(scores))
    design = _design(z, side_by_side(summarize(scores[:, :n_x]), summarize(scores[:, n_x:])), rows, options)
    regression.add(design)
    fit = _Fit(regression, both_forms)

    if levels is not None:
        terms = add_own_curves(levels, z, fit.residuals, serial=rows.times is not None)
        if terms is not levels:
            regression = Regression(rows.count, n_held_rows, options, terms)
            regression.add(design)
            fit = _Fit(regression, both_forms)

    # Cochrane and Orcutt's rounds: a fit that has taken up less of the noise shows more of its dependence.
    strength = 0.0
    for _ in range(_MOST_WHITENING_ROUNDS):
        whitening = choose_whitening(fit.residuals[:, :n_x], fit.residuals[:, n_x:], rows)
        if whitening is None or (strength and abs(whitening.strength - strength) < _SETTLED_CHANGE):
            break
        strength = whitening.strength
        fit = _Fit(regression.with_whitening(whitening.map), both_forms)
    return fit


def _design(
    z: Sequence[Column], summaries: Doubles, rows: Rows, options: ConditionalOptions
) -> list[core.conditional.Regressors]:
    """Columns that describe whole clusters get only as many regressors as the clusters can spare."""
    rng = np.random.default_rng(options.seed)
    n_free_rows = rows.count - (0 if rows.strata is None else len(rows.strata))
    of_clusters = _cluster_level(z, rows)
    if not of_clusters:
        return choose_regressors(z, summaries, n_free_rows, options.z_components, rng)
    of_rows = [column for column in z if column not in of_clusters]
    n_affordable = max(len(rows.cells) // 2, min(2 * len(of_clusters), len(rows.cells)))
    design = choose_regressors(of_clusters, summaries, n_affordable, options.z_components, rng)
    if of_rows:
        design += choose_regressors(of_rows, summaries, n_free_rows, options.z_components, rng)
        mixed = [(left, right) for left in range(len(of_rows)) for right in range(len(of_rows), len(z))]
        coordinates = side_by_side(*(column.coordinate for column in (*of_rows, *of_clusters)))
        design.append(core.conditional.products(coordinates, mixed[: min(n_free_rows // 8, 100)]))
    return design


def _cluster_level(z: Sequence[Column], rows: Rows) -> list[Column]:
    if rows.clusters is None or not z or len(rows.cells) == rows.count:
        return []
    within = WithinGroups.less_means(rows.cells).of_values(side_by_side(*(column.scores for column in z)))
    variances = np.square(within).sum(axis=0) / (rows.count - len(rows.cells))
    return [column for column, variance in zip(z, variances, strict=True) if variance < _CLUSTER_LEVEL_SHARE]


def _varies(column: Column, strata: Strata | None) -> bool:
    if strata is None:
        return column.n_levels > 1
    firsts = np.repeat(column.values[strata.starts[:-1]], strata.sizes)
    return bool((column.values != firsts).any())


def _distant_rows(rows: Rows, regression: Regression) -> NDArray[np.int64] | None:
    """Rows whose noise is nearly independent, or None if that holds for all."""
    if rows.clusters is not None:
        return rows.cells.starts[:-1]
    if rows.times is not None and regression.whitening is not None:
        return np.arange(0, rows.count, max(1, rows.count // 100))
    return None


def _unit_columns(values: Doubles) -> Doubles:
    return np.asarray(values / (values.std(axis=0) + 1e-12))
