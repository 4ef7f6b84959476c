"""HSIC between two series, or two panels of series, at one lag or several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._nulls.comparison import Comparison
from lightkern.kernels._nulls.dependent.long_run import FEWEST_STEPS, FEWEST_STRETCHES, long_run_variance
from lightkern.kernels._nulls.dependent.shifts import shift_null
from lightkern.kernels._nulls.dependent.sign_flips import SignFlips
from lightkern.kernels._nulls.false_discovery import benjamini_hochberg
from lightkern.kernels._nulls.method import NullMethod
from lightkern.kernels._nulls.verdict import LagProfile, Verdict
from lightkern.kernels._samples.arrangement import Arrangement
from lightkern.kernels._samples.strata import Strata
from lightkern.kernels._statistics.comparisons.stored import StoredHSIC
from lightkern.kernels._statistics.comparisons.streamed import StreamedHSIC
from lightkern.kernels._statistics.designs.groups import group_sums, n_terms_for
from lightkern.kernels._statistics.stored import StoredFeatures

# Shifts need long series. This many independent series can be flipped instead, however short they are;
# and with the second number, flips are as powerful as shifts, and quicker.
_ENOUGH_SERIES, _MANY_SERIES = 8, 50
_LONG_SERIES_STEPS, _LONG_SERIES_STRETCHES = 100, 15.0
# Flips take the series as independent. Shocks that they share may inflate the statistic by this much.
_BEARABLE_INFLATION = 1.3
# With fewer steps there are too few shifts for a small p-value, and pairs of series correlate by chance.
_FEWEST_STEPS_TO_COMPARE = 24
_FEWEST_PAIRS = 4


def require_lags_fit(lags: Sequence[int] | None, rows: Arrangement) -> None:
    if lags is None:
        return
    starts, times = rows.strata.starts, rows.times
    longest = int((times[starts[1:] - 1] - times[starts[:-1]]).max()) + 1
    if 2 * max(map(abs, lags)) > longest:
        raise ValueError(
            f"lags must lie within half of the longest series, which has {longest:,} steps; "
            f"use lags up to {longest // 2:,}"
        )


@dataclass(frozen=True)
class SerialHSIC(NullMethod):
    """Shifts y against x in a circle or, in a panel of short series, flips the sign of each one's product."""

    name = "shift"

    rows: Arrangement
    lags: tuple[int, ...] | None
    independent: NullMethod

    def test(self, comparison: Comparison) -> Verdict:
        assert isinstance(comparison, StoredHSIC | StreamedHSIC)
        series = _SeriesPair(*comparison.components(), self.rows)
        lags = np.array(self.lags or [0])
        n_pairs = np.array([series.count_pairs(lag) for lag in lags])
        values = np.array([np.square(series.products(lag, 1)).sum() for lag in lags])
        values[n_pairs < _FEWEST_PAIRS] = 0
        if not values.any():
            return Verdict.on(comparison, 1.0, self.name, None)
        # Under the null, a lag's statistic grows in proportion to its pairs.
        n_pairs = np.maximum(n_pairs, 1)
        best = int((values / n_pairs).argmax())

        n_stretches = series.count_stretches()
        if series.suits_flips(n_stretches):
            n_terms = n_terms_for(len(self.rows.strata), series.x.width * series.y.width)
            verdicts = []
            for lag in lags:
                flips = SignFlips(series.products(lag, n_terms), series.x.n_threads)
                verdicts.append((self.independent.decide(flips), float(flips.squares.sum())))
            pvalues = np.array([verdict.pvalue for verdict, _ in verdicts])
            found, null_mean = verdicts[best]
        else:
            x, y, pairs = series.aligned(lags[best])
            null = shift_null(x, y, pairs.strata, series.x.n_threads, pairs.gapped_times)
            pvalues = np.array([null.tail(value) for value in values * n_pairs[best] / n_pairs])
            found = Verdict(0.0, 0.0, 1.0, self.name, null, has_few_stretches=n_stretches < FEWEST_STRETCHES)
            null_mean = null.mean

        # The least of these is Simes's p-value for all lags together.
        adjusted = benjamini_hochberg(pvalues)
        verdict = replace(
            Verdict.on(comparison, float(adjusted.min()), found.null, found.distribution),
            unbiased=float(values[best] - null_mean) / int(n_pairs[best]) ** 2,
            is_unreliable=found.is_unreliable,
            has_few_stretches=found.has_few_stretches,
        )
        if self.lags is None:
            return verdict.with_null_of(float(values[0]))
        on_all_rows = values * (self.rows.n_rows / n_pairs) ** 2
        normalized = np.minimum(on_all_rows / comparison.norm, 1.0)
        profile = LagProfile(self.lags[best], self.lags, tuple(normalized.tolist()), tuple(adjusted.tolist()))
        verdict = replace(
            verdict, value=float(on_all_rows[best]), normalized=profile.normalized[best], by_lag=profile
        )
        return verdict.with_null_of(float(values[best]))


