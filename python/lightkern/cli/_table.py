"""Reads tables as people save them."""

import difflib
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from lightkern._checks import check_choice, check_flag
from lightkern._text import FilePath, display_name, without_surrogates
from lightkern.cli._table_cells import CellReader, decimal_marks, mask_missing_numbers
from lightkern.cli._table_files import Grid, load
from lightkern.cli._table_layout import split_header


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
) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx, Parquet or .npy file into the DataFrame that the commands see.

    Columns become numbers, times or text, and missing cells NaN. `names` replaces the header; with
    neither, the columns are "1", "2" and so on. `ignore` lists columns to leave out, and `missing`
    further spellings of a missing cell. The other arguments are found from the file unless given:
    `decimal` is "." or ",", and `date_order` is "dmy" or "mdy". Whatever is skipped is reported
    in a warning, and a cell that is out of place or ambiguous raises a ValueError that names it.

    >>> import pathlib, tempfile, lightkern as lk
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "plants.csv")
    ...     _ = path.write_text("plant;height\\nfern;0,5\\noak;1.200,5\\nmoss;?\\n")
    ...     lk.read_table(path)["height"].tolist()
    [0.5, 1200.5, nan]
    """
    ignore, missing = _as_list("ignore", ignore), _as_list("missing", missing)
    table = TableFile(path, names=names, encoding=encoding, header=header, delimiter=delimiter, sheet=sheet)
    ignored = table.find(ignore)
    if not (kept := [name for name in table.columns if name not in ignored]):
        raise ValueError(f"ignore leaves no column of {table.name}")
    return table.read(kept, missing=missing, decimal=decimal, date_order=date_order)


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
    ) -> None:
        self.name = display_name(path)
        header = None if header is None else check_flag("header", header, or_else="None")
        loaded = load(path, encoding=encoding, delimiter=delimiter, sheet=sheet)
        self._grid = loaded if isinstance(loaded, Grid) else None
        if isinstance(loaded, Grid):
            found, self._cells = split_header(loaded.cells, self.name, header)
        else:
            found, self._cells = list(loaded.columns), loaded
        if self._cells.empty:
            raise ValueError(f"{self.name} is empty")
        width = self._cells.shape[1]
        if names is not None:
            found = _as_list("names", names)
            if len(found) != width:
                raise ValueError(f"{self.name} has {width} columns, but {len(found)} names were given")
        elif found is None and header is None:
            warnings.warn(f"{self.name} has no header, so its columns are numbered from 1", stacklevel=2)
        self.has_names = found is not None
        self.columns = self._distinct_names(found or [""] * width)
        self._cells.columns = pd.Index(self.columns, object)

    def _distinct_names(self, found: Iterable[object]) -> list[str]:
        names: dict[str, None] = {}
        for position, given in enumerate(found, 1):
            name = unique = _tidy(str(given)) or str(position)
            while unique in names:
                unique = f"{unique} ({position})"
            if unique != name:
                warnings.warn(f"{self.name} repeats the name {name!r}; one is now {unique!r}", stacklevel=2)
            names[unique] = None
        return list(names)

    def row_number(self, position: int) -> int:
        """Where a row of data lies in the file, counting from 1."""
        return int(self._cells.index[position] if self._grid else position + 1)

    def find(self, wanted: Iterable[str]) -> list[str]:
        return find_columns(wanted, self.columns, self.name)

    def read(
        self, columns: Sequence[str], *, missing: Collection[str], decimal: str | None, date_order: str | None
    ) -> pd.DataFrame:
        if decimal is not None:
            check_choice("decimal", decimal, (".", ","))
        if date_order is not None:
            check_choice("date_order", date_order, ("dmy", "mdy"))
        if self._grid is None:
            return pd.DataFrame({name: self._typed(name, missing) for name in columns})
        reader = CellReader(self.name, decimal, self._usual_decimal(self._grid), date_order, missing)
        return pd.DataFrame({name: reader.read(self._cells[name]) for name in columns})

    def _typed(self, name: str, missing: Collection[str]) -> pd.Series:
        try:
            return _plain_type(self._cells[name], missing)
        except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
            raise ValueError(f"{self.name}, column {name!r}: {error}; correct it, or --ignore it") from None

    def _usual_decimal(self, grid: Grid) -> str | None:
        sample = set(self._cells.iloc[:: len(self._cells) // 200 + 1].to_numpy().ravel())
        votes = Counter(map(decimal_marks, sample))
        if votes["."] != votes[","]:
            return "." if votes["."] > votes[","] else ","
        has_commas = any("," in cell and decimal_marks(cell) for cell in sample)
        # Semicolons are what spreadsheets write where the decimal mark is a comma.
        return None if grid.delimiter == ";" or (has_commas and grid.delimiter != ",") else "."


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(without_surrogates(name).split()))


def fold(name: str) -> str:
    """A name without the differences of case and spacing that people do not mean."""
    return _tidy(name).casefold()


def find_columns(wanted: Iterable[str], columns: Sequence[str], where: str) -> list[str]:
    """The columns that a user means, by names in any letter case or by one list with commas."""
    found: list[str] = []
    for name in wanted:
        matches = [name] if name in columns else [column for column in columns if fold(column) == fold(name)]
        if len(matches) > 1:
            raise ValueError(f"{name!r} could mean {' or '.join(map(repr, matches))}; spell it exactly")
        if not matches and "," in name:
            matches = find_columns(filter(None, name.split(",")), columns, where)
        if not matches:
            raise ValueError(f"{where} has no column {name!r}; {_hint(name, columns)}")
        found += matches
    return list(dict.fromkeys(found))


def _hint(name: str, columns: Sequence[str]) -> str:
    spelling = {fold(column): column for column in columns}
    if close := difflib.get_close_matches(fold(name), spelling):
        return f"did you mean {' or '.join(repr(spelling[near]) for near in close)}?"
    return f"it has {', '.join(map(repr, columns[:20]))}{' ...' if columns[20:] else ''}"


def _as_list(name: str, values: Iterable[str]) -> list[str]:
    if isinstance(values, bytes) or not np.iterable(values):
        raise TypeError(f"{name} must be a list of strings, not {values!r:.80}")
    return [values] if isinstance(values, str) else [str(value) for value in values]


def _label(cell: object) -> str:
    text = cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)
    return without_surrogates(text.strip())


def _plain_type(column: pd.Series, missing: Collection[str]) -> pd.Series:
    """A typed column as numbers, times or labels. Parquet has decimals as Python objects."""
    kind = pd.api.types.infer_dtype(column)
    if kind == "decimal":
        column = column.astype(float)
    elif kind in ("date", "datetime", "datetime64"):
        times = pd.to_datetime(column, utc=True).dt.tz_localize(None)
        seconds = times.to_numpy().astype("datetime64[s]")
        if ((seconds < np.datetime64("0001", "s")) | (seconds >= np.datetime64("10000", "s"))).any():
            raise ValueError("a time lies outside the years 1 to 9999")
        return times
    elif kind in ("timedelta", "timedelta64"):
        return pd.to_timedelta(column).dt.total_seconds()
    elif kind not in ("integer", "floating"):
        column = column.astype(object).map(_label, na_action="ignore")
        return column.mask(column.isin({"", "?", "NA", *missing})).infer_objects()
    elif column.dtype != np.float32 and (column.hasnans or column.dtype.kind not in "iu"):
        column = column.astype(float)
    return mask_missing_numbers(column, missing)
