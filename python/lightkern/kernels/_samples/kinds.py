"""What kind of thing a DataFrame's column holds, and whether it has anything to measure."""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd

_MOST_LABELS = 4096  # what the tests accept
_FEWEST_IDS = 5  # so few values may all differ by chance
_FEWEST_CODES = 8
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|index|key|uuid)|id[\W_].*|row|no\.?|#|unnamed: \d+)|.*[a-z](Id|ID)")
_QUANTITY = re.compile(r"[-+]?\d[\d.,]*(e[-+]?\d+)? ?\D{0,10}")
_DATE = re.compile(r"\d{1,4}[-/.](\d\d?|[A-Za-z]{3})[-/.]\d{1,4}([ T].*)?")


def is_categorical(column: pd.Series) -> bool:
    return column.dtype.kind not in "iufM"


def kind_of(column: pd.Series) -> str:
    """What messages call a column's content."""
    if is_categorical(column):
        return "text"
    return "times" if column.dtype.kind == "M" else "numbers"


def as_numbers(column: pd.Series) -> np.ndarray:
    """Numbers as they are, times as seconds and labels as codes; NaN where missing."""
    if is_categorical(column):
        codes = pd.factorize(column)[0]
        return np.where(codes < 0, np.nan, codes)
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp(0).as_unit("s")).dt.total_seconds()
    return np.asarray(column.to_numpy(float, na_value=np.nan))


def is_identifier(column: pd.Series) -> bool:
    """Whether a column names its rows, or is free text. Either way it has nothing to measure."""
    values = column.dropna()
    n_distinct = values.nunique()
    if is_categorical(column):
        return bool(n_distinct > _MOST_LABELS or n_distinct > max(len(values) / 2, _FEWEST_IDS))
    all_differ = n_distinct == len(values) and n_distinct > _FEWEST_IDS
    if column.dtype.kind == "M" or not all_differ or (values % 1 != 0).any():
        return False
    # An unnamed first column that counts the rows is the index that pandas and R write.
    is_counter = column.name == "1" and values.iloc[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(is_counter or _ID_NAME.fullmatch(str(column.name)))


def may_be_codes(column: pd.Series) -> bool:
    """Whether a column's numbers may name groups, such as sites: more than a smooth fit tells apart."""
    values = column.dropna()
    if kind_of(column) != "numbers" or (values % 1 != 0).any():
        return False
    return bool(_FEWEST_CODES <= values.nunique() <= len(values) / 3)


def looks_like_numbers(labels: Iterable[object]) -> bool:
    """Whether nearly all of the first labels are numbers written as text, perhaps with a unit."""
    return _nearly_all_match(_QUANTITY, labels)


def looks_like_dates(labels: Iterable[object]) -> bool:
    return _nearly_all_match(_DATE, labels)


def _nearly_all_match(pattern: re.Pattern[str], labels: Iterable[object]) -> bool:
    matches = [isinstance(label, str) and bool(pattern.fullmatch(label)) for label in islice(labels, 200)]
    return sum(matches) > 0.9 * len(matches)


def describe_identifier(column: pd.Series) -> str:
    """Why a column for which `is_identifier` holds is left out."""
    if is_categorical(column) and all(_QUANTITY.fullmatch(cell) for cell in column.dropna().iloc[:200]):
        return "text that looks like numbers; to use it, save it as numbers, with no unit"
    return "an ID or free text"


def reason_to_leave_out(column: pd.Series, holds_labels: bool) -> str | None:
    """Why a column cannot be ranked with the others, if it cannot."""
    if column.nunique() < 2:
        return "constant" if column.notna().any() else "empty"
    return describe_identifier(column) if is_identifier(column) and not holds_labels else None
