"""What kind of thing a column holds, and the familiar measures of how two go together."""

import re

import numpy as np
import pandas as pd

_MOST_LABELS = 4096
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|index|key|uuid)|id[\W_].*|row|no\.?|#|unnamed: \d+)|.*[a-z](Id|ID)")
_QUANTITY = re.compile(r"[-+]?\d[\d.,]*(e[-+]?\d+)? ?\D{0,10}")


def is_categorical(column: pd.Series) -> bool:
    return column.dtype.kind not in "iufM"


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
        return bool(n_distinct > _MOST_LABELS or n_distinct > max(len(values) / 2, 5))
    if column.dtype.kind == "M" or not n_distinct == len(values) > 5 or (values % 1 != 0).any():
        return False
    # An unnamed first column that counts the rows is the index that pandas and R write.
    is_counter = column.name == "1" and values.iloc[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(is_counter or _ID_NAME.fullmatch(str(column.name)))


def describe_identifier(column: pd.Series) -> str:
    """Why a column for which `is_identifier` holds is left out."""
    if is_categorical(column) and all(_QUANTITY.fullmatch(cell) for cell in column.dropna().iloc[:200]):
        return "text that looks like numbers; to use it, save it as numbers, with no unit"
    return "an ID or free text"


def association(x: np.ndarray, y: np.ndarray, n_categorical: int) -> tuple[str, float]:
    """Pearson's r, the correlation ratio or Cramér's V. The first `n_categorical` of x and y hold codes."""
    measure = ("pearson_r", "correlation_ratio", "cramers_v")[n_categorical]
    if len(x) == 0 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return measure, 0.0
    if n_categorical == 0:
        return measure, float(np.corrcoef(_centred(x), _centred(y))[0, 1])
    x_codes = pd.factorize(x)[0]
    x_counts = np.bincount(x_codes)
    if n_categorical == 1:
        y = _centred(y)
        return measure, float(np.sqrt((np.bincount(x_codes, y) ** 2 / x_counts).sum() / (y @ y)))
    y_codes = pd.factorize(y)[0]
    y_counts = np.bincount(y_codes)
    cells, counts = np.unique(x_codes * len(y_counts) + y_codes, return_counts=True)
    rows, columns = np.divmod(cells, len(y_counts))
    phi_squared = (counts**2 / (x_counts[rows] * y_counts[columns])).sum() - 1
    return measure, float(np.sqrt(np.clip(phi_squared / (min(len(x_counts), len(y_counts)) - 1), 0, 1)))


def determines(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether rows that share an x always share a y, far more often than chance would allow."""
    codes, distinct = pd.factorize(x)
    y_of_x = np.empty(len(distinct))
    y_of_x[codes] = y
    if len(x) == 0 or (y_of_x[codes] != y).any():
        return False
    shares = np.bincount(pd.factorize(y)[0]) / len(y)
    n_repeats = len(x) - len(distinct)
    # With few repeats, duplicated rows alone would make any column determine any other.
    return bool(n_repeats * (1 - shares @ shares) >= 10 and n_repeats > len(x) / 2)


def _centred(values: np.ndarray) -> np.ndarray:
    scaled = values / np.abs(values).max()
    return np.asarray(scaled - scaled.mean())
