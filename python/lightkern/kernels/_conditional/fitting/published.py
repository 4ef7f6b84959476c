"""The regression of Strobl, Zhang and Visweswaran (2019), on Fourier features of z alone."""

from __future__ import annotations

import numpy as np

from lightkern._native import core
from lightkern.kernels._conditional.features import PUBLISHED_BANDWIDTH_ROWS, published_basis, standardized
from lightkern.kernels._conditional.fitting.regression import Regression
from lightkern.kernels._conditional.fitting.residuals import Prepared
from lightkern.kernels._conditional.least_squares import linear_regressors, side_by_side
from lightkern.kernels._conditional.options import ConditionalOptions
from lightkern.kernels._conditional.rows.blocks import Block
from lightkern.kernels._conditional.rows.row_maps import WithinGroups
from lightkern.kernels._fourier.bandwidth import resolve_gamma, subsample

_Z_FEATURES = 100


def prepare_as_published(block: Block, n_held_rows: int, options: ConditionalOptions) -> Prepared | None:
    """Return x and y as they are, or None where one is constant."""
    x, y, z = (
        standardized(side_by_side(*(column.values for column in columns)))
        for columns in (block.x, block.y, block.z)
    )
    if not (x.any() and y.any()):
        return None
    rng = np.random.default_rng([options.seed, 1])
    gamma = resolve_gamma("median", subsample(z, rng, PUBLISHED_BANDWIDTH_ROWS), "gaussian", rng)
    basis = published_basis(z.shape[1], options.z_components or _Z_FEATURES, gamma, rng)
    levels = None if block.rows.strata is None else WithinGroups.less_means(block.rows.strata)
    regression = Regression(block.rows.count, n_held_rows, options, levels)
    regression.add([linear_regressors(z[:, :0]), core.conditional.fourier(z, basis.native())])
    return Prepared(block, x, side_by_side(y, z) if options.method == "rcit" else y, regression)
