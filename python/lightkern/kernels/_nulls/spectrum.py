"""What a null distribution needs to know of one centred kernel matrix."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._nulls.chi_square import ChiSquareNull

_KEPT_EIGENVALUES = 24
_LARGEST_FULL_DECOMPOSITION = 160
_SUBSPACE_ITERATIONS = 4


@dataclass(frozen=True, eq=False)
class Spectrum(ABC):
    n_rows: int
    trace: float
    square: float  # the sum of the squared entries
    diagonal_square: float  # the same on the diagonal

    @staticmethod
    def of_scatter(n_rows: int, scatter: Doubles, diagonal_square: float) -> Spectrum:
        trace = float(scatter.trace())
        square = float(np.vdot(scatter, scatter))
        return _ScatterSpectrum(n_rows, trace, square, max(diagonal_square, trace**2 / n_rows), scatter)

    @staticmethod
    def of_vector(values: Doubles, counts: NDArray[np.integer]) -> Spectrum:
        """Describe vvᵀ, for a centred v that holds each value so many times."""
        scatter = np.array([[counts @ values**2]])
        return Spectrum.of_scatter(int(counts.sum()), scatter, float(counts @ values**4))

    @staticmethod
    def of_constant(n_rows: int) -> Spectrum:
        return Spectrum.of_scatter(n_rows, np.zeros((1, 1)), 0.0)

    @abstractmethod
    def similar_matrix(self) -> Doubles:
        """Return a matrix whose eigenvalues are in proportion to the kernel matrix's."""

    @cached_property
    def shape(self) -> ChiSquareNull:
        return shape_of(self.similar_matrix())


@dataclass(frozen=True, eq=False)
class _ScatterSpectrum(Spectrum):
    scatter: Doubles

    def similar_matrix(self) -> Doubles:
        return self.scatter

    @cached_property
    def shape(self) -> ChiSquareNull:
        is_small = len(self.scatter) <= _LARGEST_FULL_DECOMPOSITION
        matrix = core.statistics.compress_scatter(self.scatter) if is_small else self.scatter
        return shape_of(matrix, self.trace, self.square)


def smaller_scatter(rows: Doubles, n_threads: int) -> Doubles:
    """Return AᵀA or AAᵀ, whichever is smaller. They have the same eigenvalues, but for zeros."""
    if len(rows) < rows.shape[1]:
        return core.statistics.gram_matrix(rows, n_threads)
    return core.statistics.cross_product(rows, rows, n_threads)


def shape_of(matrix: Doubles, trace: float | None = None, square: float | None = None) -> ChiSquareNull:
    """Return a matrix's largest eigenvalues, and one repeated value that stands for all the rest.

    The trace and the sum of squares are those of a larger matrix, if this one is its leading block.
    """
    trace = float(np.trace(matrix)) if trace is None else trace
    square = float(np.vdot(matrix, matrix)) if square is None else square
    if len(matrix) > _LARGEST_FULL_DECOMPOSITION:
        directions = leading_eigenvectors(matrix, _KEPT_EIGENVALUES + 8)
        matrix = directions.T @ matrix @ directions
    values = np.asarray(np.linalg.eigvalsh(matrix), np.float64)[-_KEPT_EIGENVALUES:]
    values = values[values > 1e-9 * trace]
    rest, rest_square = trace - float(values.sum()), square - float(values @ values)
    if rest_square <= 1e-9 * square or rest <= 0:
        return ChiSquareNull(values, np.ones(len(values)))
    return ChiSquareNull(
        np.append(values, rest_square / rest), np.append(np.ones_like(values), rest**2 / rest_square)
    )


def leading_eigenvectors(matrix: Doubles, count: int) -> Doubles:
    """Return orthonormal columns that span about the leading eigenvectors of a scatter matrix."""
    if len(matrix) <= count:
        return np.eye(len(matrix))
    directions = np.random.default_rng(0).standard_normal((len(matrix), count))
    for _ in range(_SUBSPACE_ITERATIONS):
        directions = np.linalg.qr(matrix @ directions).Q
    return directions
