"""Least squares on a design that may grow between fits, and is stored only while it is small."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from lightkern._arrays import FloatArray
from lightkern._checks import require_memory
from lightkern._interrupts import interruptibly
from lightkern._native import core

# C++ keeps a partial sum for each of up to 32 chunks of rows; the factors take a few more.
_SQUARE_COPIES = 36
_ROWS_PER_AVERAGED_LEVERAGE, _FEWEST_AVERAGED_ROWS = 20, 2000
_WIDEST_BLOCK = 1500
# Reading back pays while the design stays in the last-level cache.
_MOST_STORED_VALUES = 3_000_000


def require_width(width: int, what: str, remedy: str) -> None:
    """Refuse a design whose sums of products cannot fit in memory."""
    require_memory(8 * _SQUARE_COPIES * width**2, what, remedy)


def side_by_side(*columns: FloatArray) -> FloatArray:
    """Join vectors and matrices into the row-major array that C++ reads."""
    return np.ascontiguousarray(np.column_stack(columns))


def linear_regressors(values: FloatArray) -> core.conditional.Regressors:
    """An intercept, and the columns themselves."""
    padded = side_by_side(np.ones(len(values)), values)
    return core.conditional.products(padded, [(0, column) for column in range(padded.shape[1])])


class LeastSquares:
    """Regressions on one design. Regressors added later cost only their own share.

    A test holds the regressions of all its strata at once; `n_other_rows` counts the others' rows.
    """

    def __init__(self, n_rows: int, ridge: float, n_threads: int, n_other_rows: int = 0) -> None:
        self.leverage: FloatArray = np.zeros(n_rows)
        self._n_held_rows = n_rows + n_other_rows
        self._ridge = ridge
        self._n_threads = n_threads
        self.design: list[core.conditional.Regressors] = []
        self._gram: FloatArray = np.zeros((0, 0))

    def add(self, regressors: Sequence[core.conditional.Regressors]) -> None:
        """Widen the design for the fits that follow."""
        width = sum(part.width for part in (*self.design, *regressors))
        if width * self._n_held_rows <= _MOST_STORED_VALUES:
            regressors = [core.conditional.stored(regressors, self._n_threads)]
        self.design += regressors

    def solve(self, targets: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the coefficients, and the triangular U with UUᵀ = (ΦᵀΦ + ridge)⁻¹."""
        first = len(self._gram)
        sums = core.conditional.normal_equations(self.design, targets, first, self._n_threads)
        width = len(sums)
        gram = np.zeros((width, width))
        gram[:first, :first] = self._gram
        gram[:, first:] = sums[:, : width - first]
        # The ridge is relative to each regressor's size. One that is zero in every row gets no weight.
        added = np.arange(first, width)
        gram[added, added] = np.where(gram[added, added] > 0, gram[added, added] * (1 + self._ridge), 1.0)
        self._gram = gram
        whitener = interruptibly(lambda: self._whitener(gram), width**3)
        return whitener @ (whitener.T @ sums[:, width - first :]), whitener

    def _whitener(self, gram: FloatArray) -> FloatArray:
        """Read the upper triangle. SciPy's LAPACK holds the GIL, so it gets only blocks that it ends soon."""
        if len(gram) > _WIDEST_BLOCK:
            half = len(gram) // 2
            top = self._whitener(gram[:half, :half])
            link = top.T @ gram[:half, half:]
            bottom = self._whitener(gram[half:, half:] - link.T @ link)
            return np.block([[top, -top @ (link @ bottom)], [np.zeros_like(link.T), bottom]])
        factor, failed = lapack.dpotrf(gram.T, lower=True)
        if failed:
            raise ValueError(f"the regression on z is singular with ridge={self._ridge:g}; raise ridge")
        whitener: FloatArray = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0].T
        return whitener

    def fit(self, targets: FloatArray) -> FloatArray:
        """Update the leverages, and return the fitted values of `targets`."""
        first = len(self._gram)
        coefficients, whitener = self.solve(targets)
        n_rows, width = len(targets), len(whitener)
        # Leverages cost as much as the fit. Their mean serves as well once it is small: the null's
        # variance then errs by their own variance, which is less than their mean and usually far less.
        averaged = n_rows > max(_ROWS_PER_AVERAGED_LEVERAGE * width, _FEWEST_AVERAGED_ROWS)
        added = np.ascontiguousarray(whitener[:, width if averaged else first :])
        fitted = core.conditional.fitted_values(self.design, coefficients, added, self._n_threads)
        self.leverage += (width - first) / n_rows if averaged else fitted[:, -1]
        return fitted[:, :-1]

    def residual_scale(self) -> FloatArray:
        """√(1 − leverage), the factor by which each row's noise shrinks in its residual."""
        scale: FloatArray = np.sqrt(np.maximum(1 - self.leverage, 1e-4))
        return scale
