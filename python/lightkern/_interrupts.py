"""Keeps Ctrl-C working through single NumPy and SciPy calls, which ignore it."""

import contextvars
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

    threading.Thread(target=run, daemon=True).start()
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()
