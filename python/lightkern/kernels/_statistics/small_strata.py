"""The asymptotic null over many small strata, whose scatter matrices would dwarf their rows.

The null needs ‖M‖², where M = Σ A ⊗ B / (size − 1) over the strata's scatter matrices A and B. Here it
is added up over blocks of strata, so that only a block's matrices are held.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._nulls.asymptotic import (
    STRATIFIED_DIRECTIONS,
    Asymptotics,
    ScatterSquares,
    stratified_asymptotics,
)
from lightkern.kernels._samples.sample import row_chunks
from lightkern.kernels._statistics.stored import StoredFeatures

_MOST_HELD_VALUES = 1 << 22
_BLOCK_ROWS = 512
# Squaring an entry of a Gram matrix and adding it up takes as long as this many multiply-adds.
_ENTRY_COST = 100


def are_small(x: StoredFeatures, y: StoredFeatures) -> bool:
    """Say whether the strata's scatter matrices take much room, and several times that of the rows."""
    width = max(x.width, y.width)
    return len(x.strata) * width**2 > max(_MOST_HELD_VALUES, 4 * len(x.values) * width)


def blockwise_cost(x: StoredFeatures, y: StoredFeatures) -> float:
    return min(_cost_by_entries(x, y), _cost_by_rows(x, y))


def blockwise_asymptotics(x: StoredFeatures, y: StoredFeatures) -> Asymptotics:
    by_entries = _cost_by_entries(x, y) <= _cost_by_rows(x, y)
    blocks = _blocks(x, y)
    squares = _squares_by_entries(blocks, x.n_threads) if by_entries else _squares_by_rows(blocks)
    x_leading, y_leading = (
        core.statistics.stratum_scatters(
            variable.components.values[:, :STRATIFIED_DIRECTIONS], x.strata.starts, x.n_threads
        )
        for variable in (x, y)
    )
    return stratified_asymptotics(x.strata.sizes, (x_leading, y_leading), (x.norms, y.norms), squares)


def _cost_by_entries(x: StoredFeatures, y: StoredFeatures) -> float:
    n_entries = (x.width * y.width) ** 2
    return len(x.strata) * n_entries if n_entries <= _MOST_HELD_VALUES else np.inf


def _cost_by_rows(x: StoredFeatures, y: StoredFeatures) -> float:
    return len(x.values) ** 2 / 2 * (x.width + y.width + 2 * _ENTRY_COST)


@dataclass(frozen=True, eq=False)
class _Block:
    x: Doubles
    y: Doubles
    starts: NDArray[np.int64]

    @property
    def weights(self) -> Doubles:
        return np.asarray(1 / np.maximum(np.diff(self.starts) - 1, 1))


def _blocks(x: StoredFeatures, y: StoredFeatures) -> list[_Block]:
    starts = x.strata.starts
    firsts = np.union1d(np.searchsorted(starts, np.arange(0, starts[-1], _BLOCK_ROWS)), [len(x.strata)])
    blocks = []
    for first, end in pairwise(firsts):
        rows = slice(starts[first], starts[end])
        blocks.append(_Block(x.values[rows], y.values[rows], starts[first : end + 1] - starts[first]))
    return blocks


def _squares_by_entries(blocks: list[_Block], n_threads: int) -> ScatterSquares:
    """Add up M itself, which suits narrow features."""
    covariance = np.zeros((blocks[0].x.shape[1] ** 2, blocks[0].y.shape[1] ** 2))
    x_squares, y_squares = [], []
    for block in blocks:
        a, b = (
            core.statistics.stratum_scatters(rows, block.starts, n_threads) for rows in (block.x, block.y)
        )
        covariance += core.statistics.cross_product(a * block.weights[:, None], b, n_threads)
        x_squares.append(np.einsum("sk,sk->s", a, a))
        y_squares.append(np.einsum("sk,sk->s", b, b))
    return ScatterSquares(
        np.concatenate(x_squares), np.concatenate(y_squares), float(np.vdot(covariance, covariance))
    )


def _squares_by_rows(blocks: list[_Block]) -> ScatterSquares:
    """Add up ⟨A, A'⟩⟨B, B'⟩ over the pairs of strata, from the products of their rows."""
    total, x_squares, y_squares = 0.0, [], []
    for left, right in combinations_with_replacement(blocks, 2):
        a = _scatter_products(left.x, left.starts, right.x, right.starts)
        b = _scatter_products(left.y, left.starts, right.y, right.starts)
        total += (1 if left is right else 2) * float(left.weights @ (a * b) @ right.weights)
        if left is right:
            x_squares.append(a.diagonal().copy())
            y_squares.append(b.diagonal().copy())
    return ScatterSquares(np.concatenate(x_squares), np.concatenate(y_squares), total)


def _scatter_products(
    left: Doubles, left_starts: NDArray[np.int64], right: Doubles, right_starts: NDArray[np.int64]
) -> Doubles:
    """Return ⟨A, A'⟩ for each stratum on the left and each on the right."""
    # A block may end in one large stratum, so its rows are taken a piece at a time.
    right_strata = np.repeat(np.arange(len(right_starts) - 1), np.diff(right_starts))
    products = np.zeros((len(right_starts) - 1, len(left_starts) - 1))
    for rows in row_chunks(len(right), len(left)):
        squares = np.add.reduceat(np.square(right[rows] @ left.T), left_starts[:-1], axis=1)
        core.statistics.add_group_sums(squares, right_strata[rows], products)
    return products.T
