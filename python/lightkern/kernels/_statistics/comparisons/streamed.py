"""Comparisons from sums over the rows, in O(D²) memory."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lightkern.kernels._nulls.permutation import Permuter, feature_cost
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.strata import Strata
from lightkern.kernels._statistics.comparisons.spectral import SpectralHSIC, SpectralMMD
from lightkern.kernels._statistics.comparisons.stored import feature_permuter, side_permuter
from lightkern.kernels._statistics.fitted_kernel import FittedKernel
from lightkern.kernels._statistics.moments import FeatureSums, Moments, stream_moments, stream_sides
from lightkern.kernels._statistics.stored import (
    StoredFeatures,
    expected_width,
    store_components,
    store_features,
)


class SummedHSIC(SpectralHSIC):
    """From the sums alone, as an accumulator holds them. It cannot permute."""

    def __init__(self, moments: Moments) -> None:
        x, y = moments.variables
        super().__init__(
            moments.centred_cross_square(), x.spectrum(), y.spectrum(), moments.diagonal_product()
        )


class StreamedHSIC(SummedHSIC):
    """The rows are at hand, so their features are stored after all if permutations need them."""

    def __init__(self, samples: Sequence[Sample], kernels: Sequence[FittedKernel]) -> None:
        super().__init__(stream_moments(samples, kernels, kernels[0].options.n_threads))
        self.samples, self.kernels = samples, kernels

    @cached_property
    def permutation_cost(self) -> float:  # type: ignore[override]
        return feature_cost(self.samples[0].n_rows, *map(expected_width, self.kernels))

    def permuter(self) -> Permuter:
        all_rows = Strata.single(self.samples[0].n_rows)
        x, y = (
            store_features([sample], kernel, all_rows)
            for sample, kernel in zip(self.samples, self.kernels, strict=True)
        )
        return feature_permuter(x, y)

    def components(self) -> tuple[StoredFeatures, StoredFeatures]:
        x, y = (
            store_components(sample, kernel, spectrum.similar_matrix())
            for sample, kernel, spectrum in zip(self.samples, self.kernels, self.spectra, strict=True)
        )
        return x, y


class SummedMMD(SpectralMMD):
    """From each sample's sums alone. It cannot permute."""

    def __init__(self, x: FeatureSums, y: FeatureSums) -> None:
        value = float(np.square(x.mean - y.mean).sum())
        super().__init__(
            value, (x + y).spectrum(), [x.count, y.count], [x.scatter_trace(), y.scatter_trace()]
        )


class StreamedMMD(SummedMMD):
    """The rows are at hand, so their features are stored after all if permutations need them."""

    def __init__(self, samples: Sequence[Sample], kernel: FittedKernel) -> None:
        super().__init__(*stream_sides(samples, kernel))
        self.samples, self.kernel = samples, kernel
        self.permutation_cost = feature_cost(sum(self.counts), expected_width(kernel), 1)

    def permuter(self) -> Permuter:
        features = store_features(self.samples, self.kernel, Strata.single(sum(self.counts)))
        return side_permuter(features, self.counts)
