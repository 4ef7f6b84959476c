"""The context start: words with like neighbours share a row, and like departures from it a column.

A large table is filled in three bands of columns, each with less care than the last:

1. The commonest words are clustered into rows and columns.
2. The next ones join the rows whose centres are nearest.
3. The rest, seen too seldom to have neighbours worth counting, are grouped by their endings.

In the last two bands a row's words stand by falling count, so that a column's bias can learn their frequency.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from lightkern._assignment import assign_factored, assign_greedily, linear_sum_assignment
from lightkern._resources import require_memory, stable_argsort
from lightkern.lightrnn._text.training_text import TrainingText
from lightkern.lightrnn._text.vocabulary import Vocabulary
from lightkern.lightrnn._training.placing.word_vectors import (
    BYTES_PER_WORD,
    Floats,
    Places,
    group_means,
    word_vectors,
)

# Up to here all words are clustered. The time grows faster than the words, and is half a minute for these.
_MOST_IN_ONE_BAND = 100_000
# Beyond the commonest words, columns by frequency predict held-out text better than clustered ones.
_CLUSTERED_COLUMNS = 24
_MOST_DESCRIBED = 400_000  # whose vectors take about a gigabyte to make
_BYTES_PER_RARE_WORD = 64  # its spelling, its ending and a few indexes
_COUNT_POWER = 0.5  # in k-means, a word weighs its count to this power
_ROW_ITERATIONS = 8
_COLUMN_ITERATIONS = 5


def place_by_context(
    text: TrainingText,
    vocabulary: Vocabulary,
    shared: Places,
    n_rows: int,
    n_columns: int,
    rng: np.random.Generator,
    n_threads: int,
) -> tuple[Places, Places]:
    """A row and a column for each of the `shared` words, which come commonest first."""
    second_band, third_band = _band_starts(len(shared), n_rows, n_columns)
    described, rare = np.split(shared, [n_rows * third_band])
    require_memory(
        BYTES_PER_WORD * len(described) + _BYTES_PER_RARE_WORD * len(rare),
        "the context start",
        'pass allocation="random", or raise min_count',
    )
    vectors = word_vectors(text, vocabulary, described, rng, n_threads)
    common, middling = np.split(vectors, [n_rows * second_band])

    weights = ((text.counts[shared[: len(common)]] + 1) ** _COUNT_POWER).astype(np.float32)
    rows = _cluster_rows(common, weights, n_rows, second_band, rng, n_threads, greedily=len(middling) > 0)
    centres = group_means(common, weights, rows, n_rows)
    bands = [(rows, _cluster_columns(common - centres[rows], weights, rows, second_band, rng))]
    if len(middling):
        rows = _nearest_rows(middling, centres, third_band - second_band, n_threads)
        bands.append((rows, second_band + _places_in_rows(rows)))
    if len(rare):
        endings = _endings(vocabulary)
        rows = _rows_by_ending(endings[rare], endings[described], vectors, centres)
        bands.append((rows, third_band + _places_in_rows(rows)))
    rows, columns = np.hstack(bands)
    return rows, columns


def _band_starts(n_words: int, n_rows: int, n_columns: int) -> tuple[int, int]:
    """The first columns of the second band and of the third. An empty band starts at `n_columns`."""
    if n_words <= _MOST_IN_ONE_BAND:
        return n_columns, n_columns
    n_described_columns = min(n_columns, math.ceil(_MOST_DESCRIBED / n_rows))
    return min(_CLUSTERED_COLUMNS, n_described_columns), n_described_columns


def _cluster_rows(
    vectors: Floats,
    weights: Floats,
    n_rows: int,
    n_columns: int,
    rng: np.random.Generator,
    n_threads: int,
    *,
    greedily: bool,
) -> Places:
    """Weighted k-means in which no row takes more than `n_columns` words."""
    centres = vectors[rng.choice(len(vectors), n_rows, replace=False)]
    for _ in range(_ROW_ITERATIONS):
        if greedily:
            rows = _nearest_rows(vectors, centres, n_columns, n_threads)
        else:
            features, *factors = _distance_factors(vectors, centres, n_columns)
            rows = assign_factored(
                features * weights[:, None], *factors, tolerance=1e-2, n_threads=n_threads
            ).rows
        centres = group_means(vectors, weights, rows, n_rows)
    return rows


def _nearest_rows(vectors: Floats, centres: Floats, n_columns: int, n_threads: int) -> Places:
    """Each word in turn joins the nearest row that has fewer than `n_columns`."""
    return assign_greedily(*_distance_factors(vectors, centres, n_columns), n_threads=n_threads) // n_columns


def _distance_factors(vectors: Floats, centres: Floats, n_columns: int) -> tuple[Floats, Floats, Floats]:
    """Factors of losses that are ‖vector − centre‖² in a row, given that ‖vector‖ = 1, and 0 in a column."""
    features = np.column_stack([vectors, np.ones(len(vectors), np.float32)])
    row_vectors = np.column_stack([-2 * centres, 1 + (centres**2).sum(axis=1)])
    return features, row_vectors, np.zeros((n_columns, features.shape[1]), np.float32)


def _cluster_columns(
    residuals: Floats, weights: Floats, rows: Places, n_columns: int, rng: np.random.Generator
) -> Places:
    """Weighted k-means in which the words of one row take different columns."""
    members = np.split(np.argsort(rows, kind="stable"), np.cumsum(np.bincount(rows))[:-1])
    centres = residuals[rng.choice(len(residuals), n_columns, replace=False)]
    columns = np.empty(len(rows), np.intp)
    for _ in range(_COLUMN_ITERATIONS):
        lengths = (centres**2).sum(axis=1)
        for words in members:
            costs = weights[words, None] * (lengths - 2 * residuals[words] @ centres.T)
            columns[words] = linear_sum_assignment(costs)[1]
        centres = group_means(residuals, weights, columns, n_columns)
    return columns


def _endings(vocabulary: Vocabulary) -> NDArray[np.uint64]:
    """For each word, a number that sorts as its last eight bytes do when read backwards."""
    spellings = np.frombuffer(bytes(8) + vocabulary.to_bytes() + bytes(1), np.uint8)
    lengths_so_far = np.flatnonzero(spellings[8:] == 0)
    # Before a short word come a NUL and the end of another word, which only break ties.
    last_bytes = np.lib.stride_tricks.sliding_window_view(spellings, 8)[lengths_so_far]
    return last_bytes.view("<u8").ravel()


def _rows_by_ending(
    endings: NDArray[np.uint64], known_endings: NDArray[np.uint64], known_vectors: Floats, centres: Floats
) -> Places:
    """Cut the sorted endings into equal runs. Each takes a row that suits known words with its endings."""
    n_rows, order = len(centres), stable_argsort(endings)
    sorted_runs = np.arange(len(order)) * n_rows // len(order)
    runs_of_known = sorted_runs.take(np.searchsorted(endings[order], known_endings), mode="clip")
    run_vectors = group_means(known_vectors, np.ones(len(known_vectors), np.float32), runs_of_known, n_rows)
    _, row_of_run = linear_sum_assignment(run_vectors @ centres.T, maximize=True)
    rows = np.empty(len(order), np.intp)
    rows[order] = row_of_run[sorted_runs]
    return rows


def _places_in_rows(rows: Places) -> Places:
    """For each word, how many earlier ones share its row."""
    sizes = np.bincount(rows)
    places = np.empty(len(rows), np.intp)
    places[stable_argsort(rows)] = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places
