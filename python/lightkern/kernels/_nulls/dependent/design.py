"""How a test's rows depend on each other: the arguments serial, lags, clusters and paired."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from lightkern._checks import check_flag

_MOST_LAGS = 10_001


@dataclass(frozen=True)
class Design:
    serial: bool | None = None  # None: taken as independent, unless the rows' order suggests otherwise
    lags: tuple[int, ...] | None = None
    has_clusters: bool = False
    paired: bool = False

    @property
    def is_independent(self) -> bool:
        return not (self.serial or self.has_clusters or self.paired)

    @property
    def checks_order(self) -> bool:
        return self.serial is None and not self.has_clusters

    def require_support(self, *, exact: bool, null: str) -> None:
        """Refuse the arguments that only independent rows allow."""
        if exact and not self.is_independent:
            raise ValueError(
                "exact=True is for independent rows; with serial=, lags=, clusters= or paired=, "
                "leave it out, and raise n_components to come closer to the exact kernel"
            )
        if self.serial and null == "permutation":
            raise ValueError("null='permutation' would break the time order of serial=True; use null='auto'")


def check_design(serial: object, lags: object, clusters: object, paired: object = False) -> Design:
    in_time_order = None if serial is None else check_flag("serial", serial, or_else="None")
    if lags is not None:
        if in_time_order is False:
            raise ValueError("lags= needs rows in time order; leave out serial=False")
        in_time_order = True
    if in_time_order and clusters is not None:
        raise ValueError(
            "clusters= already allows any dependence within a cluster, so it takes no serial=True or lags=; "
            "for a series within each subject, hsic_test takes strata= with serial=True"
        )
    checked_lags = None if lags is None else _check_lags(lags)
    return Design(in_time_order, checked_lags, clusters is not None, check_flag("paired", paired))


def _check_lags(lags: Any) -> tuple[int, ...]:
    wanted = "a whole number L of at least 0, for all lags from -L to L, or a list of whole numbers"
    given = range(-int(lags), int(lags) + 1) if _is_whole(lags) else lags
    listed = list(islice(given, _MOST_LAGS + 1)) if np.iterable(given) else []
    if not listed or not all(map(_is_whole, listed)):
        raise ValueError(f"lags must be {wanted}, not {lags!r:.80}")
    if len(listed) > _MOST_LAGS:
        raise ValueError(
            f"lags may hold at most {_MOST_LAGS:,} lags; try fewer, or average the rows over time"
        )
    return tuple(sorted({int(lag) for lag in listed}))


def _is_whole(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)
