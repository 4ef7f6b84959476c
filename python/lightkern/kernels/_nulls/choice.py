"""The nulls for independent rows: the asymptotic one, permutations, and the rule that picks one."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from lightkern._checks import check_choice, check_count_or_auto, check_integer
from lightkern._resources import SORT_COST, interruptibly, require_memory
from lightkern.kernels._nulls.asymptotic import Asymptotics
from lightkern.kernels._nulls.comparison import Comparison
from lightkern.kernels._nulls.far_tail import FarTail, trusts_model
from lightkern.kernels._nulls.method import NullMethod
from lightkern.kernels._nulls.permutation import (
    FIRST_ROUND,
    PermutationNull,
    Permuter,
    permutation_pvalue,
    quickest_permuter,
    smallest_pvalue_test,
)
from lightkern.kernels._nulls.verdict import Verdict

# null="auto" permutes below an expected count, if one permutation costs no more multiply-adds than
# the number beside it. The counts come from `benchmarks/calibration.py counts`.
_DOUBTFUL_COUNT, _QUICK_COST = 5.0, 2e7
_UNRELIABLE_COUNT, _BEARABLE_COST = 2.0, 5e8
# With fewer rows, tied data give the statistic too few values for a smooth curve.
_FEWEST_ROWS = 25
# n_permutations="auto" draws the larger number where one permutation costs no more than this.
_CHEAP_COST, _MANY_PERMUTATIONS, _FEW_PERMUTATIONS = 3e5, 9999, 999
# Where something else can go on into the far tail, null="auto" draws no more permutations than this.
_PERMUTATIONS_BEFORE_FAR_TAIL = 1999
# With fewer permutations reaching the statistic, their share may be off by a factor of two.
_FEWEST_EXCEEDANCES = 20
_MOST_PERMUTATIONS = 10_000_000
_BYTES_PER_PERMUTATION = 200  # five bandwidths' statistics, and their ranks


def choose_null(null: object, n_permutations: object, seed: int) -> NullMethod:
    """Return the method that a test's arguments `null` and `n_permutations` name."""
    null = check_choice("null", null, ("auto", "asymptotic", "permutation"))
    count = check_count_or_auto("n_permutations", n_permutations)
    if count is not None:
        require_memory(_BYTES_PER_PERMUTATION * count, f"n_permutations={count:,}", "lower n_permutations")
        check_integer("n_permutations", count, maximum=_MOST_PERMUTATIONS)
    if null == "asymptotic":
        return AsymptoticMethod()
    permutations = PermutationMethod(count, seed)
    return permutations if null == "permutation" else AutomaticMethod(permutations)


class AsymptoticMethod(NullMethod):
    """A weighted sum of chi-squares, with the exact mean and variance of all permutations."""

    name = "asymptotic"

    def test(self, comparison: Comparison) -> Verdict:
        return _by_limit(comparison, comparison.asymptotics())


def _by_limit(comparison: Comparison, asymptotics: Asymptotics) -> Verdict:
    limit = asymptotics.null()
    allow_for_labels = asymptotics.expected_count < _DOUBTFUL_COUNT and trusts_model(asymptotics)
    pvalue = asymptotics.pvalue(comparison.value, limit, allow_for_labels)
    return Verdict.on(comparison, pvalue, "asymptotic", limit)


