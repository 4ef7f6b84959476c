"""The size of a change: the unbiased squared MMD, its interval, and the test that it exceeds a margin.

Rows are summed in groups that are independent of each other, or in blocks of time. The scatter of those
sums estimates V, the covariance of the difference d of the mean features, and the effect is ‖d‖² − tr V.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import stdtr, stdtrit

from lightkern._arrays import Doubles
from lightkern.kernels._nulls.dependent.long_run import long_run_null, long_run_variance, time_blocks
from lightkern.kernels._nulls.dependent.studentized import effective_dimension
from lightkern.kernels._nulls.spectrum import smaller_scatter

Integers = NDArray[np.int64]

_MOST_GROUPS = 256  # of each kind; V is then known to a few percent
_LARGEST_EFFECT = 2.0  # of a kernel that lies between 0 and 1
_NEGLIGIBLE_VARIANCE = 1e-20
_FEWEST_DEGREES = 2.0


@dataclass(frozen=True, eq=False)
class RowGroups:
    """Each row's group, on each side. A group that is on both sides is one unit."""

    sides: Sequence[Integers]
    n_groups: int
    design: str  # "independent", "clusters" or "serial"

    @classmethod
    def of(
        cls, lengths: Sequence[int], serial: bool, clusters: Sequence[Integers] | None, seed: int
    ) -> RowGroups:
        if serial:
            (first, n_first), (second, n_second) = (time_blocks(np.arange(length)) for length in lengths)
            return cls([first, n_first + second], n_first + n_second, "serial")
        units = np.split(np.arange(sum(lengths)), [lengths[0]]) if clusters is None else clusters
        kinds = np.zeros(max(int(side.max()) for side in units) + 1, np.int8)
        kinds[units[0]] |= 1
        kinds[units[1]] |= 2
        # Units are merged at random, as merging every k-th row of a sorted table would hide its variance.
        merged, n_groups, rng = np.zeros(len(kinds), np.int64), 0, np.random.default_rng(seed)
        for kind in 1, 2, 3:
            count = int(np.count_nonzero(kinds == kind))
            merged[kinds == kind] = n_groups + rng.permutation(count) % _MOST_GROUPS
            n_groups += min(count, _MOST_GROUPS)
        return cls(
            [merged[side] for side in units], n_groups, "independent" if clusters is None else "clusters"
        )

    def count_cells(self, cells: Sequence[NDArray[np.integer]], n_cells: int) -> Doubles:
        """Count the rows by side, group and cell."""
        counts = [
            np.bincount(groups * n_cells + side, minlength=self.n_groups * n_cells)
            for groups, side in zip(self.sides, cells, strict=True)
        ]
        return np.array(counts, np.float64).reshape(2, self.n_groups, n_cells)


def error_terms(sums: Doubles, sizes: Doubles) -> Doubles:
    """Return what each independent group adds to the error of d. The first axis of each is the side."""
    n_rows = sizes.sum(axis=1, keepdims=True)
    shares = (sizes / n_rows)[:, :, None]
    # A group pulls its side's mean towards itself, which shrinks its deviation.
    shrinkage = np.sqrt(np.maximum(1 - shares, 1e-12))
    first, second = (sums - shares * sums.sum(axis=1, keepdims=True)) / (n_rows[:, :, None] * shrinkage)
    return np.asarray(second - first)


