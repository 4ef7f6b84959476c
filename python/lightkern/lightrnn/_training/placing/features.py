"""What a reallocation needs of a text: the network's output before each word that may move."""

from __future__ import annotations

import dataclasses
import math

import numpy as np
from numpy.typing import NDArray

from lightkern.lightrnn._training.placing.excerpt import excerpt
from lightkern.lightrnn._weights import Network

_SAMPLE_SIZE = 4096  # over all shards


@dataclasses.dataclass(frozen=True)
class FeatureSums:
    """A logit is linear in the network's output, so a word's summed logits follow from its summed outputs."""

    # For each word, the outputs that predict its row, those that predict its column, and their number.
    sums: NDArray[np.float32]
    # Both outputs at evenly spaced occurrences, from which the softmaxes' normalisers are estimated.
    sample: NDArray[np.float32]

    def __add__(self, other: FeatureSums) -> FeatureSums:
        return FeatureSums(self.sums + other.sums, np.concatenate([self.sample, other.sample]))


def sum_features(
    ids: NDArray[np.int32],
    network: Network,
    words: NDArray[np.int32],
    share: float,
    n_tokens: int,
    *,
    n_threads: int,
) -> FeatureSums:
    """Run the network over about `share` of one shard of a text that has `n_tokens` in all."""
    width = network.shape.embedding_size
    sums = np.zeros((len(words), 2 * width + 1), np.float32)
    sample = np.empty((max(1, math.ceil(_SAMPLE_SIZE * len(ids) / n_tokens)), 2 * width), np.float32)
    n_sampled = network.native.sum_features(excerpt(ids, share), words, sums, sample, n_threads)
    return FeatureSums(sums, sample[:n_sampled])
