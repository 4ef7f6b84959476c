"""Tables in binary files: workbooks, Parquet and NumPy's arrays. Their headers may claim any size."""

import contextlib
import io
import re
import sys
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from lightkern._checks import import_extra, require_memory

TOO_LARGE = "save fewer rows or columns, or feed an accumulator from Python in chunks"
BYTES_A_CELL = 24  # at the least, with the copies that reading makes

_SHEET_ROWS = 1 << 20  # Excel's own limit
_MERGED_DOWN = re.compile(rb'<mergeCell ref="([A-Z]{1,3})(\d{1,7}):\1(\d{1,7})"')
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f><v(?: ?/|></v)>')
_BATCH_CELLS = 1 << 20  # between two chances for Ctrl-C


def require_cells(name: str, n_rows: int, n_columns: int, remedy: str = TOO_LARGE) -> None:
    what = f"{name}, with {n_rows:,} rows and {n_columns:,} columns,"
    require_memory(BYTES_A_CELL * n_rows * n_columns, what, remedy)


@contextlib.contextmanager
def _reading(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each layer of each format has exceptions of its own.
        cause = str(error) or type(error).__name__
        raise ValueError(
            f"{name} is not a readable {kind} ({cause:.200}); save it again, or as CSV"
        ) from error


def read_workbook(data: bytes, name: str, sheet: str | None) -> pd.DataFrame:
    """A sheet's cells as text, less its empty rows and columns. The index holds row numbers from 1."""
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
    sizes = {title: len(texts) for title, (_, _, texts) in pages.items() if texts}
    if not sizes:
        raise ValueError(f"{name} is empty")
    chosen = max(sizes, key=sizes.__getitem__)
    if len(sizes) > 1:
        warnings.warn(f"{name}: read the largest sheet, {chosen!r} (--sheet names another)", stacklevel=2)
    *places, texts = pages[chosen]
    (numbers, rows), (used, columns) = (np.unique(each, return_inverse=True) for each in places)
    require_cells(name, len(numbers), len(used))
    cells = np.full((len(numbers), len(used)), "", object)
    cells[rows, columns] = np.array(texts, object)
    with _reading(name, "xlsx workbook"):
        # In its quick mode, openpyxl tells of neither merged cells nor formulas.
        source = archive.read(offered[chosen]._worksheet_path)
        for letters, first, last in _MERGED_DOWN.findall(source):
            place = openpyxl.utils.column_index_from_string(letters.decode()) - 1
            top, end = np.searchsorted(numbers, [int(first), int(last) + 1])
            if place in used and end - top > 1:
                merged = cells[top:end, np.searchsorted(used, place)]
                merged[1:] = merged[0]
    if formula := _UNCALCULATED.search(source):
        warnings.warn(
            f"{name} has formulas with no stored result, such as {formula[1].decode()}, which read as empty; "
            "open it in a spreadsheet program and save it again",
            stacklevel=2,
        )
    return pd.DataFrame(cells, numbers, dtype=object)


def _filled_cells(page: Any) -> tuple[list[int], list[int], list[str]]:
    """Rows, columns and texts. A dense grid would have 17 billion cells for one stray in the far corner."""
    rows, columns, texts = [], [], []
    page.reset_dimensions()  # Some programs write wrong ones.
    for number, row in enumerate(page.iter_rows(), 1):
        if number > _SHEET_ROWS:
            raise ValueError(f"a sheet has over {_SHEET_ROWS:,} rows")
        for place, cell in enumerate(row):
            if (value := cell.value) is not None and cell.data_type != "e":
                rows.append(number)
                columns.append(place)
                texts.append(
                    str(int(value) if isinstance(value, float) and value % 1 == 0 else value).strip()
                )
    return rows, columns, texts


def read_parquet(data: bytes, name: str) -> pd.DataFrame:
    arrow, parquet = import_extra("pyarrow", "tables"), import_extra("pyarrow.parquet", "tables")
    with _reading(name, "Parquet file"):
        file = parquet.ParquetFile(arrow.BufferReader(data))
        n_rows, n_columns = file.metadata.num_rows, file.metadata.num_columns
    require_cells(name, n_rows, n_columns)
    with _reading(name, "Parquet file"):
        batches = []
        for batch in file.iter_batches(_BATCH_CELLS // max(n_columns, 1) + 1):
            batch.validate(full=True)
            batches.append(batch)
        frame = arrow.Table.from_batches(batches, file.schema_arrow).to_pandas(date_as_object=False)
        is_named = any(level is not None and level not in frame for level in frame.index.names)
        return frame.reset_index(drop=not is_named)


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
