"""Sums of features over rows. They add up, so chunks, threads and machines share one code path."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._fitted_kernel import FittedKernel, require_sums_memory
from lightkern.kernels._sample import Sample, row_chunks
from lightkern.kernels._spectrum import Spectrum

# How C++ cuts up the rows.
_FEWEST_CHUNKS, _LONGEST_CHUNK = 5, 4096


@dataclass(frozen=True, eq=False)
class FeatureSums:
    """Sums of u, uuᵀ, ‖u‖²u and ‖u‖⁴ over rows, u being a row's features less the kernel's shift."""

    count: int
    first: Doubles
    second: Doubles
    third: Doubles
    fourth: float
    epsilon: float  # of the coarsest dtype that went in

    def __add__(self, other: FeatureSums) -> FeatureSums:
        return FeatureSums(
            self.count + other.count,
            self.first + other.first,
            self.second + other.second,
            self.third + other.third,
            self.fourth + other.fourth,
            max(self.epsilon, other.epsilon),
        )

    @property
    def mean(self) -> Doubles:
        return self.first / self.count

    def scatter(self) -> Doubles:
        return self.second - np.outer(self.first, self.mean)

    def spectrum(self) -> Spectrum:
        mean, squares = self.mean, float(np.trace(self.second))
        offset = float(mean @ mean)
        if squares - self.count * offset <= 1e3 * self.epsilon * (squares + self.count * self.epsilon):
            return Spectrum.of_constant(self.count)
        # Σ‖u − mean‖⁴, expanded.
        fourth = (
            self.fourth
            - 4 * self.third @ mean
            + 4 * mean @ self.second @ mean
            + 2 * offset * squares
            - 3 * self.count * offset**2
        )
        return Spectrum.of_scatter(self.count, self.scatter(), float(fourth))


@dataclass(frozen=True, eq=False)
class Moments:
    """The sums of one variable, or of two with their cross product Σ u_x u_yᵀ."""

    variables: tuple[FeatureSums, ...]
    cross: Doubles

    def __add__(self, other: Moments) -> Moments:
        variables = tuple(a + b for a, b in zip(self.variables, other.variables, strict=True))
        return Moments(variables, self.cross + other.cross)

    def centred_cross_square(self) -> float:
        """Return tr(KHLH)."""
        x, y = self.variables
        return float(np.square(self.cross - np.outer(x.first, y.mean)).sum())


def stream_moments(
    samples: Sequence[Sample],
    kernels: Sequence[FittedKernel],
    n_threads: int,
    *,
    with_spread: bool = True,
    dtype: np.dtype[Any] | None = None,
) -> Moments:
    """Sum the features of one sample, or of two with paired rows. Only a test needs the spread."""
    dtype = np.result_type(*(sample.dtype for sample in samples)) if dtype is None else dtype
    most_chunks = max(_FEWEST_CHUNKS, samples[0].n_rows // _LONGEST_CHUNK + 1)
    require_sums_memory(kernels, min(n_threads, most_chunks), with_spread)
    bases, shifts = [kernel.basis.native() for kernel in kernels], [kernel.shift for kernel in kernels]

    def moments_of(rows: slice) -> Moments:
        arrays = [sample.dense(rows, dtype) for sample in samples]
        sums, cross = core.statistics.stream_moments(arrays, bases, shifts, with_spread, n_threads)
        epsilon = float(np.finfo(dtype if len(arrays[0]) else np.float64).eps)
        return Moments(tuple(FeatureSums(len(arrays[0]), *parts, epsilon) for parts in sums), cross)

    if samples[0].n_rows == 0 or all(sample.is_dense(dtype) for sample in samples):
        return moments_of(slice(None))
    parts = map(moments_of, row_chunks(samples[0].n_rows, sum(sample.n_columns for sample in samples)))
    return sum(parts, next(parts))
