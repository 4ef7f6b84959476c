"""RCoT and RCIT on prepared columns: remove z, look at what is left in one or more ways, and report."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lightkern._arrays import Doubles
from lightkern._warnings import warn
from lightkern.kernels._conditional.blas import one_blas_thread
from lightkern.kernels._conditional.columns import Column
from lightkern.kernels._conditional.doubts import has_few_stretches, is_order_harmful
from lightkern.kernels._conditional.features import map_to_features
from lightkern.kernels._conditional.fitting.published import prepare_as_published
from lightkern.kernels._conditional.fitting.residuals import Prepared, remove_z
from lightkern.kernels._conditional.least_squares import side_by_side
from lightkern.kernels._conditional.options import ConditionalOptions
from lightkern.kernels._conditional.products import Pairing, ProductSum, product_sum
from lightkern.kernels._conditional.rows.blocks import Block
from lightkern.kernels._conditional.rows.row_maps import RowMap
from lightkern.kernels._nulls.dependent.long_run import FEW_STRETCHES
from lightkern.kernels._nulls.dependent.row_order import ORDER_MATTERS
from lightkern.kernels._nulls.method import cauchy_combination
from lightkern.kernels._nulls.result import KernelTestResult
from lightkern.kernels._samples.arrangement import Arrangement

# A search drops an edge at the first test that misses it, and residuals hide a link whose sign changes
# with z. So the crossed test gets a second look, at a tenth of the level, unless the first leaves no doubt.
_NO_DOUBT = 1e-4
_SECOND_LOOK_SHARE = 0.1
# Factors on the median rule's gamma, each with its share of the level.
_LADDER = {1.0: 0.5, 1 / 9: 0.2, 6.0: 0.15, 36.0: 0.15}
_WITH_WIDER = {1.0: 0.3, 1 / 36: 0.7}
# Whitened rows show best a link from row to row. The rows as they are show one that acts through
# earlier steps, which whitening removes, or through the clusters' levels, which it shrinks.
_WHITENED_SHARE_IF_SERIAL = 0.85

_RowView = list[RowMap | None]  # how each block's rows are mapped, if at all


@dataclass(frozen=True)
class _Residuals:
    """What the regression on z leaves of the features, in each block."""

    blocks: list[Doubles]
    pairing: Pairing
    gamma: tuple[float, float]


def run_test(blocks: Sequence[Block], rows: Arrangement, options: ConditionalOptions) -> KernelTestResult:
    """Test what z leaves of x and y."""
    # As a decorator, it would stand between a warning and the user's line.
    with one_blas_thread():
        return _run_test(blocks, rows, options)


def _run_test(blocks: Sequence[Block], rows: Arrangement, options: ConditionalOptions) -> KernelTestResult:
    prepared = [ready for block in blocks if (ready := _prepare(block, rows.n_rows, options))]
    if not prepared:
        warn(
            "x or y is constant or a function of z (within each stratum, if any), so no variation is left to "
            "test; the p-value is 1"
        )
        return _empty_result(rows, options)

    result, doubt = _look(prepared, rows, options, crossed=False)
    if doubt:
        warn(doubt)
    if options.second_look and result.pvalue > _NO_DOUBT and result.statistic > 0:
        second, _ = _look(prepared, rows, options, crossed=True)
        if second.pvalue / _SECOND_LOOK_SHARE < result.pvalue:
            return replace(second, pvalue=second.pvalue / _SECOND_LOOK_SHARE)
    return result


def _prepare(block: Block, n_held_rows: int, options: ConditionalOptions) -> Prepared | None:
    if options.published:
        return prepare_as_published(block, n_held_rows, options)
    ready = remove_z(block, n_held_rows, options)
    if ready is None or options.method == "rcot":
        return ready
    # However many columns z has, together they weigh as much as one of y's.
    return replace(ready, y=side_by_side(ready.y, _coordinates(block.z) / math.sqrt(len(block.z))))


def _look(
    prepared: Sequence[Prepared], rows: Arrangement, options: ConditionalOptions, *, crossed: bool
) -> tuple[KernelTestResult, str | None]:
    """Join the tests at each bandwidth, on plain and on whitened rows. Also return any warning."""
    results: list[KernelTestResult] = []
    shares, doubt = [], None
    for factor, share in _bandwidths(prepared, rows, options).items():
        residuals = _feature_residuals(prepared, options, factor, crossed)
        if not (results or crossed):
            doubt = _doubt(prepared, residuals, rows, options)
        for view, row_share in _row_views(prepared, options):
            products = _sum_products(prepared, residuals, rows, options, view)
            results.append(_result(products, residuals, rows, options))
            shares.append(share * row_share)
    if len(results) == 1:
        return results[0], doubt
    pvalues = np.array([each.pvalue for each in results])
    # The best of several is biased upwards, so the effect sizes are always those of the first.
    first, clearest = results[0], results[int(pvalues.argmin())]
    reported = clearest if options.gamma == "auto" else first
    joined = replace(
        reported,
        pvalue=cauchy_combination(pvalues, shares),
        unbiased=first.unbiased,
        unbiased_normalized=first.unbiased_normalized,
    )
    return joined, doubt


def _row_views(prepared: Sequence[Prepared], options: ConditionalOptions) -> list[tuple[_RowView, float]]:
    """Return the rows as they are, and each whitening that some block has, with their shares of the level."""
    plain: _RowView = [None] * len(prepared)
    of_fits = [ready.regression.whitening for ready in prepared]
    stronger = [ready.stronger_whitening for ready in prepared]
    if options.serial and any(of_fits):
        return [(plain, 1 - _WHITENED_SHARE_IF_SERIAL), (of_fits, _WHITENED_SHARE_IF_SERIAL)]
    views = [plain, *(view for view in (of_fits, stronger) if any(view))]
    return [(view, 1 / len(views)) for view in views]


def _bandwidths(
    prepared: Sequence[Prepared], rows: Arrangement, options: ConditionalOptions
) -> dict[float, float]:
    """Dependent rows and small strata hold little evidence, and a wide kernel needs less to see a trend."""
    if options.gamma == "auto":
        return _LADDER
    is_pooled = any(ready.block.rows.strata is not None for ready in prepared)
    is_scarce = options.serial or rows.clusters is not None or is_pooled
    return _WITH_WIDER if is_scarce and options.gamma == "median" and not options.published else {1.0: 1.0}


def _feature_residuals(
    prepared: Sequence[Prepared], options: ConditionalOptions, gamma_factor: float, crossed: bool
) -> _Residuals:
    """`crossed` pairs x's own values with y's residuals, and the other way round.

    That sees y = g(x) + noise where g's slope changes sign along z. One factor is still a residual, so
    little misfit is shared.
    """
    left, right = [[ready.x for ready in prepared]], [[ready.y for ready in prepared]]
    if crossed:
        left.append([_coordinates(ready.block.x) for ready in prepared])
        right.insert(0, [_coordinates(ready.block.y) for ready in prepared])
    x, y = ([map_to_features(inputs, options, gamma_factor) for inputs in side] for side in (left, right))
    blocks = []
    for ready, *features in zip(prepared, *(each.blocks for each in x + y), strict=True):
        residuals = side_by_side(*features)
        residuals -= ready.regression.fit(residuals)
        blocks.append(residuals)
    pairing = Pairing([(first.width, second.width) for first, second in zip(x, y, strict=True)])
    return _Residuals(blocks, pairing, (x[0].gamma, y[-1].gamma))


def _sum_products(
    prepared: Sequence[Prepared],
    residuals: _Residuals,
    rows: Arrangement,
    options: ConditionalOptions,
    view: _RowView,
) -> ProductSum:
    products = product_sum(residuals.pairing, rows, options)
    for ready, values, row_map in zip(prepared, residuals.blocks, view, strict=True):
        if row_map is not None:
            values = row_map.of_values(values, options.n_threads)
        elif ready.regression.whitening is not None:
            # A fit on whitened rows centres those, and not the rows as they are.
            values = values - values.mean(axis=0)
        products.add(ready, values)
    return products


def _doubt(
    prepared: Sequence[Prepared], residuals: _Residuals, rows: Arrangement, options: ConditionalOptions
) -> str | None:
    n_left = residuals.pairing.n_left
    if options.serial:
        return FEW_STRETCHES if has_few_stretches(prepared, residuals.blocks, n_left, rows) else None
    checks_order = options.serial is None and rows.clusters is None
    return ORDER_MATTERS if checks_order and is_order_harmful(prepared, residuals.blocks, n_left) else None


def _result(
    products: ProductSum, residuals: _Residuals, rows: Arrangement, options: ConditionalOptions
) -> KernelTestResult:
    value, norm, null, n_pairs = products.value, products.norm, products.null(), rows.n_rows**2
    excess = 0.0 if null is None else value - null.mean
    return replace(
        _empty_result(rows, options),
        statistic=value / n_pairs,
        pvalue=1.0 if null is None else null.tail(value),
        null=products.null_name,
        gamma=residuals.gamma,
        n_components=(residuals.pairing.widths[0][0], residuals.pairing.widths[-1][1]),
        unbiased=excess / n_pairs,
        unbiased_normalized=excess / norm if norm > 0 else 0.0,
        _null=None if null is None else null.scaled(1 / n_pairs),
    )


def _empty_result(rows: Arrangement, options: ConditionalOptions) -> KernelTestResult:
    return KernelTestResult(
        0.0,
        1.0,
        n_samples=rows.n_rows,
        method=options.method,
        null="asymptotic",
        kernel="gaussian",
        gamma=None,
        n_components=None,
        unbiased=0.0,
        unbiased_normalized=0.0,
    )


def _coordinates(columns: Sequence[Column]) -> Doubles:
    return side_by_side(*(column.coordinate for column in columns))
