"""A variable's centred features or kernel matrix, held in memory for strata and permutations."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles, row_major
from lightkern._native import core
from lightkern._resources import require_memory
from lightkern.kernels._nulls.spectrum import Spectrum
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.strata import Strata
from lightkern.kernels._statistics.components import leading_directions
from lightkern.kernels._statistics.fitted_kernel import FittedKernel
from lightkern.kernels._statistics.moments import stream_moments

_WIDEST_TO_COMPRESS = 320
_FEWEST_ROWS_TO_COMPRESS = 400
# A direction with less of the variance than this changes no statistic in its first nine digits.
_NEGLIGIBLE_SHARE = 1e-10
# Features have unit norm, so this is far above rounding noise and far below any real variation.
_NOISE_PER_ROW = 1e-26
_REMEDY = "lower n_components or use fewer rows; a single test without strata or permutations streams them"


class StoredFeatures:
    """Takes the features over, and centres them within each stratum."""

    def __init__(self, values: Doubles, strata: Strata, n_threads: int) -> None:
        self.values, self.strata, self.n_threads = values, strata, n_threads
        self.norms = core.statistics.centre_strata(values, strata.starts)
        self.norms[self.norms[:, 0] <= _NOISE_PER_ROW * strata.sizes] = 0

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def n_bytes(self) -> int:
        return self.values.nbytes + 8 * len(self.strata) * self.width**2

    @cached_property
    def spectrum(self) -> Spectrum:
        if not self.norms.any():
            return Spectrum.of_constant(len(self.values))
        if self.is_short:
            same_eigenvalues = self.gram()
        else:
            same_eigenvalues = core.statistics.cross_product(self.values, self.values, self.n_threads)
        return Spectrum.of_scatter(len(self.values), same_eigenvalues, float(self.norms[:, 1].sum()))

    @cached_property
    def row_squares(self) -> Doubles:
        """The diagonal of the Gram matrix."""
        return np.asarray(np.einsum("ik,ik->i", self.values, self.values))

    @cached_property
    def components(self) -> StoredFeatures:
        """The same rows on their leading principal components."""
        scatter = core.statistics.cross_product(self.values, self.values, self.n_threads)
        directions = leading_directions(scatter, len(self.values), self.width // 2)
        return StoredFeatures(self.values @ directions, self.strata, self.n_threads)

    @cached_property
    def stratum_scatters(self) -> Doubles:
        require_memory(
            3 * 8 * len(self.strata) * self.width**2,
            f"the asymptotic null over {len(self.strata):,} strata",
            "use null='permutation' or a lower n_components",
        )
        return core.statistics.stratum_scatters(self.values, self.strata.starts, self.n_threads)

    @property
    def is_short(self) -> bool:
        """Say whether the n × n Gram matrix is smaller than the D × D scatter matrix."""
        return len(self.values) < self.width

    @cached_property
    def _kept_gram(self) -> Doubles:
        return core.statistics.gram_matrix(self.values, self.n_threads)

    def gram(self) -> Doubles:
        if self.is_short:
            return self._kept_gram
        n_rows = len(self.values)
        require_memory(
            8 * n_rows**2, f"permuting the Gram matrix of {n_rows:,} rows", "use null='asymptotic'"
        )
        return core.statistics.gram_matrix(self.values, self.n_threads)

    def keeping(self, kept: NDArray[np.bool_]) -> StoredFeatures:
        if kept.all():
            return self
        return StoredFeatures(self.values[kept], self.strata.keeping(kept), self.n_threads)


def expected_width(kernel: FittedKernel) -> int:
    """Guess how many directions `store_features` will keep: no more than there are distinct rows."""
    if kernel.width > _WIDEST_TO_COMPRESS:
        return kernel.width
    distinct = len(np.unique(kernel.rows @ np.cos(np.arange(kernel.rows.shape[1]))))
    smooth = kernel.options.kernel == "gaussian" and kernel.rows.shape[1] == 1
    return min(distinct, kernel.width // 2 if smooth else kernel.width)


def require_storage(kernel: FittedKernel, n_rows: int) -> None:
    """Refuse rows whose features or kernel matrices cannot be held, before any pass over them."""
    if kernel.options.exact:
        _require_kernel_matrices(n_rows)
    else:
        _require_features(n_rows, expected_width(kernel), copies=2)


def _require_features(n_rows: int, width: int, copies: int) -> None:
    require_memory(copies * 8 * n_rows * width, f"{width:,} features for each of {n_rows:,} rows", _REMEDY)


def _require_kernel_matrices(n_rows: int) -> None:
    require_memory(
        3 * 8 * n_rows**2,
        f"permuting the exact kernel matrices of {n_rows:,} rows",
        "use exact=False, or null='asymptotic' without strata",
    )


def _is_worth_compressing(kernel: FittedKernel, n_rows: int) -> bool:
    """Finding the directions pays for many rows, and for fewer if they repeat a few values."""
    if kernel.width > _WIDEST_TO_COMPRESS or n_rows < kernel.width:
        return False
    return n_rows >= _FEWEST_ROWS_TO_COMPRESS or expected_width(kernel) < kernel.width // 2


def store_features(samples: Sequence[Sample], kernel: FittedKernel, strata: Strata) -> StoredFeatures:
    """Compute the features of the samples, one after the other, on their principal directions.

    A smooth kernel on a few columns has few directions that matter, about 20 for one column, and
    products and permutations then cost that much less.
    """
    n_rows, n_threads = int(strata.starts[-1]), kernel.options.n_threads
    require_storage(kernel, n_rows)
    directions = None
    if _is_worth_compressing(kernel, n_rows):
        sums = [
            stream_moments([sample], [kernel], n_threads, dtype=np.dtype(np.float64)).variables[0]
            for sample in samples
        ]
        variances, directions = np.linalg.eigh(sum(sums[1:], sums[0]).scatter())
        directions = directions[:, variances >= min(_NEGLIGIBLE_SHARE * variances.sum(), variances[-1])]
    width = kernel.width if directions is None else directions.shape[1]
    _require_features(n_rows, width, copies=3)

    values = np.empty((n_rows, width))
    done = 0
    for sample in samples:
        for rows in sample.chunks(kernel.width):
            dense = sample.dense(rows, np.float64)
            values[done : done + len(dense)] = (
                kernel.basis.transform(dense, n_threads)
                if directions is None
                else core.statistics.project_features(kernel.basis.native(), dense, directions, n_threads)
            )
            done += len(dense)
    return StoredFeatures(values, strata, n_threads)


def store_components(sample: Sample, kernel: FittedKernel, scatter: Doubles) -> StoredFeatures:
    """Compute only the leading principal components of the features, whose scatter matrix is given."""
    directions, n_threads = (
        leading_directions(scatter, sample.n_rows, sample.n_columns),
        kernel.options.n_threads,
    )
    _require_features(sample.n_rows, directions.shape[1], copies=4)

    def project(rows: slice) -> Doubles:
        dense = sample.dense(rows, np.float64)
        return core.statistics.project_features(kernel.basis.native(), dense, directions, n_threads)

    if sample.n_columns <= directions.shape[1]:
        values = project(slice(None))
    else:
        values = np.empty((sample.n_rows, directions.shape[1]))
        for rows in sample.chunks():
            values[rows] = project(rows)
    return StoredFeatures(values, Strata.single(sample.n_rows), n_threads)


def store_kernel_matrix(rows: Doubles, kernel: FittedKernel, strata: Strata) -> Doubles:
    """Return the exact kernel matrix, centred within each stratum."""
    _require_kernel_matrices(len(rows))
    matrix = kernel.exact_on(rows).matrix(kernel.options.n_threads)
    core.statistics.centre_strata(matrix, strata.starts)
    matrix = row_major("the kernel matrix", matrix.T)
    core.statistics.centre_strata(matrix, strata.starts)
    return matrix
