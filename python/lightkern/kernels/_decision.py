"""From a comparison to a p-value: choosing the null distribution, and combining bandwidths."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from lightkern._checks import check_choice, check_count_or_auto, check_integer, require_memory
from lightkern._interrupts import SORT_COST, interruptibly
from lightkern.kernels._chi_square import ChiSquareNull
from lightkern.kernels._comparison import Comparison
from lightkern.kernels._permutation import PermutationNull, permutation_pvalue, smallest_pvalue_test

# null="auto" permutes below an expected count, if one permutation costs no more multiply-adds than
# the number beside it. The counts come from `benchmarks/calibration.py counts`.
_DOUBTFUL_COUNT, _QUICK_COST = 5.0, 2e7
_UNRELIABLE_COUNT, _BEARABLE_COST = 2.0, 5e8
# With fewer rows, tied data give the statistic too few values for a smooth curve.
_FEWEST_ROWS = 25
_CHEAP_COST = 3e5
_MOST_PERMUTATIONS = 10_000_000
_BYTES_PER_PERMUTATION = 200  # five bandwidths' statistics, and their ranks
# The Cauchy combination would let one p-value of 1 cancel any evidence.
_LARGEST_COMBINED = 0.99


@dataclass(frozen=True)
class NullOptions:
    null: str
    n_permutations: int | None  # None stops early, once the p-value is settled
    seed: int


def check_null_options(null: object, n_permutations: object, seed: int) -> NullOptions:
    null = check_choice("null", null, ("auto", "asymptotic", "permutation"))
    count = check_count_or_auto("n_permutations", n_permutations)
    if count is not None:
        require_memory(_BYTES_PER_PERMUTATION * count, f"n_permutations={count:,}", "lower n_permutations")
        check_integer("n_permutations", count, maximum=_MOST_PERMUTATIONS)
    return NullOptions(null, count, seed)


@dataclass(frozen=True)
class Verdict:
    """The value and the distribution are on the scale of tr(KHLH)."""

    value: float
    normalized: float
    pvalue: float
    null: str
    distribution: ChiSquareNull | PermutationNull | None = None
    is_degenerate: bool = False
    is_unreliable: bool = False
    chosen: int = 0  # among several bandwidths

    @property
    def n_permutations(self) -> int | None:
        return len(self.distribution.statistics) if isinstance(self.distribution, PermutationNull) else None

    def warn(self, constant_input: str) -> None:
        """Warn the caller of the public function that calls this."""
        if self.is_degenerate:
            warnings.warn(f"{constant_input}, so the statistic is 0 and the p-value 1", stacklevel=3)
        elif self.is_unreliable:
            warnings.warn(UNRELIABLE, stacklevel=3)


UNRELIABLE = (
    "too few rows, or only rare values, carry this statistic, so its asymptotic p-value may be too small; "
    "use more rows, or a test with null='permutation'"
)


def decide(comparison: Comparison, options: NullOptions) -> Verdict:
    if comparison.is_degenerate:
        null = "permutation" if options.null == "permutation" else "asymptotic"
        return Verdict(0.0, 0.0, 1.0, null, is_degenerate=True)
    if (
        comparison.asymptotics is None
        or options.null == "permutation"
        or (options.null == "auto" and comparison.prefers_permutations)
    ):
        return _by_permutations(comparison, options)
    asymptotics = comparison.asymptotics()
    unreliable = options.null == "auto" and asymptotics.expected_count < _UNRELIABLE_COUNT
    doubtful = asymptotics.expected_count < _DOUBTFUL_COUNT or asymptotics.n_rows < _FEWEST_ROWS
    affordable = comparison.permutation_cost <= (_BEARABLE_COST if unreliable else _QUICK_COST)
    if options.null == "auto" and doubtful and affordable:
        verdict = _by_permutations(comparison, options)
        # Sampled permutations cannot show a p-value below their floor, but a bound over all of them can.
        at_floor = verdict.pvalue == 1 / (1 + (verdict.n_permutations or 0))
        bound = asymptotics.tail_bound(comparison.value) if at_floor else 1.0
        return replace(verdict, pvalue=min(verdict.pvalue, bound))
    limit = asymptotics.null()
    pvalue = 1.0 if limit is None or comparison.value == 0 else limit.tail(comparison.value)
    return Verdict(
        comparison.value, comparison.normalized, pvalue, "asymptotic", limit, is_unreliable=unreliable
    )


def _by_permutations(comparison: Comparison, options: NullOptions) -> Verdict:
    assert comparison.permuter is not None
    most = options.n_permutations or (9999 if comparison.permutation_cost <= _CHEAP_COST else 999)
    pvalue, permuted = permutation_pvalue(
        comparison.permuter(), options.seed, most, stop_early=options.n_permutations is None
    )
    return Verdict(comparison.value, comparison.normalized, pvalue, "permutation", permuted)


def decide_among(comparisons: Iterable[Comparison], count: int, options: NullOptions) -> Verdict:
    """Test with `count` bandwidths at once. They are taken one at a time, to keep memory down."""
    if count > 1 and options.null == "permutation":
        return _by_smallest_pvalue(comparisons, options)
    verdicts = [decide(comparison, options) for comparison in comparisons]
    if count == 1:
        return verdicts[0]
    pvalues = np.array([verdict.pvalue for verdict in verdicts])
    chosen = int(pvalues.argmin())
    # Liu and Xie's Cauchy combination holds its level in the tail under any dependence.
    mean = float(np.sum(1 / np.tan(np.pi * np.minimum(pvalues, _LARGEST_COMBINED)) / count))
    combined = max(math.atan2(1, mean) / math.pi, float(pvalues[chosen]))
    return replace(verdicts[chosen], pvalue=combined, chosen=chosen)


def _by_smallest_pvalue(comparisons: Iterable[Comparison], options: NullOptions) -> Verdict:
    count = 1 + (options.n_permutations or 999)
    statistics, verdicts = [], []
    for position, comparison in enumerate(comparisons):
        if comparison.permuter is not None:
            statistics.append(comparison.permuter()(options.seed, 0, count))
            permuted = PermutationNull(statistics[-1][1:])
            verdicts.append(
                Verdict(
                    comparison.value, comparison.normalized, 1.0, "permutation", permuted, chosen=position
                )
            )
    if not verdicts:
        return Verdict(0.0, 0.0, 1.0, "permutation", is_degenerate=True)
    pvalue, best = interruptibly(
        lambda: smallest_pvalue_test(statistics), 3 * SORT_COST * count * len(statistics)
    )
    return replace(verdicts[best], pvalue=pvalue)
