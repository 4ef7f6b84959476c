"""Dates, as times in UTC, and clock times or durations, as seconds."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lightkern._tables.grid import CellError
from lightkern._tables.numbers import TO_ASCII

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"(\d{1,4}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?: ?(?i:([ap])m))?"
_DOTTED_CLOCK = r"([01]?\d|2[0-4])\.([0-5]\d)\.([0-5]\d)"
_THEN_CLOCK = rf"(?:(?:T|,? +)(?:{_CLOCK}|{_DOTTED_CLOCK}) ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
CLOCK = re.compile(_CLOCK, re.ASCII)
DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{{4}}|\d\d)|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}}){_THEN_CLOCK}|(?:19|20)\d\d-(?:0[1-9]|1[0-2])",
    re.ASCII,
)
_DAY_AND_MONTH = re.compile(r"^(\d\d?)[-/.](\d\d?)[-/.]")
_SHORT_YEAR = re.compile(r"^(\d\d?[-/. ](?:\d\d?|[A-Za-z]+\.?)[-/. ])(\d\d)(?!\d)")
_FIRST_YEAR = 1950  # of the hundred that two digits can name, as on Windows
_SURE_YEARS = range(2000, 2030)  # on which all programs agree


def read_clocks(cells: Sequence[Any]) -> np.ndarray:
    """Seconds. Hours may pass 24, as in a duration."""
    clocks = {cell: CLOCK.fullmatch(cell.translate(TO_ASCII)) for cell in cells if isinstance(cell, str)}
    parts = {cell: clock.groups("") for cell, clock in clocks.items() if clock}
    short = [cell for cell, (_, _, seconds, half_of_day) in parts.items() if not seconds + half_of_day]
    if short and len(short) < len(cells):
        raise CellError(short[0], "is ambiguous beside longer times: h:mm or m:ss? Write all as h:mm:ss")
    return np.array(
        [_seconds(cell, *parts[cell]) if cell in parts else cell.total_seconds() for cell in cells]
    )


def _seconds(cell: str, hours: str, minutes: str, seconds: str, half_of_day: str) -> float:
    hour, minute, second = int(hours), int(minutes), float(seconds.replace(",", ".") or 0)
    if minute >= 60 or second >= 61 or (half_of_day and hour > 12):
        raise CellError(cell, "is not a valid time; correct it")
    if half_of_day:
        hour = hour % 12 + (12 if half_of_day in "pP" else 0)
    return 3600 * hour + 60 * minute + second


def read_dates(cells: Sequence[Any], order: str | None, note: Callable[[str], None]) -> np.ndarray:
    """Dates, with or without a time of day; or seconds, if they turn out to be times such as 18.00.00."""
    texts = {cell: str(cell).translate(TO_ASCII) for cell in cells}
    found = {cell: _DAY_AND_MONTH.match(text) for cell, text in texts.items()}
    leading = {cell: (int(match[1]), int(match[2])) for cell, match in found.items() if match}
    n_impossible = sum(not 0 < min(pair) <= 12 or max(pair) > 31 for pair in leading.values())
    if all(re.fullmatch(_DOTTED_CLOCK, text) for text in texts.values()):
        if 4 * n_impossible > len(cells):  # more than slips of the hand
            return read_clocks([text.replace(".", ":") for text in texts.values()])
        if order is None and any(second > 12 for _, second in leading.values()):
            note(f"{cells[0]!r} is ambiguous; read it as a date, so write any times with colons")
    month_first = r"\2/\1/" if _is_day_first(leading, order) else r"\1/\2/"
    spelled = [_DAY_AND_MONTH.sub(month_first, text) for text in _with_centuries(list(texts.values()), note)]
    spelled = [re.sub(rf"(?<=[ T]){_DOTTED_CLOCK}", r"\1:\2:\3", text) for text in spelled]
    dates = pd.to_datetime(spelled, format="mixed", utc=True, errors="coerce")
    if dates.hasnans:
        raise CellError(cells[dates.isna().argmax()], "is not a valid date; correct it")
    return np.asarray(dates.tz_localize(None))


def _is_day_first(leading: dict[str, tuple[int, int]], order: str | None) -> bool:
    """`leading` holds the first two numbers of each date that does not start with its year."""
    unequal = [cell for cell, (first, second) in leading.items() if first != second]
    if order is None and unequal and max(map(max, leading.values())) <= 12:
        remedy = "pass --date-order dmy or --date-order mdy"
        raise CellError(unequal[0], f"has an ambiguous day and month; {remedy}")
    day_first = order == "dmy" if order else any(first > 12 for first, _ in leading.values())
    for cell, (first, second) in leading.items():
        if (second if day_first else first) > 12:
            raise CellError(
                cell, f"is not a date in the order {'day/month' if day_first else 'month/day'}/year"
            )
    return day_first


def _with_centuries(texts: list[str], note: Callable[[str], None]) -> list[str]:
    years = []

    def in_full(match: re.Match[str]) -> str:
        years.append(_FIRST_YEAR + (int(match[2]) - _FIRST_YEAR) % 100)
        return f"{match[1]}{years[-1]}"

    texts = [_SHORT_YEAR.sub(in_full, text) for text in texts]
    if any(year not in _SURE_YEARS for year in years):
        note(f"two-digit years leave the century ambiguous; read them as {min(years)} to {max(years)}")
    return texts
