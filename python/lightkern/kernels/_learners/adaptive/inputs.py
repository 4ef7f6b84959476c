"""A user's arguments to `fit` and `predict`, checked as scikit-learn expects."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import validate_data

from lightkern._arrays import Doubles, class_labels, regression_targets
from lightkern._frames import as_numpy_or_pandas, frame_columns
from lightkern.kernels._samples.columns import as_matrix
from lightkern.kernels._samples.table import Table


def read_table(estimator: Any, X: Any, *, reset: bool) -> Table:
    """Return `X` unconverted, and record or compare its width and its columns' names."""
    is_records = isinstance(X, list) and len(X) > 0 and isinstance(X[0], Mapping)
    is_frame = is_records or type(X) is dict or frame_columns(X) is not None
    if not is_frame:
        X = as_numpy_or_pandas(X)
        matrix = as_matrix("X", X)
        is_flat = matrix.shape[1] == 1 and np.asarray(X).ndim == 1
        X = check_array(
            matrix[:, 0] if is_flat else matrix, dtype=None, ensure_all_finite=False, input_name="X"
        )
    table = Table.of("X", X)
    if table.n_rows == 0:
        raise ValueError("X has no rows")
    validate_data(estimator, pd.DataFrame(columns=list(table.columns)), reset=reset, skip_check_array=True)
    # scikit-learn compares only names that are text.
    names = list(table.columns) if table.has_names else None
    if reset:
        estimator._column_names = names
    elif table.has_names and estimator._column_names not in (None, names):
        raise ValueError("X must have the columns that it had in fit, in the same order")
    return table


def read_targets(y: Any, n_rows: int, classes: NDArray[Any] | None) -> Doubles:
    """Return a regression's targets, or each row's place in `classes`."""
    if classes is not None:
        own_classes, labels = class_labels(y, n_rows)
        return np.asarray(np.searchsorted(classes, own_classes)[labels], np.float64)
    if y is not None and infer_dtype(np.asarray(as_numpy_or_pandas(y)).ravel()) == "string":
        raise ValueError("y holds text; for classes use FourierClassifier, or else convert it to numbers")
    targets = regression_targets(y, n_rows)
    if targets.ndim == 2 and targets.shape[1] > 1:
        raise ValueError(f"y has {targets.shape[1]} columns; for several targets use MultiOutputRegressor")
    return np.asarray(column_or_1d(targets, warn=True))
