"""The sum of the residuals' products, and its null distribution for each way that rows can depend.

Under the null the sum has variance Σ (1 − h)σ²τ², h being a row's leverage, yet the products' squares
average (1 − h)²σ²τ². So for the null, and not for the statistic, products are divided by √(1 − h).
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern._resources import eigvalsh_of_upper
from lightkern.kernels._conditional.fitting.residuals import Prepared
from lightkern.kernels._conditional.least_squares import side_by_side
from lightkern.kernels._conditional.options import ConditionalOptions
from lightkern.kernels._conditional.rare_events import least_null_mean
from lightkern.kernels._conditional.rows.row_maps import WithinGroups
from lightkern.kernels._nulls.chi_square import ChiSquareNull
from lightkern.kernels._nulls.dependent.long_run import long_run_null, long_run_variance, time_blocks
from lightkern.kernels._nulls.dependent.sign_flips import SignFlips
from lightkern.kernels._nulls.dependent.studentized import StudentizedNull
from lightkern.kernels._samples.arrangement import Arrangement
from lightkern.kernels._samples.strata import Strata
from lightkern.kernels._statistics.designs.groups import n_terms_for

# With this many strata, their sums estimate the null nearly as well as their rows do, and assume less.
FEWEST_STRATA_AS_UNITS = 50
_NEGLIGIBLE_WEIGHT = 1e-12

Null = ChiSquareNull | StudentizedNull


@dataclass(frozen=True)
class Pairing:
    """Which columns of the residuals are multiplied: each of x's features by each of y's."""

    widths: Sequence[tuple[int, int]]  # x's and y's, for one or more sets of features

    @property
    def n_left(self) -> int:
        """x's sets come first, side by side, and y's after them."""
        return sum(left for left, _ in self.widths)

    @property
    def spans(self) -> list[tuple[range, range]]:
        spans, left_start, right_start = [], 0, self.n_left
        for left, right in self.widths:
            spans.append((range(left_start, left_start + left), range(right_start, right_start + right)))
            left_start, right_start = left_start + left, right_start + right
        return spans

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return [(first, second) for left, right in self.spans for first in left for second in right]


class ProductSum(ABC):
    """Adds up the products over blocks. The statistic is the sum's squared norm."""

    null_name = "asymptotic"

    def __init__(self, pairing: Pairing, rows: Arrangement, options: ConditionalOptions) -> None:
        self._pairing, self._pairs, self._options = pairing, pairing.pairs, options
        self._scatter: Doubles = np.zeros((sum(map(sum, pairing.widths)),) * 2)
        self._blocks: list[tuple[Prepared, Doubles]] = []
        self._start(rows)

    def add(self, prepared: Prepared, residuals: Doubles) -> None:
        """Take in one block's residuals."""
        self._scatter += core.statistics.cross_product(residuals, residuals, self._options.n_threads)
        self._add_to_null(prepared, residuals)
        self._blocks.append((prepared, residuals))

    @property
    def value(self) -> float:
        return sum(self._square(left, right) for left, right in self._pairing.spans)

    @property
    def norm(self) -> float:
        """The bound on the value that Cauchy and Schwarz give."""
        spans = self._pairing.spans
        return sum(math.sqrt(self._square(left, left) * self._square(right, right)) for left, right in spans)

    def null(self) -> Null | None:
        """Return the value's distribution, or None if it cannot vary."""
        null = self._null_of_products()
        least_mean = least_null_mean(self._blocks, self._pairing.spans)
        return (
            null.scaled(least_mean / null.mean) if null is not None and 0 < null.mean < least_mean else null
        )

    @abstractmethod
    def _null_of_products(self) -> Null | None:
        """Return the distribution as the products themselves show it."""

    @abstractmethod
    def _start(self, rows: Arrangement) -> None:
        """Make the empty sums that the null needs."""

    @abstractmethod
    def _add_to_null(self, prepared: Prepared, residuals: Doubles) -> None: ...

    def _square(self, rows: range, columns: range) -> float:
        return float(np.square(self._scatter[rows.start : rows.stop, columns.start : columns.stop]).sum())

    def _scaled_products(self, residuals: Doubles, scale: Doubles) -> list[core.conditional.Regressors]:
        """Each row's products over its `scale`."""
        return [core.conditional.products(residuals / np.sqrt(scale)[:, None], self._pairs)]


