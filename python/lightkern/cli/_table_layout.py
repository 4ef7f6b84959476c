"""Finds the table in a grid of cells: below any title, above any total, with or without a header."""

import re
import warnings

import numpy as np
import pandas as pd

from lightkern.cli._table_cells import is_missing, is_value

_SAMPLE_ROWS = 200
_LONGEST_TITLE = 50
_LABEL_COLUMNS = 3


def split_header(
    cells: pd.DataFrame, file: str, header: bool | None
) -> tuple[list[str] | None, pd.DataFrame]:
    """The header's cells, if there is a header, and the rows of data."""
    cells = _drop_title(_drop_empty(cells, file), file)
    if header is None:
        header = _has_header(cells, file)
    names = cells.iloc[0].tolist() if header else None
    if names is not None:
        names[0] = re.sub(r"^# +(?!of )", "", names[0])  # as numpy.savetxt writes a header
        grid = cells.to_numpy()
        is_repeat = grid[1:, 0] == grid[0, 0]
        is_repeat[is_repeat] = (grid[1:][is_repeat] == grid[0]).all(axis=1)
        cells = _drop_rows(cells.iloc[1:], is_repeat, file, "a second header")
    if cells.empty:
        raise ValueError(f"{file} has a header but no rows of data")
    cells = _drop_subtotals(_drop_footer(cells, file), file)
    _check_row_lengths(cells, names, file)
    is_used = np.array([any(column) for column in cells.to_numpy().T]) | [
        bool(name) for name in names or [""]
    ]
    return names and [name for name, used in zip(names, is_used, strict=True) if used], cells.loc[:, is_used]


def _drop_empty(cells: pd.DataFrame, file: str) -> pd.DataFrame:
    filled = cells.to_numpy() != ""
    if not filled.any():
        raise ValueError(f"{file} is empty")
    return cells.loc[filled.any(axis=1), filled.any(axis=0)]


def _drop_rows(cells: pd.DataFrame, unwanted: np.ndarray, file: str, what: str) -> pd.DataFrame:
    rows = cells.index[unwanted]
    if len(rows) == 0:
        return cells
    more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
    warnings.warn(f"{file}: skipped row {rows[0]}{more}, as {what}", stacklevel=2)
    return cells.drop(rows)


def _value_columns(cells: pd.DataFrame) -> np.ndarray:
    """Which columns hold mostly numbers or times."""
    sample = cells.iloc[:_SAMPLE_ROWS].to_numpy().T
    votes = [[is_value(cell) for cell in column if not is_missing(cell)] for column in sample]
    return np.array([2 * sum(column) > len(column) for column in votes], bool)


