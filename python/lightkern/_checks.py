"""Checks of scalar arguments, and of what the machine can give."""

import contextlib
import importlib
import math
import numbers
import os
import sys
from collections.abc import Collection
from pathlib import Path
from types import ModuleType

import numpy as np

MAX_THREADS = 256


def check_integer(name: str, value: object, minimum: int = 1, maximum: int = 2**63 - 1) -> int:
    """Return `value` as an int, if it is a whole number within the inclusive bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}, not {value!r}")
    if int(value) > maximum:
        raise ValueError(f"{name} must be at most {maximum:,}, not {int(value):,}")
    return int(value)


def _is_count(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 1


def is_word(value: object, word: str) -> bool:
    """Compare an argument with a word such as "auto", even if it is an array."""
    return isinstance(value, str) and value == word


def check_count_or_auto(name: str, value: object) -> int | None:
    """Return `value` as a positive int, or None for "auto"."""
    if is_word(value, "auto"):
        return None
    if not _is_count(value):
        raise ValueError(f"{name} must be a positive integer or 'auto', not {value!r}")
    return check_integer(name, value)


def check_number(
    name: str,
    value: object,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    below: float = math.inf,
    at_most: float = math.inf,
    or_else: str = "",
) -> float:
    """Return `value` as a float, if it is finite and within the bounds. `or_else` names its other forms."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        with contextlib.suppress(OverflowError):  # an int beyond float64
            number = float(value)
            if above < number < below and at_least <= number <= at_most:
                return number
    bounds = {"above": above, "of at least": at_least, "below": below, "of at most": at_most}
    wanted = " and".join(f" {words} {bound:g}" for words, bound in bounds.items() if math.isfinite(bound))
    wanted += f", or {or_else}" if or_else else ""
    raise ValueError(f"{name} must be a finite number{wanted}, not {value!r}")


def check_flag(name: str, value: object, *, or_else: str = "") -> bool:
    """Return `value`, if it is True or False. Any word, even "no", would otherwise count as true."""
    if not isinstance(value, bool | np.bool_):
        wanted = f"True, False or {or_else}" if or_else else "True or False"
        raise ValueError(f"{name} must be {wanted}, not {value!r:.80}")
    return bool(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value`, if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def resolve_threads(n_threads: object) -> int:
    """Turn None into the cores that this process may use, capped by OMP_NUM_THREADS."""
    if n_threads is not None:
        if not _is_count(n_threads):
            raise ValueError(
                f"n_threads must be a positive integer, or None for all cores, not {n_threads!r}"
            )
        return min(check_integer("n_threads", n_threads), MAX_THREADS)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(cap) if cap.isdecimal() and int(cap) > 0 else cores, MAX_THREADS)


def _memory_limit() -> float:
    if sys.platform == "win32":
        return math.inf  # Windows does not overcommit, so the allocation itself fails cleanly.
    import resource

    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    if cap == resource.RLIM_INFINITY or sys.platform != "linux":
        return installed
    # The cap also counts what is mapped already, and the libraries alone map much.
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    return min(installed, max(cap - mapped, 0))


def _gigabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:{',.2f' if n_bytes < 1e10 else ',.0f' if n_bytes < 1e24 else '.1e'}} GB"


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse a request that cannot fit, before anything is allocated."""
    limit = _memory_limit()
    if n_bytes > limit:
        raise ValueError(
            f"{what} would need {_gigabytes(n_bytes)}, "
            f"but this process can have {_gigabytes(limit)}; {remedy}"
        )


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package, command = module.partition(".")[0], f'pip install ".[{extra}]"'
        raise ImportError(f"this needs {package}; in lightkern's folder, run: {command}") from error
