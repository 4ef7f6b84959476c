"""HSIC and MMD without each row's match with itself, so that their mean under the null is 0."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from lightkern._arrays import Doubles
from lightkern.kernels._samples.strata import Strata


class UnbiasedHSIC:
    """The estimate of Song et al. (2012), from the centred kernel matrices' traces and diagonals.

    With strata, each stratum's own term is corrected, and the terms between strata need nothing.
    """

    def __init__(self, strata: Strata) -> None:
        sizes = strata.sizes.astype(np.float64)
        # Two rows have only one contrast, which is all their own term.
        beyond_two = np.where(sizes > 2, sizes - 2, np.inf)
        self._diagonal_weights = sizes / beyond_two
        self._trace_weights = np.where(sizes == 2, 1.0, -1 / (np.maximum(sizes - 1, 1) * beyond_two))
        lost_pairs = np.where(sizes > 2, sizes + 1, sizes - 1)
        self._n_pairs = float((sizes - 1).sum() ** 2 - lost_pairs.sum())  # n(n − 3) for one stratum

    def estimate(
        self, value: float, trace_products: float | Doubles, diagonal_products: float | Doubles
    ) -> float:
        """Take tr(KL), and for each stratum tr K · tr L and Σ KᵢᵢLᵢᵢ."""
        own_terms = (self._diagonal_weights * diagonal_products + self._trace_weights * trace_products).sum()
        return (value - float(own_terms)) / self._n_pairs if self._n_pairs > 0 else 0.0

    def norm(self, *variables: tuple[float, float | Doubles, float | Doubles]) -> float:
        """Return √(HSIC(x, x) · HSIC(y, y)), from each one's tr K², and its tr K and Σ Kᵢᵢ² by stratum."""
        norm = 1.0
        for square, traces, diagonal_squares in variables:
            with_itself = self.estimate(square, traces * traces, diagonal_squares)
            # A variable that varies in one row only, or never repeats a label, leaves mere rounding.
            is_noise = with_itself * self._n_pairs <= 1e-6 * square
            norm *= 0.0 if is_noise else math.sqrt(with_itself)
        return norm


def unbiased_mmd(value: float, counts: Sequence[int], scatters: Sequence[float]) -> float:
    """Return the estimate of Gretton et al. (2012), from each sample's Σ‖φ − its mean‖².

    A sample of one row borrows the other's variance.
    """
    pooled = sum(scatters) / max(sum(counts) - 2, 1)
    variances = [s / (n - 1) if n > 1 else pooled for n, s in zip(counts, scatters, strict=True)]
    return value - variances[0] / counts[0] - variances[1] / counts[1]
