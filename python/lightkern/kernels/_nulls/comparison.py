"""What a null distribution needs of a statistic."""

from __future__ import annotations

import math

from lightkern.kernels._nulls.asymptotic import Asymptotics
from lightkern.kernels._nulls.permutation import Permuter


class Comparison:
    """The statistic tr(KHLH) of two kernels. Subclasses differ in how they hold K and L.

    HSIC is this over n². Squared MMD is this too, with L = wwᵀ, where w is 1/n on the rows of one
    sample and −1/m on those of the other. The base class itself stands for a constant variable.
    """

    value = 0.0
    norm = 0.0  # √(tr(KHKH) · tr(LHLH)), which bounds the value; 0 where a variable is constant
    unbiased = 0.0  # HSIC or squared MMD itself, without each row's match with itself
    unbiased_norm = 0.0  # for HSIC, √(HSIC(x, x) · HSIC(y, y)) by the same estimate
    permutation_cost = math.inf  # of one permutation, in multiply-adds of a matrix product
    prefers_permutations = False

    @property
    def is_degenerate(self) -> bool:
        return self.norm <= 0

    @property
    def normalized(self) -> float:
        return 0.0 if self.is_degenerate else min(self.value / self.norm, 1.0)

    def asymptotics(self) -> Asymptotics:
        """Return the statistic's mean, variance and shape over all permutations."""
        raise NotImplementedError

    def permuter(self) -> Permuter:
        """Return what computes the statistic on permuted rows. It may hold much memory."""
        raise NotImplementedError


CONSTANT = Comparison()
