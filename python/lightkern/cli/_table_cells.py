"""Text cells as numbers, times or labels."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pandas as pd

_MISSING = {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "<NA>", "NaT", "\\N"}
_MISSING |= {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
# Among labels these may be real answers.
_MISSING_AMONG_NUMBERS = {"-", "--", "–", "—", ".", "..", "none", "na", "n.a.", "n/a", "null"}

CORRECT_IT = "correct it, list it under --missing, or --ignore the column"

_ORNAMENTS = str.maketrans("−(", "--", "$€£¥₹%)'’ \u00a0\u202f\u2009")
_GROUPED = r"[1-9]\d{{0,2}}(?:{0}\d{{2,3}})*{0}\d{{3}}"
_NUMBER = r"[-+]?(?:(?:\d+|{grouped})(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?|[-+]?(?i:inf|infinity)"
_NUMBER_WITH = {
    ".": re.compile(_NUMBER.format(grouped=_GROUPED.format(","), mark=r"\."), re.ASCII),
    ",": re.compile(_NUMBER.format(grouped=_GROUPED.format(r"\."), mark=","), re.ASCII),
}
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?(?i:am|pm))?"
_THEN_CLOCK = rf"(?:(?:T|,? +){_CLOCK} ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
_SHORT_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(?:\d{4}|\d\d)\b")
_TIME = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{{4}}|\d\d)|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}}){_THEN_CLOCK}|(?:19|20)\d\d-(?:0[1-9]|1[0-2])|{_CLOCK}",
    re.ASCII,
)


def is_missing(cell: str) -> bool:
    return cell in _MISSING or cell.lower() in _MISSING_AMONG_NUMBERS


def mask_missing_numbers(numbers: pd.Series, missing: Collection[str]) -> pd.Series:
    """Match by value, so that -999 also stands for -999.00."""
    codes = pd.to_numeric(pd.Series(list(missing), dtype=object), errors="coerce").dropna()
    return numbers.mask(numbers.isin(codes)) if len(codes) else numbers


def is_value(cell: str) -> bool:
    """Whether a cell holds a number or a time."""
    return bool(decimal_marks(cell) or _TIME.fullmatch(cell))


def decimal_marks(cell: str) -> str:
    """The decimal marks with which a cell reads as a number: none, one or both."""
    bare = _bare(cell)
    return "".join(mark for mark, pattern in _NUMBER_WITH.items() if pattern.fullmatch(bare))


@dataclass(frozen=True)
class CellReader:
    """Converts the columns of one file. `usual_decimal` settles a column that could be read either way."""

    file: str
    decimal: str | None
    usual_decimal: str | None
    date_order: str | None
    missing: Collection[str]

    def read(self, cells: pd.Series) -> pd.Series:
        """Convert each distinct cell once. Its index is the row where it first appears."""
        codes, _ = pd.factorize(cells)
        distinct = cells.iloc[np.unique(codes, return_index=True)[1]]
        filled = distinct[~distinct.isin({*_MISSING, *self.missing})]
        values = self._plain_numbers(filled)
        if values is None:
            values = self._convert(filled, pd.Series(np.bincount(codes), distinct.index)[filled.index])
        if values.dtype.kind in "iuf":
            values = mask_missing_numbers(values, self.missing)
        return values.reindex(distinct.index).take(codes).reset_index(drop=True)

    def _plain_numbers(self, cells: pd.Series) -> pd.Series | None:
        text = "".join(cells.tolist())
        # Python reads 1_2 as twelve.
        if "_" in text or ("." in text and (self.decimal or self.usual_decimal) != "."):
            return None
        try:
            return _parse_numbers(cells)
        except ValueError:
            return None

    def _convert(self, cells: pd.Series, counts: pd.Series) -> pd.Series:
        given = cells[[not is_missing(cell) for cell in cells]]
        is_time = np.array([bool(_TIME.fullmatch(cell)) for cell in given], bool)
        if len(given) and self._are_all(given, is_time, counts, "time"):
            return self._times(given)
        marks = pd.Series([decimal_marks(cell) for cell in given], given.index, object)
        if len(given) and self._are_all(given, (marks != "").to_numpy(), counts, "number"):
            return self._numbers(given, marks)
        return pd.Series([unicodedata.normalize("NFC", cell) for cell in cells], cells.index)

    def _are_all(self, cells: pd.Series, fits: np.ndarray, counts: pd.Series, kind: str) -> bool:
        """Whether every cell fits. A few that do not are a mistake; many make a column of labels."""
        strays = cells[~fits]
        share = counts[strays.index].sum() / counts[cells.index].sum()
        is_rare = share <= 0.02 or (counts[strays.index].sum() == 1 and share < 0.4)
        if len(strays) and (is_rare or (len(strays) <= 5 and fits.sum() > 12)):
            self._refuse(strays, f"is not a {kind}, unlike the rest of the column; {CORRECT_IT}")
        return len(strays) == 0

    def _numbers(self, cells: pd.Series, marks: pd.Series) -> pd.Series:
        certain = marks[marks.str.len() == 1]
        either_way = cells[cells.str.contains("[.,]")]
        mark = self.decimal or (certain.mode().iloc[-1] if len(certain) else self.usual_decimal)
        if mark is None and len(either_way):
            self._refuse(either_way, "may be a fraction or thousands; pass --decimal . or --decimal ,")
        mark = mark or "."
        if (certain != mark).any():
            self._refuse(cells[certain.index[certain != mark]], f"does not have the decimal mark {mark!r}")
        bare = cells.map(_bare).str.replace("," if mark == "." else ".", "", regex=False)
        numbers = _parse_numbers(bare.str.replace(",", ".", regex=False))
        is_percentage = cells.str.contains("%")
        return numbers / np.where(is_percentage, 100, 1) if is_percentage.any() else numbers

    def _times(self, cells: pd.Series) -> pd.Series:
        is_clock = cells.str.fullmatch(_CLOCK)
        if is_clock.all() and not cells.str.contains("[mM]").any():
            # Hours may pass 24, as in a duration.
            full = cells.where(cells.str.count(":") == 2, cells + ":00").str.replace(",", ".")
            durations = pd.to_timedelta(full, errors="coerce")
            if durations.isna().any():
                self._refuse(cells[durations.isna()], f"is not a valid time; {CORRECT_IT}")
            return durations.dt.total_seconds()
        dated = cells.where(~is_clock, "1970-01-01 " + cells)
        if self._is_day_first(cells):
            dated = dated.str.replace(r"^(\d\d?)([-/.])(\d\d?)\2", r"\3/\1/", regex=True)
        times = pd.to_datetime(dated, format="mixed", utc=True, errors="coerce")
        if times.isna().any():
            self._refuse(cells[times.isna()], f"is not a valid date; {CORRECT_IT}")
        return times.dt.tz_localize(None)

    def _is_day_first(self, cells: pd.Series) -> bool:
        short = cells.str.extract(f"^{_SHORT_DATE.pattern}").dropna()
        first, second = short[0].astype(int), short[2].astype(int)
        if self.date_order is None and (first != second).any() and max(first.max(), second.max()) <= 12:
            remedy = "pass --date-order dmy or --date-order mdy"
            self._refuse(cells[short.index[first != second]], f"has an ambiguous day and month; {remedy}")
        day_first = self.date_order == "dmy" if self.date_order else bool((first > 12).any())
        months = second if day_first else first
        if (months > 12).any():
            order = "day/month/year" if day_first else "month/day/year"
            self._refuse(cells[months.index[months > 12]], f"is not a date in the order {order}")
        return day_first

    def _refuse(self, cells: pd.Series, problem: str) -> NoReturn:
        raise ValueError(
            f"{self.file}, row {cells.index[0]}, column {cells.name!r}: {cells.iloc[0]!r:.80} {problem}"
        )


def _bare(cell: str) -> str:
    """A number without its ornaments. Accounts put the minus after the cents, but "12,-" is no debt."""
    bare = cell.translate(_ORNAMENTS)
    return f"-{bare[:-1]}" if bare.endswith("-") and re.search(r"[.,]\d+-$", bare) else bare


def _parse_numbers(cells: pd.Series) -> pd.Series:
    text = cells.to_numpy(object)
    try:
        return pd.Series(text.astype(np.int64), cells.index)
    except (ValueError, OverflowError):
        return pd.Series(text.astype(np.float64), cells.index)
