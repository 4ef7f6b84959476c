"""Permutation null distributions of tr(KHLH)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern._pickling import part
from lightkern.kernels._samples.strata import Strata

_LARGEST_GRAM = 8192
# The search stops at this many statistics as large as the observed one. The p-value is then good to
# a tenth of itself, and it is still valid (Besag and Clifford 1991).
_ENOUGH_EXCEEDANCES = 100
FIRST_ROUND = 192
_TIE_TOLERANCE = 1e-9
# Rows are rare where at most this share differs from the usual row, by more than rounding.
_RARE_SHARE, _SAME_ROW = 0.4, 1e-20


def gram_cost(n_rows: int) -> float:
    """Return the work of one permutation, in multiply-adds of a matrix product."""
    return 7.0 * n_rows**2


def feature_cost(n_rows: int, x_width: int, y_width: int) -> float:
    direct = n_rows * (x_width * y_width + 200.0)
    return min(direct, gram_cost(n_rows)) if n_rows <= _LARGEST_GRAM else direct


class Permuter(Protocol):
    def statistics(self, seed: int, first: int, count: int) -> Doubles:
        """Return the statistics of a run of the seed's permutations. Number 0 is the identity."""


@dataclass(frozen=True, eq=False)
class GramPermuter:
    """Permutes centred kernel matrices, within strata."""

    x: Doubles
    y: Doubles
    strata: Strata
    n_threads: int

    def statistics(self, seed: int, first: int, count: int) -> Doubles:
        return core.statistics.permuted_gram_statistics(
            self.x, self.y, self.strata.starts, seed, first, count, self.n_threads
        )


@dataclass(frozen=True, eq=False)
class FeaturePermuter:
    """Permutes rows of centred features, within strata."""

    x: Doubles
    y: Doubles
    strata: Strata
    n_threads: int

    def statistics(self, seed: int, first: int, count: int) -> Doubles:
        return core.statistics.permuted_feature_statistics(
            self.x, self.y, self.strata.starts, seed, first, count, self.n_threads
        )


@dataclass(frozen=True, eq=False)
class RareRowsPermuter:
    """Where most rows of one variable are alike, only the others need partners."""

    rare: Doubles  # less the usual row, which adds nothing as the partners are centred
    partners: Doubles  # all rows of the other variable, beginning with the rare rows' own
    n_threads: int

    def statistics(self, seed: int, first: int, count: int) -> Doubles:
        return core.statistics.permuted_rare_statistics(
            self.rare, self.partners, seed, first, count, self.n_threads
        )


def quickest_permuter(permuter: Permuter) -> Permuter:
    """Return one that draws from the same distribution, though not the same permutations."""
    if not isinstance(permuter, FeaturePermuter) or len(permuter.strata) > 1:
        return permuter
    for features, partners in (permuter.x, permuter.y), (permuter.y, permuter.x):
        # If most rows are alike, the one of median norm is among them.
        squares = np.einsum("ik,ik->i", features, features)
        differences = features - features[np.argpartition(squares, len(squares) // 2)[len(squares) // 2]]
        is_rare = np.einsum("ik,ik->i", differences, differences) > _SAME_ROW * squares.max()
        if 0 < is_rare.sum() <= _RARE_SHARE * len(features):
            rare_first = np.concatenate([partners[is_rare], partners[~is_rare]])
            return RareRowsPermuter(differences[is_rare], rare_first, permuter.n_threads)
    return permuter


@part("permutation null")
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
    statistics = permuter.statistics(seed, 0, 1 + (min(most, FIRST_ROUND) if stop_early else most))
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
        statistics = np.concatenate([statistics, permuter.statistics(seed, len(statistics), more)])


def smallest_pvalue_test(statistics: Sequence[Doubles], weights: Sequence[float]) -> tuple[float, int]:
    """Combine several kernels' statistics, each over the same permutations with the identity first.

    Returns the permutation p-value of the smallest p-value over its weight, and the kernel that gave it.
    Ties are broken by the next smallest, so that the result can reach 1 / (1 + B).
    """
    n_others_reaching = [
        len(row) - 1 - np.searchsorted(np.sort(row), _lowest_ties(row)) for row in statistics
    ]
    ranks = np.array(n_others_reaching) / np.array(weights)[:, None]
    ordered = np.sort(ranks, axis=0)
    differences = ordered - ordered[:, :1]
    deciding = differences[(differences != 0).argmax(axis=0), np.arange(ranks.shape[1])]
    return float(np.mean(deciding <= 0)), int(ranks[:, 0].argmin())
