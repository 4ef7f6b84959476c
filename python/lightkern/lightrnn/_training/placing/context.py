"""The context start: words with like neighbours share a row, and like departures from it a column."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from lightkern._assignment import assign_factored, linear_sum_assignment
from lightkern.lightrnn._text.training_text import TrainingText, commonest
from lightkern.lightrnn._text.vocabulary import Vocabulary
from lightkern.lightrnn._training.placing.neighbours import count_neighbours

Floats = NDArray[np.float32]
Places = NDArray[np.intp]

_WIDTH = 64  # components kept of a word's left neighbours, and as many of its right ones
_MAX_NEIGHBOURS = 10_000  # only the commonest words count as neighbours
_ENDING_LENGTHS = (2, 3, 4)
_ENDING_COUNT = 4  # a word seen this often trusts its own neighbours as much as its ending
_SHORTER_ENDING_COUNT = 5  # the estimate from a shorter ending counts as this many words of a longer one
_COUNT_POWER = 0.5  # in k-means, a word weighs its count to this power
_SUBSPACE_ITERATIONS = 4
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
    """A row and a column for each of the `shared` words."""
    vectors = _embed(text, vocabulary, shared, rng, n_threads)
    weights = ((text.counts[shared] + 1) ** _COUNT_POWER).astype(np.float32)
    rows = _cluster_rows(vectors, weights, n_rows, n_columns, rng, n_threads)
    vectors -= _means(vectors, weights, rows, n_rows)[rows]
    return rows, _cluster_columns(vectors, weights, rows, n_columns, rng)


def _embed(
    text: TrainingText, vocabulary: Vocabulary, shared: Places, rng: np.random.Generator, n_threads: int
) -> Floats:
    """Unit vectors from each word's left neighbours, right neighbours and last letters."""
    neighbours = commonest(text.counts, _MAX_NEIGHBOURS)
    counted = text.total(count_neighbours, shared, neighbours, len(text.counts), n_threads=n_threads)
    sides = [
        _unit_rows(_leading_singular_coordinates(_positive_pmi(side), rng))
        for side in (counted.left, counted.right)
    ]
    vectors = np.hstack(sides)
    # A rare word's few neighbours say little, so it borrows from words that end as it does.
    trust = text.counts[shared].astype(np.float32)[:, None] / _ENDING_COUNT
    return _unit_rows(
        trust * vectors + _means_by_ending(vectors, [vocabulary.words[word] for word in shared])
    )


def _means_by_ending(vectors: Floats, spellings: Sequence[str]) -> Floats:
    """For each word, the mean vector of the others with its ending, smoothed toward shorter endings."""
    means = np.zeros_like(vectors)
    equal_weights = np.ones(len(spellings), np.float32)
    for length in _ENDING_LENGTHS:
        groups: dict[str, int] = {}
        group = np.array([groups.setdefault(word[-length:], len(groups)) for word in spellings])
        sizes = np.bincount(group).astype(np.float32)[group, None]
        sum_of_others = _means(vectors, equal_weights, group, len(groups))[group] * sizes - vectors
        means = (sum_of_others + _SHORTER_ENDING_COUNT * means) / (sizes - 1 + _SHORTER_ENDING_COUNT)
    return means


def _positive_pmi(counts: Any) -> Any:
    """max(0, log P(neighbour | word) / P(neighbour)), with P(neighbour) flattened by a power of ¾."""
    counts = counts.tocoo()
    chance = counts.sum(axis=0) ** 0.75
    expected = counts.sum(axis=1)[counts.row] * chance[counts.col] / max(chance.sum(), 1)
    counts.data = np.maximum(np.log(counts.data / expected), 0).astype(np.float32)
    counts = counts.tocsr()
    # Unit rows, so that common words, with their many neighbours, do not own the components.
    return sparse.diags_array(1 / np.sqrt((counts * counts).sum(axis=1) + np.float32(1e-6))) @ counts


def _leading_singular_coordinates(matrix: Any, rng: np.random.Generator) -> Floats:
    """The rows' coordinates along the leading singular vectors, by subspace iteration."""
    basis = rng.standard_normal((matrix.shape[1], min(_WIDTH, matrix.shape[1])), np.float32)
    for _ in range(_SUBSPACE_ITERATIONS):
        basis = linalg.qr(matrix.T @ (matrix @ basis), mode="economic")[0]
    return np.asarray(matrix @ basis, np.float32)


def _unit_rows(vectors: NDArray[np.floating]) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12), np.float32)


def _means(vectors: Floats, weights: Floats, groups: Places, n_groups: int) -> Floats:
    members = sparse.csr_array((weights, (groups, np.arange(len(groups)))), shape=(n_groups, len(groups)))
    return np.asarray(members @ vectors / (members.sum(axis=1)[:, None] + 1e-12), np.float32)


def _cluster_rows(
    vectors: Floats, weights: Floats, n_rows: int, n_columns: int, rng: np.random.Generator, n_threads: int
) -> Places:
    """Weighted k-means in which no row takes more than `n_columns` words."""
    # weight · ‖vector − centre‖² as a product of two factors, given that ‖vector‖ = 1
    features = np.column_stack([vectors * weights[:, None], weights])
    centres = vectors[rng.choice(len(vectors), n_rows, replace=False)]
    any_column = np.zeros((n_columns, features.shape[1]), np.float32)
    for _ in range(_ROW_ITERATIONS):
        factors = np.column_stack([-2 * centres, 1 + (centres**2).sum(axis=1)]).astype(np.float32)
        rows = assign_factored(features, factors, any_column, tolerance=1e-2, n_threads=n_threads).rows
        centres = _means(vectors, weights, rows, n_rows)
    return np.asarray(rows, np.intp)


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
        centres = _means(residuals, weights, columns, n_columns)
    return columns
