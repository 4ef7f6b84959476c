"""The null that a design calls for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from lightkern._checks import is_word
from lightkern.kernels._nulls.comparison import Comparison
from lightkern.kernels._nulls.dependent.design import Design
from lightkern.kernels._nulls.method import NullMethod, cauchy_combination
from lightkern.kernels._nulls.verdict import Verdict
from lightkern.kernels._samples.arrangement import Arrangement
from lightkern.kernels._statistics.designs.clustered_hsic import ClusteredHSIC
from lightkern.kernels._statistics.designs.clustered_mmd import ClusteredMMD
from lightkern.kernels._statistics.designs.serial_hsic import SerialHSIC
from lightkern.kernels._statistics.designs.serial_mmd import SerialMMD
from lightkern.kernels._statistics.fitted_kernel import FittedKernel

# Three times the median bandwidth is nearly linear over the bulk of the data, and still bounded.
_WIDER_GAMMA = 1 / 9
# How the two share the level. HSIC has a kernel on each side, so the median one loses twice on a plain link.
_MEDIAN_AND_WIDER_FOR_HSIC = 1, 2


def hsic_null(design: Design, rows: Arrangement, independent: NullMethod) -> NullMethod:
    """`independent` is the null for independent rows, which also serves for independent clusters."""
    if design.serial:
        return SerialHSIC(rows, design.lags, independent)
    return ClusteredHSIC(rows, independent) if design.has_clusters else independent


def mmd_null(design: Design, sides: Sequence[Arrangement], independent: NullMethod) -> NullMethod:
    if design.serial:
        return SerialMMD(sides, design.paired, independent)
    return independent if design.is_independent else ClusteredMMD(sides, independent)


def tries_wider_kernel(design: Design, *gammas: object) -> bool:
    """Clusters and pairs leave few observations, or small differences, and then a wider kernel sees more."""
    return (design.has_clusters or design.paired) and all(is_word(gamma, "median") for gamma in gammas)


def wider(kernel: FittedKernel) -> FittedKernel:
    return replace(kernel, gamma=_WIDER_GAMMA * kernel.gamma)


def decide_with_wider(method: NullMethod, comparisons: Iterable[Comparison]) -> Verdict:
    """Report the first comparison, with a p-value that also counts the second, under the wider kernel."""
    verdict, wide = (method.decide(comparison) for comparison in comparisons)
    if verdict.is_degenerate or wide.is_degenerate:
        return verdict
    weights = _MEDIAN_AND_WIDER_FOR_HSIC if isinstance(method, ClusteredHSIC) else None
    return replace(verdict, pvalue=cauchy_combination(np.array([verdict.pvalue, wide.pvalue]), weights))
