"""Fitting the bounded signals that C++ makes of each row, and measuring how long they remember."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern._pickling import part
from lightkern.kernels._drift.scaling import (
    LARGEST_DEVIATION,
    Singles,
    centre_and_scale,
    draw_turns,
    shared_scale,
)
from lightkern.kernels._drift.stream.layout import Layout

if TYPE_CHECKING:
    from lightkern._core.drift import RowSignals

_FEWEST_ANGLES = 128
_SIGNALS_PER_NUMBER = 4
# At either end of a column, this many of the reference's rows, or this share, count as out of range.
_OUTLYING_ROWS, _OUTLYING_SHARE = 5, 0.001
_LONGEST_MEMORY = 0.999
_REMEMBERED_DEVIATION = 2 * LARGEST_DEVIATION  # C++ remembers the last value as at most this far out.
_CHANCE_SCORE = 4.5  # An autocorrelation this many standard errors from 0 is no accident.
_N_BATCHES = 30
_CHANCE_BATCH_RATIO = 2.2  # Independent rows pass it in one signal of 5,000.


@part("stream signals")
@dataclass(frozen=True, eq=False)
class Signals:
    """The arguments of C++'s RowSignals, whose header explains them."""

    centre: Doubles
    scale: Doubles
    memory: Singles
    gain: Singles
    lowest: Singles
    highest: Singles
    turns: Singles

    @classmethod
    def fit(
        cls, layout: Layout, numbers: Doubles, serial: bool, standardize: bool, run_length: int, seed: int
    ) -> Signals:
        columns = np.ascontiguousarray(numbers.T)
        centre, scale = np.reshape([centre_and_scale([column]) for column in columns], (-1, 2)).T.copy()
        if len(scale) and not standardize:
            scale[:] = shared_scale(scale.tolist())
        with np.errstate(over="ignore"):
            standardised = np.clip((columns - centre[:, None]) / scale[:, None], -1e30, 1e30)
        fitted = np.reshape([_fit_column(z, serial) for z in standardised], (-1, 4))
        memory, gain, lowest, highest = np.ascontiguousarray(fitted.T, np.float32)

        # An autoregression follows a series to any level, and would soon find July as ordinary as January.
        # So each gets the unit in which C++ stops following it at its reach. That changes no residual within.
        series = np.flatnonzero(memory)
        for place in series:
            unit = _reach(standardised[place], run_length * len(series)) / _REMEMBERED_DEVIATION
            scale[place] *= unit
            gain[place] *= unit

        n_columns = len(layout.numeric) + len(layout.labels)
        turns = draw_turns(len(layout.numeric), sum(layout.n_codes), n_columns, _FEWEST_ANGLES, seed)
        return cls(centre, scale, memory, gain, lowest, highest, turns)

    def centred_on(self, layout: Layout, codes: np.ndarray) -> Signals:
        """Give the labels' angles a mean of 0, so that the sines see shifts and the cosines all else."""
        turns = self.turns.copy()
        of_labels = turns[len(self.centre) :]
        shares = np.bincount(codes.ravel(), minlength=len(of_labels)) / len(codes)
        for rows in np.split(np.arange(len(of_labels)), np.cumsum(layout.n_codes, dtype=int))[:-1]:
            of_labels[rows] -= shares[rows] @ of_labels[rows]
        return replace(self, turns=turns)

    def native(self) -> RowSignals:
        return core.drift.RowSignals(
            self.centre, self.scale, self.memory, self.gain, self.lowest, self.highest, self.turns
        )

    @property
    def n_waves(self) -> int:
        """The sines and cosines, after which come the single columns' signals."""
        return 2 * int(self.turns.shape[1])

    def ranges(self) -> tuple[Doubles, Doubles]:
        """Return the least and the greatest value of each of the single columns' signals."""
        n_numbers, largest = len(self.centre), LARGEST_DEVIATION
        counts = [n_numbers, n_numbers, n_numbers + len(self.turns)]
        return np.repeat([-largest, 0, 0], counts), np.repeat([largest, largest**2, 1], counts)

    def before(self, first_row: Doubles) -> Singles:
        """Return a stand-in for the row before a stream's first, which makes that one no surprise."""
        with np.errstate(over="ignore"):
            standardised = np.nan_to_num((first_row - self.centre) / self.scale)
        return np.asarray(np.clip(standardised, -_REMEMBERED_DEVIATION, _REMEMBERED_DEVIATION), np.float32)

    def followed_range(self, place: int) -> tuple[float, float]:
        """Return the levels beyond which a series stays a surprise, in its own unit."""
        reach = _REMEMBERED_DEVIATION * self.scale[place]
        return self.centre[place] - reach, self.centre[place] + reach


