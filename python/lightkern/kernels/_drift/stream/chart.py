"""Control limits that give a chosen mean run between false alarms.

Chernoff's bound first puts the single columns' signals on one footing, however skewed or rare each is.
Streams that are simulated from the reference then set the limit of every score.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern._pickling import part
from lightkern.kernels._drift.scaling import Singles
from lightkern.kernels._drift.stream.signals import Signals

if TYPE_CHECKING:
    from lightkern._core.drift import ControlChart

# Windows a factor of 4 apart leave no size of change more than a few percent from its best one.
_WINDOW_RATIO, _SHORTEST_WINDOW, _LONGEST_WINDOW = 4, 5, 2048
# A longer window would mostly measure the reference's own sampling error.
_REFERENCE_ROWS_PER_WINDOW = 8
# Of the false alarms: for the sines, the cosines and the single columns. A small shift of many
# columns is the hardest change to find, and only the sines see it.
_SHARES = np.array([0.6, 0.12, 0.28])
_N_STREAMS, _SIMULATED_VALUES, _FEWEST_SIMULATED_ROWS = 256, 1e9, 2000
# A reference's luck moves its run by about this factor either way. Aiming high errs on the quiet side.
_RUN_ALLOWANCE = 1.25
_FEWEST_ALARMS = 20  # With fewer in the simulation, the limit is extrapolated.
_FITTED_SHARE = 0.4  # of the streams, those with the highest scores
_CHERNOFF_EXCESS = 10.0  # about how much the bound overstates a probability near 1e-6
_N_LEVELS = 33
_TILTS = np.geomspace(1e-3, 300, 64)
# An average that has merely run out of events lies at its least value, so a bound needs room before that.
_REACHABLE_SHARE = 0.8
_LOWEST_LIMITS = np.array([1e-3, 1e-3, 0.6])  # for a reference in which nothing ever varies
_MEMORIES_PER_BLOCK = 10
_NAMING_CHANCE = 0.1  # by Chernoff's bound, that an alarm names any column that has not moved


@part("control chart")
@dataclass(frozen=True, eq=False)
class Chart:
    """The arguments of C++'s ControlChart, and the limits of its scores."""

    means: Singles
    rates: Singles
    upper: Singles
    lower: Singles
    limits: Singles
    naming_share: float  # of its bound, beyond which a column's signal is named in an alarm

    def native(self) -> ControlChart:
        return core.drift.ControlChart(self.means, self.rates, self.upper, self.lower)

    def shares_of_bounds(self, averages: Singles) -> NDArray[np.float32]:
        """Return how far each of the single columns' signals has gone, at each time scale."""
        own = averages[:, -self.upper.shape[1] :]
        return np.asarray(np.maximum(own * self.upper, own * self.lower))


def calibrate(
    signals: Signals, reference: Singles, memories: Doubles | None, run_length: int, seed: int, n_threads: int
) -> Chart:
    """Take the reference's signals and, if it is a series, the single columns' correlation times."""
    n_rows, width = reference.shape
    n_simulated = min(run_length, max(int(_SIMULATED_VALUES / (_N_STREAMS * width)), _FEWEST_SIMULATED_ROWS))
    windows = _windows(min(n_rows / _REFERENCE_ROWS_PER_WINDOW, n_simulated / 4, _LONGEST_WINDOW))
    rates = 2 / (windows + 1)

    # An average crosses a limit afresh about once in an eighth of its window.
    least, greatest = signals.ranges()
    n_tests = 2 * len(least) * len(windows)
    nats = np.log(run_length * n_tests * np.minimum(8 * rates, 1) / (_SHARES[2] * _CHERNOFF_EXCESS))
    shares = _level_shares(reference[:, signals.n_waves :], least, greatest)
    needed = np.outer(nats, np.ones(len(least)) if memories is None else memories)
    upper, lower = np.zeros((2, len(rates), width - signals.n_waves), np.float32)
    upper[:, : len(least)] = 1 / (_chernoff_bounds(shares, rates, needed) * (greatest - least))
    lower[:, : len(least)] = -1 / (_chernoff_bounds(shares[:, ::-1], rates, needed) * (greatest - least))

    # The means are a hair off, as an average that decayed to 0 would linger in slow subnormal numbers.
    means = (reference.mean(axis=0, dtype=np.float64) * (1 - 2e-7) - 1e-9).astype(np.float32)
    naming_share = math.sqrt(math.log(n_tests / _NAMING_CHANCE) / nats.mean())
    chart = Chart(means, rates.astype(np.float32), upper, lower, np.empty(0, np.float32), naming_share)

    memory = 1.0 if memories is None else float(memories.max())
    block_rows = 1 if memories is None else int(min(_MEMORIES_PER_BLOCK * memory, n_rows / 20))
    highest = chart.native().simulate(reference, _N_STREAMS, n_simulated, block_rows, seed, n_threads)
    score_shares = np.tile(_SHARES, (len(windows), 1))
    # Within one block, a simulated stream can only repeat the reference, and so understates the extremes.
    # There the sines and cosines go unused, and the columns keep at least Chernoff's bounds.
    is_short = windows < _MEMORIES_PER_BLOCK * (memory - 1)
    score_shares[is_short, :2] = 0
    lowest = np.tile(_LOWEST_LIMITS, (len(windows), 1))
    lowest[is_short, 2] = 1
    limits = _limits(
        highest.astype(np.float64), score_shares.ravel(), n_simulated / (_RUN_ALLOWANCE * run_length)
    )
    return replace(chart, limits=np.maximum(limits, lowest.ravel()).astype(np.float32))


