"""A column of cells as numbers, times or labels. Only text is parsed: a typed cell keeps its value."""

import datetime
import functools
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from lightkern._tables.grid import CellError
from lightkern._tables.numbers import TO_ASCII, decimal_marks, plain_numbers, read_numbers
from lightkern._tables.times import CLOCK, DATE, read_clocks, read_dates
from lightkern._text import label_key, without_surrogates

_MISSING = {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "<NA>", "NaT", "\\N"}
_MISSING |= {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
# Among labels these may be real answers.
_MISSING_AMONG_NUMBERS = {"-", "--", "–", "—", ".", "..", "none", "na", "n.a.", "n/a", "null"}
_MOST_LABELS_TO_CHECK = 4096  # for near twins; more are free text
# In a longer column, or one of more labels, the cells outweigh the fixed cost of judging it.
_MOST_ROWS_TO_LOOK_UP = 1000
_MOST_LABELS_TO_KEEP = 16

VALUES = ("number", "date", "time")
CORRECT_IT = "correct it, list it under --missing, name the column under --labels (labels=), or --ignore it"


@functools.lru_cache(1 << 12)
def kind_of(cell: object) -> str:
    """One of VALUES, "gap" or "text"."""
    if not isinstance(cell, str):
        return {datetime.datetime: "date", datetime.timedelta: "time"}.get(type(cell), "number")
    if cell in _MISSING or cell.lower() in _MISSING_AMONG_NUMBERS:
        return "gap"
    if DATE.fullmatch(cell.translate(TO_ASCII)):
        return "date"
    if CLOCK.fullmatch(cell.translate(TO_ASCII)):
        return "time"
    return "number" if decimal_marks(cell) else "text"


def as_text(cell: object) -> str:
    """A cell as a CSV file would hold it."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    elif isinstance(cell, datetime.datetime):
        cell = str(cell).removesuffix(" 00:00:00")
    elif isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return unicodedata.normalize("NFC", without_surrogates(str(cell).strip()))


@dataclass
class CellReader:
    """Converts the columns of one file. A file may have 100,000, so none becomes a pandas object here."""

    file: str
    rows: np.ndarray
    missing: Collection[str]
    decimal: str | None = None
    usual_decimal: str | None = None  # settles a column that could be read either way
    date_order: str | None = None
    _notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    # The columns of a wide table, such as genotypes or a survey's answers, often share their few labels.
    _known_labels: dict[frozenset[str], dict[str, object]] = field(default_factory=dict)

    def read(self, name: str, cells: np.ndarray) -> np.ndarray:
        """Bare numbers go the quick way. Otherwise each distinct cell is converted once."""
        mark = self.decimal or self.usual_decimal
        listed = cells.tolist()
        if (numbers := plain_numbers(listed, mark)) is not None:
            return self.mask_codes(numbers)
        is_short = len(cells) <= _MOST_ROWS_TO_LOOK_UP
        if is_short and (known := self._known_labels.get(frozenset(listed))):
            return np.fromiter(map(known.get, listed), object, len(cells))
        codes, distinct = pd.factorize(cells)
        is_filled = ~self.are_missing(distinct)
        if (numbers := plain_numbers(distinct[is_filled].tolist(), mark)) is not None:
            return _spread(self.mask_codes(numbers), is_filled, codes)
        kinds = np.where(is_filled, [kind_of(cell) for cell in distinct], "gap")
        try:
            kind = _kind_of_column(distinct, kinds, np.bincount(codes))
            if kind == "text":
                n_notes = self._count_notes()
                labels = _spread(self._labels(name, distinct[is_filled], "NA" in distinct), is_filled, codes)
                # With a value among the labels, their counts decide; and each column needs its own note.
                is_reusable = set(VALUES).isdisjoint(kinds.tolist()) and n_notes == self._count_notes()
                if is_short and is_reusable and len(distinct) <= _MOST_LABELS_TO_KEEP:
                    self._known_labels[frozenset(distinct)] = dict(zip(cells, labels, strict=True))
                return labels
            return _spread(self._values(name, distinct[kinds == kind].tolist(), kind), kinds == kind, codes)
        except CellError as error:
            cell, problem = error.args
            row = self.rows[np.argmax(cells == cell)]
            if row == self.rows[0] and kind_of(cell) == "text":
                problem += f". If the row holds units or is a second header, pass --skip-rows {row}"
            raise ValueError(f"{self.file}, row {row}, column {name!r}: {cell!r:.80} {problem}") from None

    def are_missing(self, cells: np.ndarray) -> np.ndarray:
        return np.array([cell in _MISSING or cell in self.missing for cell in cells], bool)

    def read_labels(self, name: str, cells: np.ndarray, as_written: bool) -> np.ndarray:
        """Labels, whatever they look like. `as_written` keeps "NA" and "?" as labels too."""
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        texts = np.array([as_text(cell) for cell in distinct], object)
        gaps = {"", *self.missing} if as_written else {"", "?", "NA", *self.missing}
        is_filled = np.array([text not in gaps for text in texts]) & ~pd.isna(distinct)
        labels = texts[is_filled] if as_written else self._labels(name, texts[is_filled], "NA" in texts)
        return _spread(labels, is_filled, codes)

    @functools.cached_property
    def missing_codes(self) -> np.ndarray:
        """The numbers among `missing`. They match by value, so that -999 also stands for -999.00."""
        return np.asarray(
            pd.to_numeric(pd.Series(list(self.missing), dtype=object), errors="coerce").dropna()
        )

    def mask_codes(self, numbers: np.ndarray) -> np.ndarray:
        if len(self.missing_codes) and (is_code := np.isin(numbers, self.missing_codes)).any():
            return np.where(is_code, np.nan, numbers)
        return numbers

    def warn(self) -> None:
        """Give one note of each kind, however many columns call for it."""
        for first, *others in self._notes.values():
            more = f" (likewise in {len(others):,} more of the columns)" if others else ""
            warnings.warn(f"{self.file}, {first}{more}", stacklevel=2)

    def _count_notes(self) -> int:
        return sum(map(len, self._notes.values()))

    def _noter(self, topic: str, name: str) -> Callable[[str], None]:
        return lambda text: self._notes[topic].append(f"column {name!r}: {text}")

    def _values(self, name: str, cells: Sequence[Any], kind: str) -> np.ndarray:
        if kind == "number":
            return self.mask_codes(read_numbers(cells, self.decimal, self.usual_decimal))
        if kind == "time":
            return read_clocks(cells)
        return read_dates(cells, self.date_order, self._noter("years", name))

    def _labels(self, name: str, cells: np.ndarray, has_na: bool) -> np.ndarray:
        labels = [as_text(cell) for cell in cells]
        if all(label.lower() in ("true", "false") for label in labels):
            labels = [label.capitalize() for label in labels]  # Python, Excel and JSON each have a case
        if has_na and "NA" not in self.missing and all(re.fullmatch("[A-Z]{2,4}", label) for label in labels):
            self._noter("NA", name)("read 'NA' as missing; if it is a label, pass --labels (labels=)")
        by_key: dict[str, str] = {}
        for label in labels if len(labels) <= _MOST_LABELS_TO_CHECK else ():
            if (twin := by_key.setdefault(label_key(label) or label, label)) != label:
                self._noter("twins", name)(
                    f"{twin!r:.60} and {label!r:.60} differ only in case, spacing or punctuation, "
                    "and count as two labels"
                )
                break
        return np.array(labels, object)


def _kind_of_column(distinct: np.ndarray, kinds: np.ndarray, counts: np.ndarray) -> str:
    """The kind of value that all cells have. A few strays are a mistake; many make a column of labels."""
    if set(VALUES).isdisjoint(kinds.tolist()):
        return "text"
    kind = max(VALUES, key=lambda each: counts[kinds == each].sum())
    fits, is_stray = kinds == kind, (kinds != kind) & (kinds != "gap")
    if not is_stray.any():
        return kind
    n_strays = counts[is_stray].sum()
    share = n_strays / (n_strays + counts[fits].sum())
    is_rare = share <= 0.02 or (n_strays == 1 and share < 0.4)
    is_among_measurements = is_stray.sum() <= 5 and fits.sum() > 12  # more values than a scale of answers has
    if is_rare or is_among_measurements:
        raise CellError(
            distinct[is_stray][0], f"is not a {kind}, unlike the rest of the column; {CORRECT_IT}"
        )
    return "text"


def _spread(values: np.ndarray, is_filled: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """From the values of the distinct filled cells to one for each row, with NaN or NaT in the gaps."""
    if is_filled.all():
        return np.asarray(values[codes])
    places = np.where(is_filled, np.cumsum(is_filled) - 1, -1)
    return np.asarray(pd.api.extensions.take(values, places, allow_fill=True)[codes])
