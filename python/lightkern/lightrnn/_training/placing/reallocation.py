"""Reallocation: moves words to the cells where the trained network would predict them best."""

from __future__ import annotations

import dataclasses

import numpy as np
from numpy.typing import NDArray

from lightkern._assignment import assign_factored
from lightkern._blas import start_numpy_blas
from lightkern._resources import require_memory
from lightkern.lightrnn._text.training_text import TrainingText
from lightkern.lightrnn._training.placing.features import sum_features
from lightkern.lightrnn._weights import EMPTY, Network

Floats = NDArray[np.float32]

_SAMPLE_SIZE = 4096  # positions from which the softmaxes' normalisers are estimated
_STAY_BONUS = 0.3  # what a move must gain for each occurrence of its word, in natural logs


@dataclasses.dataclass(frozen=True)
class PlacementLosses:
    """In cell (i, j) of the shared rows, word w loses features[w] · (row_vectors[i] + column_vectors[j])."""

    words: NDArray[np.int32]
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    features: Floats
    row_vectors: Floats
    column_vectors: Floats


def placement_losses(network: Network, text: TrainingText, n_threads: int) -> PlacementLosses | None:
    """Run the frozen network over the text. None if the text has no word that could move."""
    start_numpy_blas()
    shape, named = network.shape, network.named_weights()
    width, first_shared = shape.embedding_size, shape.n_dedicated
    require_memory(
        16 * width * shape.n_words, "reallocating", "pass reallocations=0, or lower embedding_size"
    )
    rows, columns = np.nonzero(network.table[first_shared:] != EMPTY)
    words = network.table[first_shared + rows, columns]
    summed = text.total(sum_features, network, words, _SAMPLE_SIZE / text.counts.sum(), n_threads=n_threads)
    sample = summed.sample
    if len(sample) == 0:
        return None
    side = "input" if shape.tied else "output"

    def symbol_vectors(kind: str, half: slice, first: int) -> Floats:
        """A vector for each row or column from `first` on. It reads one `half` of a word's features."""
        vectors, bias = named[f"{side}_{kind}s"], named[f"{kind}_bias"]
        factors = np.zeros((len(vectors) - first, 2 * width + 1), np.float32)
        factors[:, half] = -vectors[first:]
        factors[:, -1] = _loss_offsets(sample[:, half] @ vectors.T + bias, bias, first, shape.word_bias)
        return factors

    row_vectors = symbol_vectors("row", slice(0, width), first_shared)
    column_vectors = symbol_vectors("column", slice(width, 2 * width), 0)
    return PlacementLosses(words, rows, columns, summed.sums, row_vectors, column_vectors)


def _loss_offsets(logits: Floats, bias: Floats, first: int, word_bias: bool) -> NDArray[np.floating]:
    """The part of each symbol's loss that is the same for every occurrence.

    The mean log-normaliser moves no word, but puts the costs on the loss's scale for the solver's tolerance.
    """
    normalisers = np.logaddexp.reduce(logits, axis=1, keepdims=True)
    offsets: NDArray[np.floating] = normalisers.mean() - bias[first:]
    if word_bias:
        # A word's own bias carries its frequency to any cell. So the part of a row's or a column's
        # probability that is due to its present words must not count as a reason to move there.
        popularity = np.logaddexp.reduce(logits[:, first:] - normalisers, axis=0)
        offsets += popularity - popularity.mean()
    return offsets


def reallocate(network: Network, text: TrainingText, n_threads: int) -> tuple[NDArray[np.int32], int]:
    """The new table, and the number of words that moved."""
    table = network.table.copy()
    losses = placement_losses(network, text, n_threads)
    if losses is None:
        return table, 0
    # The column's loss was measured under the word's old row, so the gain of a move is overstated.
    bonus = (_STAY_BONUS * (text.counts[losses.words] + 1)).astype(np.float32)
    placed = assign_factored(
        losses.features,
        losses.row_vectors,
        losses.column_vectors,
        tolerance=_tolerance(len(losses.words)),
        stay=(losses.rows, losses.columns, bonus),
        n_threads=n_threads,
    )
    shared = table[network.shape.n_dedicated :]
    shared[...] = EMPTY
    shared[placed.rows, placed.columns] = losses.words
    return table, int(np.count_nonzero((placed.rows != losses.rows) | (placed.columns != losses.columns)))


def _tolerance(n_words: int) -> float:
    """Small tables are solved exactly; large ones to well within the noise of their costs."""
    if n_words <= 20_000:
        return 0.0
    return 1e-3 if n_words <= 50_000 else 1e-2
