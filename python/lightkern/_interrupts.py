"""Keeps Ctrl-C working through single NumPy and SciPy calls, which ignore it."""

import atexit
import contextvars
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

_Result = TypeVar("_Result")

# Costs count the multiply-adds of a matrix product that would take as long.
EIGEN_COST = 4  # for each cube of a matrix's width
COPY_COST = 100  # for each value
SORT_COST = 3000  # for each value
_QUICK_COST = 4e9  # about a fifth of a second
_THREAD_NAME = "lightkern job"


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
