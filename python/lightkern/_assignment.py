"""Minimum-cost matching: of a matrix's rows to its columns, and of words to the cells of a table."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lightkern._arrays import converting, real_array, row_major
from lightkern._checks import check_number
from lightkern._frames import as_numpy_or_pandas
from lightkern._native import core
from lightkern._pickling import public
from lightkern._resources import COPY_COST, interruptibly, require_memory, resolve_threads

# Factored losses that would take more than this are recomputed whenever they are needed.
_STORED_LOSS_BYTES = 1 << 30
_BYTES_PER_CELL = 96
# Copying so few costs is quicker than asking whether a copy is needed, and whether it fits.
_SMALL_COPY = 1024

Stay = tuple[ArrayLike, ArrayLike, ArrayLike]


@public
@dataclass(frozen=True, eq=False)
class TableAssignment:
    """Word w sits in cell (rows[w], columns[w]). No assignment costs less than `cost - gap`.

    >>> assign_table([[3.0, 1.0]], [[0.5]])
    TableAssignment(rows=array([1]), columns=array([0]), cost=1.5, gap=0.0)
    """

    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    cost: float
    gap: float


def linear_sum_assignment(
    cost_matrix: ArrayLike, maximize: bool = False
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Match rows to columns at the least total cost, as `scipy.optimize.linear_sum_assignment` does.

    Returns the matched rows, in order, and their columns. The matrix may be rectangular. An infinite
    cost (a negative one with `maximize`) forbids a pair. Among equally good matchings, the choice may
    differ from SciPy's.

    >>> import lightkern as lk
    >>> lk.linear_sum_assignment([[4, 1, 3], [2, 0, 5], [3, 2, 2]])
    (array([0, 1, 2]), array([1, 0, 2]))
    """
    if pairs := core.assignment.small_dense(cost_matrix, maximize):
        return pairs
    given = _cost_array("cost_matrix", cost_matrix)
    if given.ndim != 2:
        hint = "; linear_sum_assignment_batch solves a stack of them" if given.ndim == 3 else ""
        raise ValueError(f"expected a matrix (2-D array), got a {given.ndim}-D array{hint}")
    return core.assignment.small_dense(given, maximize) or _match_large(given, maximize)


