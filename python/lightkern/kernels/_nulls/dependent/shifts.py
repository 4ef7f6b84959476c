"""The null of ‖AᵀB‖² for two series, from shifting one of them in a circle.

If two stationary series are independent, a shift changes neither one's law, however long its memory.
So the statistic at the distant shifts shows how it varies, with no model and no bandwidth.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern._pickling import part
from lightkern.kernels._nulls.chi_square import ChiSquareNull
from lightkern.kernels._nulls.spectrum import shape_of, smaller_scatter
from lightkern.kernels._samples.strata import Strata

_FEWEST_SHIFTS, _MOST_SHIFTS, _MOST_PRODUCT_VALUES = 256, 1024, 1 << 20
# Shifts are left out while their products correlate this much with the observed one, for under the
# alternative they share its dependence; but no more than this share of them on either side.
_NEAR_CORRELATION, _MOST_NEAR_SHARE = 0.3, 1 / 8
_COLUMNS_FOR_CORRELATION = 8
# Strata this close to the longest are padded to its length, so that all move by the same steps.
_NEARLY_LONGEST = 0.9
# Below this expected count rare events carry the statistic, and nothing is known beyond the last shift.
_RARE_COUNT = 5.0
_FEWEST_FOR_A_TAIL = 20
# Statistics that vary this many times more than normal products would make them, as a shared season or a
# few spikes can, fit no χ² curve. They get a Pareto tail, the heaviest one next to a finite variance.
_EXCESS_VARIANCE, _PARETO_INDEX = 2.5, 2
_TIE_TOLERANCE = 1e-9
_GAP_STARTS, _GAP_REACH = 256, 128


@part("shift null")
@dataclass(frozen=True, eq=False)
class ShiftNull:
    statistics: Doubles  # at the distant shifts
    curve: ChiSquareNull | None  # fitted to them, if it can be trusted
    has_tail: bool = False  # whether anything can be said beyond the largest of them

    @property
    def mean(self) -> float:
        return float(self.statistics.mean())

    def tail(self, value: float) -> float:
        """Return the curve's tail, but never less than the share of shifts that reach the value."""
        n_reaching = int(np.count_nonzero(self.statistics >= value - _TIE_TOLERANCE * (value + self.mean)))
        if self.curve is not None:
            return max(self.curve.tail(value), n_reaching / len(self.statistics))
        share, largest = (1 + n_reaching) / (1 + len(self.statistics)), float(self.statistics.max())
        return share * (largest / value) ** _PARETO_INDEX if self.has_tail and value > largest > 0 else share

    def scaled(self, factor: float) -> ShiftNull:
        return replace(
            self, statistics=self.statistics * factor, curve=self.curve and self.curve.scaled(factor)
        )

    def sample(self, size: int, rng: np.random.Generator) -> Doubles:
        return self.statistics


def shift_null(
    a: Doubles, b: Doubles, strata: Strata, n_threads: int, times: NDArray[np.int64] | None = None
) -> ShiftNull:
    """Take paired rows in time order within each stratum, centred there. `times` shows any gaps.

    All strata are shifted together, which keeps what they share, such as a common shock.
    """
    sizes, longest = strata.sizes, int(strata.sizes.max())
    circles = np.where(sizes >= min(_NEARLY_LONGEST * longest, longest - 1), longest, sizes)
    affordable = _MOST_PRODUCT_VALUES // (a.shape[1] * b.shape[1] * len(strata))
    stride = -(-longest // int(np.clip(affordable, _FEWEST_SHIFTS, _MOST_SHIFTS)))
    n_shifts = -(-longest // stride)
    products = core.statistics.shifted_cross_products(
        a, b, strata.starts, circles.tolist(), n_shifts, n_threads
    )
    n_near = _count_near_shifts(products)
    distant = products[1 + n_near : n_shifts - n_near]
    statistics = np.einsum("jk,jk->j", distant, distant)
    has_tail = len(distant) >= _FEWEST_FOR_A_TAIL and _expected_count(a, b) >= _RARE_COUNT
    null = ShiftNull(statistics, _fit_curve(distant, statistics, n_threads) if has_tail else None, has_tail)
    return null if times is None else null.scaled(_gap_inflation(a, b, strata, times))


def _count_near_shifts(products: Doubles) -> int:
    largest = np.argsort(np.einsum("jk,jk->k", products, products))[-_COLUMNS_FOR_CORRELATION:]
    power = np.square(np.abs(np.fft.rfft(products[:, largest], axis=0))).sum(axis=1)
    autocovariances = np.fft.irfft(power, len(products))
    candidates = autocovariances[1 : 1 + int(_MOST_NEAR_SHARE * len(products))]
    is_near = candidates > _NEAR_CORRELATION * autocovariances[0]
    return int(np.cumprod(is_near).sum())


def _expected_count(a: Doubles, b: Doubles) -> float:
    """Return how many rows carry the statistic. For two rare events it is how many rows should have both."""
    count = float(len(a))
    for rows in a, b:
        squares = np.einsum("tk,tk->t", rows, rows)
        count *= squares.sum() ** 2 / max(len(rows) * (squares @ squares), 1e-300)
    return count


def _fit_curve(products: Doubles, statistics: Doubles, n_threads: int) -> ChiSquareNull | None:
    """Return Σ λχ² for the products' covariance, made as wide as the statistics are."""
    n_shifts = len(products)
    covariance = smaller_scatter(products, n_threads) / n_shifts
    square = float(np.vdot(covariance, covariance))
    # Each product's match with itself would inflate the variance where there are many columns.
    normal_variance = 2 * (square - float(statistics @ statistics) / n_shifts**2)
    variance = max(normal_variance, float(statistics.var()))
    if not 1e-12 * square < variance < _EXCESS_VARIANCE * normal_variance:
        return None
    shape, widening = shape_of(covariance), variance / (2 * square)
    assert shape.degrees is not None
    return ChiSquareNull(shape.weights * widening, shape.degrees / widening)


def _gap_inflation(a: Doubles, b: Doubles, strata: Strata, times: NDArray[np.int64]) -> float:
    """Return the statistic's mean over that of its shifts, as the gaps make it.

    Both series forget at the same gaps, and a shift of the complete rows puts those out of step. If
    rows τ steps apart correlate by ρ = φ^τ, the statistic adds up the mean of ρ², and a shift
    the square of its mean.
    """
    stratum = np.repeat(np.arange(len(strata)), strata.sizes)
    firsts = np.random.default_rng(0).integers(len(times), size=(_GAP_STARTS, 1))
    later = firsts + np.arange(1, _GAP_REACH + 1)
    exists = later < strata.starts[stratum[firsts] + 1]
    apart = np.where(exists, times[np.minimum(later, len(times) - 1)] - times[firsts], 0)
    n_pairs = np.maximum(exists.sum(axis=0), 1)

    # The φ that gives successive rows the correlation that they have in the two series.
    correlations = [np.vdot(rows[1:], rows[:-1]) / max(float(np.vdot(rows, rows)), 1e-300) for rows in (a, b)]
    candidates = 1 - np.geomspace(1, 1e-4, 200)
    successive = (exists[:, 0] * candidates[:, None] ** apart[:, 0]).mean(axis=1)
    phi = np.interp(np.sqrt(abs(correlations[0] * correlations[1])), successive, candidates)

    rho = exists * phi**apart
    in_step = np.square(rho).sum() / _GAP_STARTS
    out_of_step = (np.square(rho.sum(axis=0)) / n_pairs).sum() / _GAP_STARTS
    return float((1 + 2 * in_step) / (1 + 2 * out_of_step))
