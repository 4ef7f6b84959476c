"""The bandwidths of gamma="auto".

The narrow ones are set by the kernel's mean over pairs of rows, which is about the share of rows that a
row counts as near. So they skip the empty scales between clusters, however far apart those lie.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core

_SUMMARY_DISTANCES = 2000
_MOST_ROWS = 500
# A kernel under which a row has fewer neighbours than this compares each row only with itself.
_FEWEST_NEIGHBOURS = 3
_WIDEST_NEAR_SHARE = 0.3
# Narrower kernels than this multiple of the median's gamma would resolve rounding errors.
_MOST_NARROWING = 1e20
_BISECTIONS = 12


@dataclass(frozen=True)
class Rung:
    weight: float  # its share of the test's level
    widening: float = 1.0  # of the median bandwidth
    near_share: float | None = None  # the kernel's mean over pairs of distinct rows, in place of `widening`
    # A kernel weighs its leading components most, and chance moves them most. They are few and coarse,
    # such as the sizes of clusters, and would drown a fine difference. MMD takes so many leading
    # components, and weighs them alike (compare Hagrass, Sriperumbudur and Li 2024).
    n_whitened: int = 0


# The wide rungs get most of the level, so that a plain shift costs little power.
LADDER = (
    Rung(0.23),
    Rung(0.42, widening=3.0),
    Rung(0.19, near_share=0.15, n_whitened=32),
    Rung(0.10, near_share=0.05, n_whitened=64),
    Rung(0.06, near_share=0.015),
)
# The rungs of x and of y that HSIC tries together. Where one variable is a noisy ripple of the other,
# only the other needs a narrow kernel.
PAIRED_RUNGS = ((0, 0), (1, 1), (2, 2), (3, 0), (0, 3), (4, 4))


def pair_distances(points: Doubles, kernel: str) -> Doubles:
    """Return evenly spaced quantiles of the non-zero distances between rows, as gamma multiplies them."""
    points = np.ascontiguousarray(points[-_MOST_ROWS:])  # rows with rare values come last
    distances = np.zeros(math.comb(len(points), 2))
    core.features.add_pair_distances(points, kernel == "laplacian", distances)
    distances = np.sort(distances[distances > 0])
    step = len(distances) // _SUMMARY_DISTANCES + 1
    return distances[step // 2 :: step]


def narrowing(distances: Doubles, median_gamma: float, near_share: float, n_rows: int) -> float:
    """Return the multiple of the median's gamma at which exp(−gamma · distance) has the given mean."""
    if distances.size == 0:
        return 1.0
    near_share = min(max(near_share, _FEWEST_NEIGHBOURS / n_rows), _WIDEST_NEAR_SHARE)
    low, high = 0.0, math.log(_MOST_NARROWING)
    with np.errstate(over="ignore"):
        exponents = -median_gamma * distances
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            is_too_wide = np.exp(math.exp(middle) * exponents).mean() > near_share
            low, high = (middle, high) if is_too_wide else (low, middle)
    return math.exp((low + high) / 2)
