"""MMD on the leading principal components of the pooled features, all weighed alike.

The components do not depend on which sample a row is in, so the nulls of plain MMD hold as they are.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lightkern._native import core
from lightkern.kernels._nulls.permutation import Permuter, feature_cost
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.strata import Strata
from lightkern.kernels._statistics.comparisons.spectral import SpectralComparison, side_spectrum
from lightkern.kernels._statistics.comparisons.stored import side_permuter
from lightkern.kernels._statistics.fitted_kernel import FittedKernel
from lightkern.kernels._statistics.moments import stream_moments
from lightkern.kernels._statistics.stored import StoredFeatures

_ROWS_PER_COMPONENT = 8
# The components are held in memory, and the features' covariance is factorised.
_MOST_ROWS, _MOST_FEATURES = 100_000, 256
# A component with less than this share of the first one's variance rests on a few rows, and is damped.
_RIDGE = 1e-3
# Features have unit norm, so a variance below this is rounding noise.
_LEAST_VARIANCE = 1e-10


def can_whiten(samples: Sequence[Sample], kernel: FittedKernel) -> bool:
    n_rows = sum(sample.n_rows for sample in samples)
    if kernel.rung is None or not kernel.rung.n_whitened or kernel.is_constant or kernel.options.exact:
        return False
    return _ROWS_PER_COMPONENT <= n_rows <= _MOST_ROWS and kernel.width <= _MOST_FEATURES


class WhitenedMMD(SpectralComparison):
    def __init__(self, samples: Sequence[Sample], kernel: FittedKernel) -> None:
        self.counts = [sample.n_rows for sample in samples]
        self.features = _whitened_features(samples, kernel)
        x, y = np.split(self.features.values, self.counts[:1])
        difference = x.mean(axis=0) - y.mean(axis=0)
        super().__init__(float(difference @ difference), self.features.spectrum, side_spectrum(self.counts))
        self.permutation_cost = feature_cost(sum(self.counts), self.features.width, 1)

    def permuter(self) -> Permuter:
        return side_permuter(self.features, self.counts)


def _whitened_features(samples: Sequence[Sample], kernel: FittedKernel) -> StoredFeatures:
    assert kernel.rung is not None
    n_rows, n_threads = sum(sample.n_rows for sample in samples), kernel.options.n_threads
    x_sums, y_sums = (
        stream_moments([sample], [kernel], n_threads, dtype=np.dtype(np.float64)).variables[0]
        for sample in samples
    )
    variances, directions = np.linalg.eigh((x_sums + y_sums).scatter() / n_rows)
    leading = slice(-min(kernel.rung.n_whitened, n_rows // _ROWS_PER_COMPONENT), None)
    ridge = max(_RIDGE * variances[-1], _LEAST_VARIANCE)
    whitening = np.ascontiguousarray(directions[:, leading] / np.sqrt(variances[leading].clip(0) + ridge))
    basis = kernel.basis.native()
    pieces = [
        core.statistics.project_features(basis, sample.dense(rows, np.float64), whitening, n_threads)
        for sample in samples
        for rows in sample.chunks(kernel.width)
    ]
    return StoredFeatures(np.concatenate(pieces), Strata.single(n_rows), n_threads)
