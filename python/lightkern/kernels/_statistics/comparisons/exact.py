"""Comparisons under the true kernel, in O(n²) time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._nulls.comparison import Comparison
from lightkern.kernels._nulls.permutation import GramPermuter, Permuter, gram_cost
from lightkern.kernels._nulls.spectrum import Spectrum
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.strata import Strata
from lightkern.kernels._statistics.comparisons.spectral import (
    SpectralHSIC,
    SpectralMMD,
    side_scatters,
    side_weights,
)
from lightkern.kernels._statistics.comparisons.unbiased import UnbiasedHSIC
from lightkern.kernels._statistics.fitted_kernel import FittedKernel
from lightkern.kernels._statistics.stored import store_kernel_matrix

# A trace below this, for each row, is what rounding leaves of a constant kernel.
_TRACE_NOISE = 1e-13
# Squared MMD is a difference of kernel means, each at most 1.
_MMD_NOISE = 1e-15


@dataclass(frozen=True, eq=False)
class _ExactSpectrum(Spectrum):
    """The traces are those of all rows. The eigenvalues' proportions come from the representative rows."""

    kernel: FittedKernel

    def similar_matrix(self) -> Doubles:
        rows = self.kernel.rows
        return store_kernel_matrix(rows, self.kernel, Strata.single(len(rows)))


def _exact_spectrum(
    n_rows: int, traces: tuple[float, float, float, Doubles], kernel: FittedKernel
) -> Spectrum:
    trace, square, diagonal_square, _ = traces
    if trace <= _TRACE_NOISE * n_rows:
        return Spectrum.of_constant(n_rows)
    return _ExactSpectrum(n_rows, trace, square, diagonal_square, kernel)


class ExactHSIC(SpectralHSIC):
    """It holds no kernel matrix, unless permutations need them."""

    def __init__(self, samples: Sequence[Sample], kernels: Sequence[FittedKernel]) -> None:
        self.rows, self.kernels = [sample.dense(dtype=np.float64) for sample in samples], kernels
        n_rows, self.n_threads = samples[0].n_rows, kernels[0].options.n_threads
        x, y = (kernel.exact_on(rows) for rows, kernel in zip(self.rows, kernels, strict=True))
        value, x_traces, y_traces = core.statistics.exact_traces(x, y, self.n_threads)
        super().__init__(
            value,
            _exact_spectrum(n_rows, x_traces, kernels[0]),
            _exact_spectrum(n_rows, y_traces, kernels[1]),
            diagonal_product=float(x_traces[-1] @ y_traces[-1]),
        )
        self.permutation_cost = gram_cost(n_rows)

    def permuter(self) -> Permuter:
        all_rows = Strata.single(len(self.rows[0]))
        x, y = (
            store_kernel_matrix(rows, kernel, all_rows)
            for rows, kernel in zip(self.rows, self.kernels, strict=True)
        )
        return GramPermuter(x, y, all_rows, self.n_threads)


class ExactStratifiedHSIC(Comparison):
    """It holds both kernel matrices, centred within each stratum, and has no asymptotic null."""

    prefers_permutations = True

    def __init__(self, samples: Sequence[Sample], kernels: Sequence[FittedKernel], strata: Strata) -> None:
        x, y = (
            store_kernel_matrix(sample.dense(dtype=np.float64), kernel, strata)
            for sample, kernel in zip(samples, kernels, strict=True)
        )
        self._permuter = GramPermuter(x, y, strata, kernels[0].options.n_threads)
        self.permutation_cost = gram_cost(len(x))
        if min(np.trace(x), np.trace(y)) > _TRACE_NOISE * len(x):
            self.value = max(float(np.vdot(x, y)), 0.0)
            self.norm = math.sqrt(np.vdot(x, x) * np.vdot(y, y))
            self._remove_bias(x, y, strata)

    def _remove_bias(self, x: Doubles, y: Doubles, strata: Strata) -> None:
        def by_stratum(values: Doubles) -> Doubles:
            return np.add.reduceat(values, strata.starts[:-1])

        unbiased, x_own, y_own = UnbiasedHSIC(strata), x.diagonal(), y.diagonal()
        self.unbiased = unbiased.estimate(
            self.value, by_stratum(x_own) * by_stratum(y_own), by_stratum(x_own * y_own)
        )
        self.unbiased_norm = unbiased.norm(
            (float(np.vdot(x, x)), by_stratum(x_own), by_stratum(x_own**2)),
            (float(np.vdot(y, y)), by_stratum(y_own), by_stratum(y_own**2)),
        )

    def permuter(self) -> Permuter:
        return self._permuter


class ExactMMD(SpectralMMD):
    """It holds no kernel matrix, unless permutations need one."""

    def __init__(self, samples: Sequence[Sample], kernel: FittedKernel) -> None:
        counts = [sample.n_rows for sample in samples]
        self.rows = np.concatenate([sample.dense(dtype=np.float64) for sample in samples])
        self.kernel, self.weights = kernel, side_weights(counts)
        sides = core.statistics.ExactKernel(self.weights, core.statistics.KernelKind.linear, 1.0)
        value, traces, _ = core.statistics.exact_traces(
            kernel.exact_on(self.rows), sides, kernel.options.n_threads
        )
        super().__init__(
            value if value > _MMD_NOISE else 0.0,
            _exact_spectrum(sum(counts), traces, kernel),
            counts,
            side_scatters(value, counts, pooled_diagonal=traces[-1]),
        )
        self.permutation_cost = gram_cost(sum(counts))

    def permuter(self) -> Permuter:
        pooled = Strata.single(len(self.rows))
        matrix = store_kernel_matrix(self.rows, self.kernel, pooled)
        return GramPermuter(matrix, self.weights * self.weights.T, pooled, self.kernel.options.n_threads)
