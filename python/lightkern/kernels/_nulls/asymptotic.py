"""The null distribution of tr(KHLH) without permutations.

Its shape is the limit Σ λᵢηⱼχ²₁. Its mean and variance are exactly those over all permutations
(Kazi-Aoual et al. 1995), which keeps the level at small n and on wide or tied data.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern._resources import interruptibly, require_memory
from lightkern.kernels._nulls.chi_square import ChiSquareNull
from lightkern.kernels._nulls.rare_values import RareValues, squared_skewness
from lightkern.kernels._nulls.spectrum import Spectrum, leading_eigenvectors, shape_of

STRATIFIED_DIRECTIONS = 12
# By enumeration, the model of rare values gives a p-value that is right or too large. Near the usual
# levels it is too large by about this factor, and the limit alone is right.
_MODEL_SLACK = 1.3
# Any weighted sum of chi-squares exceeds its mean more often than this.
_LARGEST_MODEL_PVALUE = 0.3


@dataclass(frozen=True, eq=False)
class Asymptotics(ABC):
    n_rows: int
    mean: float
    variance: float
    # How many rows' worth of evidence stand behind one standard deviation of the statistic. For two
    # rare events it is the expected number of rows with both. The limit holds where it is large.
    expected_count: float

    @abstractmethod
    def shape(self) -> ChiSquareNull:
        """Return the limit, up to its scale and offset. Permutations never ask for it."""

    @cached_property
    def rare_values(self) -> RareValues | None:
        """Return the model of the far tail, if there is one."""
        return None

    def exact_pvalue(self, value: float) -> float | None:
        """Return the share of all permutations that reach the value, where the moments determine it."""
        return None

    def pvalue(self, value: float, limit: ChiSquareNull | None, allow_for_labels: bool) -> float:
        """Return the tail of the limit, which is `null()`, or that of rare values where it is heavier."""
        if limit is None or value == 0:
            return 1.0
        if (exact := self.exact_pvalue(value)) is not None:
            return exact
        pvalue, model = limit.tail(value), self.rare_values
        if model is not None and allow_for_labels:
            model = model.allowing_for_labels()
        if model is None or model.is_even or pvalue >= _LARGEST_MODEL_PVALUE:
            return pvalue
        assert limit.degrees is not None
        weights = limit.weights * (self.mean / float(limit.degrees @ limit.weights))
        heavier = model.tail(pvalue, weights, limit.degrees, max(value - self.mean, 0.0)) / _MODEL_SLACK
        return max(pvalue, min(heavier, _LARGEST_MODEL_PVALUE))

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


def permutation_variance(n: Any, x: Any, y: Any) -> Any:
    """Take each matrix as its trace, square and diagonal square: floats, or arrays for several sizes n."""

    def anisotropy(traces: Any) -> Any:
        """Zero where all eigenvalues are equal."""
        trace, square, _ = traces
        return (n - 1) * square - trace**2

    def kurtosis(traces: Any) -> Any:
        """Large where a few rows have most of the norm."""
        trace, square, diagonal_square = traces
        return n * (n + 1) * diagonal_square - (n - 1) * (trace**2 + 2 * square)

    # Each term vanishes at the sizes that make its denominator zero.
    first = np.where(n > 2, (n - 1) ** 2 * (n + 1) * (n - 2), np.inf)
    second = np.where(n > 3, (n + 1) * n * (n - 1) * (n - 2) * (n - 3), np.inf)
    return 2 * anisotropy(x) * anisotropy(y) / first + kurtosis(x) * kurtosis(y) / second


@dataclass(frozen=True, eq=False)
class _ProductAsymptotics(Asymptotics):
    """Without strata, the limit's weights are the products of the two spectra."""

    x: Spectrum
    y: Spectrum

    def shape(self) -> ChiSquareNull:
        a, b = self.x.shape, self.y.shape
        assert a.degrees is not None
        assert b.degrees is not None
        return ChiSquareNull(np.outer(a.weights, b.weights).ravel(), np.outer(a.degrees, b.degrees).ravel())

    @cached_property
    def rare_values(self) -> RareValues:
        return RareValues.of_spectra(self.x, self.y)

    def exact_pvalue(self, value: float) -> float | None:
        return self.rare_values.exact_tail(value / self.mean)


