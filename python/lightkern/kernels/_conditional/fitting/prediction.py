"""How well z predicts a variable, for searches that choose among sets of causes."""

from __future__ import annotations

import math

import numpy as np

from lightkern._arrays import Doubles
from lightkern.kernels._conditional.blas import one_blas_thread
from lightkern.kernels._conditional.columns import columns_of
from lightkern.kernels._conditional.fitting.regression import Regression
from lightkern.kernels._conditional.least_squares import side_by_side
from lightkern.kernels._conditional.options import ConditionalOptions
from lightkern.kernels._conditional.regressors.design import choose_regressors, summarize

# A design sized for a test overfits, which would hide a weak cause among its errors.
_SHARE_OF_ROWS = 0.1


@one_blas_thread()
def prediction_score(target: Doubles, z: Doubles, options: ConditionalOptions) -> float:
    """Return Schwarz's criterion on the leave-one-out errors, with one parameter for each column of z."""
    n_rows = len(target)
    targets, causes = (
        columns_of(np.ascontiguousarray(each, float), options.n_threads) for each in (target, z)
    )
    scores = side_by_side(*(column.scores for column in targets))
    columns = [column for column in causes if column.n_levels > 1]
    n_sizing_rows = max(round(_SHARE_OF_ROWS * n_rows), 4 * (len(columns) + 1))
    rng = np.random.default_rng(options.seed)
    regression = Regression(n_rows, n_rows, options)
    regression.add(choose_regressors(columns, summarize(scores), n_sizing_rows, 0, rng))
    residuals = scores - regression.fit(scores)
    left_out = residuals / np.square(regression.residual_scale())[:, None]
    # The mean absolute error, as a row of high leverage would rule a mean square.
    return 2 * n_rows * math.log(np.abs(left_out).mean() + 1e-300) + math.log(n_rows) * len(columns)
