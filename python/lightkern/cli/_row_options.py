"""How the rows of `independence` hang together: batches, clusters and time."""

from __future__ import annotations

import argparse
import contextlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lightkern._checks import check_integer
from lightkern.cli import _table_options as options
from lightkern.cli._output import note

if TYPE_CHECKING:
    import pandas as pd

    from lightkern._tables.table import TableFile

_MOST_LAGS = 5000  # to either side, as the tests allow
_MOST_LISTED = 10
_FIRST_INEXACT_INTEGER = 2**53  # As floats, longer IDs would run together.
# The tests' messages name Python's arguments.
_FLAGS = {
    "serial=True": "--time COL or --serial",
    "serial=False": "--no-serial",
    "hsic_test takes strata=": "pass --strata COL",
    "clusters=": "--clusters COL",
    "strata=": "--strata COL",
    "lags=": "--lags",
    "labels= or ignore=": "--labels or --ignore",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("rows that are not independent").add_argument
    add("--strata", metavar="COL", help="a batch or subject; only dependence within each one counts")
    add("--clusters", metavar="COL", help="the unit, such as a school, where whole units were sampled")
    add("--time", metavar="COL", help="a time series, in the order of this column, within any --strata")
    add(
        "--serial",
        action=argparse.BooleanOptionalAction,
        help="a time series, in the order of the file; --no-serial says that the order means nothing",
    )
    add("--lags", type=int, metavar="N", help="also try y up to N steps before and after x")


def check(arguments: argparse.Namespace) -> None:
    """Refuse bad options before any work is done."""
    if arguments.time is not None and arguments.serial is not None:
        raise ValueError("--time already says how the rows are ordered; leave out --serial or --no-serial")
    is_serial = arguments.time is not None or arguments.serial
    if is_serial and arguments.clusters is not None:
        raise ValueError(
            "--clusters already allows any dependence within a cluster, so it takes no --time or --serial; "
            "for a series within each subject, use --strata"
        )
    if arguments.lags is not None:
        check_integer("--lags", arguments.lags, 0, maximum=_MOST_LAGS)
        if not is_serial:
            raise ValueError("--lags needs rows in time order; add --time COL or --serial")
        if arguments.given:
            raise ValueError("--lags does not go with --given; add the shifted columns to the table instead")


@dataclass(frozen=True)
class Rows:
    """The rows to test, and the arguments that every test of them takes."""

    frame: pd.DataFrame  # in a series, with an empty row for each absent step
    n_rows: int  # without those
    n_missing: dict[str, int]
    settings: dict[str, Any]


@dataclass(frozen=True)
class Design:
    """The columns that say how the rows hang together. They are not tested."""

    strata: str | None
    clusters: str | None
    time: str | None

    @classmethod
    def find(cls, table: TableFile, arguments: argparse.Namespace) -> Design:
        def one(flag: str) -> str | None:
            name = getattr(arguments, flag)
            found = table.find([] if name is None else [name])
            if len(found) > 1:
                raise ValueError(f"--{flag} takes one column")
            return found[0] if found else None

        return cls(one("strata"), one("clusters"), one("time"))

    @property
    def columns(self) -> list[str]:
        return [name for name in dict.fromkeys([self.strata, self.clusters, self.time]) if name is not None]

    def read(self, table: TableFile, tested: Sequence[str], arguments: argparse.Namespace) -> pd.DataFrame:
        """The tested columns and these, in time order if there is one, and cut down to --sample."""
        from lightkern._tables.timeline import in_time_order

        columns = list(dict.fromkeys([*tested, *self.columns]))
        frame = options.read_columns(table, columns, table.find(arguments.labels), arguments)
        for name in (self.strata, self.clusters):
            if name and frame[name].dtype.kind == "f" and frame[name].abs().max() >= _FIRST_INEXACT_INTEGER:
                frame[name] = options.read_columns(table, [name], [name], arguments)[name]
        if self.time is None and not arguments.serial:
            return options.sample(frame, arguments.sample, arguments.random_state)
        if self.time is not None:
            ordered = in_time_order(frame, self.time, self.strata, table.name)
            if n_dropped := len(frame) - len(ordered):
                note(f"rows with no time{' or stratum' if self.strata else ''} are dropped: {n_dropped:,}")
            frame = ordered
        return frame.iloc[: arguments.sample]  # Random rows would tear a series apart.

    def arrange(
        self, frame: pd.DataFrame, file: str, dropped_how: str, arguments: argparse.Namespace
    ) -> Rows:
        from lightkern._tables.timeline import with_gaps

        n_rows, n_missing = len(frame), _count_missing(frame, dropped_how)
        serial = True if self.time is not None else arguments.serial
        if serial:
            frame = with_gaps(frame, self.time, self.strata, arguments.lags or 0, file)
        settings = {
            "strata": None if self.strata is None else frame[self.strata],
            "clusters": None if self.clusters is None else frame[self.clusters],
            "serial": serial,
            "lags": arguments.lags,
            "gamma": arguments.gamma,
            "nan_policy": "omit",
            "random_state": arguments.random_state,
            "n_threads": arguments.n_threads,
        }
        stated = {name: value for name, value in settings.items() if value is not None}
        return Rows(frame, n_rows, n_missing, stated)


@contextlib.contextmanager
def messages_in_flags(wording: Mapping[str, str] | None = None) -> Iterator[None]:
    """Let the tests' warnings and errors advise flags. `wording` adds to the phrases, or overrides them."""

    def in_flags(message: object) -> str:
        text = str(message)
        for argument, flag in {**_FLAGS, **(wording or {})}.items():
            text = text.replace(argument, flag)
        return text

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(in_flags(message))
        try:
            yield
        except ValueError as error:
            raise ValueError(in_flags(error)) from error


def _count_missing(frame: pd.DataFrame, dropped_how: str) -> dict[str, int]:
    counts = {name: int(count) for name, count in frame.isna().sum().items() if count}
    if counts:
        listed = ", ".join(f"{count:,} in {name!r}" for name, count in list(counts.items())[:_MOST_LISTED])
        more = f" and some in {len(counts) - _MOST_LISTED} more columns" if len(counts) > _MOST_LISTED else ""
        note(f"rows with missing cells are dropped {dropped_how}: {listed}{more}")
    return counts
