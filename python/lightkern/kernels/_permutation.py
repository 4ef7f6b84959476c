"""Permutation null distributions of tr(KHLH)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._stored import StoredFeatures
from lightkern.kernels._strata import Strata

# (seed, first, count) -> the statistics of those permutations. Number 0 is the identity.
Permuter = Callable[[int, int, int], Doubles]

_LARGEST_GRAM = 8192
# The search stops at this many statistics as large as the observed one. The p-value is then good to
# a tenth of itself, and it is still valid (Besag and Clifford 1991).
_ENOUGH_EXCEEDANCES = 100
_FIRST_ROUND = 192
_TIE_TOLERANCE = 1e-9


def gram_cost(n_rows: int) -> float:
    """Return the work of one permutation, in multiply-adds of a matrix product."""
    return 7.0 * n_rows**2


def feature_cost(n_rows: int, x_width: int, y_width: int) -> float:
    direct = n_rows * (x_width * y_width + 200.0)
    return min(direct, gram_cost(n_rows)) if n_rows <= _LARGEST_GRAM else direct


def gram_permuter(x: Doubles, y: Doubles, strata: Strata, n_threads: int) -> Permuter:
    def statistics(seed: int, first: int, count: int) -> Doubles:
        return core.statistics.permuted_gram_statistics(x, y, strata.starts, seed, first, count, n_threads)

    return statistics


def feature_permuter(x: StoredFeatures, y: StoredFeatures) -> Permuter:
    n_rows = len(x.values)
    if feature_cost(n_rows, x.width, y.width) == gram_cost(n_rows):
        return gram_permuter(x.gram(), y.gram(), x.strata, x.n_threads)

    def statistics(seed: int, first: int, count: int) -> Doubles:
        return core.statistics.permuted_feature_statistics(
            x.values, y.values, x.strata.starts, seed, first, count, x.n_threads
        )

    return statistics


@dataclass(frozen=True, eq=False)
class PermutationNull:
    statistics: Doubles

    def scaled(self, factor: float) -> PermutationNull:
        return PermutationNull(self.statistics * factor)

    def sample(self, size: int, rng: np.random.Generator) -> Doubles:
        return self.statistics


def _lowest_ties(statistics: Doubles) -> Doubles:
    """Return, for each statistic, the least value that equals it within rounding."""
    return np.asarray(statistics - _TIE_TOLERANCE * (np.abs(statistics) + np.abs(statistics).mean()))


def permutation_pvalue(
    permuter: Permuter, seed: int, most: int, stop_early: bool
) -> tuple[float, PermutationNull]:
    """Return (1 + b) / (1 + B), b of the B permuted statistics being at least the observed one."""
    statistics = permuter(seed, 0, 1 + (min(most, _FIRST_ROUND) if stop_early else most))
    threshold = _lowest_ties(statistics)[0]
    while True:
        # The identity is the first of these.
        exceeding = np.flatnonzero(statistics >= threshold)
        if stop_early and len(exceeding) > _ENOUGH_EXCEEDANCES:
            statistics = statistics[: exceeding[_ENOUGH_EXCEEDANCES]]
            return _ENOUGH_EXCEEDANCES / len(statistics), PermutationNull(statistics[1:])
        if len(statistics) > most:
            return len(exceeding) / len(statistics), PermutationNull(statistics[1:])
        more = min(len(statistics), most + 1 - len(statistics))
        statistics = np.concatenate([statistics, permuter(seed, len(statistics), more)])


def smallest_pvalue_test(statistics: Sequence[Doubles]) -> tuple[float, int]:
    """Combine several kernels' statistics, each over the same permutations with the identity first.

    Returns the permutation p-value of the smallest p-value, and the kernel that gave it. Ties are
    broken by the next smallest, so that the result can reach 1 / (1 + B).
    """
    ranks = np.array([len(row) - np.searchsorted(np.sort(row), _lowest_ties(row)) for row in statistics])
    ordered = np.sort(ranks, axis=0)
    differences = ordered - ordered[:, :1]
    deciding = differences[(differences != 0).argmax(axis=0), np.arange(ranks.shape[1])]
    return float(np.mean(deciding <= 0)), int(ranks[:, 0].argmin())