@dataclass(frozen=True)
class PermutationMethod(NullMethod):
    """The statistic on randomly permuted rows."""

    name = "permutation"

    n_permutations: int | None  # None stops early, once the p-value is settled
    seed: int

    def test(self, comparison: Comparison) -> Verdict:
        return self.sample(comparison, comparison.permuter(), _MANY_PERMUTATIONS)

    def sample(self, comparison: Comparison, permuter: Permuter, most: int) -> Verdict:
        """Draw the number that was asked for, or else up to `most`."""
        if comparison.permutation_cost > _CHEAP_COST:
            most = min(most, _FEW_PERMUTATIONS)
        pvalue, permuted = permutation_pvalue(
            permuter, self.seed, self.n_permutations or most, stop_early=self.n_permutations is None
        )
        return Verdict.on(comparison, pvalue, self.name, permuted)

    def decide_among(self, comparisons: Iterable[Comparison], weights: Sequence[float]) -> Verdict:
        """Give all bandwidths the same permutations, and test the smallest of their p-values."""
        if len(weights) == 1:
            return super().decide_among(comparisons, weights)
        n_draws = 1 + (self.n_permutations or _FEW_PERMUTATIONS)
        statistics, verdicts = [], []
        for position, comparison in enumerate(comparisons):
            if comparison.is_degenerate:
                continue
            statistics.append(comparison.permuter().statistics(self.seed, 0, n_draws))
            permuted = PermutationNull(statistics[-1][1:])
            verdicts.append(replace(Verdict.on(comparison, 1.0, self.name, permuted), chosen=position))
        if not verdicts:
            return self.degenerate_verdict()
        used = [weights[verdict.chosen] for verdict in verdicts]
        pvalue, best = interruptibly(
            lambda: smallest_pvalue_test(statistics, used), 3 * SORT_COST * n_draws * len(statistics)
        )
        return replace(verdicts[best], pvalue=pvalue)


@dataclass(frozen=True)
class AutomaticMethod(NullMethod):
    """The asymptotic null, or permutations where that is doubtful and they can be afforded."""

    name = "asymptotic"

    permutations: PermutationMethod

    def test(self, comparison: Comparison) -> Verdict:
        if comparison.prefers_permutations:
            return self._permute(comparison, None)
        asymptotics = comparison.asymptotics()
        is_unreliable = asymptotics.expected_count < _UNRELIABLE_COUNT
        affordable_cost = _BEARABLE_COST if is_unreliable else _QUICK_COST
        if _is_doubtful(asymptotics) and comparison.permutation_cost <= affordable_cost:
            return self._permute(comparison, asymptotics)
        return replace(_by_limit(comparison, asymptotics), is_unreliable=is_unreliable)

    def _permute(self, comparison: Comparison, asymptotics: Asymptotics | None) -> Verdict:
        """Sample permutations. If too few reach the statistic to tell its p-value, go on by other means."""
        permuter = comparison.permuter()
        quick = quickest_permuter(permuter)
        exact = None if asymptotics is None else asymptotics.exact_pvalue(comparison.value)
        if exact is not None:
            # These permutations only show the distribution.
            return replace(self.permutations.sample(comparison, quick, FIRST_ROUND), pvalue=exact)

        far_tail = FarTail(comparison.value, asymptotics, permuter)
        most = _PERMUTATIONS_BEFORE_FAR_TAIL if far_tail.can_estimate else _MANY_PERMUTATIONS
        verdict = self.permutations.sample(comparison, quick, most)
        n_draws = 1 + (verdict.n_permutations or 0)
        n_reaching = round(verdict.pvalue * n_draws)  # the identity is one of them
        is_automatic = self.permutations.n_permutations is None
        if n_reaching > (_FEWEST_EXCEEDANCES if is_automatic else 1):
            return verdict

        pvalue = verdict.pvalue
        if far_tail.can_estimate:
            # An estimate may be far too large, so the sampled share plus three standard errors caps it.
            at_most = (n_reaching + 3 * math.sqrt(n_reaching)) / n_draws if is_automatic else pvalue
            pvalue = min(far_tail.estimate(self.permutations.seed), at_most)
        return replace(verdict, pvalue=min(pvalue, far_tail.bound()))


def _is_doubtful(asymptotics: Asymptotics) -> bool:
    if asymptotics.expected_count < _UNRELIABLE_COUNT or asymptotics.n_rows < _FEWEST_ROWS:
        return True
    if asymptotics.expected_count >= _DOUBTFUL_COUNT:
        return False
    # In between, the model is enough where rare values are all that is wrong with the limit.
    model = asymptotics.rare_values
    return model is None or not trusts_model(asymptotics) or model != model.allowing_for_labels()
