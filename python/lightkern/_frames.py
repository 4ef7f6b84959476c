"""The one way in for other libraries' data: frames become pandas objects, and tensors NumPy arrays.

So a polars or Arrow table gets exactly the answers of its pandas twin, and no other module knows of them.
"""

from __future__ import annotations

import sys
from collections.abc import Hashable
from typing import Any

import numpy as np


def is_pandas(data: object, *kinds: str) -> bool:
    """Test for pandas types without importing pandas for those who do not use it."""
    return _is_instance(data, "pandas", *kinds)


def as_utc_times(column: Any) -> Any:
    """A pandas column of dates or times, of any year, as times in UTC."""
    import pandas as pd

    try:
        return pd.to_datetime(column, utc=True)
    except pd.errors.OutOfBoundsDatetime:
        # pandas 2 turns Python's dates into nanoseconds, which reach only from 1677 to 2262.
        microseconds = column.to_numpy(dtype=object, na_value=None).astype("datetime64[us]")
        return pd.Series(microseconds, column.index).dt.tz_localize("UTC")


def as_numpy_or_pandas(data: Any) -> Any:
    """Convert a tensor, a frame or a column. Anything else comes back as it is."""
    if not _is_instance(data, "torch", "Tensor"):
        return as_pandas(data)
    if data.is_floating_point() and data.element_size() < 4:
        data = data.float()  # NumPy has no bfloat16
    return data.to_dense().numpy(force=True)


def as_pandas(data: Any) -> Any:
    """Convert any frame or column that narwhals reads. Anything else comes back as it is."""
    if data is None or isinstance(data, np.ndarray | list | tuple):
        return data
    if is_pandas(data, "DataFrame", "Series"):
        return _without_arrow_columns(data)
    import narwhals.stable.v2 as nw

    # narwhals knows only Arrow's chunked containers.
    if _is_instance(data, "pyarrow", "Array"):
        data = sys.modules["pyarrow"].chunked_array([data])
    elif _is_instance(data, "pyarrow", "RecordBatch"):
        data = sys.modules["pyarrow"].table(data)
    wrapped = nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
    if not isinstance(wrapped, nw.DataFrame | nw.Series):
        return data
    import pandas as pd

    if isinstance(wrapped, nw.Series):
        return pd.Series(_values(wrapped), name=wrapped.name or None, copy=False)
    return pd.DataFrame({column.name: _values(column) for column in wrapped.iter_columns()}, copy=False)


def frame_columns(data: Any) -> list[tuple[Hashable, Any]] | None:
    """Return a frame's names and columns, for `as_pandas` to convert one by one; None for other data."""
    if is_pandas(data, "DataFrame"):
        return list(data.items())
    if isinstance(data, np.ndarray | list | tuple):
        return None
    import narwhals.stable.v2 as nw

    wrapped = nw.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(wrapped, nw.DataFrame):
        return None
    return [(column.name, column.to_native()) for column in wrapped.iter_columns()]


def _values(column: Any) -> Any:
    """Return a narwhals column as pandas would hold it. polars' own `to_pandas` would need pyarrow."""
    import narwhals.stable.v2 as nw
    import pandas as pd

    if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == nw.Boolean:
        return column.to_numpy()
    cells = np.fromiter(column.to_list(), object, len(column))
    return pd.Categorical(cells) if column.dtype in (nw.Categorical, nw.Enum) else cells


def _without_arrow_columns(data: Any) -> Any:
    """Read pandas' Arrow-backed columns as Arrow's own: pandas cannot hash some, such as string_view."""
    import pandas as pd

    if data.ndim == 1:
        if not isinstance(data.dtype, pd.ArrowDtype):
            return data
        return as_pandas(data.array.__arrow_array__()).set_axis(data.index).rename(data.name)
    if not any(isinstance(dtype, pd.ArrowDtype) for dtype in data.dtypes):
        return data
    columns = [_without_arrow_columns(column) for _, column in data.items()]
    return pd.concat(columns, axis=1).set_axis(data.columns, axis=1)


def _is_instance(data: object, module_name: str, *kinds: str) -> bool:
    """An object of a module that was never imported cannot exist."""
    module = sys.modules.get(module_name)
    return module is not None and isinstance(data, tuple(getattr(module, kind) for kind in kinds))
