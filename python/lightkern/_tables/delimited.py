"""Delimited text, such as CSV, as a grid of cells."""

import csv
import itertools
import re
import statistics

import numpy as np
import pandas as pd

from lightkern._tables.cells import VALUES, kind_of
from lightkern._tables.grid import TOO_LARGE, Grid, require_cells

# In order of preference: a comma may also be a decimal mark. Hive writes \x01.
_DELIMITERS = "\x01\t;|,"
_SPACED_NUMBERS = re.compile(r"\d +[-+.]?\d+([.eE]|\s|$)")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*\[')
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_SAMPLE_LINES = 40
_FEWEST_ROWS = 3  # of one width, to be more than chance
_PIECE_CELLS = 1 << 15  # few enough to stay in the processor's cache
_END = "\ud800"  # a last line that no text can hold; an unclosed quote swallows it


def check_delimiter(delimiter: object) -> str:
    if not isinstance(delimiter, str):
        raise TypeError(f"delimiter must be a string, not {delimiter!r:.80}")
    mark = "\t" if delimiter in ("\\t", "tab") else delimiter
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
        raise ValueError(
            f"delimiter must be one ASCII character, and no quote or line end, not {delimiter!r:.80}"
        )
    return mark


def read_delimited(text: str, name: str, delimiter: str | None, guess_layout: bool) -> tuple[Grid, str]:
    """The cells, and the delimiter."""
    if not text.strip():
        raise ValueError(f"{name} is empty")
    if delimiter is None and _JSON_START.match(text):
        raise ValueError(f"{name} looks like JSON, which is not read; save it as CSV or Parquet")
    lines = _TERMINAL_COLOUR.sub("", text).split("\n")
    sample = _sample(lines)
    delimiter = delimiter or _find_delimiter(sample)
    if delimiter == " " and guess_layout and sample:
        _keep_prose_whole(lines, sample)
    try:
        grid, lengths = _parse(lines, delimiter, name)
    except csv.Error as error:
        raise ValueError(f"{name} is not a readable table; look for an unclosed quote ({error})") from error
    if guess_layout and _has_row_names(grid.cells, lengths):
        grid.cells[0] = np.roll(grid.cells[0], 1)
    return grid, delimiter


def _parse(lines: list[str], delimiter: str, name: str) -> tuple[Grid, np.ndarray]:
    """The rows that are not blank, padded to one width, and how many cells each had."""
    padding = " " if delimiter == " " else ""
    ended = (f"{line.rstrip(padding)}\n" for line in itertools.chain(lines, [_END]))
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True)
    pieces: list[np.ndarray] = []
    counts: list[int] = []
    texts: list[str] = []
    for row in reader:  # Rows that were kept as lists would keep the garbage collector busy.
        counts.append(len(row))
        texts += map(str.strip, row)
        if len(texts) >= _PIECE_CELLS:
            pieces.append(_compact(texts))
            texts = []
    pieces.append(_compact(texts))
    if row != [_END]:
        raise csv.Error(f"it opens in row {len(counts)}")
    places = np.flatnonzero(counts[:-1])
    lengths, width = np.array(counts)[places], max(counts)
    require_cells(name, len(places), width, f"check its delimiter, or {TOO_LARGE}")
    cells = np.full((len(places), width), "", object)
    cells[np.arange(width) < lengths[:, None]] = np.concatenate(pieces)[:-1]
    return Grid(cells, places + 1), lengths


def _compact(texts: list[str]) -> np.ndarray:
    """Where cells repeat, let equal ones share a string: that is most of the memory that labels need."""
    shared: dict[str, str] = {}
    do_repeat = len(set(texts[:1000])) < 700
    return np.fromiter(map(shared.setdefault, texts, texts) if do_repeat else texts, object, len(texts))


def _sample(lines: list[str]) -> list[str]:
    """The first lines that are no comment, with a letter in place of whatever is quoted."""
    start = "\n".join(itertools.islice((line for line in lines if line.strip()), 10 * _SAMPLE_LINES))
    unquoted = re.sub(r'"[^"]*"', "q", start).split("\n")
    return [line for line in unquoted if not line.startswith("#")][:_SAMPLE_LINES]


def _find_delimiter(sample: list[str]) -> str:
    """The mark that gives the longest run of rows of one width."""

    def longest_run(mark: str) -> int:
        runs = itertools.groupby(line.count(mark) for line in sample)
        return max((len(list(run)) for count, run in runs if count), default=0)

    body = sample[len(sample) // 3 :]  # clear of any title
    common = [mark for mark in _DELIMITERS if 2 * sum(mark in line for line in body) >= len(body) > 0]
    if not common and 2 * sum(bool(_SPACED_NUMBERS.search(line)) for line in body) >= len(body):
        return " "
    # A short table may have more footnotes than rows.
    likely = [mark for mark in _DELIMITERS if mark in common or longest_run(mark) >= _FEWEST_ROWS]
    return max(likely, key=longest_run, default=",")


def _keep_prose_whole(lines: list[str], sample: list[str]) -> None:
    """Where spaces separate cells, quote each comment and each line of a title, to make it one cell."""
    last_words = [line.split() for line in sample[len(sample) // 2 :]]
    width, n_values = statistics.mode((len(words), _count_values(words)) for words in last_words)
    filled = [place for place, line in enumerate(lines) if line.strip()]
    is_comment = {place for place in filled if lines[place].lstrip().startswith("#")}

    def is_prose(place: int) -> bool:
        return place in is_comment or _count_values(_words(lines[place])) < n_values

    title = list(itertools.takewhile(is_prose, filled[:_SAMPLE_LINES]))
    if title:
        # numpy.savetxt puts "# " before the header, and R leaves out the name of the first column.
        header = lines[title[-1]].lstrip("# ")
        first_cell = _words(lines[filled[min(len(title), len(filled) - 1)]])[0]
        has_row_names = first_cell == "1" or kind_of(first_cell) == "text"
        if len(_words(header)) == width or (len(_words(header)) == width - 1 and has_row_names):
            lines[title[-1]] = header
            is_comment.discard(title.pop())
    for place in is_comment.union(title):
        lines[place] = '"{}"'.format(lines[place].replace('"', '""'))


def _words(line: str) -> list[str]:
    return re.sub(r'"[^"]*"', "q", line).split()


def _count_values(words: list[str]) -> int:
    return sum(kind_of(word) != "text" for word in words[:_SAMPLE_LINES])


def _has_row_names(cells: np.ndarray, lengths: np.ndarray) -> bool:
    """R's write.table names each row in a first column, for which its header has no cell."""
    is_one_short = len(cells) > 2 and lengths[0] > 1 and (lengths[1:] == lengths[0] + 1).all()
    if not is_one_short or any(kind_of(cell) in VALUES for cell in cells[0, :_SAMPLE_LINES]):
        return False
    return pd.Index(cells[1:, 0], object).is_unique and all(cells[1:, -1])
