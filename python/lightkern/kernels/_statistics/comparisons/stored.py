"""Comparisons of features that are held in memory."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lightkern._native import core
from lightkern.kernels._nulls.asymptotic import Asymptotics, stratified_asymptotics
from lightkern.kernels._nulls.comparison import CONSTANT, Comparison
from lightkern.kernels._nulls.permutation import (
    FeaturePermuter,
    GramPermuter,
    Permuter,
    feature_cost,
    gram_cost,
)
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.strata import Strata
from lightkern.kernels._statistics.comparisons.spectral import (
    SpectralComparison,
    SpectralMMD,
    side_scatters,
    side_weights,
)
from lightkern.kernels._statistics.comparisons.unbiased import UnbiasedHSIC
from lightkern.kernels._statistics.fitted_kernel import FittedKernel
from lightkern.kernels._statistics.small_strata import are_small, blockwise_asymptotics, blockwise_cost
from lightkern.kernels._statistics.stored import StoredFeatures, expected_width, store_features

_USUAL_PERMUTATIONS = 1000


def compare_stored(x: StoredFeatures, y: StoredFeatures) -> Comparison:
    both_vary = x.norms[:, 0] * y.norms[:, 0] > 0
    if not both_vary.any():
        return CONSTANT
    return StoredHSIC(x, y) if len(x.strata) == 1 else StratifiedHSIC(x, y)


class StoredHSIC(SpectralComparison):
    def __init__(self, x: StoredFeatures, y: StoredFeatures) -> None:
        if x.is_short and y.is_short:
            value = float(np.vdot(x.gram(), y.gram()))
        else:
            value = float(np.square(core.statistics.cross_product(x.values, y.values, x.n_threads)).sum())
        super().__init__(value, x.spectrum, y.spectrum)
        self.x, self.y = x, y
        self.permutation_cost = feature_cost(len(x.values), x.width, y.width)

        unbiased = UnbiasedHSIC(x.strata)
        diagonal_products = np.add.reduceat(x.row_squares * y.row_squares, x.strata.starts[:-1])
        self.unbiased = unbiased.estimate(value, x.norms[:, 0] * y.norms[:, 0], diagonal_products)
        self.unbiased_norm = unbiased.norm(
            *((v.spectrum.square, v.norms[:, 0], v.norms[:, 1]) for v in (x, y))
        )

    def permuter(self) -> Permuter:
        return feature_permuter(self.x, self.y)

    def components(self) -> tuple[StoredFeatures, StoredFeatures]:
        return self.x.components, self.y.components


class StratifiedHSIC(StoredHSIC):
    """Rows are centred, and permuted, within each stratum."""

    def __init__(self, x: StoredFeatures, y: StoredFeatures) -> None:
        super().__init__(x, y)
        # The asymptotic null holds a scatter matrix for each stratum, and multiplies them out either
        # for each pair of strata or for each pair of entries.
        n_strata, n_entries = len(x.strata), max(x.width, y.width) ** 2
        asymptotic_cost = float(n_strata * n_entries * min(n_strata, n_entries))
        if are_small(x, y):
            asymptotic_cost = blockwise_cost(x, y)
        self.prefers_permutations = asymptotic_cost > _USUAL_PERMUTATIONS * self.permutation_cost

    def asymptotics(self) -> Asymptotics:
        x, y = self.x, self.y
        if are_small(x, y):
            return blockwise_asymptotics(x, y)
        return stratified_asymptotics(
            x.strata.sizes, (x.stratum_scatters, y.stratum_scatters), (x.norms, y.norms)
        )


class StoredMMD(SpectralMMD):
    def __init__(self, samples: Sequence[Sample], kernel: FittedKernel) -> None:
        self.samples, self.kernel = samples, kernel
        counts = [sample.n_rows for sample in samples]
        self.features = store_features(samples, kernel, Strata.single(sum(counts)))
        x, y = np.split(self.features.values, counts[:1])
        difference = x.mean(axis=0) - y.mean(axis=0)
        value = float(difference @ difference)
        scatters = side_scatters(value, counts, self.features.row_squares)
        super().__init__(value, self.features.spectrum, counts, scatters)
        self.permutation_cost = feature_cost(sum(self.counts), expected_width(kernel), 1)

    def permuter(self) -> Permuter:
        return side_permuter(self.features, self.counts)


def feature_permuter(x: StoredFeatures, y: StoredFeatures) -> Permuter:
    """Permute the features or their Gram matrices, whichever is quicker."""
    n_rows = len(x.values)
    if feature_cost(n_rows, x.width, y.width) == gram_cost(n_rows):
        return GramPermuter(x.gram(), y.gram(), x.strata, x.n_threads)
    return FeaturePermuter(x.values, y.values, x.strata, x.n_threads)


def side_permuter(pooled: StoredFeatures, counts: Sequence[int]) -> Permuter:
    """Permute which sample each of the pooled rows belongs to."""
    return feature_permuter(pooled, StoredFeatures(side_weights(counts), pooled.strata, pooled.n_threads))
