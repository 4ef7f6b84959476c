"""Least squares on a design that may grow between fits, and is stored only while it is small."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern._resources import interruptibly, require_memory

# C++ keeps a partial sum for each of up to 32 chunks of rows; the factors take a few more.
_SQUARE_COPIES = 36
_ROWS_PER_AVERAGED_LEVERAGE, _FEWEST_AVERAGED_ROWS = 20, 2000
_WIDEST_BLOCK = 1500
# Regressors are of about unit size. This is what rounding leaves of one that was projected out.
_ROUNDING_SQUARE = 1e-24
# Reading back pays while the design stays in the last-level cache.
_MOST_STORED_VALUES = 3_000_000


def require_width(width: int, what: str, remedy: str) -> None:
    """Refuse a design whose sums of products cannot fit in memory."""
    require_memory(8 * _SQUARE_COPIES * width**2, what, remedy)


def side_by_side(*columns: Doubles) -> Doubles:
    """Join vectors and matrices into the row-major array that C++ reads."""
    return np.ascontiguousarray(np.column_stack(columns))


def linear_regressors(values: Doubles) -> core.conditional.Regressors:
    """An intercept, and the columns themselves."""
    padded = side_by_side(np.ones(len(values)), values)
    return core.conditional.products(padded, [(0, column) for column in range(padded.shape[1])])


def stored_if_small(
    regressors: Sequence[core.conditional.Regressors], n_values: int, n_threads: int
) -> list[core.conditional.Regressors]:
    """Work the regressors out once, unless the `n_values` of all the designs in use are too many to keep."""
    if n_values > _MOST_STORED_VALUES:
        return list(regressors)
    kept: list[core.conditional.Regressors] = []
    for is_sparse, run in itertools.groupby(regressors, lambda part: part.is_sparse):
        parts = list(run)
        kept += parts if is_sparse else [core.conditional.stored(parts, n_threads)]
    return kept


class LeastSquares:
    """Regressions on one design. Regressors added later cost only their own share."""

    def __init__(self, n_rows: int, ridge: float, n_threads: int) -> None:
        self.design: list[core.conditional.Regressors] = []
        self.leverage: Doubles = np.zeros(n_rows)
        self.whitener: Doubles = np.zeros((0, 0))  # the triangular U with UUᵀ = (ΦᵀΦ + ridge)⁻¹
        self._ridge = ridge
        self._n_threads = n_threads
        self._gram: Doubles = np.zeros((0, 0))

    @property
    def width(self) -> int:
        return sum(part.width for part in self.design)

    def add(self, regressors: Sequence[core.conditional.Regressors]) -> None:
        """Widen the design for the fits that follow."""
        self.design += regressors

    def solve(self, targets: Doubles) -> Doubles:
        """Return the coefficients."""
        first = len(self._gram)
        sums = core.conditional.normal_equations(self.design, targets, first, self._n_threads)
        width = len(sums)
        gram = np.zeros((width, width))
        gram[:first, :first] = self._gram
        gram[:, first:] = sums[:, : width - first]
        # The ridge is relative to each regressor's size. One that is zero in every row gets no weight.
        added = np.arange(first, width)
        squares = gram[added, added]
        gram[added, added] = np.where(
            squares > _ROUNDING_SQUARE * len(targets), squares * (1 + self._ridge), 1.0
        )
        self._gram = gram
        self.whitener = interruptibly(lambda: self._whitener(gram), width**3)
        return self.whitener @ (self.whitener.T @ sums[:, width - first :])

    def _whitener(self, gram: Doubles) -> Doubles:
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
        whitener: Doubles = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0].T
        return whitener

    def fit(self, targets: Doubles) -> Doubles:
        """Update the leverages, and return the fitted values of `targets`."""
        first_new = len(self._gram)
        return self._predict(self.solve(targets), first_new)

    def fit_coefficients(self, targets: Doubles) -> Doubles:
        """Update the leverages, and return the coefficients."""
        first_new = len(self._gram)
        coefficients = self.solve(targets)
        self._predict(np.empty((len(coefficients), 0)), first_new)
        return coefficients

    def _predict(self, coefficients: Doubles, first_new: int) -> Doubles:
        """The same pass adds the leverage of the regressors from `first_new` on."""
        n_rows, width = len(self.leverage), len(self.whitener)
        # Leverages cost as much as the fit. Their mean serves as well once it is small: the null's
        # variance then errs by their own variance, which is less than their mean and usually far less.
        averaged = n_rows > max(_ROWS_PER_AVERAGED_LEVERAGE * width, _FEWEST_AVERAGED_ROWS)
        new_columns = np.empty((width, 0)) if averaged else np.ascontiguousarray(self.whitener[:, first_new:])
        fitted = core.conditional.fitted_values(self.design, coefficients, new_columns, self._n_threads)
        self.leverage += (width - first_new) / n_rows if averaged else fitted[:, -1]
        return fitted[:, :-1]
