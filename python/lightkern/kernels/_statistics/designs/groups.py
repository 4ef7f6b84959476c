"""Sums over groups of rows, and clusters' means made fit to stand in for independent rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern._resources import require_memory
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.strata import Strata
from lightkern.kernels._statistics.fitted_kernel import FittedKernel
from lightkern.kernels._statistics.stored import StoredFeatures

_FEWEST_TERMS, _MOST_TERMS, _MOST_TERM_VALUES = 256, 16_384, 1 << 21


def n_terms_for(n_groups: int, width: int) -> int:
    """Return how many groups' sums to hold. Beyond that, groups are merged, and stay independent."""
    return min(n_groups, int(np.clip(_MOST_TERM_VALUES // width, _FEWEST_TERMS, _MOST_TERMS)))


def group_sums(values: Doubles, groups: NDArray[np.int64]) -> Doubles:
    sums = np.zeros((int(groups.max()) + 1, values.shape[1]))
    core.statistics.add_group_sums(values, groups, sums)
    return sums


def feature_sums(sample: Sample, kernel: FittedKernel, groups: NDArray[np.int64], n_groups: int) -> Doubles:
    """Sum each group's features, holding those of a few rows at a time."""
    require_memory(
        6 * 8 * n_groups * kernel.width, f"the sums over n_components={kernel.width:,}", "lower n_components"
    )
    sums = np.zeros((n_groups, kernel.width))
    for rows in sample.chunks(kernel.width):
        features = kernel.basis.transform(sample.dense(rows, np.float64), kernel.options.n_threads)
        core.statistics.add_group_sums(features, groups[rows], sums)
    return sums


@dataclass(frozen=True, eq=False)
class ClusterMeans:
    """Each cluster's mean features, under a model in which they vary by `between` + `within` / size."""

    means: Doubles
    sizes: Doubles
    within: float
    between: float

    @classmethod
    def fit(cls, means: Doubles, sizes: Doubles, within_scatter: float) -> ClusterMeans:
        n_clusters, n_rows = len(sizes), sizes.sum()
        within = max(within_scatter, 0.0) / max(n_rows - n_clusters, 1)
        # Two estimates by moments, which weigh clusters alike and by size. The larger one gives the more
        # equal weights, and those are the safer.
        between = 0.0
        for weights in np.full(n_clusters, 1 / n_clusters), sizes / n_rows:
            deviations = np.square(means - weights @ means).sum(axis=1)
            shares = weights * (1 - weights)
            between = max(between, (weights @ deviations - within * shares @ (1 / sizes)) / shares.sum())
        return cls(means, sizes, float(within), float(between))

    @property
    def precisions(self) -> Doubles:
        """Each mean's weight: the inverse of its variance, up to a common factor."""
        total = self.between + self.within
        return total / (self.between + self.within / self.sizes) if total > 0 else np.ones(len(self.sizes))

    def as_rows(self, strata: Strata, n_threads: int) -> StoredFeatures:
        return exchangeable_rows(self.means, self.precisions, strata, n_threads)


def exchangeable_rows(means: Doubles, precisions: Doubles, strata: Strata, n_threads: int) -> StoredFeatures:
    """Return the means' deviations in each stratum, with equal variances, so that they can be permuted."""
    stratum = np.repeat(np.arange(len(strata)), strata.sizes)

    def stratum_totals(values: Doubles) -> Doubles:
        return group_sums(values, stratum)[stratum]

    roots = np.sqrt(precisions)[:, None]
    weighted = roots / np.sqrt(stratum_totals(roots**2))
    even = 1 / np.sqrt(strata.sizes)[stratum, None]
    rows = roots * (means - means[strata.starts[stratum]])
    rows -= weighted * stratum_totals(weighted * rows)
    # The rows are now orthogonal to `weighted`, and centred rows are orthogonal to `even`. Turning the
    # one vector onto the other centres them without losing a second degree of freedom.
    rows -= (weighted + even) * stratum_totals(even * rows) / (1 + stratum_totals(weighted * even))
    return StoredFeatures(rows, strata, n_threads)
