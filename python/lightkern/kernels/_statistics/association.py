"""The familiar measures of how two columns go together, to show beside HSIC. Labels come as codes."""

import numpy as np
import pandas as pd

# Chance must have had this many rows in which to break a rule, before we call it one.
_FEWEST_CHANCES = 10


def association(x: np.ndarray, y: np.ndarray, n_categorical: int) -> tuple[str, float]:
    """The name and value of the measure that suits x and y, of which the first `n_categorical` hold codes."""
    measure = (pearson_r, correlation_ratio, cramers_v)[n_categorical]
    is_constant = len(x) == 0 or np.ptp(x) == 0 or np.ptp(y) == 0
    return measure.__name__, 0.0 if is_constant else measure(x, y)


def pearson_r(x: np.ndarray, y: np.ndarray) -> float:
    return float(np.corrcoef(_centred(x), _centred(y))[0, 1])


def within_strata(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Each value less its stratum's mean. What is constant in a stratum becomes exactly 0."""
    column = pd.Series(values)
    shifted = column - column.groupby(strata).transform("first")
    return np.asarray(shifted - shifted.groupby(strata).transform("mean"))


def correlation_ratio(x: np.ndarray, y: np.ndarray) -> float:
    """The root of the share of y's variance that lies between the groups of x."""
    groups, y = pd.factorize(x)[0], _centred(y)
    between_groups = (np.bincount(groups, y) ** 2 / np.bincount(groups)).sum()
    return float(np.sqrt(between_groups / (y @ y)))


def cramers_v(x: np.ndarray, y: np.ndarray) -> float:
    """From the filled cells of the contingency table only, as the whole may have millions."""
    x_codes, y_codes = pd.factorize(x)[0], pd.factorize(y)[0]
    x_counts, y_counts = np.bincount(x_codes), np.bincount(y_codes)
    cells, counts = np.unique(x_codes * len(y_counts) + y_codes, return_counts=True)
    rows, columns = np.divmod(cells, len(y_counts))
    phi_squared = (counts**2 / (x_counts[rows] * y_counts[columns])).sum() - 1
    largest_possible = min(len(x_counts), len(y_counts)) - 1
    return float(np.sqrt(np.clip(phi_squared / largest_possible, 0, 1)))


def determines(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether rows that share an x always share a y, far more often than chance would allow."""
    codes, distinct = pd.factorize(x)
    y_of_x = np.empty(len(distinct))
    y_of_x[codes] = y
    if len(x) == 0 or (y_of_x[codes] != y).any():
        return False
    shares = np.bincount(pd.factorize(y)[0]) / len(y)
    n_repeats = len(x) - len(distinct)
    chance_to_differ = 1 - shares @ shares
    # With few repeats, duplicated rows alone would make any column determine any other.
    return bool(n_repeats * chance_to_differ >= _FEWEST_CHANCES and n_repeats > len(x) / 2)


def _centred(values: np.ndarray) -> np.ndarray:
    scaled = values / np.abs(values).max()
    return np.asarray(scaled - scaled.mean())
