"""The null of a sum of independent terms that are each as likely to have either sign."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._nulls.asymptotic import Asymptotics
from lightkern.kernels._nulls.chi_square import ChiSquareNull
from lightkern.kernels._nulls.comparison import Comparison
from lightkern.kernels._nulls.permutation import Permuter
from lightkern.kernels._nulls.spectrum import shape_of, smaller_scatter

# Drawing a sign takes as long as this many multiply-adds.
_SIGN_COST = 50


class SignFlips(Comparison):
    """The statistic ‖Σ terms‖², with one row of `terms` for each cluster or pair.

    Flips of the terms' signs take the place of permutations, so any null for independent rows decides it.
    """

    def __init__(self, terms: Doubles, n_threads: int) -> None:
        self.terms, self.n_threads = terms, n_threads
        self.squares = np.einsum("gk,gk->g", terms, terms)
        self.value = float(np.square(terms.sum(axis=0)).sum())
        self.norm = len(terms) * float(self.squares.sum())
        self.permutation_cost = len(terms) * (terms.shape[1] + _SIGN_COST)

    def asymptotics(self) -> Asymptotics:
        scatter = smaller_scatter(self.terms, self.n_threads)
        mean, square = float(self.squares.sum()), float(np.vdot(scatter, scatter))
        diagonal_square = float(self.squares @ self.squares)
        return _FlipAsymptotics(
            n_rows=int(np.count_nonzero(self.squares)),
            mean=mean,
            variance=2 * (square - diagonal_square),
            expected_count=math.sqrt(square) / (diagonal_square / mean),
            scatter=scatter,
        )

    def permuter(self) -> Permuter:
        return _Flipper(self.terms, self.n_threads)


@dataclass(frozen=True, eq=False)
class _FlipAsymptotics(Asymptotics):
    scatter: Doubles

    def shape(self) -> ChiSquareNull:
        return shape_of(self.scatter)


@dataclass(frozen=True, eq=False)
class _Flipper:
    terms: Doubles
    n_threads: int

    def statistics(self, seed: int, first: int, count: int) -> Doubles:
        return core.statistics.flipped_statistics(self.terms, seed, first, count, self.n_threads)
