"""A corpus as pieces that workers read for themselves."""

from __future__ import annotations

import dataclasses
import glob
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from lightkern._checks import import_extra
from lightkern._text import STANDARD_INPUT
from lightkern.integrations._cluster.workers import Workers
from lightkern.lightrnn._files.records import RecordFile

# Every worker takes a part of every piece, so the tasks number the pieces times the workers.
MOST_PIECES = 128
_WHERE_FILES_GO = "each worker must find it at that path; for sentences, use dask.bag.from_sequence"


def is_bag(corpus: object) -> bool:
    return isinstance(corpus, import_extra("dask.bag", "dask").Bag)


def pieces_of(corpus: Any, workers: Workers) -> list[Any]:
    """Consecutive pieces of a corpus, each as the Dask task that yields a `Corpus`.

    None may be a generator: Dask hangs if it must move a result that cannot be pickled.
    """
    if is_bag(corpus):
        return list(corpus.map_partitions(list).to_delayed())
    files = _listed_files(corpus)
    (found,) = workers.results([workers.run(_Files.found, workers.send(files))])
    return [workers.send(_Files(group)) for group in in_groups(found.files)]


def in_groups(items: Sequence[Any]) -> list[list[Any]]:
    """At most `MOST_PIECES` runs of consecutive items, of about one length."""
    n_groups = min(len(items), MOST_PIECES)
    cuts = [index * len(items) // n_groups for index in range(n_groups + 1)]
    return [list(items[first:last]) for first, last in itertools.pairwise(cuts)]


@dataclasses.dataclass(frozen=True)
class _Files:
    """Text files, or else files of records."""

    files: list[str] | list[RecordFile]

    def found(self) -> _Files:
        """With each pattern replaced by the names that it matches on this machine."""
        names: list[Any] = []
        for file in self.files:
            path = file.path if isinstance(file, RecordFile) else file
            if os.path.exists(path):
                names.append(file)
            elif isinstance(file, str) and (matches := _files_matching(path)):
                names += matches
            else:
                raise FileNotFoundError(f"there is no file {path[:200]!r} on the workers: {_WHERE_FILES_GO}")
        return _Files(names)

    def __iter__(self) -> Iterator[str | Path]:
        """As a `Corpus`, whose files are opened where it is read."""
        for file in self.files:
            yield from file.documents() if isinstance(file, RecordFile) else [Path(file)]


def _files_matching(pattern: str) -> list[str]:
    return sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))


def _listed_files(corpus: Any) -> _Files:
    """With whole paths, as a worker has a working folder of its own."""
    items = [corpus] if isinstance(corpus, str | os.PathLike) else corpus
    if hasattr(corpus, "to_bag") or not isinstance(items, Iterable):
        items = [corpus]
    files: list[Any] = []
    for item in items:
        if not isinstance(item, str | os.PathLike | RecordFile):
            raise TypeError(
                f"train must be a path, a list of paths or a Dask bag, but holds a {type(item).__name__}; "
                "make a bag with dask.bag.from_sequence or Series.to_bag"
            )
        path = item.path if isinstance(item, RecordFile) else os.fspath(item)
        if path == STANDARD_INPUT:
            raise ValueError("a cluster cannot read standard input; save the text where the workers find it")
        whole = os.path.abspath(path)
        files.append(dataclasses.replace(item, path=whole) if isinstance(item, RecordFile) else whole)
    if not files:
        raise ValueError("train names no files")
    return _Files(files)