@dataclass(frozen=True)
class Effect:
    """An estimate of the squared MMD, with what decides its distribution at any true value."""

    estimate: float
    trace_of_square: float = 0.0  # tr V²
    trace_of_cube: float = 0.0
    variance_along: float = 0.0  # of d, in its own direction
    degrees: float = math.inf  # of freedom, with which V is known

    @classmethod
    def of_sums(cls, sums: Doubles, sizes: Doubles, design: str) -> Effect:
        """Take the features' sums by side and group, and the groups' sizes."""
        first, second = sums.sum(axis=1) / sizes.sum(axis=1, keepdims=True)
        difference = second - first
        square = float(difference @ difference)
        terms, degrees = (
            _serial_terms(sums, sizes) if design == "serial" else (error_terms(sums, sizes), math.inf)
        )
        squares = np.einsum("gk,gk->g", terms, terms)
        trace = float(squares.sum())
        if trace <= _NEGLIGIBLE_VARIANCE:
            return cls(square if square > _NEGLIGIBLE_VARIANCE else 0.0)

        scatter = smaller_scatter(terms, 1)
        dimension = effective_dimension(terms, scatter)
        trace_of_square = trace**2 / dimension
        # The scatter of few terms has eigenvalues that are too unequal, by this factor.
        excess = float(np.vdot(scatter, scatter)) / trace_of_square
        trace_of_cube = float(np.vdot(scatter @ scatter, scatter)) / excess**2
        along = float(np.square(terms @ difference).sum()) / square if square > 0 else trace / dimension
        # Satterthwaite's degrees of freedom. For normal terms, E[square²] = (1 + 2/dimension) E[square]².
        n_effective = min(trace**2 / float(squares @ squares) * (1 + 2 / dimension), len(terms))
        degrees = max(min(degrees, n_effective - 2), _FEWEST_DEGREES)
        return cls(square - trace, trace_of_square, trace_of_cube, along, degrees)

    def _normal_score(self, truth: float) -> float:
        """Place the estimate in its distribution at a true effect, by Wilson and Hilferty's cube root."""
        shift = max(truth, 0.0) * self.variance_along
        variance = 4 * shift + 2 * self.trace_of_square
        skewness = (24 * shift * self.variance_along + 8 * self.trace_of_cube) / variance**1.5
        standardised = (self.estimate - truth) / math.sqrt(variance)
        return float((np.cbrt(1 + skewness * standardised / 2) - 1) * 6 / skewness + skewness / 6)

    def pvalue_of_exceeding(self, margin: float) -> float:
        if self.trace_of_square == 0:
            return sys.float_info.min if self.estimate > margin else 1.0
        return max(float(stdtr(self.degrees, -self._normal_score(margin))), sys.float_info.min)

    def interval(self, alpha: float) -> tuple[float, float]:
        """Return the true effects that neither one-sided test rejects at alpha / 2."""
        if self.trace_of_square == 0:
            return self.estimate, self.estimate
        critical = -float(stdtrit(self.degrees, alpha / 2))
        return self._truth_at(critical, -1), max(self._truth_at(-critical, 1), 0.0)

    def _truth_at(self, score: float, direction: int) -> float:
        """Walk from the estimate to the true effect at which it would have this score."""

        def remaining(truth: float) -> float:
            return direction * (self._normal_score(truth) - score)

        if remaining(self.estimate) <= 0:
            return self.estimate
        step = math.sqrt(self.trace_of_square)
        while remaining(self.estimate + direction * step) > 0:
            step *= 2
            if step > 4 * _LARGEST_EFFECT:
                return direction * _LARGEST_EFFECT
        found = brentq(remaining, self.estimate, self.estimate + direction * step, xtol=1e-6 * step)
        return float(np.clip(found, -_LARGEST_EFFECT, max(_LARGEST_EFFECT, self.estimate)))


def _serial_terms(sums: Doubles, sizes: Doubles) -> tuple[Doubles, float]:
    """Return terms whose scatter is the long-run covariance of d, and its degrees of freedom."""
    variances = []
    for side_sums, side_sizes in zip(sums, sizes, strict=True):
        blocks, n_rows = side_sizes > 0, side_sizes.sum()
        deviations = (
            side_sums[blocks] - np.outer(side_sizes[blocks], side_sums.sum(axis=0) / n_rows)
        ) / n_rows
        if np.vdot(deviations, deviations) > _NEGLIGIBLE_VARIANCE and (
            found := long_run_variance(deviations)
        ):
            variances.append(found)
    if not variances:
        return np.zeros((1, sums.shape[2])), math.inf
    terms = np.concatenate([math.exp(each.log_mean / 2) * each.terms for each in variances])
    return terms, long_run_null(variances).degrees
