"""Keeps BLAS on one thread.

The matrices here are too small to gain from more, and its idle threads spin on the cores that the
next pass over the rows needs. That tripled the time of a test.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import scipy.linalg  # noqa: F401 - loads SciPy's BLAS before the controller looks for libraries
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_users = 0
_limit = contextlib.ExitStack()


@functools.cache
def _controller() -> Any:
    return ThreadpoolController()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the first caller sets it and the last lifts it."""
    global _users
    with _lock:
        if _users == 0:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limit.close()
