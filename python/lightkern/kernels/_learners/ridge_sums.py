"""The streamed, mergeable sums behind ridge regression on features."""

from __future__ import annotations

import copy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import estimator_input, naming_non_finite, regression_targets, row_weights
from lightkern._native import core
from lightkern._pickling import part
from lightkern._resources import COPY_COST, interruptibly, require_memory
from lightkern.kernels._fourier.basis import FourierBasis

_SHIFT_ROWS = 128
_LARGEST_VALUE = 1e100
_ROWS_IN_FLIGHT = 6144
_WORKING_COPIES = 5  # the sums, a chunk's sums, and an eigendecomposition


@part("ridge sums")
class RidgeSums:
    """Weighted means and centred products of the features Φ and the targets Y, in O(D²) memory.

    `columns` is an estimator that only remembers the input's width and column names. Updates
    replace the arrays and never write into them, so a shallow copy is a snapshot.
    """

    def __init__(self, basis: FourierBasis, columns: Any, target_shape: tuple[int, ...]) -> None:
        self.basis, self.columns, self.target_shape = basis, columns, target_shape
        width, n_targets = basis.n_components, int(np.prod(target_shape))
        self.n_rows = 0  # with a positive weight
        self.weight = 0.0
        self.rounding = float(np.finfo(np.float64).eps)  # of the coarsest dtype seen
        self.mean = np.zeros(width + n_targets)  # of [Φ | Y]
        self.products = np.zeros((0, 0))  # Φᵀ W [Φ | Y], once there are rows
        self.target_squares = np.zeros(n_targets)

    @staticmethod
    def require_room(width: int, n_targets: int) -> None:
        require_memory(
            8 * (width + n_targets) * (_WORKING_COPIES * width + _ROWS_IN_FLIGHT),
            f"ridge regression with n_components={width:,}",
            "lower n_components",
        )

    def empty_like(self) -> RidgeSums:
        return RidgeSums(self.basis, self.columns, self.target_shape)

    def update(self, X: object, y: object, sample_weight: object = None, n_threads: int = 1) -> RidgeSums:
        """Check a chunk of a user's rows, and add it."""
        x = estimator_input(self.columns, X, reset=False, check_finite=False, min_rows=0)
        n_rows = x.shape[0]
        return self.add(x, regression_targets(y, n_rows), row_weights(sample_weight, n_rows), n_threads)

    def add(self, x: Any, y: NDArray[np.float64], weights: NDArray[np.float64], n_threads: int) -> RidgeSums:
        """Add rows whose types and lengths have been checked."""
        y = y if y.ndim == 2 else y[:, None]
        if y.shape[1] != len(self.target_squares):
            raise ValueError(f"y has {y.shape[1]} targets, but earlier rows had {len(self.target_squares)}")
        if not weights.any():
            return self
        if max(y.max(), -y.min(), weights.max()) > _LARGEST_VALUE:
            raise ValueError(f"y and sample_weight must stay within ±{_LARGEST_VALUE:g}; rescale them")
        with naming_non_finite("X", x):
            return self.merge(self._sums_of(x, y, weights, n_threads))

    def merge(self, other: RidgeSums) -> RidgeSums:
        """Add another's rows, by the pairwise update of Chan, Golub and LeVeque."""
        if not self.basis.same_as(other.basis) or len(self.mean) != len(other.mean):
            raise ValueError("these sums have different features or targets; make both with empty_like()")
        if other.n_rows == 0:
            return self
        merged = copy.copy(other)
        if self.n_rows:
            width = self.basis.n_components
            share = other.weight / (self.weight + other.weight)
            gap = other.mean - self.mean
            merged.products = np.outer(self.weight * share * gap[:width], gap)
            merged.products += self.products
            merged.products += other.products
            merged.target_squares = (
                self.target_squares + other.target_squares + self.weight * share * gap[width:] ** 2
            )
            merged.mean = self.mean + share * gap
            merged.weight += self.weight
            merged.n_rows += self.n_rows
            merged.rounding = max(self.rounding, other.rounding)
        vars(self).update(vars(merged))  # in one step, so that Ctrl-C leaves the sums whole
        return self

    def _sums_of(
        self, x: Any, y: NDArray[np.float64], weights: NDArray[np.float64], n_threads: int
    ) -> RidgeSums:
        # Products are taken in x's dtype, so all that enters them is first brought near 0 and 1.
        width, heaviest = self.basis.n_components, weights.max()
        weights = weights / heaviest
        spaced = np.linspace(0, len(y) - 1, min(len(y), _SHIFT_ROWS)).astype(np.intp)
        shift = self.basis.transform(x[spaced], 1).mean(axis=0).astype(np.float64)
        target_mean = np.einsum("i,ij->j", weights, y) / weights.sum()
        targets = np.subtract(y, target_mean, order="C")
        targets[weights == 0] = 0
        target_scale = np.maximum(np.maximum(targets.max(axis=0), -targets.min(axis=0)), 1e-300)
        targets /= target_scale

        gram = core.learners.weighted_gram(self.basis.rows(x), shift, targets, weights, n_threads)
        total, column_sums = gram[width, width], np.delete(gram[width], width)
        products: NDArray[np.float64] = interruptibly(
            partial(np.delete, gram[:width], width, axis=1), COPY_COST * gram.size
        )
        del gram
        products -= np.outer(column_sums[:width] / total, column_sums)
        units = np.concatenate([np.ones(width), target_scale])
        products *= heaviest * units

        sums = self.empty_like()
        sums.n_rows, sums.weight = int(np.count_nonzero(weights)), float(heaviest * weights.sum())
        sums.rounding = float(np.finfo(x.dtype).eps)
        sums.mean = np.concatenate([shift, target_mean]) + column_sums / total * units
        sums.products = products
        sums.target_squares = heaviest * target_scale**2 * np.einsum("i,ij,ij->j", weights, targets, targets)
        return sums
