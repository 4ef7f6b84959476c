"""Columns that come with a type, from Parquet or NumPy, as the same kinds that text gives."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from lightkern._frames import as_utc_times
from lightkern._tables.cells import CellReader


def read_typed(frame: pd.DataFrame, reader: CellReader, labels: Collection[str]) -> pd.DataFrame:
    """Numbers, times or labels. Plain numbers stay as they are, in one block however many columns."""
    converted = {}
    for name, dtype in frame.dtypes.items():
        is_plain = isinstance(dtype, np.dtype) and (dtype.kind in "iu" or dtype.char in "fd")
        try:
            if name in labels:
                converted[name] = reader.read_labels(name, frame[name].to_numpy(object), as_written=True)
            elif not is_plain or reader.missing:
                converted[name] = _convert(name, frame[name], reader)
        except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
            raise ValueError(f"{reader.file}, column {name!r}: {error}; correct it, or --ignore it") from None
    reader.warn()
    parts = [frame.drop(columns=list(converted)), pd.DataFrame(converted, frame.index)]
    return pd.concat(parts, axis=1)[frame.columns]


def _convert(name: str, column: pd.Series, reader: CellReader) -> np.ndarray:
    kind = pd.api.types.infer_dtype(column)
    if kind in ("date", "datetime", "datetime64"):
        times = as_utc_times(column).dt.tz_localize(None).to_numpy()
        seconds = times.astype("datetime64[s]")
        if ((seconds < np.datetime64("0001", "s")) | (seconds >= np.datetime64("10000", "s"))).any():
            raise ValueError("a time lies outside the years 1 to 9999")
        return np.asarray(times)
    if kind in ("timedelta", "timedelta64", "time"):
        durations = column.map(str, na_action="ignore") if kind == "time" else column
        return np.asarray(pd.to_timedelta(durations).dt.total_seconds())
    if kind not in ("integer", "floating", "decimal"):
        cells = column.astype(object)
        if kind in ("mixed", "mixed-integer", "unknown-array"):  # Lists and records cannot be hashed.
            cells = cells.map(str, na_action="ignore")
        return reader.read_labels(name, cells.to_numpy(object), as_written=False)
    keeps_type = column.dtype == np.float32 or (column.dtype.kind in "iu" and not column.hasnans)
    return reader.mask_codes((column if keeps_type else column.astype(float)).to_numpy())
