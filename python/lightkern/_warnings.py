"""Warnings that point at the user's own line, however deep in the package they arise."""

import contextlib
import contextvars
import inspect
import warnings
from collections.abc import Iterator

_collected: contextvars.ContextVar[list[str] | None] = contextvars.ContextVar("warnings", default=None)


def warn(message: str) -> None:
    """Give a UserWarning, on behalf of the nearest caller outside lightkern."""
    if (collected := _collected.get()) is not None:
        collected.append(message)
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("lightkern."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


@contextlib.contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Keep this thread's warnings in a list: on a cluster's worker, nobody would see them."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)
