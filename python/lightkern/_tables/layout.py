"""Finds the table in a grid of cells: below any title, above any total, with or without a header.

Every row that is skipped here gets a note, and `guess_layout=False` keeps them all.
"""

import math
import re
import warnings
from collections import Counter

import numpy as np

from lightkern._tables.cells import VALUES, as_text, kind_of
from lightkern._tables.grid import Grid
from lightkern._tables.numbers import as_python_number, decimal_marks

SAMPLE = 200  # rows, and columns, from which to guess
_LONGEST_TITLE = 50  # or footer, in rows
_LABEL_COLUMNS = 3  # in which to look for the word "total"
_LONGEST_SCALE = 10  # On a scale of ratings, "Average" is an answer, and its score is the others' mean.
_YEARS = range(1800, 2200)
_TOTAL = re.compile(r"(?i)(?:grand )?(?:totals?|sum|(average|mean)):?")
_FOOTNOTE = re.compile(r"[*#†©]|[^:]*:( |$)|(\S+ ){3,}\S+\.$|([-_=`])\3\3|\(\d+ rows")


def split_header(grid: Grid, file: str, header: bool | None, guess: bool) -> tuple[list[str] | None, Grid]:
    """The header's cells, if there is a header, and the rows of data."""
    grid = _drop_empty(grid, file)
    if guess:
        grid = _drop_empty(_skip(grid, _title(grid.cells), file, "a title"), file)
    if header is None:
        header = _has_header(grid, file) if guess else True
    first = grid.cells[0]
    names = [as_text(cell) for cell in first] if header else None
    if names:
        grid = Grid(grid.cells[1:], grid.rows[1:])
    if names and guess:
        names[0] = re.sub(r"^# +(?!of )", "", names[0])  # as numpy.savetxt writes a header
        grid = _skip(grid, _copies(grid.cells, first), file, "a second header")
    if len(grid.rows) == 0:
        raise ValueError(f"{file} has a header but no rows of data")
    if guess:
        kinds = _column_kinds(grid.cells)
        grid = _skip(grid, _subtotals(grid.cells), file, "a subtotal")
        grid = _skip(grid, _footer(grid, kinds, file), file, "a total or a footnote")
        grid = _skip(grid, _comments(grid.cells, kinds), file, "a comment")
        _check_row_lengths(grid, names, file)
        if names and _is_second_header(grid.cells):
            _doubt(grid.rows[0], file, "a second header")
    is_used = (first != "") & header
    is_used[~is_used] = (grid.cells[:, ~is_used] != "").any(axis=0)
    names = names and [name for name, used in zip(names, is_used, strict=True) if used]
    return names, grid if is_used.all() else Grid(grid.cells[:, is_used], grid.rows)


def _drop_empty(grid: Grid, file: str) -> Grid:
    filled = grid.cells != ""
    if not filled.any():
        raise ValueError(f"{file} is empty")
    has_cells = filled.any(axis=0)
    return Grid(grid.cells if has_cells.all() else grid.cells[:, has_cells], grid.rows).without(
        ~filled.any(axis=1)
    )


def _skip(grid: Grid, places: list[int], file: str, what: str) -> Grid:
    if not places:
        return grid
    more = f" and {len(places) - 1} more" if len(places) > 1 else ""
    remedy = "--no-guess-layout keeps every row"
    warnings.warn(f"{file}: skipped row {grid.rows[min(places)]}{more}, as {what} ({remedy})", stacklevel=2)
    return grid.without(np.isin(np.arange(len(grid.rows)), places))


def _doubt(row: int, file: str, what: str) -> None:
    warnings.warn(f"{file}: kept row {row}, which may be {what} (--skip-rows {row} drops it)", stacklevel=2)


def _column_kinds(cells: np.ndarray) -> list[str]:
    """The commonest kind of cell in each of the first columns. Text wins a tie."""
    votes = [Counter(map(kind_of, column)) for column in cells[:SAMPLE, :SAMPLE].T]
    return [max(("text", *VALUES), key=vote.__getitem__) for vote in votes]


