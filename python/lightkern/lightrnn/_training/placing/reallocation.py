"""Reallocation: moves words to the cells where the trained network would predict them best.

In a large table, the rarer a word is, the less time it gets:

1. The solver places the commonest words.
2. The next ones choose in turn among the cells that are left.
3. The rest stay where they are, or fill a free cell if theirs was taken.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from lightkern._assignment import assign_factored, assign_greedily, factored_bytes
from lightkern._resources import require_memory
from lightkern.lightrnn._text.training_text import TrainingText, commonest
from lightkern.lightrnn._training.placing.excerpt import share_to_read
from lightkern.lightrnn._training.placing.losses import PlacementLosses, placement_losses
from lightkern.lightrnn._weights import EMPTY, Network, Shape

Cells = NDArray[np.int64]  # of the shared rows, numbered row by row

_STAY_BONUS = 0.3  # what a move must gain for each occurrence of its word, in natural logs
# A word has a loss for each row and each column. The solver stores them, and reads each dozens of times.
_MOST_LOSSES_TO_SOLVE_ALL = 250_000_000  # those of 250,000 words, which take a gigabyte
_MOST_SOLVED_LOSSES = 100_000_000  # in a larger table
# Spare cells bid too. Where about half are spare, that takes over ten times as long as a full table.
_LARGEST_SOLVED_SHARE = 0.2
_MOST_SOLVED_CELLS = 4_000_000  # it also prices every cell, however few the words
_MOST_LOSSES = 2_500_000_000  # which take about half a minute to compute once
_MOST_FEATURES = 1 << 28  # a gigabyte of sums, which each shard must send
_BYTES_PER_WORD = 48  # tables, ranks and cells


def reallocate(
    network: Network, text: TrainingText, n_threads: int, *, exhaustive: bool = False
) -> tuple[NDArray[np.int32], int]:
    """The new table, and the number of words that moved.

    `exhaustive` reads all the text and gives every word to the solver, however long that takes.
    """
    shape, table = network.shape, network.table.copy()
    shared = table[shape.n_dedicated :].reshape(-1)
    words, old_cells = _commonest_first(shared, text.counts)
    n_solved, n_chosen = (len(words), len(words)) if exhaustive else _how_many_to_move(shape)
    _require_room(shape, n_solved, n_chosen)
    # The solver's answer depends a little on the order of its words, and a resumed run must repeat it.
    in_table_order = np.argsort(old_cells[:n_solved])
    words[:n_solved], old_cells[:n_solved] = words[in_table_order], old_cells[in_table_order]

    share = 1.0 if exhaustive else share_to_read(text.counts)
    losses = placement_losses(network, text, words[:n_chosen], n_threads, share)
    if losses is None:
        return table, 0
    chosen = _choose_cells(losses, old_cells[:n_chosen], n_solved, n_threads)
    cells = np.concatenate([chosen, _keep_or_replace(old_cells[n_chosen:], chosen, len(shared))])
    shared[...] = EMPTY
    shared[cells] = words
    return table, int(np.count_nonzero(cells != old_cells))


def _commonest_first(shared: NDArray[np.int32], counts: NDArray[np.int64]) -> tuple[NDArray[np.int32], Cells]:
    """The words that lie in these cells, and the cell of each."""
    occupied = np.flatnonzero(shared != EMPTY)
    cell_of_word = np.full(len(counts), EMPTY, np.int64)
    cell_of_word[shared[occupied]] = occupied
    cells = cell_of_word[commonest(counts, len(counts))]
    cells = cells[cells != EMPTY]
    return shared[cells], cells


def _how_many_to_move(shape: Shape) -> tuple[int, int]:
    """How many words go to the solver, and how many choose a cell at all."""
    n_rows = shape.n_rows - shape.n_dedicated
    n_losses, n_features = n_rows + shape.n_columns, 2 * shape.embedding_size + 1
    n_shared = shape.n_words - shape.n_dedicated
    n_chosen = min(n_shared, _MOST_LOSSES // n_losses, _MOST_FEATURES // n_features)
    if n_chosen == n_shared and n_shared * n_losses <= _MOST_LOSSES_TO_SOLVE_ALL:
        return n_shared, n_shared
    if n_rows * shape.n_columns > _MOST_SOLVED_CELLS:
        return 0, n_chosen
    return min(n_chosen, _MOST_SOLVED_LOSSES // n_losses, int(_LARGEST_SOLVED_SHARE * n_shared)), n_chosen


def _require_room(shape: Shape, n_solved: int, n_chosen: int) -> None:
    sums = 4 * (2 * shape.embedding_size + 1) * n_chosen
    solver = factored_bytes(n_solved, shape.n_rows - shape.n_dedicated, shape.n_columns) if n_solved else 0
    require_memory(
        sums + solver + _BYTES_PER_WORD * shape.n_words,
        "reallocating",
        "pass reallocations=0, or lower embedding_size",
    )


def _choose_cells(losses: PlacementLosses, old_cells: Cells, n_solved: int, n_threads: int) -> Cells:
    """Solve for the first `n_solved` words, and let the others choose in turn."""
    vectors, n_columns = (losses.row_vectors, losses.column_vectors), len(losses.column_vectors)
    rows, columns = np.divmod(old_cells, n_columns)
    # The column's loss was measured under the word's old row, so the gain of a move is overstated.
    bonus = _STAY_BONUS * (losses.counts.astype(np.float64) + 1)
    first, others = slice(n_solved), slice(n_solved, None)
    solved = np.zeros(0, np.int64)
    if n_solved:
        placed = assign_factored(
            losses.features[first],
            *vectors,
            tolerance=_tolerance(len(old_cells)),
            stay=(rows[first], columns[first], bonus[first]),
            n_threads=n_threads,
        )
        solved = placed.rows * n_columns + placed.columns
    stay = rows[others], columns[others], bonus[others]
    greedy = assign_greedily(losses.features[others], *vectors, stay=stay, taken=solved, n_threads=n_threads)
    return np.concatenate([solved, greedy])


def _keep_or_replace(cells: Cells, taken: Cells, n_cells: int) -> Cells:
    """`cells`, with a free one in place of each that is taken."""
    is_used = np.zeros(n_cells, bool)
    is_used[taken] = True
    evicted = np.flatnonzero(is_used[cells])
    is_used[cells] = True
    replaced = cells.copy()
    replaced[evicted] = np.flatnonzero(~is_used)[: len(evicted)]
    return replaced


def _tolerance(n_words: int) -> float:
    """Small tables are solved exactly; large ones to well within the noise of their costs."""
    if n_words <= 20_000:
        return 0.0
    return 1e-3 if n_words <= 50_000 else 1e-2
