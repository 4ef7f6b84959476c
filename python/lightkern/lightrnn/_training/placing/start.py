"""The network that training starts from."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from lightkern._blas import start_scipy_blas
from lightkern.lightrnn._text.training_text import TrainingText, commonest
from lightkern.lightrnn._text.vocabulary import Vocabulary
from lightkern.lightrnn._weights import EMPTY, Network, Shape


def row_log_counts(table: NDArray[np.int32], counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """The log of how often each row's words occur, smoothed so that none is zero."""
    rows, columns = np.nonzero(table != EMPTY)
    return np.asarray(np.log(np.bincount(rows, counts[table[rows, columns]], len(table)) + 0.5))


def new_network(
    shape: Shape, allocation: str, text: TrainingText, vocabulary: Vocabulary, seed: int, n_threads: int
) -> Network:
    """Place the words, and draw the weights."""
    rng = np.random.default_rng(seed)
    dedicated, shared = np.split(commonest(text.counts, shape.n_words), [shape.n_dedicated])
    n_shared_rows = shape.n_rows - shape.n_dedicated
    if allocation == "context" and n_shared_rows > 1:
        start_scipy_blas()  # before the import that would load it unchecked
        from lightkern.lightrnn._training.placing.context import place_by_context

        rows, columns = place_by_context(
            text, vocabulary, shared, n_shared_rows, shape.n_columns, rng, n_threads
        )
    else:
        cells = rng.permutation(n_shared_rows * shape.n_columns)[: len(shared)]
        rows, columns = np.divmod(cells, shape.n_columns)
    table = np.full((shape.n_rows, shape.n_columns), EMPTY, np.int32)
    table[: shape.n_dedicated, 0] = dedicated
    table[shape.n_dedicated + rows, columns] = shared
    return Network(shape, table, _first_weights(shape, table, text.counts, rng))


def _first_weights(
    shape: Shape, table: NDArray[np.int32], counts: NDArray[np.int64], rng: np.random.Generator
) -> NDArray[np.float32]:
    weights = np.zeros(shape.n_parameters, np.float32)
    named = shape.split(weights)
    for name, block in named.items():
        if not name.endswith("bias"):
            block[...] = rng.uniform(-1, 1, block.shape) * np.sqrt(1.5 / block.shape[1])
    # These biases make the untrained network the unigram model.
    log_counts = row_log_counts(table, counts)
    named["row_bias"][...] = log_counts - log_counts.mean()
    if shape.word_bias:
        named["word_bias"][...] = np.log(counts + 0.5)
    return weights
