"""The leading principal components of a variable's features, on which the nulls for dependent rows work."""

from __future__ import annotations

import numpy as np

from lightkern._arrays import Doubles
from lightkern.kernels._nulls.spectrum import leading_eigenvectors

_FEWEST_COMPONENTS, _MOST_COMPONENTS = 12, 64
# Wide variables keep fewer components beyond this many values, which is 100 MB.
_MOST_VALUES = 12_000_000
_WIDEST_FULL_DECOMPOSITION = 320
# What is left out moves the statistic by less than this share of its mean under the null.
_LEFT_OUT_SHARE = 3e-4


def leading_directions(scatter: Doubles, n_rows: int, n_columns: int = 1) -> Doubles:
    """Return as columns the directions that hold nearly all of the variance, or as many as are affordable.

    A variable of `n_columns` columns may always keep as many, since its rows take that much room already.
    """
    most = int(np.clip(max(_MOST_VALUES // n_rows, n_columns), _FEWEST_COMPONENTS, _MOST_COMPONENTS))
    span = np.eye(len(scatter))
    if len(scatter) > _WIDEST_FULL_DECOMPOSITION:
        span = leading_eigenvectors(scatter, 2 * most)
    variances, vectors = np.linalg.eigh(span.T @ scatter @ span)
    left_out = np.trace(scatter) - np.cumsum(variances[::-1])
    needed = 1 + np.count_nonzero(left_out > _LEFT_OUT_SHARE * np.trace(scatter))
    return np.ascontiguousarray(span @ vectors[:, ::-1][:, : min(needed, most)])
