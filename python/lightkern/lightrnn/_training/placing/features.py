"""What a reallocation needs of a text: the network's output before each word that may move."""

from __future__ import annotations

import dataclasses
import math

import numpy as np
from numpy.typing import NDArray

from lightkern.lightrnn._weights import Network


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
    ids: NDArray[np.int32], network: Network, words: NDArray[np.int32], sample_share: float, *, n_threads: int
) -> FeatureSums:
    """Run the network over one shard, of whose tokens about `sample_share` go into the sample."""
    n_words, width = network.shape.n_words, network.shape.embedding_size
    sums = np.zeros((n_words, 2 * width + 1), np.float32)
    sample = np.empty((max(1, math.ceil(sample_share * len(ids))), 2 * width), np.float32)
    n_sampled = network.native.sum_features(ids, sums, sample, n_threads)
    sums[:, -1] = np.bincount(ids, minlength=n_words)
    return FeatureSums(sums[words], sample[:n_sampled])
