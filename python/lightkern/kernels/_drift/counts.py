"""Tests on the counts of labels. A kernel hardly sees a rare label that has appeared; its count does."""

from __future__ import annotations

import sys

import numpy as np
from scipy.special import bdtr, chdtrc, ndtri, stdtrit

from lightkern._arrays import Doubles
from lightkern.kernels._drift.effect import error_terms

_RARE_COUNT = 5  # Labels with fewer rows in all are also tested together.
_SMALLEST_EXPECTED = 20  # for Pearson's approximation to hold far into the tail
_SERIAL_STRETCHES = 8  # on each side: few, so that they are long enough to be nearly independent
_TYPICAL_LEVEL = 0.002  # at which one label of one column is tested


def label_test(counts: Doubles, design_effects: Doubles | float = 1.0) -> tuple[float, int | None]:
    """Test each label's rows for falling on the two sides as all rows do. `counts` has a row for each side.

    Return the p-value for all labels, and the label that moved most clearly; None for the rare ones together.
    """
    shares = counts.sum(axis=1) / counts.sum()
    is_rare = counts.sum(axis=0) < _RARE_COUNT
    effective = counts / design_effects
    effective = np.column_stack([effective, effective[:, is_rare].sum(axis=1)])
    # The binomial law has wider tails than Fisher's hypergeometric one, and the same for a rare label.
    totals = effective.sum(axis=0).astype(np.int64)
    fewer = np.minimum(np.ceil(effective), totals)
    pvalues = 2 * np.minimum(bdtr(fewer[0], totals, shares[0]), bdtr(fewer[1], totals, shares[1]))
    # Tarone's idea: a label with too few rows ever to be significant need not be paid for.
    can_matter = shares.min() ** totals < _TYPICAL_LEVEL
    if not can_matter.any():
        return 1.0, None
    best = int(np.where(can_matter, pvalues, np.inf).argmin())
    pvalue = float(np.clip(pvalues[best] * np.count_nonzero(can_matter), sys.float_info.min, 1))
    return pvalue, best if best < counts.shape[1] else None


def pearson_test(counts: Doubles) -> float:
    """Test all labels at once, with the rare ones merged."""
    shares = counts.sum(axis=1, keepdims=True) / counts.sum()
    is_common = counts.sum(axis=0) * shares.min() >= _SMALLEST_EXPECTED
    merged = np.column_stack([counts[:, is_common], counts[:, ~is_common].sum(axis=1)])
    merged = merged[:, merged.sum(axis=0) * shares.min() >= _SMALLEST_EXPECTED]
    if merged.shape[1] < 2:
        return 1.0
    expected = np.outer(merged.sum(axis=1), merged.sum(axis=0)) / merged.sum()
    statistic = (np.square(merged - expected) / expected).sum()
    return max(float(chdtrc(merged.shape[1] - 1, statistic)), sys.float_info.min)


def design_effects(counts: Doubles, design: str) -> Doubles:
    """Return how many dependent rows are worth one independent row, for each label (Rao and Scott 1981).

    `counts` is by side, group and label. A label's own figure is noisy, so none is below the column's.
    """
    if design == "serial":
        counts = _in_stretches(counts)
    sizes = counts.sum(axis=2)
    n_rows = sizes.sum(axis=1, keepdims=True)
    shares = counts.sum(axis=1) / n_rows
    variances = np.square(error_terms(counts, sizes)).sum(axis=0)
    if_independent = np.maximum((shares * (1 - shares) / n_rows).sum(axis=0), 1e-300)
    ratios = np.maximum(variances / if_independent, max(variances.sum() / if_independent.sum(), 1))
    degrees = max(np.count_nonzero(sizes.sum(axis=0)) - 2, 1)
    return np.asarray(ratios * (stdtrit(degrees, _TYPICAL_LEVEL) / ndtri(_TYPICAL_LEVEL)) ** 2)


def _in_stretches(counts: Doubles) -> Doubles:
    merged = np.zeros((2, 2 * _SERIAL_STRETCHES, counts.shape[2]))
    for side, blocks in enumerate(counts):
        for place, stretch in enumerate(np.array_split(blocks[blocks.any(axis=1)], _SERIAL_STRETCHES)):
            merged[side, side * _SERIAL_STRETCHES + place] = stretch.sum(axis=0)
    return merged
