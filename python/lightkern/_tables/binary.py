"""Tables in binary files: workbooks, Parquet and NumPy's arrays. Their headers may claim any size."""

import contextlib
import datetime
import io
import re
import sys
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from lightkern._checks import import_extra
from lightkern._resources import require_memory
from lightkern._tables.grid import TOO_LARGE, Grid, require_cells

_SHEET_ROWS = 1 << 20  # Excel's own limit
_MERGED = re.compile(rb'<mergeCell ref="([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})"')
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"(?: s="\d+")?(?: t="n")?><f[^>]*>(?:[^<]*</f>)?(?:<v>([^<]*))?')
_CLOCK_FORMAT = re.compile("(?i)[^dy]*:[^dy]*$")
_BATCH_CELLS = 1 << 20  # between two chances for Ctrl-C
_UNNAMED_INDEX = re.compile(r"__null_dask_index__|__index_level_\d+__")


@contextlib.contextmanager
def _reading(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each layer of each format has exceptions of its own.
        cause = str(error) or type(error).__name__
        raise ValueError(
            f"{name} is not a readable {kind} ({cause:.200}); save it again, or as CSV"
        ) from error


def read_workbook(data: bytes, name: str, sheet: str | None) -> Grid:
    """A sheet's cells, less its empty rows and columns."""
    openpyxl = import_extra("openpyxl", "tables")
    with _reading(name, "xlsx workbook"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        n_bytes = sum(part.file_size for part in archive.infolist())
    require_memory(2 * n_bytes, f"unpacking {name}", TOO_LARGE)
    with _reading(name, "xlsx workbook"):
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        offered = {page.title: page for page in book.worksheets if sheet or page.sheet_state == "visible"}
        pages = {title: _filled_cells(page) for title, page in offered.items() if sheet in (None, title)}
    if sheet is not None and not pages:
        raise ValueError(f"{name} has no sheet {sheet!r}; its sheets are {', '.join(map(repr, offered))}")
    if not any(pages.values()):
        raise ValueError(f"{name} is empty")
    chosen = max(pages, key=lambda title: len(pages[title]))
    if sum(map(bool, pages.values())) > 1:
        warnings.warn(f"{name}: read the largest sheet, {chosen!r} (--sheet names another)", stacklevel=2)
    filled = pages[chosen]
    with _reading(name, "xlsx workbook"):
        # In its quick mode, openpyxl tells of neither merged cells nor formulas.
        source = archive.read(offered[chosen]._worksheet_path)
        uncalculated = _uncalculated(source, b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml"))
        filled |= dict.fromkeys(map(openpyxl.utils.coordinate_to_tuple, uncalculated), "")
        merged = [openpyxl.utils.range_boundaries(found.decode()) for found in _MERGED.findall(source)]
    if uncalculated:
        warnings.warn(
            f"{name} has formulas with no stored result, such as {uncalculated[0]}, which read as empty; "
            "open it in a spreadsheet program and save it again",
            stacklevel=2,
        )
    (rows, down), (columns, across) = (
        np.unique(each, return_inverse=True) for each in np.array(list(filled)).T
    )
    require_cells(name, len(rows), len(columns))
    cells = np.full((len(rows), len(columns)), "", object)
    cells[down, across] = np.array(list(filled.values()), object)
    for left, top, right, bottom in merged:
        if left == right and (top, left) in filled:
            first, end = np.searchsorted(rows, [top, bottom + 1])
            cells[first:end, np.searchsorted(columns, left)] = filled[top, left]
    return Grid(cells, rows)


def _filled_cells(page: Any) -> dict[tuple[int, int], object]:
    """By row and column, from 1. A dense grid would have 17 billion cells for one stray in the far corner."""
    filled = {}
    page.reset_dimensions()  # Some programs write wrong ones.
    for row, cells in enumerate(page.iter_rows(), 1):
        if row > _SHEET_ROWS:
            raise ValueError(f"a sheet has over {_SHEET_ROWS:,} rows")
        for column, cell in enumerate(cells, 1):
            if cell.value is not None and cell.data_type != "e":
                filled[row, column] = _cell_value(cell)
    return filled


def _cell_value(cell: Any) -> object:
    value = cell.value
    if isinstance(value, bool | str):  # Python would take True for the number 1.
        return str(value).strip()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, datetime.time):
        return datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.datetime) and value.year < 1905 and _CLOCK_FORMAT.match(cell.number_format):
        # A duration of over a day, which a format such as h:mm makes a date near the sheet's epoch.
        days = import_extra("openpyxl.utils.datetime", "tables").to_excel(value, cell.parent.parent.epoch)
        return datetime.timedelta(milliseconds=round(days * 86_400_000))
    return value


def _uncalculated(source: bytes, asks_for_calculation: bool) -> list[str]:
    """Formulas with no result. XlsxWriter stores 0 for each, and asks whoever opens the file to calculate."""
    formulas = [[part.decode() for part in found] for found in _FORMULA.findall(source)]
    with_results = {letters for letters, _, result in formulas if result not in ("", "0")}
    return [
        letters + row
        for letters, row, result in formulas
        if result == "" or (asks_for_calculation and letters not in with_results)
    ]


def read_parquet(data: bytes, name: str) -> pd.DataFrame:
    arrow, parquet = import_extra("pyarrow", "tables"), import_extra("pyarrow.parquet", "tables")
    with _reading(name, "Parquet file"):
        # In nanoseconds, Spark's times would wrap round outside the years 1677 to 2262.
        file = parquet.ParquetFile(arrow.BufferReader(data), coerce_int96_timestamp_unit="us")
        n_rows, n_columns = file.metadata.num_rows, file.metadata.num_columns
    require_cells(name, n_rows, n_columns)
    with _reading(name, "Parquet file"):
        batches = []
        for batch in file.iter_batches(_BATCH_CELLS // max(n_columns, 1) + 1):
            batch.validate(full=True)
            batches.append(batch)
        frame = arrow.Table.from_batches(batches, file.schema_arrow).to_pandas(date_as_object=False)
        is_named = any(level is not None and level not in frame for level in frame.index.names)
        frame = frame.reset_index(drop=not is_named)
        return frame.loc[:, [not _UNNAMED_INDEX.fullmatch(str(label)) for label in frame.columns]]


def read_array(data: bytes, name: str) -> pd.DataFrame:
    with _reading(name, "array of numbers or text"):
        array = np.load(io.BytesIO(data), allow_pickle=False)
    kinds = {array.dtype[field].kind for field in array.dtype.names or ()} or {array.dtype.kind}
    most_dimensions = 1 if array.dtype.names else 2
    if not 1 <= array.ndim <= most_dimensions or kinds & set("cV"):
        raise ValueError(
            f"{name} holds a {array.ndim}-D array of {array.dtype}; "
            "a table has rows and columns of real numbers, times or text"
        )
    if array.nbytes == 0:
        raise ValueError(f"{name} is empty")
    with _reading(name, "array of numbers or text"):
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        for part in [array[field] for field in array.dtype.names or ()] or [array]:
            if part.dtype.kind == "U" and (np.frombuffer(part.tobytes(), np.uint32) > sys.maxunicode).any():
                raise ValueError("its text holds codes that are not Unicode")
        frame = pd.DataFrame(array)
    return frame if array.dtype.names else frame.rename(columns=lambda position: position + 1)
