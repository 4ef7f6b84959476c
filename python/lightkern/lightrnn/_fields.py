"""Checks a dataclass that was filled from a file."""

import dataclasses
import typing

from lightkern._checks import check_integer, check_number


def check_fields(record: typing.Any, largest_integer: int) -> None:
    """Check a dataclass's switches and numbers against their types. No number is negative."""
    types = typing.get_type_hints(type(record))
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        allowed = typing.get_args(types[field.name]) or (types[field.name],)
        if value is None and type(None) in allowed:
            continue
        if float in allowed:
            check_number(field.name, value, at_least=0)
        elif int in allowed:
            check_integer(field.name, value, 0, largest_integer)
        elif bool in allowed and not isinstance(value, bool):
            raise ValueError(f"{field.name} must be true or false, not {value!r}")
