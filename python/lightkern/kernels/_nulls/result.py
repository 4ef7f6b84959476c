"""What a kernel test returns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from lightkern._pickling import public

# A pickled result may hold any of these modules' distributions, which register themselves on import.
from lightkern.kernels._nulls import chi_square, permutation  # noqa: F401
from lightkern.kernels._nulls.dependent import shifts, studentized  # noqa: F401


class NullDistribution(Protocol):
    def sample(self, size: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """Return statistics as they fall under the null hypothesis."""

    def scaled(self, factor: float) -> NullDistribution:
        """Return the distribution of the statistic times a factor."""


@public
@dataclass(frozen=True)
class KernelTestResult:
    """The outcome of a kernel test, and the settings that it used. It unpacks as (statistic, pvalue).

    Attributes
    ----------
    statistic : float
        On the scale of `hsic` or `mmd`, not multiplied by the number of rows.
    pvalue : float
    n_samples : int
        The rows used; for MMD, those of both samples together.
    method : str
        "hsic", "mmd", "rcot" or "rcit".
    null : str
        Where the p-value came from: "asymptotic" or "permutation"; with serial=True, also "shift" or
        "long-run".
    kernel : str
    gamma, n_components : a number, or a tuple with one for each variable
        n_components is None for the exact kernel. Both are None where a conditional test found
        nothing to test.
    normalized : float or None
        HSIC(x, y) / √(HSIC(x, x) · HSIC(y, y)), in [0, 1].
    unbiased, unbiased_normalized : float or None
        The statistic and `normalized` without their bias: about 0 under the null at any size, and so
        negative at times. Rank by these. The second is for HSIC only.
    n_permutations : int or None
    exact : bool
    n_strata, n_clusters : int or None
    n_omitted : int
        The rows that nan_policy="omit" dropped.
    lag : int or None
        With `lags`, the one of strongest dependence, to which the statistics refer. It is positive
        where y follows x.
    lags, lag_normalized, lag_pvalues : tuple or None
        The lags tried, and at each the normalised HSIC and the p-value, adjusted for all of them.

    Examples
    --------
    >>> import lightkern as lk
    >>> result = lk.hsic_test(range(200), [value**2 for value in range(200)])
    >>> statistic, pvalue = result
    >>> result.n_samples, pvalue < 1e-6
    (200, True)
    """

    statistic: float
    pvalue: float
    _: KW_ONLY
    n_samples: int
    method: str
    null: str
    kernel: str
    gamma: float | tuple[float, ...] | None
    n_components: int | tuple[int, ...] | None
    normalized: float | None = None
    n_permutations: int | None = None
    exact: bool = False
    n_strata: int | None = None
    n_omitted: int = 0
    unbiased: float | None = None
    unbiased_normalized: float | None = None
    n_clusters: int | None = None
    lag: int | None = None
    lags: tuple[int, ...] | None = field(default=None, repr=False)
    lag_normalized: tuple[float, ...] | None = field(default=None, repr=False)
    lag_pvalues: tuple[float, ...] | None = field(default=None, repr=False)
    _null: NullDistribution | None = field(default=None, repr=False, compare=False)

    def __iter__(self) -> Iterator[float]:
        return iter((self.statistic, self.pvalue))


def null_draws(result: KernelTestResult, size: int, rng: np.random.Generator) -> NDArray[np.float64] | None:
    """Statistics as they fall under a result's null hypothesis; None if it had nothing to test."""
    return None if result._null is None else result._null.sample(size, rng)
