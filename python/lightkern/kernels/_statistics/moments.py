"""Sums of features over rows. They add up, so chunks, threads and machines share one code path."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern._pickling import part
from lightkern.kernels._nulls.spectrum import Spectrum
from lightkern.kernels._samples.sample import Sample, row_chunks
from lightkern.kernels._statistics.fitted_kernel import FittedKernel, require_sums_memory

# How C++ cuts up the rows.
_FEWEST_CHUNKS, _LONGEST_CHUNK = 5, 4096


@part("feature sums")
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
        return self.second - self.first[:, None] * self.mean

    def scatter_trace(self) -> float:
        return max(float(np.trace(self.second) - self.first @ self.mean), 0.0)

    def spectrum(self) -> Spectrum:
        mean, squares = self.mean, float(self.second.trace())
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


@part("norm products")
@dataclass(frozen=True, eq=False)
class NormProducts:
    """Sums of ‖u‖²‖v‖², ‖v‖²u and ‖u‖²v over rows, u being the shifted features of x, and v those of y."""

    both: float
    along_x: Doubles
    along_y: Doubles

    def __add__(self, other: NormProducts) -> NormProducts:
        return NormProducts(
            self.both + other.both, self.along_x + other.along_x, self.along_y + other.along_y
        )


@part("moments")
@dataclass(frozen=True, eq=False)
class Moments:
    """The sums of one variable, or of two with their cross product Σ u_x u_yᵀ."""

    variables: tuple[FeatureSums, ...]
    cross: Doubles
    norm_products: NormProducts | None = None  # the first accumulators did not keep these

    def __add__(self, other: Moments) -> Moments:
        variables = tuple(a + b for a, b in zip(self.variables, other.variables, strict=True))
        norm_products = (
            self.norm_products and other.norm_products and self.norm_products + other.norm_products
        )
        return Moments(variables, self.cross + other.cross, norm_products)

    def diagonal_product(self) -> float:
        """Return Σ KᵢᵢLᵢᵢ of the centred kernels or, if its sums were not kept, its mean under the null."""
        (x, y), sums = self.variables, self.norm_products
        if sums is None:
            return x.scatter_trace() * y.scatter_trace() / x.count
        x_mean, y_mean = x.mean, y.mean
        x_offset, y_offset = x_mean @ x_mean, y_mean @ y_mean
        # Σ‖u − mean‖²‖v − mean‖², expanded.
        return float(
            sums.both
            - 2 * (sums.along_x @ x_mean + sums.along_y @ y_mean)
            + 4 * (x_mean @ self.cross @ y_mean)
            + y_offset * x.second.trace()
            + x_offset * y.second.trace()
            - 3 * x.count * x_offset * y_offset
        )

    def centred_cross_square(self) -> float:
        """Return tr(KHLH)."""
        x, y = self.variables
        return float(np.square(self.cross - x.first[:, None] * y.mean).sum())


def stream_moments(
    samples: Sequence[Sample],
    kernels: Sequence[FittedKernel],
    n_threads: int,
    *,
    with_second_moments: bool = True,
    dtype: np.dtype[Any] | None = None,
) -> Moments:
    """Sum the features of one sample, or of two with paired rows. Only a test needs their scatter."""
    dtype = np.result_type(*(sample.dtype for sample in samples)) if dtype is None else dtype
    most_chunks = max(_FEWEST_CHUNKS, samples[0].n_rows // _LONGEST_CHUNK + 1)
    require_sums_memory(kernels, min(n_threads, most_chunks), with_second_moments)
    bases, shifts = [kernel.basis.native() for kernel in kernels], [kernel.shift for kernel in kernels]

    def moments_of(rows: slice) -> Moments:
        arrays = [sample.dense(rows, dtype) for sample in samples]
        sums, cross, norms = core.statistics.stream_moments(
            arrays, bases, shifts, with_second_moments, n_threads
        )
        epsilon = float(np.finfo(dtype if len(arrays[0]) else np.float64).eps)
        variables = tuple(FeatureSums(len(arrays[0]), *parts, epsilon) for parts in sums)
        return Moments(
            variables, cross, NormProducts(*norms) if with_second_moments and len(sums) == 2 else None
        )

    if samples[0].n_rows == 0 or all(sample.is_dense(dtype) for sample in samples):
        return moments_of(slice(None))
    parts = map(moments_of, row_chunks(samples[0].n_rows, sum(sample.n_columns for sample in samples)))
    return sum(parts, next(parts))


def stream_sides(
    samples: Sequence[Sample], kernel: FittedKernel, *, with_second_moments: bool = True
) -> tuple[FeatureSums, FeatureSums]:
    """Sum the features of MMD's two samples apart, in one precision."""
    dtype = np.result_type(*(sample.dtype for sample in samples))
    x, y = (
        stream_moments(
            [sample], [kernel], kernel.options.n_threads, with_second_moments=with_second_moments, dtype=dtype
        )
        for sample in samples
    )
    return x.variables[0], y.variables[0]
