"""Checking a statistic's arguments against each other: rows that pair up, or columns that match."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._checks import check_choice
from lightkern._frames import is_pandas
from lightkern.kernels._samples.columns import MAX_LEVELS, read_labels, read_sample
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.strata import Strata, sort_into_strata


def check_nan_policy(nan_policy: object) -> str:
    return check_choice("nan_policy", nan_policy, ("raise", "omit"))


def paired_samples(
    arguments: Mapping[str, object],
    *,
    strata: object = None,
    nan_policy: str = "raise",
    min_rows: int = 2,
) -> tuple[list[Sample], Strata | None]:
    """Read arguments whose rows belong together. With strata, the rows come back grouped by stratum."""
    samples, labels = read_paired(arguments, strata)
    return complete_pairs(samples, labels, nan_policy, min_rows)


def read_paired(
    arguments: Mapping[str, Any], strata: Any = None, may_be_empty: Collection[str] = ()
) -> tuple[list[Sample], NDArray[np.int64] | None]:
    """Read arguments and stratum labels of one length, with their missing values still in."""
    _warn_of_dask_frames({**arguments, "strata": strata})
    samples: list[Sample] = []
    for name, data in arguments.items():
        absent = name in may_be_empty and _is_empty(data)
        samples.append(read_sample(name, np.empty((samples[0].n_rows, 0)) if absent else data))
        if name not in may_be_empty:
            _require_columns(samples[-1])
    labels = None if strata is None else read_labels("strata", strata)
    _require_one_length(samples, labels)
    require_one_index({**arguments, "strata": strata})
    return samples, labels


def _warn_of_dask_frames(arguments: Mapping[str, Any]) -> None:
    lazy = [name for name, data in arguments.items() if hasattr(type(data), "known_divisions")]
    if len(lazy) > 1:
        warnings.warn(
            f"{' and '.join(lazy)} are computed apart, which mispairs their rows after a Dask merge or sort; "
            "compute() their frame first, or use lightkern.integrations.dask",
            stacklevel=4,
        )


def _require_one_length(samples: Sequence[Sample], labels: NDArray[np.int64] | None) -> None:
    lengths = {sample.name: sample.n_rows for sample in samples}
    if labels is not None:
        lengths["strata"] = len(labels)
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise ValueError(
            f"the arguments must have the same length, one row for each observation, but {found} rows"
        )


def require_one_index(arguments: Mapping[str, Any]) -> None:
    """Rows pair by position, so pandas indexes that differ are a sign of rows that do not belong together."""
    indexed = [
        (name, data.index)
        for name, data in arguments.items()
        if is_pandas(data, "DataFrame", "Series") and len(data)
    ]
    for name, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise ValueError(
                f"the pandas indexes of {indexed[0][0]} and {name} differ; align them, "
                "or pass .to_numpy() to pair the rows by position"
            )


def _is_empty(data: Any) -> bool:
    if hasattr(data, "shape"):
        return tuple(data.shape[:1]) == (0,)
    return data is None or (hasattr(data, "__len__") and len(data) == 0)


def complete_pairs(
    samples: list[Sample],
    labels: NDArray[np.int64] | None,
    nan_policy: str,
    min_rows: int,
) -> tuple[list[Sample], Strata | None]:
    """Apply the policy on missing values, and group the rows by stratum."""
    check_nan_policy(nan_policy)
    incomplete = {sample.name: sample.incomplete_rows() for sample in samples}
    if labels is not None:
        incomplete["strata"] = np.flatnonzero(labels < 0)
    if nan_policy == "raise":
        for name, rows in incomplete.items():
            refuse_incomplete(name, rows)
    dropped = np.concatenate(list(incomplete.values()))
    if dropped.size:
        kept = np.ones(samples[0].n_rows, bool)
        kept[dropped] = False
        samples = [sample.take(kept).without_unused_levels() for sample in samples]
        labels = None if labels is None else labels[kept]
    if samples[0].n_rows < min_rows:
        raise ValueError(
            f"{' and '.join(sample.name for sample in samples)} must have at least {min_rows} "
            f"{'complete ' if dropped.size else ''}row{'s' * (min_rows > 1)}, not {samples[0].n_rows}"
        )
    if labels is None:
        return samples, None
    order, strata = sort_into_strata(labels)
    return [sample.take(order) for sample in samples], strata


def refuse_incomplete(name: str, rows: NDArray[np.intp]) -> None:
    if rows.size:
        raise ValueError(
            f"{name} has a missing value (NaN) or an infinity in row {rows[0]}, counting from 0; "
            "pass nan_policy='omit', which leaves such rows out and keeps their place in a time series"
        )


def _require_columns(sample: Sample) -> None:
    if not sample.is_categorical:
        raise ValueError(f"{sample.name} must have at least one column")


def pooled_samples(arguments: Mapping[str, object], nan_policy: str) -> tuple[list[Sample], int]:
    """Read samples of the same columns, coded alike. Also return how many rows were left out."""
    samples: list[Sample] = []
    n_omitted = 0
    for name, data in arguments.items():
        given, _ = read_paired({name: data})
        (sample,), _ = complete_pairs(given, None, nan_policy, min_rows=1)
        n_omitted += given[0].n_rows - sample.n_rows
        samples.append(with_columns_of(samples[0], sample) if samples else sample)
    levels = tuple(_union(column) for column in zip(*(sample.levels for sample in samples), strict=True))
    return [sample.with_levels(levels) for sample in samples], n_omitted


def _union(level_sets: Sequence[Sequence[Any]]) -> tuple[Any, ...]:
    union = tuple(dict.fromkeys(label for levels in level_sets for label in levels))
    if len(union) > MAX_LEVELS:
        raise ValueError(
            f"a column has {len(union):,} distinct labels over both samples, such as {union[0]!r}, "
            f"and the limit is {MAX_LEVELS:,}; leave it out if it is an identifier"
        )
    return union


def with_columns_of(reference: Sample, sample: Sample) -> Sample:
    """Put a sample's columns in the reference's order: by name where both have names."""
    wanted, found = reference.column_names, sample.column_names
    if wanted is not None and found is not None and wanted != found:
        if set(wanted) != set(found) or len(set(found)) < max(len(found), len(wanted)):
            unmatched = [name for name in (*wanted, *found) if (name in wanted) != (name in found)]
            cause = f"only one has {', '.join(map(repr, unmatched))}" if unmatched else "a name is repeated"
            raise ValueError(
                f"{reference.name} and {sample.name} must have the same columns, but {cause}; "
                "name them alike, or pass .to_numpy() to match them by position"
            )
        sample = sample.columns([found.index(name) for name in wanted])
    if len(sample.is_categorical) != len(reference.is_categorical):
        raise ValueError(
            f"{reference.name} and {sample.name} must have the same number of columns, "
            f"not {len(reference.is_categorical)} and {len(sample.is_categorical)}"
        )
    for position, categorical in enumerate(sample.is_categorical):
        if categorical != reference.is_categorical[position]:
            labelled, numeric = (sample, reference) if categorical else (reference, sample)
            raise ValueError(
                f"column {position if wanted is None else wanted[position]!r} holds labels "
                f"in {labelled.name} but numbers in {numeric.name}; convert one of them"
            )
    return sample
