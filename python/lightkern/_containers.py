"""The CPU quota and the memory limit of a container, from Linux's control groups.

joblib reads the quota too, but not the memory limit, and importing it would double the time that
`lightkern score` takes to start.
"""

from __future__ import annotations

import functools
import math
from pathlib import Path
from typing import NamedTuple


class Limits(NamedTuple):
    cores: int | None  # None without a quota
    n_bytes: float


@functools.cache
def container_limits(root: Path = Path("/")) -> Limits:
    """Return the tightest limits of this process's control groups and of those above them."""
    shares, n_bytes = [], [math.inf]
    for folder in _group_folders(root):
        # Version 2 of the interface has the first name of each, and version 1 the others.
        quota = _numbers(folder / "cpu.max") or [
            *_numbers(folder / "cpu.cfs_quota_us"),
            *_numbers(folder / "cpu.cfs_period_us"),
        ]
        if len(quota) == 2:
            shares.append(math.ceil(quota[0] / quota[1]))
        n_bytes += _numbers(folder / "memory.max") + _numbers(folder / "memory.limit_in_bytes")
    return Limits(min(shares, default=None), min(n_bytes))


def _group_folders(root: Path) -> list[Path]:
    """A container often has its own group mounted at the top, so folders that do not exist are normal."""
    folders = []
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or {"cpu", "memory"} & set(controllers.split(",")):
            group = Path(path.lstrip("/"))
            folders += [root / "sys/fs/cgroup" / controllers / each for each in (group, *group.parents)]
    return folders


def _numbers(file: Path) -> list[int]:
    """Leave out "max" and -1, which both mean that there is no limit."""
    return [int(word) for word in _text(file).split() if word.isdecimal()]


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="surrogateescape")
    except OSError:
        return ""
