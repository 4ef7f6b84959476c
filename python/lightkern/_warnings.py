"""Warnings that point at the user's own line, however deep in the package they arise."""

import inspect
import warnings


def warn(message: str) -> None:
    """Give a UserWarning, on behalf of the nearest caller outside lightkern."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("lightkern."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