def linear_sum_assignment_batch(
    costs: ArrayLike | Iterable[ArrayLike], maximize: bool = False, *, n_threads: int | None = None
) -> list[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """Solve many problems side by side, and return what `linear_sum_assignment` gives for each.

    `costs` is a 3-D array, or a list of matrices of any shapes. An error names its matrix.

    >>> import lightkern as lk
    >>> lk.linear_sum_assignment_batch([[[4, 1], [2, 9]], [[7, 5, 6]]])
    [(array([0, 1]), array([1, 0])), (array([0]), array([1]))]
    """
    n_threads = resolve_threads(n_threads)
    given = as_numpy_or_pandas(costs)
    if isinstance(given, np.ndarray) and given.dtype != object:
        if given.ndim != 3:
            raise ValueError(f"costs must be a 3-D array or a list of matrices, not a {given.ndim}-D array")
        stacks = [row_major("costs", _cost_array("costs", given), np.float64)]
    elif isinstance(given, Iterable):
        stacks = [_batch_matrix(index, each) for index, each in enumerate(given)]
    else:
        raise TypeError(f"costs must be a 3-D array or a list of matrices, not {type(costs).__name__}")
    return core.assignment.dense_batch(stacks, bool(maximize), n_threads)


def _batch_matrix(index: int, values: ArrayLike) -> NDArray[np.float64]:
    name = f"costs[{index}]"
    matrix = _cost_array(name, values)
    if matrix.ndim != 2:
        raise ValueError(f"{name} must be a matrix (2-D array), not a {matrix.ndim}-D array")
    if matrix.size <= _SMALL_COPY:
        return np.array(matrix, np.float64, order="C")
    return row_major(name, matrix, np.float64)


def _match_large(given: NDArray[np.generic], maximize: bool) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Make one copy at the most, and only if it fits in memory."""
    is_tall = given.shape[0] > given.shape[1]
    costs = given.T if is_tall else given
    if maximize:
        require_memory(8 * costs.size, "a negated copy of cost_matrix", "negate it in place, and minimise")
        costs = interruptibly(
            partial(np.negative, costs, dtype=np.float64, order="C"), COPY_COST * costs.size
        )
    matched = core.assignment.dense(row_major("cost_matrix", costs, np.float64))
    if not is_tall:
        return np.arange(len(matched), dtype=np.int64), matched
    order = np.argsort(matched)
    return matched[order], order


def assign_table(
    row_loss: ArrayLike, column_loss: ArrayLike, *, tolerance: float = 0.0, n_threads: int | None = None
) -> TableAssignment:
    """Give each word a cell of its own, where word w costs `row_loss[w, i] + column_loss[w, j]` in (i, j).

    The search stops once `gap <= tolerance * abs(cost)`, so a tolerance of 0 gives the exact optimum.
    The words × cells matrix is never built. A loss of +inf keeps a word out of that row or column.
    The result does not depend on `n_threads`.

    >>> import lightkern as lk
    >>> result = lk.assign_table([[0, 5], [0, 9], [0, 1]], [[0, 2], [0, 1], [3, 0]])
    >>> result.rows, result.columns, result.cost
    (array([0, 0, 1]), array([0, 1, 1]), 2.0)
    """
    tolerance = check_number("tolerance", tolerance, at_least=0)
    by_row, by_column = _loss_matrix("row_loss", row_loss), _loss_matrix("column_loss", column_loss)
    _check_table_size(by_row.shape[1], by_column.shape[1])
    dtype = np.float32 if by_row.dtype == by_column.dtype == np.float32 else np.float64
    solution = core.assignment.table(
        row_major("row_loss", by_row, dtype),
        row_major("column_loss", by_column, dtype),
        tolerance,
        resolve_threads(n_threads),
    )
    return _result(*solution, n_columns=by_column.shape[1])


def assign_factored(
    features: NDArray[np.floating],
    row_vectors: NDArray[np.floating],
    column_vectors: NDArray[np.floating],
    *,
    tolerance: float,
    stay: Stay | None = None,
    n_threads: int | None = None,
) -> TableAssignment:
    """`assign_table(features @ row_vectors.T, features @ column_vectors.T)` in float32 and bounded memory.

    `stay=(rows, columns, bonus)` takes bonus[w] off word w's loss in rows[w], and again in columns[w].
    """
    _check_table_size(len(row_vectors), len(column_vectors))
    solution = core.assignment.factored(
        row_major("features", features, np.float32),
        row_major("row_vectors", row_vectors, np.float32),
        row_major("column_vectors", column_vectors, np.float32),
        _stay_arrays(stay),
        check_number("tolerance", tolerance, at_least=0),
        _STORED_LOSS_BYTES,
        resolve_threads(n_threads),
    )
    return _result(*solution, n_columns=len(column_vectors))


def factored_bytes(n_words: int, n_rows: int, n_columns: int) -> int:
    """The memory that `assign_factored` takes beside its arguments."""
    losses = 4 * n_words * (n_rows + n_columns)
    return _BYTES_PER_CELL * n_rows * n_columns + (losses if losses <= _STORED_LOSS_BYTES else 0)


def assign_greedily(
    features: NDArray[np.floating],
    row_vectors: NDArray[np.floating],
    column_vectors: NDArray[np.floating],
    *,
    stay: Stay | None = None,
    taken: ArrayLike = (),
    n_threads: int | None = None,
) -> NDArray[np.int64]:
    """A quick answer to `assign_factored`'s problem: the words choose in turn, and none is evicted.

    Returns each word's cell, which is none of `taken`. Cells are numbered row by row.
    """
    return core.assignment.greedy(
        row_major("features", features, np.float32),
        row_major("row_vectors", row_vectors, np.float32),
        row_major("column_vectors", column_vectors, np.float32),
        _stay_arrays(stay),
        np.ascontiguousarray(taken, np.int64),
        resolve_threads(n_threads),
    )


def _stay_arrays(
    stay: Stay | None,
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]] | None:
    if stay is None:
        return None
    rows, columns, bonus = stay
    return np.asarray(rows, np.int64), np.asarray(columns, np.int64), np.asarray(bonus, np.float32)


def _cost_array(name: str, values: ArrayLike) -> NDArray[np.generic]:
    """Take what SciPy takes, and refuse the rest with its types of error."""
    values = as_numpy_or_pandas(values)
    if isinstance(values, np.ndarray):
        if values.dtype.char not in "df" and not np.can_cast(values.dtype, np.float64):
            raise TypeError(f"Cannot cast {name} from {values.dtype} to float64; pass real numbers")
        return np.asarray(values)
    with converting(name):
        try:
            return np.asarray(values, np.float64)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{name} must be a dense matrix of real numbers ({error})") from None


def _loss_matrix(name: str, values: ArrayLike) -> NDArray[np.generic]:
    matrix = real_array(name, values)
    if matrix.ndim != 2:
        raise ValueError(f"{name} must be a 2-D array with one row for each word, not {matrix.ndim}-D")
    return matrix


def _check_table_size(n_rows: int, n_columns: int) -> None:
    what = f"a table of {n_rows:,} × {n_columns:,} cells"
    require_memory(n_rows * n_columns * _BYTES_PER_CELL, what, "use fewer rows or columns")


def _result(cells: NDArray[np.int64], cost: float, gap: float, *, n_columns: int) -> TableAssignment:
    rows, columns = np.divmod(cells, n_columns)
    return TableAssignment(rows, columns, cost, gap)
