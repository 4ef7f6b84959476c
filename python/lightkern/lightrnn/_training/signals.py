"""Lets a change to a run's state finish before Ctrl-C acts, so that the state can then be saved."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

STOP_SIGNALS = tuple(
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
)


@contextlib.contextmanager
def holding_signals() -> Iterator[None]:
    """Put off Python's handler of a stop signal until the block ends. A second Ctrl-C acts at once."""
    if threading.current_thread() is not threading.main_thread():  # the only one that runs handlers
        yield
        return
    handlers: dict[int, Any] = {
        number: handler for number in STOP_SIGNALS if callable(handler := signal.getsignal(number))
    }
    held: list[int] = []

    def hold(number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and number in held:
            held.clear()
            handlers[number](number, frame)
        else:
            held.append(number)

    try:
        for number in handlers:
            signal.signal(number, hold)
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            handlers[held[0]](held[0], None)
