"""The null distribution of tr(KHLH) without permutations.

Its shape is the limit Σ λᵢηⱼχ²₁. Its mean and variance are exactly those over all permutations
(Kazi-Aoual et al. 1995), which keeps the level at small n and on wide or tied data.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern._checks import require_memory
from lightkern._interrupts import interruptibly
from lightkern.kernels._chi_square import ChiSquareNull
from lightkern.kernels._spectrum import Spectrum, leading_directions, shape_of

_STRATIFIED_DIRECTIONS = 12


@dataclass(frozen=True, eq=False)
class Asymptotics:
    n_rows: int
    mean: float
    variance: float
    # How many rows' worth of evidence stand behind one standard deviation of the statistic. For two
    # rare events it is the expected number of rows with both. The limit holds where it is large.
    expected_count: float
    shape: Callable[[], ChiSquareNull]

    def tail_bound(self, value: float) -> float:
        """Return Cantelli's bound on the share of all permutations that reach the value."""
        if value <= self.mean or self.variance <= 1e-12 * self.mean**2:
            return 1.0
        return self.variance / (self.variance + (value - self.mean) ** 2)

    def null(self) -> ChiSquareNull | None:
        """Return None where every permutation gives the same statistic."""
        if self.variance <= 1e-12 * self.mean**2:
            return None
        shape = self.shape()
        degrees = np.ones_like(shape.weights) if shape.degrees is None else shape.degrees
        weights = shape.weights / shape.weights.max()
        weights *= math.sqrt(self.variance / (2 * degrees @ weights**2))
        return ChiSquareNull(weights, degrees, self.mean - float(degrees @ weights))


def permutation_variance(n: NDArray[Any], x: Doubles, y: Doubles) -> Doubles:
    """Take each matrix as its trace, square and diagonal square, with one column for each size in n."""
    n = n.astype(np.float64)

    def spread(traces: Doubles) -> Doubles:
        return np.asarray((n - 1) * traces[1] - traces[0] ** 2)

    def unevenness(traces: Doubles) -> Doubles:
        return np.asarray(n * (n + 1) * traces[2] - (n - 1) * (traces[0] ** 2 + 2 * traces[1]))

    # Each term vanishes at the sizes that make its denominator zero.
    first = np.where(n > 2, (n - 1) ** 2 * (n + 1) * (n - 2), np.inf)
    second = np.where(n > 3, (n + 1) * n * (n - 1) * (n - 2) * (n - 3), np.inf)
    return 2 * spread(x) * spread(y) / first + unevenness(x) * unevenness(y) / second


def asymptotics_of(x: Spectrum, y: Spectrum) -> Asymptotics:
    n = x.n_rows
    traces = [np.array([[s.trace], [s.square], [s.diagonal_square]]) for s in (x, y)]
    largest_term = x.diagonal_square / x.trace * y.diagonal_square / y.trace

    def shape() -> ChiSquareNull:
        a, b = x.shape, y.shape
        assert a.degrees is not None
        assert b.degrees is not None
        return ChiSquareNull(np.outer(a.weights, b.weights).ravel(), np.outer(a.degrees, b.degrees).ravel())

    return Asymptotics(
        n,
        x.trace * y.trace / (n - 1),
        float(permutation_variance(np.array([n]), *traces)[0]),
        math.sqrt(x.square * y.square) / (n - 1) / largest_term,
        shape,
    )


def stratified_asymptotics(
    sizes: NDArray[np.int64], scatters: tuple[Doubles, Doubles], norms: tuple[Doubles, Doubles]
) -> Asymptotics:
    """Take each stratum's flattened scatter matrices A and B, and its sums of ‖row‖² and ‖row‖⁴.

    The cross product has covariance M = Σ A ⊗ B / (size − 1) over the strata. That is not the
    product of two pooled matrices: a stratum may be spread out in both variables at once.
    """
    a, b = scatters
    weights = 1 / np.maximum(sizes - 1, 1)
    x, y = (
        np.array([norm[:, 0], np.einsum("sk,sk->s", s, s), norm[:, 1]])
        for s, norm in zip(scatters, norms, strict=True)
    )
    mean = float(weights @ (x[0] * y[0]))
    cost = a.size * min(2 * len(sizes), b.shape[1]) + b.size * min(2 * len(sizes), a.shape[1])
    square = interruptibly(lambda: _square_of_covariance(a, b, weights), cost)
    between_strata = 2 * (square - float(weights**2 @ (x[1] * y[1])))
    largest_term = float(weights @ (x[2] * y[2])) / mean

    def shape() -> ChiSquareNull:
        left, right = _leading_blocks(a, weights * y[0]), _leading_blocks(b, weights * x[0])
        covariance = np.tensordot(left * weights[:, None, None], right, (0, 0)).transpose(0, 2, 1, 3)
        return shape_of(covariance.reshape(left.shape[1] * right.shape[1], -1), mean, square)

    variance = float(permutation_variance(sizes, x, y).sum()) + between_strata
    return Asymptotics(int(sizes.sum()), mean, variance, math.sqrt(square) / largest_term, shape)


def _square_of_covariance(a: Doubles, b: Doubles, weights: Doubles) -> float:
    """Return ‖M‖²_F, through the smaller of two products."""
    by_strata, by_features = len(weights) ** 2, a.shape[1] * b.shape[1]
    require_memory(
        3 * 8 * min(by_strata, by_features),
        f"the asymptotic null over {len(weights):,} strata",
        "use null='permutation' or a lower n_components",
    )
    if by_strata <= by_features:
        return float(weights @ ((a @ a.T) * (b @ b.T)) @ weights)
    return float(np.square((a.T * weights) @ b).sum())


def _leading_blocks(scatters: Doubles, weights: Doubles) -> Doubles:
    width = math.isqrt(scatters.shape[1])
    directions = leading_directions((weights @ scatters).reshape(width, width), _STRATIFIED_DIRECTIONS)
    return directions.T @ scatters.reshape(-1, width, width) @ directions
