"""The drift monitor, and what it says after each update."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles, RandomSeed, make_generator
from lightkern._checks import check_flag, check_number
from lightkern._pickling import pack, part, public, unpack
from lightkern._resources import require_memory, resolve_threads
from lightkern._warnings import warn
from lightkern.kernels._drift.scaling import Singles
from lightkern.kernels._drift.stream.chart import calibrate
from lightkern.kernels._drift.stream.layout import Layout
from lightkern.kernels._drift.stream.signals import (
    Signals,
    correlation_times,
    owners_of_signals,
    signal_width,
)
from lightkern.kernels._samples.table import Table, check_names

_THRESHOLD = 1.0  # Each score is divided by its own limit.
_FEWEST_ROWS = 100
# More of the reference would slow the simulation, and hardly sharpen it.
_MOST_ROWS, _MOST_CELLS, _FEWEST_KEPT_ROWS = 50_000, 5_000_000, 5000
_N_STRETCHES = 10  # in which a long series is thinned
_HARMFUL_MEMORY = 1.3  # rows to one independent row; false alarms then come several times too often
_FEWEST_INDEPENDENT_ROWS = 40
# Beyond this autocorrelation, a residual keeps less than a sixth of a shift in level.
_BLINDING_MEMORY = 0.95


@public
@dataclass(frozen=True)
class DriftStatus:
    """What a `DriftMonitor` knows after the rows so far.

    Attributes
    ----------
    alarm : bool
        Whether the statistic has passed the threshold since the start, or since the last `reset`.
    statistic, threshold : float
        The statistic after the latest row, and the value above which it raises an alarm.
    row : int or None
        The row at which it first passed, counted from 0 at the start or at the last `reset`.
    moved : list
        The columns that stood out at that row, and any that are past the threshold now. It is empty with
        no alarm, and where the change lies in how columns go together, or is spread thinly over many.
    n_rows : int
        The rows since the start, or since the last `reset`.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> monitor = lk.DriftMonitor(np.random.default_rng(0).normal(size=(500, 2)), run_length=1000)
    >>> status = monitor.update([0.3, -0.5])
    >>> status.alarm, status.row, status.n_rows
    (False, None, 1)
    """

    alarm: bool
    statistic: float
    threshold: float
    row: int | None
    moved: list[Hashable]
    n_rows: int


@part("stream state")
class _State(NamedTuple):
    """All that a monitor remembers of its stream."""

    previous: Singles  # the last row's standardised numbers
    averages: Singles
    n_rows: int = 0
    statistic: float = 0.0
    alarm_row: int | None = None
    moved_at_alarm: tuple[Hashable, ...] = ()


@public
class DriftMonitor:
    """Watch a stream of rows for a change from a reference, with false alarms as rare as you choose.

    It holds no rows, so its memory is constant. It can be pickled at any time, and goes on where it was.

    Parameters
    ----------
    reference : frame, array or dict of columns
        At least 100 rows as they should be; some thousands let it see smaller changes. Numbers, labels and
        gaps are watched. Times, IDs and free text are left out, with a warning.
    run_length : int
        The mean number of rows before a false alarm.
    serial : bool or None
        True: the reference is in time order, and neighbouring rows may be alike, as the stream's will be.
        False: rows are independent. None takes them to be, with a warning if their order suggests otherwise.
    labels, ignore : lists of names
        Columns whose values are labels, whatever they look like; and columns to leave out.
    standardize : bool
        False keeps the columns on one scale, as suits an embedding.
    random_state : int, Generator or None
    n_threads : int, optional
        For setting the threshold. Rows are always watched on the calling thread.

    Attributes
    ----------
    columns : list
        Those that are watched.
    left_out : dict
        Why each other column that was not ignored is left out.

    Examples
    --------
    >>> import numpy as np, lightkern as lk
    >>> reference, stream = np.random.default_rng(0).normal(size=(2, 2000, 3))
    >>> stream[500:, 1] += 1
    >>> status = lk.DriftMonitor(reference, run_length=20_000).update(stream)
    >>> status.alarm, 500 < status.row < 550, status.moved
    (True, True, [1])
    """

    columns: list[Hashable]
    left_out: dict[Hashable, str]
    _state: _State

    def __init__(
        self,
        reference: Any,
        *,
        run_length: int = 100_000,
        serial: bool | None = None,
        labels: Sequence[Hashable] = (),
        ignore: Sequence[Hashable] = (),
        standardize: bool = True,
        random_state: RandomSeed = 0,
        n_threads: int | None = None,
    ) -> None:
        self.run_length = round(check_number("run_length", run_length, at_least=20, at_most=1e12))
        serial = None if serial is None else check_flag("serial", serial, or_else="None")
        standardize, n_threads = check_flag("standardize", standardize), resolve_threads(n_threads)
        seed = int(make_generator(random_state).integers(2**63))

        table = Table.of("the reference", reference)
        if table.n_rows < _FEWEST_ROWS:
            raise ValueError(f"the reference must have at least {_FEWEST_ROWS} rows, not {table.n_rows}")
        labels, ignore = (
            check_names("labels", labels, table.columns),
            check_names("ignore", ignore, table.columns),
        )
        rows = _rows_to_use(table, bool(serial), seed)
        self._layout, (numbers, codes), self.left_out = Layout.of(table, rows, labels, ignore)
        self.columns = [name for name in table.columns if name not in self.left_out and name not in ignore]
        for name, reason in self.left_out.items():
            warn(f"left out {name!r}, which is {reason}; naming it under ignore= silences this")

        require_memory(
            12 * len(rows) * signal_width(self._layout), "the reference's signals", "watch fewer columns"
        )
        signals = Signals.fit(self._layout, numbers, bool(serial), standardize, self.run_length, seed)
        self._signals = signals.centred_on(self._layout, codes)
        mapped = self._signals.native().map(numbers, codes)
        memories = None if serial is False else self._check_memories(mapped, bool(serial))
        self._chart = calibrate(
            self._signals, mapped, memories if serial else None, self.run_length, seed, n_threads
        )
        self._native = self._chart.native(), self._signals.native()
        self.reset()

    def _check_memories(self, mapped: Singles, serial: bool) -> Doubles:
        """Return the correlation times of the single columns' signals, and warn if they spoil the limits."""
        owners = owners_of_signals(self._layout)
        memories = correlation_times(
            mapped[:, self._signals.n_waves :][:, : len(owners)], with_batches=serial
        )
        slowest = owners[memories.argmax()]
        if not serial and memories.max() > _HARMFUL_MEMORY:
            warn(
                f"neighbouring rows of the reference are alike in column {slowest!r}, so false alarms "
                "may come far too often; pass serial=True if the rows are in time order, or serial=False if "
                "they are independent and were only sorted"
            )
        if serial and len(mapped) / memories.max() < _FEWEST_INDEPENDENT_ROWS:
            warn(
                f"column {slowest!r} changes so slowly that the reference holds too few independent "
                "stretches of it, and run_length cannot be trusted; use a longer reference, or remove its "
                "trend or season"
            )
        if (self._signals.memory > _BLINDING_MEMORY).any():
            place = int(self._signals.memory.argmax())
            low, high = self._signals.followed_range(place)
            warn(
                f"column {self._layout.numeric[place]!r} follows its last value so closely that a change of "
                f"its level may be missed while it stays between {low:g} and {high:g}; to see a smaller one, "
                "watch its averages over longer periods too"
            )
        return memories

    def update(self, rows: Any) -> DriftStatus:
        """Take in the next rows. Any split of a stream into calls gives the same result.

        Parameters
        ----------
        rows : one row, or a batch
            A row is a dict, a Series, or a list or 1-D array in the order of the reference's columns. A
            batch is a frame, a 2-D array or a list of rows. Further columns are ignored.

        Returns
        -------
        DriftStatus
            An alarm stays on until `reset`.
        """
        numbers, codes = self._layout.encode(rows)
        chart, signals = self._native
        previous, averages, n_seen, statistic, row, moved = self._state
        if n_seen == 0 and len(numbers):
            previous = self._signals.before(numbers[0])
        # C++ stops at the first alarm, so that its columns can be named, and then takes the rest.
        while len(numbers):
            threshold = _THRESHOLD if row is None else math.inf
            count, statistic, previous, averages = chart.watch(
                signals, self._chart.limits, threshold, numbers, codes, previous, averages
            )
            numbers, codes, n_seen = numbers[count:], codes[count:], n_seen + count
            if statistic > threshold:
                row, moved = n_seen - 1, self._columns_beyond(averages, self._chart.naming_share)
        # Only now does the state change, so an interrupted call leaves it as it was.
        self._state = _State(previous, averages, n_seen, statistic, row, moved)
        if statistic > _THRESHOLD:
            moved = tuple(dict.fromkeys(moved + self._columns_beyond(averages, math.inf)))
        return DriftStatus(row is not None, statistic, _THRESHOLD, row, list(moved), n_seen)

    def _columns_beyond(self, averages: Singles, share: float) -> tuple[Hashable, ...]:
        """Return the columns with a signal past its limit or this share of its bound, furthest first."""
        limits = np.minimum(self._chart.limits.reshape(len(averages), -1)[:, -1:], share)
        excess = (self._chart.shares_of_bounds(averages) / limits).max(axis=0)
        beyond, owners = np.flatnonzero(excess >= 1), owners_of_signals(self._layout)
        return tuple(
            dict.fromkeys(owners[place] for place in beyond[np.argsort(-excess[beyond], kind="stable")])
        )

    def reset(self) -> DriftMonitor:
        """Forget the stream and any alarm, keep the reference, and return the monitor."""
        previous = np.zeros(len(self._layout.numeric), np.float32)
        averages = np.zeros((len(self._chart.rates), len(self._chart.means)), np.float32)
        self._state = _State(previous, averages)
        return self

    def __repr__(self) -> str:
        row = self._state.alarm_row
        alarm = "no alarm" if row is None else f"alarm at row {row:,}"
        return f"<DriftMonitor of {len(self.columns):,} columns, {self._state.n_rows:,} rows seen, {alarm}>"

    def __getstate__(self) -> dict[str, Any]:
        return pack({name: value for name, value in vars(self).items() if name != "_native"})

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(unpack(state))
        self._native = self._chart.native(), self._signals.native()


def _rows_to_use(table: Table, serial: bool, seed: int) -> NDArray[np.intp]:
    """Return all rows of the reference or, of a large one, a part from all over it."""
    n_used = int(np.clip(_MOST_CELLS // len(table.columns), _FEWEST_KEPT_ROWS, _MOST_ROWS))
    if table.n_rows <= n_used:
        return np.arange(table.n_rows)
    if not serial:
        return np.sort(np.random.default_rng(seed).choice(table.n_rows, n_used, replace=False))
    length = n_used // _N_STRETCHES
    starts = np.linspace(0, table.n_rows - length, _N_STRETCHES).astype(np.intp)
    return np.asarray(starts[:, None] + np.arange(length)).ravel()
