"""Whether a pandas index of times agrees with taking the rows as one step each."""

from __future__ import annotations

from typing import Any

import numpy as np

from lightkern._frames import is_pandas
from lightkern._warnings import warn
from lightkern.kernels._samples.columns import read_labels

# An interval is a gap from this many usual ones. Months, and days when the clocks change, stay below it.
_STEPS_IN_GAP = 1.5


def warn_of_broken_time(*arguments: Any, strata: Any = None) -> None:
    """Take arguments whose rows belong together. A serial test goes by position, and reads no index."""
    indexes = [data.index for data in arguments if is_pandas(data, "DataFrame", "Series")]
    if not indexes or not is_pandas(indexes[0], "DatetimeIndex", "PeriodIndex", "TimedeltaIndex"):
        return
    index = indexes[0]
    if not is_pandas(index, "PeriodIndex") and index.freq is not None and index.freq.n > 0:
        return  # It steps evenly by its own calendar, such as that of working days.
    labels = np.zeros(len(index), np.int64) if strata is None else read_labels("strata", strata)
    rows = np.flatnonzero((labels >= 0) & ~index.isna())
    rows = rows[np.argsort(labels[rows], kind="stable")]
    intervals = np.diff(index.asi8[rows])[np.diff(labels[rows]) == 0]
    if (intervals < 0).any():
        warn(
            "the rows are taken to be in time order, but their index is not; call sort_index() first, "
            "or pass strata= if they hold several series"
        )
    elif intervals.any():
        step = np.quantile(intervals[intervals > 0], 0.5, method="lower")
        if n_gaps := np.count_nonzero(intervals >= _STEPS_IN_GAP * step):
            warn(
                f"each row is taken as one step, which closes up {n_gaps:,} of the index's gaps in time; "
                "call asfreq() first and pass nan_policy='omit', or pass .to_numpy() if a row is a step, "
                "as with trading days"
            )
