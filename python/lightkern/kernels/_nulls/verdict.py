"""What a null decides about a comparison."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace

from lightkern.kernels._nulls.comparison import Comparison
from lightkern.kernels._nulls.dependent.long_run import FEW_STRETCHES
from lightkern.kernels._nulls.permutation import PermutationNull
from lightkern.kernels._nulls.result import NullDistribution

UNRELIABLE = (
    "too few rows, or only rare values, carry this statistic, so its asymptotic p-value may be too small; "
    "use more rows, or a test with null='permutation'"
)


@dataclass(frozen=True)
class LagProfile:
    best: int
    lags: tuple[int, ...]
    normalized: tuple[float, ...]
    pvalues: tuple[float, ...]  # adjusted for all the lags


@dataclass(frozen=True)
class Verdict:
    """The value and the distribution are on the scale of tr(KHLH)."""

    value: float
    normalized: float
    pvalue: float
    null: str
    distribution: NullDistribution | None = None
    is_degenerate: bool = False
    is_unreliable: bool = False
    chosen: int = 0  # among several bandwidths
    unbiased: float = 0.0  # as in `Comparison`, less the bias of dependent rows
    unbiased_norm: float = 0.0
    has_few_stretches: bool = False
    by_lag: LagProfile | None = None

    @classmethod
    def on(
        cls, comparison: Comparison, pvalue: float, null: str, distribution: NullDistribution | None
    ) -> Verdict:
        return cls(
            comparison.value,
            comparison.normalized,
            pvalue,
            null,
            distribution,
            unbiased=comparison.unbiased,
            unbiased_norm=comparison.unbiased_norm,
        )

    def with_null_of(self, tested: float) -> Verdict:
        """Where the distribution is that of another statistic, `tested`, move it to the value's scale."""
        if self.distribution is None or tested <= 0:
            return self
        return replace(self, distribution=self.distribution.scaled(self.value / tested))

    @property
    def unbiased_normalized(self) -> float:
        return max(-1.0, min(self.unbiased / self.unbiased_norm, 1.0)) if self.unbiased_norm > 0 else 0.0

    @property
    def n_permutations(self) -> int | None:
        return len(self.distribution.statistics) if isinstance(self.distribution, PermutationNull) else None

    def warn(self, constant_input: str) -> None:
        """Warn the caller of the public function that calls this."""
        if self.is_degenerate:
            warnings.warn(f"{constant_input}, so the statistic is 0 and the p-value 1", stacklevel=3)
        elif self.has_few_stretches:
            warnings.warn(FEW_STRETCHES, stacklevel=3)
        elif self.is_unreliable:
            warnings.warn(UNRELIABLE, stacklevel=3)
