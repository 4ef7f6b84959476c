"""Permutation p-values far below one over the number of permutations.

With few rows they come from multilevel splitting, and with many from the model of rare values.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from lightkern._native import core
from lightkern.kernels._nulls.asymptotic import Asymptotics
from lightkern.kernels._nulls.permutation import FeaturePermuter, GramPermuter, Permuter

# Splitting stops here, which leaves room to adjust for a million tests.
_SMALLEST_SPLIT_PVALUE = 1e-10
# Its time grows with the square of the rows, to some tenths of a second at this many.
_MOST_SPLIT_ROWS = 200
# Up to this many rows the model of rare values is coarse, and splitting is quick.
_FEWEST_MODEL_ROWS = 100


def trusts_model(asymptotics: Asymptotics) -> bool:
    """Say whether the model of rare values is safe and close enough to stand in for permutations."""
    model = asymptotics.rare_values
    return model is not None and model.has_few_dimensions and asymptotics.n_rows > _FEWEST_MODEL_ROWS


@dataclass(frozen=True, eq=False)
class FarTail:
    """The share of all permutations that reach a statistic, where a sample of them holds too few that do."""

    value: float
    asymptotics: Asymptotics | None
    permuter: Permuter

    @property
    def can_estimate(self) -> bool:
        return self._can_split or (self.asymptotics is not None and trusts_model(self.asymptotics))

    @property
    def _can_split(self) -> bool:
        permuter = self.permuter
        return isinstance(permuter, GramPermuter | FeaturePermuter) and len(permuter.x) <= _MOST_SPLIT_ROWS

    def bound(self) -> float:
        """Return a p-value that is certainly not too small."""
        return 1.0 if self.asymptotics is None else self.asymptotics.tail_bound(self.value)

    def estimate(self, seed: int) -> float:
        """Return a p-value that errs on the large side."""
        asymptotics = self.asymptotics
        if asymptotics is not None and asymptotics.rare_values and asymptotics.rare_values.has_few_dimensions:
            modelled = asymptotics.pvalue(self.value, asymptotics.null(), allow_for_labels=True)
            if trusts_model(asymptotics) or modelled < _SMALLEST_SPLIT_PVALUE:
                return modelled
        return split_pvalue(self.permuter, seed)


def split_pvalue(permuter: Permuter, seed: int) -> float:
    """Estimate the share of all permutations that reach the statistic, and add one standard error."""
    assert isinstance(permuter, GramPermuter | FeaturePermuter)
    x, y, n_threads = permuter.x, permuter.y, permuter.n_threads
    if isinstance(permuter, FeaturePermuter):
        x, y = core.statistics.gram_matrix(x, n_threads), core.statistics.gram_matrix(y, n_threads)
    share, log_variance = core.statistics.split_tail(
        x, y, permuter.strata.starts, seed, _SMALLEST_SPLIT_PVALUE, n_threads
    )
    return min(share * math.exp(math.sqrt(log_variance)), 1.0)
