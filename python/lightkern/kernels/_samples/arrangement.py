"""Where each complete row belongs: its stratum, its time and its cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern.kernels._samples.columns import read_labels
from lightkern.kernels._samples.pairing import (
    check_nan_policy,
    complete_pairs,
    pooled_samples,
    read_paired,
    refuse_incomplete,
    require_one_index,
)
from lightkern.kernels._samples.sample import Sample
from lightkern.kernels._samples.strata import Strata, sort_into_strata

Integers = NDArray[np.int64]

_FEWEST_CLUSTERS = 4


@dataclass(frozen=True, eq=False)
class Arrangement:
    """The rows are grouped by stratum, and keep their order within it."""

    strata: Strata
    gapped_times: Integers | None = None  # each row's place before any were dropped; None if none were
    clusters: Integers | None = None  # each row's label, from 0; some may be unused

    @property
    def n_rows(self) -> int:
        return int(self.strata.starts[-1])

    @cached_property
    def times(self) -> Integers:
        return np.arange(self.n_rows) if self.gapped_times is None else self.gapped_times

    def keeping(self, kept: NDArray[np.bool_]) -> Arrangement:
        if kept.all():
            return self
        clusters = None if self.clusters is None else self.clusters[kept]
        return Arrangement(self.strata.keeping(kept), self.times[kept], clusters)


def count_clusters(*arrangements: Arrangement) -> int | None:
    labels = [each.clusters for each in arrangements if each.clusters is not None]
    return int(np.count_nonzero(np.bincount(np.concatenate(labels)))) if labels else None


def require_clusters(*arrangements: Arrangement) -> None:
    count = count_clusters(*arrangements)
    if count is not None and count < _FEWEST_CLUSTERS:
        raise ValueError(
            f"clusters must name at least {_FEWEST_CLUSTERS} clusters, as each counts as one observation, "
            f"not {count}; for dependence within a few large groups, hsic_test takes strata="
        )


def read_clusters(name: str, clusters: Any, arguments: Mapping[str, Any], n_rows: int) -> Integers:
    """Read the labels that go with the rows of the arguments. A missing label gives -1."""
    labels = read_labels(name, clusters)
    if len(labels) != n_rows:
        raise ValueError(f"{name} must have one label for each of the {n_rows:,} rows, not {len(labels):,}")
    require_one_index({**arguments, name: clusters})
    return labels


def arrange(
    n_rows: int, strata: Integers | None, clusters: Integers | None, nan_policy: str
) -> tuple[Integers | slice, Arrangement]:
    """Return the rows that have their labels, grouped by stratum, and their arrangement."""
    if strata is None and clusters is None:
        return slice(None), Arrangement(Strata.single(n_rows))
    labelled = np.ones(n_rows, bool)
    for name, labels in ("strata", strata), ("clusters", clusters):
        if labels is not None:
            labelled &= labels >= 0
            if nan_policy == "raise" or not labelled.any():
                refuse_incomplete(name, np.flatnonzero(labels < 0))
    rows = np.flatnonzero(labelled)
    groups = Strata.single(len(rows))
    if strata is not None:
        order, groups = sort_into_strata(strata[rows])
        rows = rows[order]
    return rows, Arrangement(groups, clusters=None if clusters is None else clusters[rows])


def arranged_samples(
    arguments: Mapping[str, Any], strata: Any, clusters: Any, nan_policy: str, min_rows: int
) -> tuple[list[Sample], Arrangement, int]:
    """Read arguments whose rows belong together. Also return how many rows were left out."""
    given, stratum_labels = read_paired(arguments, strata)
    n_given = given[0].n_rows
    cluster_labels = None if clusters is None else read_clusters("clusters", clusters, arguments, n_given)
    return complete_rows(given, stratum_labels, cluster_labels, nan_policy, min_rows)


def complete_rows(
    given: list[Sample], strata: Integers | None, clusters: Integers | None, nan_policy: str, min_rows: int
) -> tuple[list[Sample], Arrangement, int]:
    n_given = given[0].n_rows
    if check_nan_policy(nan_policy) == "omit" and clusters is not None and (clusters < 0).any():
        labelled = clusters >= 0
        given = [sample.take(labelled).without_unused_levels() for sample in given]
        strata, clusters = None if strata is None else strata[labelled], clusters[labelled]
    samples, _ = complete_pairs(given, strata, nan_policy, min_rows)
    rows, arrangement = arrange(given[0].n_rows, strata, clusters, nan_policy)
    if samples[0].n_rows < arrangement.n_rows:
        is_complete = np.ones(given[0].n_rows, bool)
        for sample in given:
            is_complete[sample.incomplete_rows()] = False
        arrangement = arrangement.keeping(is_complete[rows])
    return samples, arrangement, n_given - samples[0].n_rows


def arranged_sides(
    x: Any, y: Any, clusters: Any, paired: bool, nan_policy: str
) -> tuple[list[Sample], list[Arrangement], int]:
    """Read two samples of the same columns, coded alike. Also return how many rows were left out."""
    if paired:
        given, _ = read_paired({"x": x, "y": y})
    else:
        given = [read_paired({name: data})[0][0] for name, data in (("x", x), ("y", y))]
    labels = [None, None] if clusters is None else _read_side_clusters(clusters, [x, y], given)
    if paired:
        if clusters is not None and not np.array_equal(labels[0], labels[1]):  # type: ignore[arg-type]
            raise ValueError("with paired=True, both rows of a pair must have the same label in clusters")
        complete, arrangement, _ = complete_rows(given, None, labels[0], nan_policy, min_rows=1)
        arrangements = [arrangement, arrangement]
    else:
        sides = [
            complete_rows([sample], None, side_labels, nan_policy, min_rows=1)
            for sample, side_labels in zip(given, labels, strict=True)
        ]
        complete, arrangements = [side[0][0] for side in sides], [side[1] for side in sides]
    samples, _ = pooled_samples({sample.name: sample for sample in complete}, nan_policy)
    n_omitted = sum(sample.n_rows for sample in given) - sum(sample.n_rows for sample in samples)
    return samples, arrangements, n_omitted


def _read_side_clusters(clusters: Any, data: Sequence[Any], given: Sequence[Sample]) -> list[Any]:
    """Number both samples' labels together, so that equal labels name one unit."""
    import pandas as pd

    if not (isinstance(clusters, tuple | list) and len(clusters) == 2 and all(map(np.iterable, clusters))):
        raise ValueError("clusters must be a pair: the labels of the rows of x, and those of the rows of y")
    frames = []
    for labels, side, sample in zip(clusters, data, given, strict=True):
        read_clusters(f"the clusters of {sample.name}", labels, {sample.name: side}, sample.n_rows)
        frames.append(pd.DataFrame(np.asarray(labels, object)))
    if frames[0].shape[1] != frames[1].shape[1]:
        raise ValueError("the clusters of x and of y must have the same number of columns")
    return np.split(read_labels("clusters", pd.concat(frames, ignore_index=True)), [given[0].n_rows])
