"""A table's rows in time order, one to a step, with an empty row for each step that the table lacks."""

import warnings

import numpy as np
import pandas as pd

from lightkern._tables.grid import require_cells

_MOST_SHARED_TIMES = 0.05  # A few are slips, or the hour that clocks repeat. More are a design.
_MOST_UNEVEN_STEPS = 0.1
_STEP_TOLERANCE = 0.15  # months have 28 to 31 days
_MOST_EMPTY_PER_ROW = 10  # beyond this, the longest gaps are shortened, to bound time and memory
# Times that read_table leaves as labels or numbers, and that can be read only one way.
_SPELLED_TIME = r"\d{4}-\d\d.*|\d{4}[- ]?Q[1-4]|[A-Za-z]{3,9}[- ]\d{4}"
_PACKED_DATES = {"%Y%m": (1800_01, 2199_12), "%Y%m%d": (1800_01_01, 2199_12_31)}


def as_times(column: pd.Series) -> pd.Series:
    """Read 2020Q1, Jan 2020, ISO dates kept as text, 202001 and 20200131, if every cell is such a time."""
    filled = column.dropna()
    if column.dtype.kind in "iuf":
        forms = [form for form, bounds in _PACKED_DATES.items() if filled.between(*bounds).all()]
        if not forms or (filled % 1 != 0).any():
            return column
        times = pd.to_datetime(filled.astype(np.int64).astype(str), format=forms[0], errors="coerce")
    elif column.dtype.kind != "M" and filled.astype(str).str.fullmatch(_SPELLED_TIME).all():
        texts = filled.astype(str).str.replace(
            r"[- ]?Q([1-4])$", lambda q: f"-{3 * int(q[1]):02}", regex=True
        )
        times = pd.to_datetime(texts, format="mixed", utc=True, errors="coerce").dt.tz_localize(None)
    else:
        return column
    return column if times.hasnans else times.reindex(column.index)


def _in_months(dates: pd.Series) -> pd.Series | None:
    """Each date's month, counted from year 0, if all fall on one day of the month or all on its last."""
    is_monthly = dates.dt.day.nunique() == 1 or dates.dt.is_month_end.all()
    return 12 * dates.dt.year + dates.dt.month if is_monthly and dates.dt.time.nunique() == 1 else None


def in_time_order(frame: pd.DataFrame, time: str, series: str | None, file: str) -> pd.DataFrame:
    """Sort by the column `time`, within each of `series`. Rows that lack either are dropped."""
    frame = frame.copy(deep=False)
    frame[time] = as_times(frame[time])
    if frame[time].dtype.kind not in "iufM" or frame[time].isna().all():
        raise ValueError(
            f"{file}, column {time!r} holds neither dates nor numbers, so it cannot order the rows; "
            "sort them yourself, and pass --serial"
        )
    keys = [time] if series is None else [series, time]
    frame = frame.dropna(subset=keys).sort_values(keys, kind="stable")
    repeats = np.flatnonzero(frame.duplicated(keys))
    if len(repeats):
        first, second = frame.index[repeats[0] - 1 : repeats[0] + 1]
        problem = f"{file}: rows {first} and {second} have the same {time!r}"
        if len(repeats) > _MOST_SHARED_TIMES * len(frame):
            raise ValueError(
                f"{problem}, and {len(repeats):,} rows repeat a time; if the table holds several series, "
                "name the column that tells them apart with --strata; if not, average each time's rows"
            )
        warnings.warn(f"{problem}; such rows keep the file's order, a step apart", stacklevel=2)
    return frame


def with_gaps(
    frame: pd.DataFrame, time: str | None, series: str | None, longest_lag: int, file: str
) -> pd.DataFrame:
    """Put an empty row wherever a step is absent. With no `time`, a row's number in the file is its time."""
    if time is None and series is not None:
        return frame  # The rows between two of one series may be another's.
    times = frame.index.to_series() if time is None else frame[time]
    months = _in_months(times) if times.dtype.kind == "M" else None
    times = times if months is None else months
    intervals = (times if series is None else times.groupby(frame[series])).diff()
    are_dates = times.dtype.kind == "M"
    lengths = (intervals.dt.total_seconds() if are_dates else intervals).fillna(0).to_numpy(float)
    if not lengths.any():
        return frame
    step = np.quantile(lengths[lengths > 0], 0.5, method="lower")
    steps = np.round(lengths / step)
    spelled = str(pd.Timedelta(seconds=step)).removesuffix(" 00:00:00") if are_dates else f"{step:g}"
    spelled = "1 day" if spelled == "1 days" else spelled.removeprefix("0 days ")
    if months is not None:
        spelled += " month" if step == 1 else " months"
    if time is not None and np.mean(abs(lengths / step - steps) > _STEP_TOLERANCE) > _MOST_UNEVEN_STEPS:
        warnings.warn(
            f"{file}: {time!r} is unevenly spaced; each interval counts as a whole number of steps of "
            f"{spelled}, and at least one",
            stacklevel=2,
        )
    n_gaps = int((steps > 1).sum())
    if n_gaps == 0:
        return frame
    longest_gap = max(_MOST_EMPTY_PER_ROW * len(frame) // n_gaps, longest_lag + 1)
    places = np.cumsum(np.clip(steps, 1, longest_gap).astype(np.int64)) - 1
    require_cells(file, places[-1] + 1, frame.shape[1], "try fewer lags, or average the rows over time")
    warnings.warn(
        f"{file} lacks {(steps[steps > 1] - 1).sum():,.0f} of its steps of {spelled}"
        f"{' row' if time is None else ''}, which stay as gaps in time",
        stacklevel=2,
    )
    spread = frame.set_axis(places).reindex(range(places[-1] + 1))
    if series is not None:
        spread[series] = pd.Series(pd.factorize(frame[series])[0], places).reindex(spread.index).ffill()
    return spread