class _SeriesPair:
    """Two variables' components, with each row at its place in time."""

    def __init__(self, x: StoredFeatures, y: StoredFeatures, rows: Arrangement) -> None:
        self.x, self.y, self.rows = x, y, rows
        self._steps = rows.times - rows.times[0]
        self._timeline = Strata(np.append(self._steps[rows.strata.starts[:-1]], self._steps[-1] + 1))
        self._x, self._y = self._on_timeline(x.values), self._on_timeline(y.values)

    @cached_property
    def _present(self) -> Doubles:
        return self._on_timeline(np.ones((self.rows.n_rows, 1)))

    def _on_timeline(self, values: Doubles) -> Doubles:
        """Return the rows with zeros at the gaps."""
        if self.rows.gapped_times is None:
            return values
        spaced = np.zeros((self._steps[-1] + 1, values.shape[1]))
        spaced[self._steps] = values
        return spaced

    def products(self, lag: int, n_terms: int) -> Doubles:
        """Return Σ x[t]ᵀ y[t + lag], flattened, for each of `n_terms` groups of strata."""
        return self._lagged(self._x, self._y, lag, n_terms)

    def count_pairs(self, lag: int) -> int:
        if self.rows.gapped_times is None:
            return int(np.maximum(self.rows.strata.sizes - abs(lag), 0).sum())
        return int(self._lagged(self._present, self._present, lag, 1)[0, 0])

    def _lagged(self, a: Doubles, b: Doubles, lag: int, n_terms: int) -> Doubles:
        lag = int(np.clip(lag, -len(a), len(a)))
        return core.statistics.stratum_cross_products(
            a, b, self._timeline.starts, lag, n_terms, self.x.n_threads
        )

    def aligned(self, lag: int) -> tuple[Doubles, Doubles, Arrangement]:
        """Return the complete pairs (x[t], y[t + lag]), and their arrangement."""
        if lag == 0:
            return self.x.values, self.y.values, self.rows
        strata, steps = self.rows.strata, self._steps
        partners = np.searchsorted(steps, steps + lag).clip(max=len(steps) - 1)
        stratum = np.repeat(np.arange(len(strata)), strata.sizes)
        has_partner = (steps[partners] == steps + lag) & (stratum[partners] == stratum)
        pairs = self.rows.keeping(has_partner)
        if self.rows.gapped_times is None:
            pairs = replace(pairs, gapped_times=None)
        return self.x.values[has_partner], self.y.values[partners[has_partner]], pairs

    def count_stretches(self) -> float:
        """Return the independent stretches in the slower variable, judged on the longest series."""
        longest = self._timeline.slices()[int(self.rows.strata.sizes.argmax())]
        if self.rows.strata.sizes.max() < 2 * FEWEST_STEPS:
            return 0.0
        variances = [long_run_variance(values[longest]) for values in (self._x, self._y)]
        return min((each.n_stretches for each in variances if each is not None), default=np.inf)

    def suits_flips(self, n_stretches: float) -> bool:
        sizes = self.rows.strata.sizes
        # Each series' term weighs as its rows do, so a few long ones among short ones count as few.
        n_series = (sizes - 1).sum() ** 2 / np.square(sizes - 1.0).sum()
        is_long = sizes.max() >= _LONG_SERIES_STEPS and n_stretches >= _LONG_SERIES_STRETCHES
        if n_series < (_MANY_SERIES if is_long else _ENOUGH_SERIES):
            return False
        can_compare = len(sizes) < _MANY_SERIES and sizes.max() >= _FEWEST_STEPS_TO_COMPARE
        if can_compare and self._inflation_by_pairs() >= _BEARABLE_INFLATION:
            return False
        # Correlations ρ between the series of x, and ρ' between those of y, inflate it by 1 + (n − 1)ρρ'.
        x_shared, y_shared = (self._shared_variance(variable) for variable in (self.x, self.y))
        return bool(1 + x_shared * y_shared / (n_series - 1) < _BEARABLE_INFLATION)

    def _inflation_by_pairs(self) -> float:
        """Add the inflation up over pairs of series. Of calendar months, only neighbours are alike."""
        series, longest = self._timeline.slices(), int(self._timeline.sizes.max())
        products = np.ones((len(series), len(series)))
        for values in self._x, self._y:
            padded = np.zeros((len(series), longest, values.shape[1]))
            for place, steps in enumerate(series):
                padded[place, : steps.stop - steps.start] = values[steps]
            products *= core.statistics.gram_matrix(padded.reshape(len(series), -1), self.x.n_threads)
        return float(products.sum() / max(np.trace(products), 1e-300))

    def _shared_variance(self, variable: StoredFeatures) -> float:
        """Return (n − 1)ρ: how much more the series' sum at each step varies than independent ones' would."""
        strata = self.rows.strata
        step_in_series = self._steps - np.repeat(self._timeline.starts[:-1], strata.sizes)
        sums = group_sums(variable.values, step_in_series)
        return max(float(np.vdot(sums, sums) / variable.norms[:, 0].sum()) - 1, 0.0)
