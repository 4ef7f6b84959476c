"""Keeping rows paired through Dask's shuffles.

`merge`, `set_index` and `sort_values` deliver a partition's rows in whatever order they arrive, so two
runs of one shuffle differ. Dask's optimiser gives each column of the result a shuffle of its own, of just
the data that it needs. Unoptimised, the columns share the shuffle's tasks, which one computation runs once.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

# How the names of tasks begin in the shuffles whose order varies: on disk, and from worker to worker.
_UNORDERED_SHUFFLES = ("diskshuffle", "shuffle-transfer", "p2pshuffle", "hash-join", "hashjoinp2p")


def may_be_optimized(collections: Mapping[str, Any]) -> bool:
    """Say whether paired collections stay paired if each is optimised. Warn if nothing can keep them so."""
    if len(collections) == 1:
        return True
    tasks = [_shuffle_tasks(collection) for collection in collections.values()]
    unordered = {frozenset(name for name in names if name.startswith(_UNORDERED_SHUFFLES)) for names in tasks}
    have_sorted_indexes = all(getattr(each, "known_divisions", False) for each in collections.values())
    if len(unordered) > 1 and not have_sorted_indexes:
        warnings.warn(
            f"{' and '.join(collections)} went through different shuffles, so their rows may not pair up; "
            "pass columns of one Dask DataFrame, or persist() it before you make arrays of them",
            stacklevel=4,
        )
    return not any(tasks)


def _shuffle_tasks(collection: Any) -> set[str]:
    names = {str(key[0] if isinstance(key, tuple) else key) for key in collection.__dask_graph__()}
    return {name for name in names if "shuffle" in name or name.startswith(_UNORDERED_SHUFFLES)}
