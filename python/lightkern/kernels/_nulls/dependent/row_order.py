"""Whether neighbouring rows are alike, so that a p-value for independent rows is in doubt."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._samples.strata import Strata

ORDER_MATTERS = (
    "neighbouring rows are alike, as in a time series or repeated measurements, so the p-value may be far "
    "too small; pass serial=True if the rows are in time order, clusters= if they come in groups, or "
    "serial=False if they are independent and were only sorted"
)

_N_LAGS = 8
# Shuffled rows pass either bound about once in 10,000 samples. The products' lower tail is the longer.
_HIGHEST_SCORE, _LOWEST_SCORE = 4.2, -6.0
# A statistic whose mean is this much too large has a level of about 0.08 instead of 0.05.
_HARMFUL_INFLATION = 1.2


@dataclass(frozen=True, eq=False)
class RowOrder:
    """A variable's autocorrelations at the first few lags; zeros, unless they are beyond chance."""

    autocorrelations: Doubles
    is_sorted: bool = False

    @classmethod
    def of_features(cls, features: Doubles, strata: Strata) -> RowOrder:
        """Take consecutive rows; a thousand are enough. Only the order within strata counts."""
        centred = np.array(features, np.float64, order="C")
        total = core.statistics.centre_strata(centred, strata.starts)[:, 0].sum()
        sums, squares = core.statistics.neighbour_products(centred, strata.starts, _N_LAGS)
        variance, by_lag = max(squares.tolist()), sums.tolist()
        if variance <= 1e-20 * total**2:
            return UNORDERED
        scores = [each / math.sqrt(variance) for each in (*by_lag, sum(by_lag) / math.sqrt(_N_LAGS))]
        is_chance = min(scores) > _LOWEST_SCORE and max(scores) < _HIGHEST_SCORE
        return UNORDERED if is_chance else cls(sums / total)

    @property
    def is_ordered(self) -> bool:
        return bool(self.autocorrelations.any())

    @property
    def matters_to_a_mean(self) -> bool:
        """Say whether the order inflates the variance of the mean, as a two-sample test uses it."""
        return not self.is_sorted and bool(1 + 2 * self.autocorrelations.sum() > _HARMFUL_INFLATION)


UNORDERED = RowOrder(np.zeros(_N_LAGS))
SORTED = RowOrder(np.ones(_N_LAGS), is_sorted=True)


def order_matters(x: RowOrder, y: RowOrder) -> bool:
    """Say whether the order inflates a test of independence. By Bartlett's formula, that takes both sides."""
    if x.is_sorted and y.is_sorted:
        return False
    return bool(1 + 2 * x.autocorrelations @ y.autocorrelations > _HARMFUL_INFLATION)
