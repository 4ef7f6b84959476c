"""A way from a comparison to a p-value. A new null is a subclass of `NullMethod`."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from lightkern._arrays import Doubles
from lightkern.kernels._nulls.comparison import Comparison
from lightkern.kernels._nulls.verdict import Verdict

# The Cauchy combination would let one p-value of 1 cancel any evidence.
_LARGEST_COMBINED = 0.99
# With unequal weights a heavy p-value cancels more, so its cap is lower.
_LARGEST_WEIGHTED = 0.9


class NullMethod(ABC):
    name: str  # what a result's `null` says

    def decide(self, comparison: Comparison) -> Verdict:
        if comparison.is_degenerate:
            return self.degenerate_verdict()
        return self.test(comparison)

    def decide_among(self, comparisons: Iterable[Comparison], weights: Sequence[float]) -> Verdict:
        """Test with several bandwidths, which share the level by weight. One is held in memory at a time."""
        verdicts = [self.decide(comparison) for comparison in comparisons]
        if len(verdicts) == 1:
            return verdicts[0]
        pvalues = np.array([verdict.pvalue for verdict in verdicts])
        chosen = int(pvalues.argmin())
        return replace(verdicts[chosen], pvalue=cauchy_combination(pvalues, weights), chosen=chosen)

    def degenerate_verdict(self) -> Verdict:
        return Verdict(0.0, 0.0, 1.0, self.name, is_degenerate=True)

    @abstractmethod
    def test(self, comparison: Comparison) -> Verdict:
        """Decide a comparison in which both variables vary."""


def cauchy_combination(pvalues: Doubles, weights: Sequence[float] | None = None) -> float:
    """Join p-values by Liu and Xie's rule, which holds its level in the tail under any dependence."""
    is_even = weights is None or min(weights) == max(weights)
    capped = np.minimum(pvalues, _LARGEST_COMBINED if is_even else _LARGEST_WEIGHTED)
    mean = float(np.average(1 / np.tan(np.pi * capped), weights=None if is_even else weights))
    return max(math.atan2(1, mean) / math.pi, float(pvalues.min()))