def _is_remark(row: np.ndarray, width: int, holds_values: np.ndarray) -> bool:
    """Whether a row is a line of text or a "key, value" pair, and not a row of the table with gaps."""
    filled = np.flatnonzero(row != "")
    if row[0].startswith("#") and not any(map(is_value, row[1:])) and len(filled) != width:
        return True
    is_short = 0 < len(filled) <= max(width // 2, 1) and filled[-1] < width - 1
    is_pair = len(filled) == 2 < width and filled[1] == 1 and (row[0].endswith(":") or holds_values[0])
    return bool((is_short or is_pair) and not (is_value(row[filled[0]]) or is_missing(row[filled[0]])))


def _drop_title(cells: pd.DataFrame, file: str) -> pd.DataFrame:
    top = cells.iloc[: _LONGEST_TITLE + _SAMPLE_ROWS].to_numpy()
    width = int(np.quantile((top != "").sum(axis=1), 0.75, method="higher"))
    holds_values = _value_columns(cells.iloc[min(len(cells) // 2, _LONGEST_TITLE) :])
    count = 0
    while count < min(len(top) - 1, _LONGEST_TITLE) and (
        _is_remark(top[count], width, holds_values)
        or (top[count, 0].startswith("# ") and not any(map(is_value, top[count + 1])))
    ):
        count += 1
    return _drop_empty(_drop_rows(cells, np.arange(len(cells)) < count, file, "a title"), file)


def _has_header(cells: pd.DataFrame, file: str) -> bool:
    first, body = cells.iloc[0].to_numpy(), cells.iloc[1:]
    holds_values = _value_columns(body)
    above_values = [cell for cell in first[holds_values] if not is_missing(cell)]
    if not above_values:
        # Labels come again further down; names do not.
        return not any(cell and (body.iloc[:, place] == cell).any() for place, cell in enumerate(first))
    n_words = sum(not is_value(cell) for cell in above_values)
    if 2 * n_words >= len(above_values) or _counts_up(above_values, body.loc[:, holds_values]):
        return True
    if n_words:
        raise ValueError(
            f"{file}, row {cells.index[0]}: cannot tell whether this mix of words and numbers "
            f"({', '.join(above_values[:6])}) names the columns; pass --header or --no-header"
        )
    return False


def _counts_up(cells: list[str], body: pd.DataFrame) -> bool:
    """Whether cells are 0, 1, 2 ... or successive years, and unlike the cells below them."""
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    start = int(cells[0])
    if [int(cell) for cell in cells] != list(range(start, start + len(cells))):
        return False
    lengths = {len(cell) for cell in body.iloc[:_SAMPLE_ROWS].to_numpy().ravel() if cell.isdecimal()}
    has_fractions = any("." in cell for cell in body.iloc[:_SAMPLE_ROWS, -1])
    return (start == 0 or 1800 < start < 2200) and (
        len(cells) > 3 or has_fractions or len(cells[0]) not in lengths
    )


def _drop_footer(cells: pd.DataFrame, file: str) -> pd.DataFrame:
    holds_values = _value_columns(cells)
    count = 0
    for row in cells.iloc[: -min(len(cells), _LONGEST_TITLE) : -1].to_numpy():
        place, *others = np.flatnonzero(row != "")
        is_total = re.fullmatch(r"(?i)(grand )?(totals?|sum|average|mean):?", row[place])
        # One word alone may be a stray among numbers, which is an error and not a footnote.
        is_note = not others and len(row) > 1 and " " in row[place] and not is_value(row[place])
        is_label = not holds_values[place] and (cells.iloc[:, place] == row[place]).sum() > 1
        if is_label or not (is_total or is_note or row[place] == "```"):
            break
        count += 1
    return _drop_rows(cells, np.arange(len(cells)) >= len(cells) - count, file, "a total or a footnote")


def _drop_subtotals(cells: pd.DataFrame, file: str) -> pd.DataFrame:
    """Rows labelled "Subtotal", or "North Total" below a row of "North", as spreadsheets write them."""
    unwanted = np.zeros(len(cells), bool)
    for column in cells.to_numpy().T[:_LABEL_COLUMNS]:
        for row in np.flatnonzero([cell[-6:].lower().endswith(("total", "total:")) for cell in column]):
            pattern = rf"(?i)(sub[- ]?|{re.escape(column[row - 1])} )total:?"
            unwanted[row] |= bool(row and re.fullmatch(pattern, column[row]))
    # A subtotal sums several rows. More often than that, the word is a label like any other.
    return _drop_rows(cells, unwanted & (3 * unwanted.sum() <= len(cells)), file, "a subtotal")


def _check_row_lengths(cells: pd.DataFrame, names: list[str] | None, file: str) -> None:
    """An unquoted delimiter inside a cell shifts the rest of its row into the wrong columns."""
    last = cells.iloc[:, -1]
    rows = last.index[last != ""]
    is_spill = 2 * len(rows) < len(cells) if names else len(rows) <= len(cells) // 50
    if len(rows) and is_spill and not (names and names[-1]):
        raise ValueError(
            f"{file}, row {rows[0]}: {last[rows[0]]!r} lies beyond the last column; "
            "quote any cell that holds the delimiter, or give that column a name"
        )
