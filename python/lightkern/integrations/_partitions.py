"""Dask collections as lists of row partitions: lining them up, sampling them, and summing over them."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._checks import import_extra
from lightkern._frames import as_pandas
from lightkern.integrations._shuffles import may_be_optimized
from lightkern.kernels._samples.pairing import require_one_index

_SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 4_000_000
_FEWEST_SAMPLE_ROWS = 1000
_FAN_IN = 8


class Partitions:
    """Named collections of one length, cut at the same rows. Empty partitions are left out.

    Whatever pairs rows reads all collections in one computation, so that a shuffle runs once for all.
    """

    def __init__(self, collections: Mapping[str, Any]) -> None:
        self._dask = import_extra("dask", "dask")
        for name, collection in collections.items():
            _require_collection(name, collection)
        optimize = may_be_optimized(collections)
        pieces = {name: self._split(collection, optimize) for name, collection in collections.items()}
        # One computation for all, so that collections from one file share its reading.
        (sizes,) = self._dask.compute({name: lengths for name, (_, lengths) in pieces.items()})
        starts = {name: np.cumsum([0, *lengths]) for name, lengths in sizes.items()}
        totals = {name: int(offsets[-1]) for name, offsets in starts.items()}
        if len(set(totals.values())) > 1:
            found = " and ".join(f"{name} has {total:,}" for name, total in totals.items())
            raise ValueError(f"the arguments must have the same number of rows, but {found}")
        if not any(totals.values()):
            raise ValueError(f"{next(iter(totals))} has no rows")
        self._cuts = np.unique(np.concatenate(list(starts.values())))
        self._parts = {name: self._recut(parts, starts[name]) for name, (parts, _) in pieces.items()}
        self._n_columns = sum(math.prod(collection.shape[1:]) for collection in collections.values())

    def sample(self, rng: np.random.Generator) -> dict[str, Any]:
        """Return the same random rows of each collection, in order; all rows, if they are few."""
        n_rows = int(self._cuts[-1])
        size = int(np.clip(_SAMPLE_CELLS // max(self._n_columns, 1), _FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS))
        rows = np.sort(rng.choice(n_rows, min(size, n_rows), replace=False))
        chosen = np.split(rows, np.searchsorted(rows, self._cuts[1:-1]))
        take = self._dask.delayed(_take)
        (samples,) = self._dask.compute(
            {
                name: [
                    take(part, wanted - start)
                    for part, wanted, start in zip(parts, chosen, self._cuts[:-1], strict=True)
                    if len(wanted)
                ]
                for name, parts in self._parts.items()
            }
        )
        return {name: _concatenate(parts) for name, parts in samples.items()}

    def tasks(self, template: Any, **options: Any) -> list[Any]:
        """One task a partition, which feeds it to an empty copy of the accumulator `template`."""
        shared = self._dask.delayed(template, traverse=False)
        return [
            self._dask.delayed(_accumulate)(
                shared, int(start), **{name: parts[index] for name, parts in self._parts.items()}, **options
            )
            for index, start in enumerate(self._cuts[:-1])
        ]

    def _split(self, collection: Any, optimize: bool) -> tuple[list[Any], list[Any]]:
        """Return the partitions, and their lengths or the tasks that will find them."""
        if hasattr(collection, "rechunk"):
            collection = collection.rechunk({1: -1}) if collection.ndim == 2 else collection
            parts, lengths = (
                list(collection.to_delayed(optimize_graph=optimize).ravel()),
                collection.chunks[0],
            )
            if not np.isnan(lengths).any():
                return parts, list(lengths)
        else:
            parts = collection.to_delayed(optimize_graph=optimize)
        return parts, [self._dask.delayed(len)(part) for part in parts]

    def _recut(self, parts: Sequence[Any], starts: NDArray[np.int64]) -> list[Any]:
        recut = []
        for start, stop in zip(self._cuts[:-1], self._cuts[1:], strict=True):
            index = int(np.searchsorted(starts, start, side="right")) - 1
            whole = (start, stop) == (starts[index], starts[index + 1])
            rows = slice(int(start - starts[index]), int(stop - starts[index]))
            recut.append(parts[index] if whole else self._dask.delayed(_take)(parts[index], rows))
        return recut


def _require_collection(name: str, collection: Any) -> None:
    if not (hasattr(collection, "to_delayed") and getattr(collection, "ndim", None) in (1, 2)):
        raise ValueError(
            f"{name} must be a Dask array of one or two dimensions, or a Dask DataFrame or Series, not "
            f"{type(collection).__name__}; convert it with dask.array.from_array or "
            "dask.dataframe.from_pandas"
        )


def merge_all(tasks: Sequence[Any]) -> Any:
    """Compute accumulators and merge them in a fixed tree, so the result is the same on any cluster."""
    merge = import_extra("dask", "dask").delayed(_merge)
    while len(tasks) > 1:
        tasks = [merge(*tasks[first : first + _FAN_IN]) for first in range(0, len(tasks), _FAN_IN)]
    return tasks[0].compute()


@contextlib.contextmanager
def locating_errors(place: str) -> Iterator[None]:
    """Say which rows an error is about, as its row numbers count within them."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from error


def _take(part: Any, rows: slice | NDArray[np.int64]) -> Any:
    part = as_pandas(part)
    return part.iloc[rows] if hasattr(part, "iloc") else part[rows]


def _concatenate(parts: Sequence[Any]) -> Any:
    if hasattr(parts[0], "iloc"):
        return _concatenate_frames(parts)
    if hasattr(parts[0], "tocsr"):
        from scipy import sparse

        return sparse.vstack(parts, format="csr")
    join: Any = np.ma.concatenate if np.ma.isMaskedArray(parts[0]) else np.concatenate
    return join(parts)


def _concatenate_frames(parts: Sequence[Any]) -> Any:
    import pandas as pd

    joined = pd.concat(parts, ignore_index=True)
    # Where the parts' categories differ, pandas has turned the labels into plain values.
    if joined.ndim == 1:
        return joined.astype("category") if parts[0].dtype == "category" else joined
    return joined.astype(dict.fromkeys(parts[0].select_dtypes("category").columns, "category"))


def _accumulate(template: Any, first_row: int, **arguments: Any) -> Any:
    with locating_errors(f"in the partition that starts at row {first_row:,}"):
        require_one_index(arguments)
        return template.empty_like().update(**arguments)


def _merge(*accumulators: Any) -> Any:
    # Dask may run a task again after losing a worker, so its inputs must stay as they are.
    return functools.reduce(lambda total, part: total.merge(part), accumulators, accumulators[0].empty_like())