def owners_of_signals(layout: Layout) -> list[Hashable]:
    """Return the column that each of the single columns' signals belongs to."""
    of_labels = [
        name for name, count in zip(layout.labels, layout.n_codes, strict=True) for _ in range(count)
    ]
    return [*layout.numeric * _SIGNALS_PER_NUMBER, *of_labels]


def signal_width(layout: Layout) -> int:
    """Return about how many signals a row has."""
    return 2 * max(_FEWEST_ANGLES, len(layout.numeric)) + len(owners_of_signals(layout))


def _fit_column(z: Doubles, serial: bool) -> tuple[float, float, float, float]:
    """Return a standardised column's memory and gain, and the usual range of what remains."""
    memory, gain, surprises = 0.0, 1.0, z
    if serial:
        bounded = np.clip(z, -_REMEMBERED_DEVIATION, _REMEMBERED_DEVIATION)
        both = ~np.isnan(z[1:] + z[:-1])
        earlier, later = bounded[:-1][both], bounded[1:][both]
        if len(earlier) > _N_BATCHES and earlier.std() > 0:
            slope = float(earlier @ later / (earlier @ earlier))
            if abs(slope) > _CHANCE_SCORE / np.sqrt(len(earlier)):
                memory = float(np.clip(slope, -_LONGEST_MEMORY, _LONGEST_MEMORY))
                gain = 1 / max(float((later - memory * earlier).std()), 1 - _LONGEST_MEMORY)
                surprises = gain * (z[1:][both] - memory * earlier)
    ordered = np.sort(surprises[~np.isnan(surprises)])
    n_outside = min(max(_OUTLYING_ROWS, int(_OUTLYING_SHARE * len(ordered))), (len(ordered) - 1) // 2)
    lowest, highest = ordered[n_outside], ordered[-1 - n_outside]
    slack = 0.01 + 1e-5 * max(abs(lowest), abs(highest))  # Rounding must not move a tied value outside.
    return memory, gain, lowest - slack, highest + slack


def _reach(z: Doubles, n_values: int) -> float:
    """Return how far out a standardised column goes about once in this many values.

    That is a normal column's figure, or more if the reference's own extreme shows a heavier tail.
    """
    present = z[~np.isnan(z)]
    in_stream, in_reference = -ndtri(0.5 / np.array([max(n_values, len(present)), len(present)]))
    deviation = max(present.std(), np.abs(present).max() / in_reference)
    return float(min(in_stream * deviation, _REMEMBERED_DEVIATION))


def correlation_times(signals: Singles, with_batches: bool) -> Doubles:
    """Return how many consecutive rows are worth one independent row, for each signal.

    Neighbours show a short memory. The variance of long batches' means shows a faint but long one, though
    among many signals it now and then shows one by chance.
    """
    n_rows = len(signals)
    centred = signals - signals.mean(axis=0, dtype=np.float64).astype(np.float32)
    squares = np.maximum(np.einsum("ij,ij->j", centred, centred, dtype=np.float64), 1e-6)
    neighbours = np.minimum(
        np.einsum("ij,ij->j", centred[1:], centred[:-1], dtype=np.float64) / squares, 0.999
    )
    # Two of a rare signal's few events may be neighbours by chance.
    is_real = (neighbours > _CHANCE_SCORE / np.sqrt(n_rows)) & (neighbours * squares > 3)
    by_neighbours = np.where(is_real, (1 + neighbours) / (1 - neighbours), 1)
    if not with_batches:
        return by_neighbours

    size = n_rows // _N_BATCHES
    batches = centred[: size * _N_BATCHES].reshape(_N_BATCHES, size, -1).mean(axis=1, dtype=np.float64)
    by_batches = size * batches.var(axis=0, ddof=1) / (squares / n_rows)
    is_real = (by_batches > _CHANCE_BATCH_RATIO) & (squares > _N_BATCHES)
    return np.asarray(np.maximum(by_neighbours, np.where(is_real, by_batches, 1)))
