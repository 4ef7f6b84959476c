"""A Cholesky factorisation that can take more columns, at the cost of those alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from lightkern._arrays import Doubles

# SciPy's LAPACK holds the GIL, so it gets only blocks that it ends soon.
_WIDEST_BLOCK = 1500


@dataclass(frozen=True, eq=False)
class Cholesky:
    """The upper triangular R of a positive definite RᵀR, and R's inverse."""

    factor: Doubles
    inverse: Doubles

    @classmethod
    def empty(cls) -> Cholesky:
        return cls(np.zeros((0, 0)), np.zeros((0, 0)))

    @classmethod
    def of(cls, matrix: Doubles) -> Cholesky:
        """Read the upper triangle. Raise LinAlgError unless the matrix is positive definite."""
        if len(matrix) > _WIDEST_BLOCK:
            half = len(matrix) // 2
            return cls.of(matrix[:half, :half]).widened(matrix[:, half:])
        lower, failed = lapack.dpotrf(matrix.T, lower=True)
        if failed:
            raise np.linalg.LinAlgError("the matrix is not positive definite")
        return cls(lower.T, lapack.dtrtri(lower, lower=True)[0].T)

    def __len__(self) -> int:
        return len(self.factor)

    def widened(self, columns: Doubles) -> Cholesky:
        """Return the factorisation of a larger matrix, given its new `columns` down to the diagonal."""
        size = len(self)
        if size == 0:
            return Cholesky.of(columns)
        link = self._solve_transposed(columns[:size])
        corner = Cholesky.of(columns[size:] - link.T @ link)
        return Cholesky(
            _triangle(self.factor, link, corner.factor),
            _triangle(self.inverse, -(self.inverse @ (link @ corner.inverse)), corner.inverse),
        )

    def _solve_transposed(self, right: Doubles) -> Doubles:
        """Return R⁻ᵀ·right. A product with the inverse errs about as much as a regression's ridge adds."""
        solution = self.inverse.T @ right
        # One step of iterative refinement removes that error, and unlike LAPACK it frees the GIL.
        return solution + self.inverse.T @ (right - self.factor.T @ solution)


def _triangle(top: Doubles, link: Doubles, corner: Doubles) -> Doubles:
    size = len(top)
    whole = np.zeros((size + len(corner),) * 2)
    whole[:size, :size], whole[:size, size:], whole[size:, size:] = top, link, corner
    return whole
