"""What each word would lose in each row and each column, if the network stayed as it is."""

from __future__ import annotations

import dataclasses

import numpy as np
from numpy.typing import NDArray

from lightkern._blas import start_numpy_blas
from lightkern.lightrnn._text.training_text import TrainingText
from lightkern.lightrnn._training.placing.features import sum_features
from lightkern.lightrnn._weights import Network

Floats = NDArray[np.float32]


@dataclasses.dataclass(frozen=True)
class PlacementLosses:
    """In cell (i, j) of the shared rows, word w loses features[w] · (row_vectors[i] + column_vectors[j])."""

    features: Floats
    row_vectors: Floats
    column_vectors: Floats

    @property
    def counts(self) -> Floats:
        """How many occurrences each word's loss is summed over."""
        return self.features[:, -1]


def placement_losses(
    network: Network, text: TrainingText, words: NDArray[np.int32], n_threads: int, share: float = 1.0
) -> PlacementLosses | None:
    """The losses of `words` over about `share` of the text. None if that holds only dedicated words."""
    start_numpy_blas()
    summed = text.total(sum_features, network, words, share, int(text.counts.sum()), n_threads=n_threads)
    sample = summed.sample
    if len(sample) == 0:
        return None
    shape, named = network.shape, network.named_weights()
    width = shape.embedding_size
    side = "input" if shape.tied else "output"

    def symbol_vectors(kind: str, half: slice, first: int) -> Floats:
        """A vector for each row or column from `first` on. It reads one `half` of a word's features."""
        vectors, bias = named[f"{side}_{kind}s"], named[f"{kind}_bias"]
        factors = np.zeros((len(vectors) - first, 2 * width + 1), np.float32)
        factors[:, half] = -vectors[first:]
        factors[:, -1] = _loss_offsets(sample[:, half] @ vectors.T + bias, bias, first, shape.word_bias)
        return factors

    row_vectors = symbol_vectors("row", slice(0, width), shape.n_dedicated)
    column_vectors = symbol_vectors("column", slice(width, 2 * width), 0)
    return PlacementLosses(summed.sums, row_vectors, column_vectors)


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