def _windows(longest: float) -> Doubles:
    """Return the numbers of rows whose plain means would be as noisy as the weighted ones."""
    count = 1 + int(math.log(max(longest / _SHORTEST_WINDOW, 1), _WINDOW_RATIO))
    return max(longest, _SHORTEST_WINDOW) / _WINDOW_RATIO ** np.arange(count, dtype=np.float64)[::-1]


def _level_shares(values: Singles, least: Doubles, greatest: Doubles) -> Doubles:
    """Return each signal's distribution over equal steps of its range."""
    counts = np.zeros((len(least), _N_LEVELS))
    for place, (low, high) in enumerate(zip(least, greatest, strict=True)):
        levels = np.rint((values[:, place] - low) * ((_N_LEVELS - 1) / (high - low))).astype(np.intp)
        counts[place] = np.bincount(levels, minlength=_N_LEVELS)
    # What the reference never shows may still happen about once in as many rows.
    counts[:, [0, -1]] += 1
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _chernoff_bounds(shares: Doubles, rates: Doubles, nats: Doubles) -> Doubles:
    """Return, by rate and signal, the rise of a weighted average whose chance is at most exp(−nats).

    With K the cumulant generating function of a row, that of the average at s / rate is
    Σₖ K(s (1 − rate)ᵏ), which is nearly K(s) / 2 plus ∫ K(t) dt / t up to s, over −log(1 − rate).
    """
    levels = np.linspace(0, 1, _N_LEVELS)
    means = shares @ levels
    cumulants = np.log(shares @ np.exp(np.outer(levels, _TILTS))) - np.outer(means, _TILTS)
    integrals = (np.cumsum(cumulants, axis=1) - cumulants / 2) * math.log(_TILTS[1] / _TILTS[0])
    bounds = np.array(
        [
            (rate * (needed[:, None] + cumulants / 2 - integrals / math.log1p(-rate)) / _TILTS).min(axis=1)
            for rate, needed in zip(rates, nats, strict=True)
        ]
    )
    return np.where(bounds < _REACHABLE_SHARE * (1 - means), bounds, np.inf)


def _limits(highest: Doubles, shares: Doubles, alarms_per_stream: float) -> Doubles:
    """Return limits that a stream passes this often, with each score taking its share of the alarms.

    `highest` has each stream's highest scores. Their upper tails follow Gumbel's law, in which the
    logarithm of the alarm rate falls in a straight line. A score with no share gets no limit.
    """
    n_streams = len(highest)
    log_rates = np.log(-np.log1p(-(np.arange(n_streams) + 0.5) / n_streams))  # at the highest, the next, …
    n_fitted = int(_FITTED_SHARE * n_streams)
    slopes, intercepts = np.polyfit(-log_rates[:n_fitted], -np.sort(-highest, axis=0)[:n_fitted], 1)
    slopes = np.maximum(slopes, 0.005 * intercepts + 1e-9)  # A score of few values may stick at its top.

    # On this scale, a score passes t at the rate share · exp(−t). The scores' alarms overlap, though.
    used = shares > 0
    log_shares = np.log(shares[used] / shares.sum())
    combined = -np.sort(-((highest - intercepts)[:, used] / slopes[used] + log_shares).max(axis=1))
    wanted = math.log(alarms_per_stream)
    if n_streams * alarms_per_stream >= _FEWEST_ALARMS:
        level = np.interp(wanted, log_rates, combined)
    else:
        level = (combined + log_rates)[_FEWEST_ALARMS // 2 : n_fitted // 2].mean() - wanted
    limits = np.full(len(shares), np.inf)
    limits[used] = intercepts[used] + slopes[used] * (level - log_shares)
    return limits
