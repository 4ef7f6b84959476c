"""Checks of what a model or a checkpoint holds. A true checksum does not make its content sound."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from lightkern._native import core

if TYPE_CHECKING:
    from lightkern._text import FilePath


@contextlib.contextmanager
def blaming(path: FilePath, kind: str) -> Iterator[None]:
    """Report a value that is missing, or has the wrong type or size, as a fault of the file."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"{os.fspath(path)} is not a valid lightkern {kind}: {cause:.300}") from None


def check_history(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return `history`, if it is a list of records as a model file may hold them."""
    core.runtime.check_history(json.dumps(history))
    return history