def asymptotics_of(x: Spectrum, y: Spectrum) -> Asymptotics:
    n = x.n_rows
    traces = [(s.trace, s.square, s.diagonal_square) for s in (x, y)]
    largest_term = x.diagonal_square / x.trace * y.diagonal_square / y.trace
    return _ProductAsymptotics(
        n,
        x.trace * y.trace / (n - 1),
        float(permutation_variance(float(n), *traces)),
        math.sqrt(x.square * y.square) / (n - 1) / largest_term,
        x,
        y,
    )


@dataclass(frozen=True, eq=False)
class _StratifiedAsymptotics(Asymptotics):
    """The limit's weights are the eigenvalues of M, taken on each variable's leading directions."""

    scatters: tuple[Doubles, Doubles]
    traces: tuple[Doubles, Doubles]
    weights: Doubles
    square: float  # ‖M‖²_F
    excess_kurtosis: float  # of the cross product, as far as rare values cause it

    @cached_property
    def rare_values(self) -> RareValues:
        """Take two equally lopsided variables without strata, whose cross product has the same kurtosis."""
        skewness = math.sqrt(self.n_rows * self.excess_kurtosis)
        dimensions = self.mean / math.sqrt(self.square)
        return RareValues(self.n_rows, (skewness, skewness), (dimensions, dimensions))

    def shape(self) -> ChiSquareNull:
        left = _leading_blocks(self.scatters[0], self.weights * self.traces[1])
        right = _leading_blocks(self.scatters[1], self.weights * self.traces[0])
        covariance = np.tensordot(left * self.weights[:, None, None], right, (0, 0)).transpose(0, 2, 1, 3)
        return shape_of(covariance.reshape(left.shape[1] * right.shape[1], -1), self.mean, self.square)


@dataclass(frozen=True, eq=False)
class ScatterSquares:
    """The squared norms of each stratum's scatter matrices, and of M."""

    x: Doubles
    y: Doubles
    covariance: float


def stratified_asymptotics(
    sizes: NDArray[np.int64],
    scatters: tuple[Doubles, Doubles],
    norms: tuple[Doubles, Doubles],
    squares: ScatterSquares | None = None,
) -> Asymptotics:
    """Take each stratum's flattened scatter matrices A and B, and its sums of ‖row‖² and ‖row‖⁴.

    The cross product has covariance M = Σ A ⊗ B / (size − 1) over the strata. That is not the
    product of two pooled matrices: a stratum may be spread out in both variables at once. Where
    `squares` is given, the scatter matrices need hold only the leading directions.
    """
    a, b = scatters
    weights = 1 / np.maximum(sizes - 1, 1)
    if squares is None:
        cost = a.size * min(2 * len(sizes), b.shape[1]) + b.size * min(2 * len(sizes), a.shape[1])
        of_covariance = interruptibly(lambda: _square_of_covariance(a, b, weights), cost)
        squares = ScatterSquares(np.einsum("sk,sk->s", a, a), np.einsum("sk,sk->s", b, b), of_covariance)
    x = np.array([norms[0][:, 0], squares.x, norms[0][:, 1]])
    y = np.array([norms[1][:, 0], squares.y, norms[1][:, 1]])
    mean, square = float(weights @ (x[0] * y[0])), squares.covariance
    between_strata = 2 * (square - float(weights**2 @ (x[1] * y[1])))
    largest_term = float(weights @ (x[2] * y[2])) / mean
    variance = float(permutation_variance(sizes.astype(np.float64), x, y).sum()) + between_strata
    expected_count = math.sqrt(square) / largest_term
    varies = (x[0] * x[1] > 0) & (y[0] * y[1] > 0)
    lopsidedness = squared_skewness(sizes[varies], *x[:, varies]) * squared_skewness(
        sizes[varies], *y[:, varies]
    )
    fourth_cumulant = float(lopsidedness @ (weights**2 * x[1] * y[1] / sizes)[varies])
    return _StratifiedAsymptotics(
        int(sizes.sum()),
        mean,
        variance,
        expected_count,
        scatters,
        (x[0], y[0]),
        weights,
        square,
        fourth_cumulant / square,
    )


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
    directions = leading_eigenvectors((weights @ scatters).reshape(width, width), STRATIFIED_DIRECTIONS)
    return directions.T @ scatters.reshape(-1, width, width) @ directions
