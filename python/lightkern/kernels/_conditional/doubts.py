"""Warnings that the residuals give cause for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._conditional.fitting.residuals import Prepared
from lightkern.kernels._conditional.products import FEWEST_STRATA_AS_UNITS
from lightkern.kernels._nulls.dependent.long_run import FEWEST_STRETCHES, long_run_variance, time_blocks
from lightkern.kernels._nulls.dependent.row_order import RowOrder, order_matters
from lightkern.kernels._samples.arrangement import Arrangement
from lightkern.kernels._samples.strata import Strata

_N_RUNS, _RUN_LENGTH = 4, 300


def is_order_harmful(prepared: Sequence[Prepared], residuals: Sequence[Doubles], n_left: int) -> bool:
    """Say whether neighbouring rows are alike in both x and y, beyond what z explains."""
    parts, sizes, n_fitted = [], [], 0.0
    for ready, values in zip(prepared, residuals, strict=True):
        strata = ready.block.rows.strata or Strata.single(len(values))
        # The null of many small strata allows for any dependence within them.
        if len(strata) < FEWEST_STRATA_AS_UNITS:
            parts.append(values)
            sizes.append(strata.sizes)
            n_fitted += float((1 - np.square(ready.regression.shared_scale())).sum())
    if not parts:
        return False
    strata = Strata.of_sizes(np.concatenate(sizes))
    n_rows = int(strata.starts[-1])
    # A few runs of rows, spread over the whole table, are enough.
    is_read = np.arange(n_rows) % max(n_rows // _N_RUNS, 1) < _RUN_LENGTH
    read, strata = (parts[0] if len(parts) == 1 else np.concatenate(parts))[is_read], strata.keeping(is_read)
    x = _order_of(read[:, :n_left], strata, n_fitted / n_rows)
    return x.is_ordered and order_matters(x, _order_of(read[:, n_left:], strata, n_fitted / n_rows))


def _order_of(residuals: Doubles, strata: Strata, leverage: float) -> RowOrder:
    """In rows that are sorted by z, the fit itself makes neighbours unlike, by about their leverage."""
    found = RowOrder.of_features(residuals, strata).autocorrelations
    return RowOrder(np.where(found < 0, np.minimum(found + leverage / (1 - leverage + 1e-9), 0), found))


def has_few_stretches(
    prepared: Sequence[Prepared], residuals: Sequence[Doubles], n_left: int, rows: Arrangement
) -> bool:
    """Say whether what z leaves of x or of y wanders too slowly for its length."""
    periods, n_periods = time_blocks(rows.times)
    sums = np.zeros((n_periods, residuals[0].shape[1]))
    for ready, values in zip(prepared, residuals, strict=True):
        core.statistics.add_group_sums(values, periods[ready.block.rows.positions], sums)
    variances = [long_run_variance(np.ascontiguousarray(side)) for side in np.split(sums, [n_left], axis=1)]
    return any(each is not None and each.n_stretches < FEWEST_STRETCHES for each in variances)
