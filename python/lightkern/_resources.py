"""What the machine gives: threads, memory, and Ctrl-C during NumPy and SciPy calls, which ignore it."""

import atexit
import contextvars
import math
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lightkern._checks import check_integer, is_count
from lightkern._containers import container_limits

MAX_THREADS = 256

_Result = TypeVar("_Result")

# Costs count the multiply-adds of a matrix product that would take as long.
EIGEN_COST = 4  # for each cube of a matrix's width
COPY_COST = 100  # for each value
SORT_COST = 3000  # for each value
_QUICK_COST = 4e9  # about a fifth of a second
_THREAD_NAME = "lightkern job"


def resolve_threads(n_threads: object) -> int:
    """Turn None into the cores that this process may use, within its CPU quota and OMP_NUM_THREADS."""
    if n_threads is not None:
        if not is_count(n_threads):
            raise ValueError(
                f"n_threads must be a positive integer, or None for all cores, not {n_threads!r}"
            )
        return min(check_integer("n_threads", n_threads), MAX_THREADS)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    cores = min(cores, container_limits().cores or cores)
    cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(cap) if cap.isdecimal() and int(cap) > 0 else cores, MAX_THREADS)


def _memory_limit() -> float:
    if sys.platform == "win32":
        return math.inf  # Windows does not overcommit, so the allocation itself fails cleanly.
    import resource

    installed = min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), container_limits().n_bytes)
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    if cap == resource.RLIM_INFINITY or sys.platform != "linux":
        return installed
    # The cap also counts what is mapped already, and the libraries alone map much.
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    return min(installed, max(cap - mapped, 0))


def _gigabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:{',.2f' if n_bytes < 1e10 else ',.0f' if n_bytes < 1e24 else '.1e'}} GB"


def fits_in_memory(n_bytes: float) -> bool:
    return n_bytes <= _memory_limit()


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse a request that cannot fit, before anything is allocated."""
    limit = _memory_limit()
    if n_bytes > limit:
        raise ValueError(
            f"{what} would need {_gigabytes(n_bytes)}, "
            f"but this process can have {_gigabytes(limit)}; {remedy}"
        )


def interruptibly(job: Callable[[], _Result], cost: float) -> _Result:
    """Return `job()`. A costly job runs on another thread: it cannot be stopped, but waiting for it can.

    After Ctrl-C it goes on to its end, so it must change nothing that outlives the interrupted call.
    """
    if cost <= _QUICK_COST or threading.current_thread() is not threading.main_thread():
        return job()
    future: Future[_Result] = Future()
    context = contextvars.copy_context()  # holds NumPy's error state

    def run() -> None:
        try:
            future.set_result(context.run(job))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name=_THREAD_NAME, daemon=True).start()
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()


def eigh(matrix: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """`np.linalg.eigh`, interruptibly."""
    return interruptibly(lambda: np.linalg.eigh(matrix), EIGEN_COST * len(matrix) ** 3)


def eigvalsh_of_upper(matrix: NDArray[Any]) -> NDArray[Any]:
    """The eigenvalues of a symmetric matrix, from its upper triangle, interruptibly."""
    return interruptibly(lambda: np.linalg.eigvalsh(matrix, UPLO="U"), EIGEN_COST * len(matrix) ** 3)


def stable_argsort(values: NDArray[Any]) -> NDArray[np.intp]:
    """`np.argsort`, keeping ties in order, interruptibly."""
    return interruptibly(lambda: np.argsort(values, kind="stable"), SORT_COST * len(values))


def unique(values: NDArray[Any], **options: bool) -> Any:
    """`np.unique`, interruptibly."""
    sort: Callable[..., Any] = np.unique
    return interruptibly(lambda: sort(values, **options), SORT_COST * len(values))


def row_major_copy(values: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """A copy in C order, interruptibly."""
    return interruptibly(lambda: np.array(values, dtype, order="C"), COPY_COST * values.size)


def _wait_for_jobs() -> None:
    """OpenBLAS stops its threads at a fork and at exit, and hangs for ever if a job is using them."""
    for thread in threading.enumerate():
        if thread.name == _THREAD_NAME and thread.is_alive():
            thread.join()


@atexit.register
def _wait_at_exit() -> None:
    # A script that does not catch Ctrl-C dies by the signal, so OpenBLAS never gets that far.
    is_interactive = hasattr(sys, "ps1")
    if is_interactive or not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        _wait_for_jobs()


if sys.platform != "win32":
    os.register_at_fork(before=_wait_for_jobs)
