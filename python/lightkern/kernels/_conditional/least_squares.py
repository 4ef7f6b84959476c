"""Least squares on a design that may grow between fits, and is stored only while it is small."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern._resources import interruptibly, require_memory
from lightkern.kernels._conditional.cholesky import Cholesky

# C++ keeps a partial sum for each of up to 32 chunks of rows; the factors take a few more.
_SQUARE_COPIES = 36
_ROWS_PER_AVERAGED_LEVERAGE, _FEWEST_AVERAGED_ROWS = 20, 2000
_JOINED_ROWS = 2048
# Regressors are of about unit size. This is what rounding leaves of one that was projected out.
_ROUNDING_SQUARE = 1e-24
# Reading back pays while the design stays in the last-level cache.
_MOST_STORED_VALUES = 3_000_000


def require_width(width: int, what: str, remedy: str) -> None:
    """Refuse a design whose sums of products cannot fit in memory."""
    require_memory(8 * _SQUARE_COPIES * width**2, what, remedy)


def side_by_side(*columns: Doubles) -> Doubles:
    """Join vectors and matrices into the row-major array that C++ reads."""
    parts = [each[:, None] if each.ndim == 1 else each for each in columns]
    joined = np.empty((len(parts[0]), sum(part.shape[1] for part in parts)))
    # Each part is written across all rows, so they go in blocks that stay in the cache.
    for first in range(0, len(joined), _JOINED_ROWS):
        rows = slice(first, first + _JOINED_ROWS)
        np.concatenate([part[rows] for part in parts], axis=1, out=joined[rows])
    return joined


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
        kept += parts if is_sparse else [core.conditional.columns(core.conditional.values(parts, n_threads))]
    return kept


class LeastSquares:
    """Regressions on one design. Regressors added later cost only their own share."""

    def __init__(self, n_rows: int, ridge: float, n_threads: int) -> None:
        self.design: list[core.conditional.Regressors] = []
        self.leverage: Doubles = np.zeros(n_rows)
        self._ridge = ridge
        self._n_threads = n_threads
        self._gram = Cholesky.empty()  # of the regressors that have been fitted

    @property
    def whitener(self) -> Doubles:
        """The triangular U with UUᵀ = (ΦᵀΦ + ridge)⁻¹."""
        return self._gram.inverse

    @property
    def width(self) -> int:
        return sum(part.width for part in self.design)

    def add(self, regressors: Sequence[core.conditional.Regressors]) -> None:
        """Widen the design for the fits that follow."""
        self.design += regressors

    def solve(self, targets: Doubles) -> Doubles:
        """Return the coefficients."""
        known = self._gram
        first = len(known)
        sums = core.conditional.normal_equations(self.design, targets, first, self._n_threads)
        width, n_added = len(sums), len(sums) - first
        if n_added:
            # The ridge is relative to each regressor's size. One that is zero in every row gets no weight.
            diagonal = first + np.arange(n_added), np.arange(n_added)
            squares = sums[diagonal]
            sums[diagonal] = np.where(
                squares > _ROUNDING_SQUARE * len(targets), squares * (1 + self._ridge), 1.0
            )
            try:
                self._gram = interruptibly(lambda: known.widened(sums[:, :n_added]), width**3)
            except np.linalg.LinAlgError:
                raise ValueError(
                    f"the regression on z is singular with ridge={self._ridge:g}; raise ridge"
                ) from None
        return self.whitener @ (self.whitener.T @ sums[:, n_added:])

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
