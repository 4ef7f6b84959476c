"""A floor under the null, for an x and a y that are both rare events.

The null's spread is read off the residuals' products. Where few rows should hold both events, often none
does, and that spread collapses. It cannot truly be less than Σ var(x | z) · var(y | z).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lightkern._arrays import Doubles
from lightkern.kernels._conditional.fitting.residuals import Prepared
from lightkern.kernels._conditional.least_squares import side_by_side

_LEAST_KURTOSIS = 3.0  # that of an event in a fifth of the rows
# With this many rows that should hold both events, their own products show the spread well enough.
_AMPLE_COINCIDENCES = 50


def least_null_mean(
    blocks: Sequence[tuple[Prepared, Doubles]], spans: Sequence[tuple[range, range]]
) -> float:
    """Take each block with its residuals, and the columns that are multiplied. 0 unless events are rare."""
    if not any(_has_atoms_on_both_sides(ready) for ready, _ in blocks):
        return 0.0
    total = 0.0
    for span in spans:
        squares = [
            side_by_side(*(np.square(residuals[:, side.start : side.stop]).sum(axis=1) for side in span))
            for _, residuals in blocks
        ]
        if _are_rare(np.concatenate(squares)):
            total += sum(map(_sum_of_variance_products, (ready for ready, _ in blocks), squares))
    return total


def _has_atoms_on_both_sides(ready: Prepared) -> bool:
    return all(any(column.has_atoms for column in side) for side in (ready.block.x, ready.block.y))


def _are_rare(squares: Doubles) -> bool:
    """The kurtosis of a rare event is about one over its rate."""
    means = squares.mean(axis=0)
    if not means.all():
        return False
    kurtosis = np.square(squares / means).mean(axis=0)
    return bool(kurtosis.min() > _LEAST_KURTOSIS and len(squares) / kurtosis.prod() < _AMPLE_COINCIDENCES)


def _sum_of_variance_products(ready: Prepared, squares: Doubles) -> float:
    """The events may gather at the same z. A fit sees that, but its noise could also take the sum to 0."""
    variances = ready.regression.fit(squares)
    return float(max(variances[:, 0] @ variances[:, 1], len(squares) * squares.mean(axis=0).prod()))
