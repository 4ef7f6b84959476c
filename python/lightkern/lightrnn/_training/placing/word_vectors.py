"""Describes words by their neighbours and their last letters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from lightkern.lightrnn._text.training_text import TrainingText, commonest
from lightkern.lightrnn._text.vocabulary import Vocabulary
from lightkern.lightrnn._training.placing.excerpt import share_to_read
from lightkern.lightrnn._training.placing.neighbours import count_neighbours

Floats = NDArray[np.float32]
Places = NDArray[np.intp]

_WIDTH = 64  # components kept of a word's left neighbours, and as many of its right ones
_MAX_NEIGHBOURS = 10_000  # only the commonest words count as neighbours
_ENDING_LENGTHS = (2, 3, 4)
_ENDING_COUNT = 4  # a word seen this often trusts its own neighbours as much as its ending
_SHORTER_ENDING_COUNT = 5  # the estimate from a shorter ending counts as this many words of a longer one
_SUBSPACE_ITERATIONS = 4
# The vectors, and the copies that smoothing them makes.
BYTES_PER_WORD = 6 * 4 * 2 * _WIDTH


def word_vectors(
    text: TrainingText, vocabulary: Vocabulary, words: Places, rng: np.random.Generator, n_threads: int
) -> Floats:
    """Unit vectors from each word's left neighbours, right neighbours and last letters."""
    neighbours = commonest(text.counts, _MAX_NEIGHBOURS)
    counted = text.total(count_neighbours, words, neighbours, share_to_read(text.counts), n_threads=n_threads)
    sides = [
        _unit_rows(_leading_singular_coordinates(_positive_pmi(side), rng))
        for side in (counted.left, counted.right)
    ]
    vectors = np.hstack(sides)
    # A rare word's few neighbours say little, so it borrows from words that end as it does.
    trust = text.counts[words].astype(np.float32)[:, None] / _ENDING_COUNT
    return _unit_rows(trust * vectors + _means_by_ending(vectors, vocabulary.words_of(words.tolist())))


def _means_by_ending(vectors: Floats, spellings: Sequence[str]) -> Floats:
    """For each word, the mean vector of the others with its ending, smoothed toward shorter endings."""
    means = np.zeros_like(vectors)
    equal_weights = np.ones(len(spellings), np.float32)
    for length in _ENDING_LENGTHS:
        groups: dict[str, int] = {}
        group = np.array([groups.setdefault(word[-length:], len(groups)) for word in spellings])
        sizes = np.bincount(group).astype(np.float32)[group, None]
        sum_of_others = group_means(vectors, equal_weights, group, len(groups))[group] * sizes - vectors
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


def group_means(vectors: Floats, weights: Floats, groups: Places, n_groups: int) -> Floats:
    """Each group's weighted mean vector, or zeros if it is empty."""
    members = sparse.csr_array((weights, (groups, np.arange(len(groups)))), shape=(n_groups, len(groups)))
    return np.asarray(members @ vectors / (members.sum(axis=1)[:, None] + 1e-12), np.float32)
