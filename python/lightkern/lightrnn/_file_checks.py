"""Checks of what a model or a checkpoint holds. A true checksum does not make its content sound."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from lightkern._checks import check_integer, check_number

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


def check_history(history: object) -> list[dict[str, Any]]:
    """Return `history`, if it is a list of records as training writes them."""
    if not isinstance(history, list) or not all(isinstance(record, dict) for record in history):
        raise ValueError("its history must be a list of records")
    json.dumps(history, allow_nan=False)
    for record in history:
        settings = record.get("settings", {})
        if not (isinstance(record["event"], str) and isinstance(settings, Mapping)):
            raise ValueError("a record of its history has a wrong event or settings")
        values = [value for name, value in record.items() if name != "settings"]
        if any(isinstance(value, list | dict) for value in [*values, *settings.values()]):
            raise ValueError("a record of its history holds a nested value")
        for name in ("epoch", "seconds"):
            check_number(name, record[name], at_least=0)
        for name in ("train_perplexity", "valid_perplexity"):
            if record.get(name) is not None:
                check_number(name, record[name], at_least=0)
    return history


def check_fields(record: Any, largest_integer: int) -> None:
    """Check a dataclass's switches and numbers against their annotations. No number is negative."""
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        if field.type == "int":
            check_integer(field.name, value, 0, largest_integer)
        elif field.type == "float" or (field.type == "float | None" and value is not None):
            check_number(field.name, value, at_least=0)
        elif field.type == "bool" and not isinstance(value, bool):
            raise ValueError(f"{field.name} must be true or false, not {value!r}")
