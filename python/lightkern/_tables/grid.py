"""A table's cells before they have names and types."""

from dataclasses import dataclass

import numpy as np

from lightkern._resources import require_memory

TOO_LARGE = "save fewer rows or columns, or feed an accumulator from Python in chunks"
_BYTES_A_CELL = 24  # at the least, with the copies that reading makes


@dataclass(frozen=True)
class Grid:
    """Cells are text, "" if empty, or a workbook's numbers, datetimes and timedeltas."""

    cells: np.ndarray
    rows: np.ndarray  # each row's number in the file, from 1

    def without(self, is_unwanted: np.ndarray) -> "Grid":
        return Grid(self.cells[~is_unwanted], self.rows[~is_unwanted]) if is_unwanted.any() else self


class CellError(ValueError):
    """Its arguments are a cell and what is wrong with it. Whoever knows the row and column adds them."""


def require_cells(name: str, n_rows: int, n_columns: int, remedy: str = TOO_LARGE) -> None:
    what = f"{name}, with {n_rows:,} rows and {n_columns:,} columns,"
    require_memory(_BYTES_A_CELL * n_rows * n_columns, what, remedy)
