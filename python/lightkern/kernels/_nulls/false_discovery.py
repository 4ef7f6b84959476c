"""Adjusting many p-values at once."""

from __future__ import annotations

import numpy as np

from lightkern._arrays import Doubles


def benjamini_hochberg(pvalues: Doubles) -> Doubles:
    """Return for each test the least false discovery rate at which it is a discovery."""
    order = np.argsort(pvalues)[::-1]
    ranks = np.arange(len(pvalues), 0, -1)
    adjusted = np.empty_like(pvalues)
    adjusted[order] = np.minimum.accumulate(pvalues[order] * (len(pvalues) / ranks))
    return adjusted
