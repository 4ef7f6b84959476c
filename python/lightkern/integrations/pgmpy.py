"""The conditional independence test, for pgmpy's searches."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

from lightkern._checks import check_number
from lightkern._pickling import plain_state
from lightkern.kernels._conditional.table_tests import TableTests, effect_size

__all__ = ["IndependenceTest"]


@plain_state
class IndependenceTest:
    """A `ci_test` for pgmpy, on the columns of `frame`.

    pgmpy passes only column names, so give the search the same frame. `options` are those of
    `lightkern.conditional_independence_test`, whose `method` is "auto" here: RCoT, with a second
    look for links that cancel. After a call, `p_value_`, `statistic_` and `effect_size_` describe it,
    as with pgmpy's own tests. The effect size runs from 0 to 1, and is somewhat under the absolute partial
    correlation where the link is linear.

    >>> import numpy as np, pandas as pd
    >>> from lightkern.integrations import pgmpy
    >>> cause, e, f = np.random.default_rng(0).normal(size=(3, 500))
    >>> test = pgmpy.IndependenceTest(pd.DataFrame({"z": cause, "x": cause**2 + e, "y": cause**2 + f}))
    >>> test("x", "y", significance_level=0.01), test("x", "y", ["z"], significance_level=0.01)
    (False, True)
    """

    def __init__(self, frame: object, **options: Any) -> None:
        self._tests = TableTests(frame, **options)

    def __call__(
        self,
        X: Hashable,
        Y: Hashable,
        Z: Iterable[Hashable] = (),
        significance_level: float = 0.05,
        **_: object,
    ) -> bool:
        """Return True if the test does not reject that X and Y are independent given Z."""
        return self.is_independent(X, Y, Z, significance_level)

    def is_independent(
        self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = (), significance_level: float = 0.05
    ) -> bool:
        """Do as a call does. pgmpy's `FisherC` asks by this name."""
        level = check_number("significance_level", significance_level, at_least=0, at_most=1)
        return bool(self.run_test(X, Y, Z)[1] >= level)

    def run_test(self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = ()) -> tuple[float, float]:
        """Return the effect size and the p-value. `ExpertInLoop` compares both with its thresholds."""
        result = self._tests.run(X, Y, Z)
        self.p_value_, self.statistic_ = result.pvalue, result.statistic
        self.effect_size_ = effect_size(result)
        return self.effect_size_, self.p_value_