def _has_values(row: np.ndarray) -> bool:
    return any(kind_of(cell) in VALUES for cell in row[:SAMPLE])


def _title(cells: np.ndarray) -> list[int]:
    """The leading rows that are a comment, a line of text or a "key, value" pair."""
    width = int(np.quantile((cells[: _LONGEST_TITLE + SAMPLE] != "").sum(axis=1), 0.75, method="higher"))
    starts_with_values = _column_kinds(cells[min(len(cells) // 2, _LONGEST_TITLE) :, :1]) != ["text"]
    title = []
    for place, row in enumerate(cells[: min(len(cells) - 1, _LONGEST_TITLE)]):
        filled, start = np.flatnonzero(row != ""), str(row[0])
        is_comment = start.startswith("#") and not _has_values(row[1:]) and len(filled) != width
        is_above_header = start.startswith(("# ", "```")) and not _has_values(cells[place + 1])
        is_short = len(filled) <= max(width // 2, 1) and filled[-1] < width - 1
        is_pair = filled.tolist() == [0, 1] and width > 2 and (start.endswith(":") or starts_with_values)
        if not (
            is_comment or is_above_header or ((is_short or is_pair) and kind_of(row[filled[0]]) == "text")
        ):
            break
        title.append(place)
    return title


def _has_header(grid: Grid, file: str) -> bool:
    first, body = grid.cells[0, :SAMPLE], grid.cells[1:, :SAMPLE]
    kinds = _column_kinds(body)
    above_values = [
        place for place, kind in enumerate(kinds) if kind != "text" and kind_of(first[place]) != "gap"
    ]
    if not above_values:
        # Labels come again further down; names do not.
        return not ((body == first) & (first != "")).any()
    alike = [place for place in above_values if kind_of(first[place]) == kinds[place]]
    if 2 * len(alike) <= len(above_values) or _are_numbered(first[alike], body[:SAMPLE, alike]):
        return True
    if len(alike) < len(above_values):
        raise ValueError(
            f"{file}, row {grid.rows[0]}: cannot tell whether this mix of words and numbers "
            f"({', '.join(map(str, first[above_values][:6]))}) names the columns; "
            "pass --header or --no-header"
        )
    return False


def _are_numbered(first: np.ndarray, body: np.ndarray) -> bool:
    """Whether a row of numbers is 0, 1, 2 ... or years, and unlike the rows below it."""

    def whole(cell: object) -> int:
        return int(str(cell)) if re.fullmatch(r"\d{1,4}", str(cell)) else -1

    numbers, below = [whole(cell) for cell in first], np.vectorize(whole, otypes=[int])(body)
    if numbers == list(range(len(numbers))):
        return len(numbers) > 3 or (len(numbers) > 1 and not np.isin(below, range(10)).all(axis=1).any())
    if not all(number in _YEARS for number in numbers):
        return False
    steps = set(np.diff(numbers))
    chance_in_data = np.isin(below, _YEARS).mean(axis=0).prod()
    return bool(chance_in_data < 0.01 or (len(numbers) > 2 and len(steps) == 1 and 0 not in steps))


def _copies(cells: np.ndarray, row: np.ndarray) -> list[int]:
    return [int(place) for place in np.flatnonzero(cells[:, 0] == row[0]) if (cells[place] == row).all()]


def _is_second_header(cells: np.ndarray) -> bool:
    """Whether the first row is all text, and new to columns whose other cells mostly repeat."""
    columns = [(cell, Counter(rest)) for cell, *rest in cells[: 10 * SAMPLE, :SAMPLE].T if cell != ""]
    if _has_values(cells[0]) or any(cell in counts for cell, counts in columns):
        return False
    # Good and Turing: a new label is about as likely as one that has come only once.
    chances = [(list(counts.values()).count(1) + 1) / (counts.total() + 1) for _, counts in columns]
    return math.prod(chances) < 0.1


def _subtotals(cells: np.ndarray) -> list[int]:
    """Rows labelled "Subtotal", or "North Total" below a row of "North", as spreadsheets write them."""
    places = {
        place
        for column in cells.T[:_LABEL_COLUMNS]
        for place, cell in enumerate(column[1:], 1)
        if "otal" in str(cell).lower()
        and re.fullmatch(rf"(?i)(sub[- ]?|{re.escape(str(column[place - 1]))} )total:?", cell)
    }
    # A subtotal sums several rows. More often than that, the word is a label like any other.
    return list(places) if 3 * len(places) <= len(cells) else []


def _footer(grid: Grid, kinds: list[str], file: str) -> list[int]:
    """The closing totals, and the lone cells from the first that is no label."""
    cells, end = grid.cells, len(grid.cells)
    while end > max(len(cells) - _LONGEST_TITLE, 1):
        label, *others = cells[end - 1, cells[end - 1] != ""]
        is_lone = not others and (cells.shape[1] > 1 or re.fullmatch(r"([-_=`])\1\1+", str(label)))
        if kind_of(label) != "text" or not (is_lone or _TOTAL.fullmatch(label)):
            break
        end -= 1
    footer: list[int] = []
    for place in range(end, len(cells)):
        column = int(np.argmax(cells[place] != ""))
        label, is_among_values = cells[place, column], column < SAMPLE and kinds[column] != "text"
        if label in cells[:end, column]:
            continue
        if total := _TOTAL.fullmatch(label):
            if footer or is_among_values or _adds_up(cells[:end], cells[place], is_mean=bool(total[1])):
                footer.append(place)
            else:
                _doubt(grid.rows[place], file, "a total, though it does not add up")
        # One word alone may be a stray among numbers, which is an error and not a footnote.
        elif footer or _FOOTNOTE.match(label) or (is_among_values and " " in label):
            footer.append(place)
    return footer


def _adds_up(body: np.ndarray, row: np.ndarray, is_mean: bool) -> bool:
    """Whether one of a row's first numbers is the sum, or the mean, of those above it, but for rounding."""
    if len(body) <= (_LONGEST_SCALE if is_mean else 1):
        return False
    for column in [place for place, cell in enumerate(row[:SAMPLE]) if kind_of(cell) == "number"][:10]:
        cells = [cell for cell in (row[column], *body[:, column]) if kind_of(cell) == "number"]
        for mark in ".,":
            if len(cells) > 1 and all(mark in decimal_marks(cell) for cell in cells if isinstance(cell, str)):
                stated, *numbers = (float(as_python_number(cell, mark)) for cell in cells)
                if math.isclose(stated, sum(numbers) / (len(numbers) if is_mean else 1), rel_tol=0.01):
                    return True
    return False


def _comments(cells: np.ndarray, kinds: list[str]) -> list[int]:
    """Lines that start with "#" amid numbers, which numpy.loadtxt skips too."""
    starts = cells[:, 0] if kinds[0] != "text" else ()
    places = [place for place, cell in enumerate(starts) if str(cell)[:1] == "#" and kind_of(cell) == "text"]
    return [place for place in places if (cells[place, 1:] == "").all()]


def _check_row_lengths(grid: Grid, names: list[str] | None, file: str) -> None:
    """An unquoted delimiter inside a cell shifts the rest of its row into the wrong columns."""
    last = grid.cells[:, -1]
    filled = np.flatnonzero(last != "")
    is_spill = 2 * len(filled) < len(last) if names else len(filled) <= len(last) // 50
    if len(filled) and is_spill and not (names and names[-1]):
        raise ValueError(
            f"{file}, row {grid.rows[filled[0]]}: {str(last[filled[0]])!r:.80} lies beyond the last column; "
            "quote any cell that holds the delimiter, or give that column a name"
        )
