"""Reads tables as people save them: load the cells, find the table among them, convert each column."""

import warnings
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from lightkern._checks import check_choice, check_flag, check_integer
from lightkern._tables.binary import read_array, read_parquet, read_workbook
from lightkern._tables.cells import CellReader
from lightkern._tables.delimited import check_delimiter, read_delimited
from lightkern._tables.grid import TOO_LARGE, Grid, require_cells
from lightkern._tables.layout import SAMPLE, split_header
from lightkern._tables.names import find_columns, fold, tidy
from lightkern._tables.numbers import usual_mark
from lightkern._tables.typed import read_typed
from lightkern._text import (
    FilePath,
    check_decoding,
    decode_table,
    display_name,
    read_bytes,
    without_surrogates,
)

_COPIES = 4  # of a file's bytes that reading needs, at the least


def read_table(
    path: FilePath,
    *,
    names: Sequence[str] | None = None,
    encoding: str | None = None,
    ignore: Sequence[str] = (),
    missing: Collection[str] = (),
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    labels: Sequence[str] = (),
    skip_rows: Collection[int] = (),
    guess_layout: bool = True,
) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx, Parquet or .npy file into the DataFrame that the commands see.

    Columns become numbers, times or text, and missing cells NaN. Whatever is skipped or doubtful is
    reported in a warning, and a cell that is out of place or ambiguous raises a ValueError that names it.

    Parameters
    ----------
    path : str or Path
        "-" is standard input.
    names : list of str, optional
        Replaces the header. With neither, the columns are "1", "2" and so on.
    encoding, header, delimiter, decimal, date_order, sheet : optional
        Found from the file unless given. `decimal` is "." or ",", and `date_order` is "dmy" or "mdy".
    ignore : list of str
        Columns to leave out.
    missing : list of str
        Further spellings of a missing cell.
    labels : list of str
        Columns that hold labels, to be kept as written: "007", "5+" and "NA" too.
    skip_rows : list of int
        Rows to leave out, counted from 1 as the messages and spreadsheets count them.
    guess_layout : bool
        False skips no title, total, footnote or empty row within the table, and takes the first
        row as the header unless `header` is False.

    Examples
    --------
    >>> import pathlib, tempfile, lightkern as lk
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "plants.csv")
    ...     _ = path.write_text("plant;height\\nfern;0,5\\noak;1.200,5\\nmoss;?\\n")
    ...     lk.read_table(path)["height"].tolist()
    [0.5, 1200.5, nan]
    """
    ignore, missing, labels = (
        _as_list("ignore", ignore),
        _as_list("missing", missing),
        _as_list("labels", labels),
    )
    table = TableFile(
        path,
        names=names,
        encoding=encoding,
        header=header,
        delimiter=delimiter,
        sheet=sheet,
        skip_rows=skip_rows,
        guess_layout=guess_layout,
    )
    ignored = set(table.find(ignore))
    if not (kept := [name for name in table.columns if name not in ignored]):
        raise ValueError(f"ignore leaves no column of {table.name}")
    frame = table.read(
        kept, missing=missing, labels=table.find(labels), decimal=decimal, date_order=date_order
    )
    frame.index = pd.RangeIndex(len(frame))
    return frame


class TableFile:
    """A table whose columns are named but not yet converted, so a fault in an unused one does no harm."""

    def __init__(
        self,
        path: FilePath,
        *,
        names: Sequence[str] | None,
        encoding: str | None,
        header: bool | None,
        delimiter: str | None,
        sheet: str | None,
        skip_rows: Collection[int],
        guess_layout: bool,
    ) -> None:
        self.name = display_name(path)
        header = None if header is None else check_flag("header", header, or_else="None")
        self._guess_layout = check_flag("guess_layout", guess_layout)
        if not np.iterable(skip_rows):
            raise TypeError(f"skip_rows must list the numbers of rows, such as [1, 2], not {skip_rows!r:.80}")
        self._skipped = [check_integer("each of skip_rows (--skip-rows)", row) for row in skip_rows]
        self._delimiter = None if delimiter is None else check_delimiter(delimiter)

        self._content = self._load(path, encoding, sheet)
        if isinstance(self._content, Grid):
            grid = self._content.without(np.isin(self._content.rows, self._skipped))
            found, self._content = split_header(grid, self.name, header, guess_layout)
            width = self._content.cells.shape[1]
        else:
            self._content.index = pd.RangeIndex(1, len(self._content) + 1)
            self._content = self._content.drop(index=self._skipped, errors="ignore")
            found, width = list(self._content.columns), self._content.shape[1]
            if self._content.empty:
                raise ValueError(f"{self.name} is empty")

        if names is not None:
            found = _as_list("names", names)
            if len(found) != width:
                raise ValueError(f"{self.name} has {width} columns, but {len(found)} names were given")
        elif found is None and header is None:
            warnings.warn(f"{self.name} has no header, so its columns are numbered from 1", stacklevel=2)
        self.has_names = found is not None
        self.columns = self._distinct_names(found or [""] * width)

    def _load(self, path: FilePath, encoding: str | None, sheet: str | None) -> Grid | pd.DataFrame:
        """A grid, or a DataFrame where each column has a type of its own. The first bytes tell the format."""
        if not isinstance(sheet, str | None):
            raise TypeError(f"sheet must be a sheet's name, not {sheet!r:.80}")
        check_decoding(encoding)
        data, name = read_bytes(path, _COPIES, TOO_LARGE), self.name
        if data.startswith(b"PK\x03\x04"):
            return read_workbook(data, name, sheet)
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise ValueError(f"{name} is an old or encrypted Excel file; save it as xlsx or CSV")
        if sheet is not None:
            raise ValueError(f"{name} is not a workbook, so it has no sheet {sheet!r}")
        if data.startswith(b"PAR1") and b"\0" in data:
            return read_parquet(data, name)
        if data.startswith(b"\x93NUMPY"):
            return read_array(data, name)
        text, used = decode_table(data, path, encoding=encoding)
        if encoding is None and not used.startswith("utf") and not text.isascii():
            warnings.warn(
                f"{name} is not Unicode; read it as {used} (--encoding names another)", stacklevel=2
            )
        text = without_surrogates(text) if encoding else text
        grid, self._delimiter = read_delimited(text, name, self._delimiter, self._guess_layout)
        return grid

    def _distinct_names(self, found: Iterable[object]) -> list[str]:
        names: dict[str, None] = {}
        for position, given in enumerate(found, 1):
            name = unique = tidy(str(given)) or str(position)
            while unique in names:
                unique = f"{unique} ({position})"
            if unique != name:
                warnings.warn(f"{self.name} repeats the name {name!r}; one is now {unique!r}", stacklevel=2)
            names[unique] = None
        return list(names)

    def find(self, wanted: Iterable[str]) -> list[str]:
        return find_columns(wanted, self.columns, self.name)

    def usual_decimal(self) -> str | None:
        """The decimal mark that most of the file's text must have, or None if nothing tells."""
        if not isinstance(self._content, Grid):
            return None
        cells = self._content.cells
        sample = cells[:: len(cells) // SAMPLE + 1, :: len(self.columns) // SAMPLE + 1]
        return usual_mark(sample, self._delimiter)

    def read(
        self,
        columns: Sequence[str],
        *,
        missing: Collection[str],
        labels: Collection[str],
        decimal: str | None,
        date_order: str | None,
    ) -> pd.DataFrame:
        """The given columns, indexed by each row's number in the file."""
        if decimal is not None:
            check_choice("decimal", decimal, (".", ","))
        if date_order is not None:
            check_choice("date_order", date_order, ("dmy", "mdy"))
        if not isinstance(self._content, Grid):
            typed = self._content.set_axis(self.columns, axis=1)[list(columns)]
            return read_typed(typed, CellReader(self.name, typed.index, missing), labels)

        cells, rows = self._content.cells, self._content.rows
        reader = CellReader(self.name, rows, missing, decimal, self.usual_decimal(), date_order)
        by_name = dict(zip(self.columns, cells.T, strict=True))
        converted = {
            name: reader.read_labels(name, by_name[name], as_written=True)
            if name in labels
            else reader.read(name, by_name[name])
            for name in columns
        }
        reader.warn()
        frame = pd.DataFrame(converted, rows)
        if self._guess_layout:
            return frame
        require_cells(self.name, rows[-1] - rows[0], len(columns))
        # Empty rows come back, as rows of gaps.
        return frame.reindex(np.setdiff1d(np.arange(rows[0], rows[-1] + 1), self._skipped))


def match_columns(
    first: TableFile, second: TableFile, ignore: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The second table's name for each of the first's, and why any other column is left out."""
    if not (first.has_names or second.has_names) and len(first.columns) != len(second.columns):
        raise ValueError(
            f"{first.name} has {len(first.columns)} columns and {second.name} has {len(second.columns)}, "
            "with no names to match them by; add a header to each"
        )
    spare = {fold(name): name for name in second.columns if name not in first.columns}
    matched = {name: name if name in second.columns else spare.pop(fold(name), "") for name in first.columns}
    if not any(matched.values()):
        raise ValueError(
            f"{first.name} and {second.name} share no column name; pass --names to match by position"
        )
    unmatched = {name: first.name for name, other in matched.items() if not other}
    unmatched |= {name: second.name for name in second.columns if name not in matched.values()}
    ignored = find_columns(ignore, list(matched | unmatched), "either table")
    return (
        {name: other for name, other in matched.items() if other and name not in ignored},
        {name: f"only in {file}" for name, file in unmatched.items() if name not in ignored},
    )


def _as_list(name: str, values: Iterable[str]) -> list[str]:
    if isinstance(values, bytes) or not np.iterable(values):
        raise TypeError(f"{name} must be a list of strings, not {values!r:.80}")
    return [values] if isinstance(values, str) else [str(value) for value in values]
