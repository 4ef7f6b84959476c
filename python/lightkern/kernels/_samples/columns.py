"""Reading arrays, lists and frames as columns of numbers and columns of labels."""

from __future__ import annotations

import warnings
from collections.abc import Hashable
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import converting
from lightkern._frames import as_numpy_or_pandas, as_utc_times, is_pandas
from lightkern._resources import require_memory
from lightkern.kernels._samples.sample import Sample

MAX_LEVELS = 4096
# Text with this many labels, and nearly as many labels as rows, is probably an identifier.
_FEWEST_LABELS_TO_DOUBT = 20
_DOUBTFUL_SHARE_OF_DISTINCT = 0.9

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
_TIMES = ("datetime64", "datetime", "date")
_DURATIONS = ("timedelta64", "timedelta")


def read_sample(name: str, data: Any) -> Sample:
    """Read one argument. Missing values are kept, as NaN or as the code -1."""
    if isinstance(data, Sample):
        return replace(data, name=name)
    data = as_numpy_or_pandas(data)
    if is_pandas(data, "DataFrame"):
        with converting(name):
            return _read_frame(name, data, tuple(data.columns))
    if not is_pandas(data, "Series", "Index", "Categorical"):
        data = as_matrix(name, data)
        if data.dtype.kind in "biuf":
            return _numeric_sample(name, data, None)
    import pandas as pd

    with converting(name):
        return _read_frame(name, pd.DataFrame(data), None)


def read_labels(name: str, data: Any) -> NDArray[np.int64]:
    """Number the distinct rows of one or more columns of labels. A missing label gives -1."""
    import pandas as pd

    if isinstance(data, str):
        raise ValueError(f"{name} must hold each row's label, as frame[{data!r:.40}] does, not a name")
    data = as_numpy_or_pandas(data)
    columns = data if is_pandas(data, "DataFrame", "Series") else as_matrix(name, data)
    with converting(name):
        frame = pd.DataFrame(columns)
    labels = np.zeros(len(frame), np.int64)
    for _, column in frame.items():
        codes, levels = _factorized(name, column)
        combinations = labels * (len(levels) + 1) + (codes + 1)  # codes start at -1
        labels = pd.factorize(combinations)[0]
    return np.where(frame.isna().any(axis=1), -1, labels).astype(np.int64)


def as_matrix(name: str, data: Any) -> NDArray[Any]:
    if hasattr(data, "toarray"):
        require_memory(
            8.0 * np.prod(data.shape, dtype=float),
            f"{name}, made dense,",
            "pass fewer rows or columns",
        )
        data = data.toarray()
    if np.ma.isMaskedArray(data):
        data = np.where(
            np.ma.getmaskarray(data),
            np.nan if data.dtype.kind in "biuf" else np.array(None),
            data.data,
        )
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"the rows of {name} must all have the same length") from error
    if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
        # NumPy would turn the numbers of a mixed list into text.
        array = np.asarray(data, dtype=object)
    if array.dtype.kind == "V":
        raise ValueError(f"{name} is a structured array; pass pandas.DataFrame({name})")
    if array.ndim not in (1, 2):
        found = f"a {type(data).__name__}" if array.ndim == 0 else f"of shape {array.shape}"
        raise ValueError(f"{name} must be a 1-D or 2-D array with one row for each observation, not {found}")
    if array.dtype.kind == "f" and array.itemsize > 8:
        with np.errstate(over="ignore"):  # what is infinite in float64 must be found to be so
            array = array.astype(np.float64)
    return array[:, None] if array.ndim == 1 else array


def _numeric_sample(name: str, numbers: NDArray[Any], names: tuple[Hashable, ...] | None) -> Sample:
    return Sample(
        name,
        numbers,
        np.empty((len(numbers), 0), np.int32),
        (),
        (False,) * numbers.shape[1],
        names,
    )


def _read_frame(name: str, frame: Any, names: tuple[Hashable, ...] | None) -> Sample:
    dtypes = set(frame.dtypes)
    if len(dtypes) == 1 and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return _numeric_sample(name, frame.to_numpy(), names)
    numbers: list[NDArray[Any]] = []
    codes, levels, is_categorical = [], [], []
    for label, column in frame.items():
        where = name if frame.shape[1] == 1 and names is None else f"column {label!r} of {name}"
        values = column_numbers(where, column)
        is_categorical.append(values is None)
        if values is None:
            column_codes, column_levels = _as_codes(where, column)
            codes.append(column_codes)
            levels.append(column_levels)
        else:
            numbers.append(values)
    return Sample(
        name,
        np.column_stack(numbers) if numbers else np.empty((len(frame), 0)),
        np.column_stack(codes) if codes else np.empty((len(frame), 0), np.int32),
        tuple(levels),
        tuple(is_categorical),
        names,
        tuple(place for place, values in enumerate(numbers) if values.dtype == np.float32),
    )


def column_numbers(where: str, column: Any) -> NDArray[Any] | None:
    """Return a column's numbers, with times in seconds, or None if it holds labels."""
    import pandas as pd

    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind == "complex":
        raise ValueError(f"{where} holds complex numbers; pass the real and imaginary parts as two columns")
    if kind in _TIMES:
        column = as_utc_times(column) - pd.Timestamp(0, tz="UTC").as_unit("s")
    if kind in _TIMES + _DURATIONS:
        column = pd.to_timedelta(column).dt.total_seconds()
    elif kind not in _NUMBERS:
        if kind.startswith("mixed"):
            _refuse_numbers_among_labels(where, column)
        return None
    dtype = np.float32 if column.dtype in (np.float32, pd.Float32Dtype()) else np.float64
    return np.asarray(column.to_numpy(dtype=dtype, na_value=np.nan))


def _refuse_numbers_among_labels(where: str, column: Any) -> None:
    present = column.notna().to_numpy()
    is_number = np.array([isinstance(value, Number) for value in column], bool)
    others = np.flatnonzero(present & ~is_number)
    if (present & is_number).any() and others.size:
        raise ValueError(
            f"{where} mixes numbers with other values, "
            f"such as {column.iloc[others[0]]!r} in row {others[0]}; "
            "correct them, or use astype('category') if all are labels"
        )


def _factorized(where: str, column: Any) -> Any:
    try:
        return column.factorize()
    except TypeError as error:
        raise ValueError(f"{where} must hold one number or label in each cell ({error})") from error


def _as_codes(where: str, column: Any) -> tuple[NDArray[np.int32], tuple[Hashable, ...]]:
    # Numbering by first appearance makes the result independent of how the labels are spelled.
    codes, levels = _factorized(where, column)
    if len(levels) > MAX_LEVELS:
        raise ValueError(
            f"{where} has {len(levels):,} distinct labels, and the limit is {MAX_LEVELS:,}; "
            "leave it out if it is an identifier, or convert it if it holds numbers"
        )
    seldom_repeats = len(levels) > max(_DOUBTFUL_SHARE_OF_DISTINCT * len(codes), _FEWEST_LABELS_TO_DOUBT)
    if seldom_repeats and column.dtype != "category":
        warnings.warn(
            f"{where} is text that seldom repeats, such as {levels[0]!r:.40}, so a test can find little in "
            "it; leave it out if it is an identifier, or convert it if it holds numbers",
            stacklevel=2,
        )
    return codes.astype(np.int32), tuple(levels)
