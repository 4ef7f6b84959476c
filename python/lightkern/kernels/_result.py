"""What a kernel test returns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class NullDistribution(Protocol):
    def sample(self, size: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """Return statistics as they fall under the null hypothesis."""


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
        Where the p-value came from: "asymptotic" or "permutation".
    kernel : str
    gamma, n_components : a number, or a tuple with one for each variable
        n_components is None for the exact kernel. Both are None where a conditional test found
        nothing to test.
    normalized : float or None
        HSIC(x, y) / √(HSIC(x, x) · HSIC(y, y)), in [0, 1].
    n_permutations : int or None
    exact : bool
    n_strata : int or None
    n_omitted : int
        The rows that nan_policy="omit" dropped.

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
    _null: NullDistribution | None = field(default=None, repr=False, compare=False)

    def __iter__(self) -> Iterator[float]:
        return iter((self.statistic, self.pvalue))