class IndependentRows(ProductSum):
    """A weighted sum of chi-squares, from the products' covariance."""

    def _start(self, rows: Arrangement) -> None:
        self._covariance = np.zeros((len(self._pairs), len(self._pairs)))

    def _add_to_null(self, prepared: Prepared, residuals: Doubles) -> None:
        regression, strata, n_threads = (
            prepared.regression,
            prepared.block.rows.strata,
            self._options.n_threads,
        )
        if strata is not None and len(strata) >= FEWEST_STRATA_AS_UNITS:
            products = self._scaled_products(residuals, regression.shared_scale())
            sums = core.conditional.group_sums(products, strata.starts, n_threads)
            terms, n_terms = [core.conditional.columns(sums)], len(strata)
        else:
            scale = np.ones(len(residuals)) if self._options.published else regression.residual_scale()
            terms, n_terms = self._scaled_products(residuals, scale), len(residuals)
        self._covariance += core.conditional.normal_equations(terms, np.empty((n_terms, 0)), 0, n_threads)

    def _null_of_products(self) -> Null | None:
        weights = eigvalsh_of_upper(self._covariance)
        return ChiSquareNull(weights[weights > _NEGLIGIBLE_WEIGHT * weights[-1]]) if weights[-1] > 0 else None


class SerialRows(ProductSum):
    """The same from their long-run covariance. The strata follow each other on one line of time."""

    null_name = "long-run"

    def _start(self, rows: Arrangement) -> None:
        self._periods, n_periods = time_blocks(rows.times)
        self._sums = np.zeros((n_periods, len(self._pairs)))
        self._counts = np.zeros(n_periods)

    def _add_to_null(self, prepared: Prepared, residuals: Doubles) -> None:
        periods, counts = np.unique(self._periods[prepared.block.rows.positions], return_counts=True)
        products = self._scaled_products(residuals, prepared.regression.shared_scale())
        starts = Strata.of_sizes(counts).starts
        self._sums[periods] += core.conditional.group_sums(products, starts, self._options.n_threads)
        self._counts[periods] += counts

    def _null_of_products(self) -> Null | None:
        mean = self._sums.sum(axis=0) / self._counts.sum()
        variance = long_run_variance(self._sums - np.outer(self._counts, mean))
        return None if variance is None else long_run_null([variance])


class ClusteredRows(ProductSum):
    """The distribution over all signs of the clusters' sums."""

    def _start(self, rows: Arrangement) -> None:
        assert rows.clusters is not None
        self._labels = np.unique(rows.clusters)
        self._sums = np.zeros((n_terms_for(len(self._labels), len(self._pairs)), len(self._pairs)))

    def _add_to_null(self, prepared: Prepared, residuals: Doubles) -> None:
        regression, rows = prepared.regression, prepared.block.rows
        assert rows.clusters is not None
        # The fit takes one share of a cluster's mean, and another of its rows' deviations from that.
        left = residuals[:, : self._pairing.n_left]
        deviations = WithinGroups.less_means(rows.cells).of_values(left)
        mean_scale = np.repeat(regression.mean_scale(rows.cells), rows.cells.sizes)
        restored = deviations / regression.shared_scale()[:, None] + (left - deviations) / mean_scale[:, None]
        joined = side_by_side(restored, residuals[:, self._pairing.n_left :])
        products = [core.conditional.products(joined, self._pairs)]
        sums = core.conditional.group_sums(products, rows.cells.starts, self._options.n_threads)
        numbers = np.searchsorted(self._labels, rows.clusters[rows.cells.starts[:-1]])
        core.statistics.add_group_sums(sums, numbers % len(self._sums), self._sums)

    def _null_of_products(self) -> Null | None:
        flips = SignFlips(self._sums, self._options.n_threads)
        return None if flips.is_degenerate else flips.asymptotics().null()


def product_sum(pairing: Pairing, rows: Arrangement, options: ConditionalOptions) -> ProductSum:
    """Return the empty sum that suits the rows."""
    if options.serial:
        return SerialRows(pairing, rows, options)
    return (IndependentRows if rows.clusters is None else ClusteredRows)(pairing, rows, options)
