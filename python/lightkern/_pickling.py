"""Pickles that name only public classes, so that private modules are free to move.

A public object is stored as its attributes and a format number. A private object among those
attributes, a *part*, is stored as a dict of its own attributes under a name that never changes.

An attribute that is added later needs a default on its class, which older pickles then get. One that
is renamed, or changes its meaning, needs a higher `FORMAT` and a step in `unpack`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)

# Format 1 has no number, and names private classes; `_legacy.py` stands in for those.
FORMAT = 2
_FORMAT_KEY, _PART_KEY = "__lightkern_format__", "__lightkern_part__"
# Attributes of public objects that had another name in format 1.
_RENAMED_SINCE_FORMAT_1 = {"_contests": "_class_pairs"}

_PART_NAMES: dict[type, str] = {}
_PART_CLASSES: dict[str, Any] = {}


def public(cls: _Class) -> _Class:
    """Make a class pickle as `lightkern.<its name>`, with plain state."""
    cls.__module__ = "lightkern"
    return plain_state(cls)


def plain_state(cls: _Class) -> _Class:
    """Give a class plain, versioned state. It may define either method itself, with `pack` and `unpack`."""
    methods = {"__getstate__": _get_state, "__setstate__": _set_state, "__copy__": _shallow_copy}
    if "__slots__" not in vars(cls):
        for name, method in methods.items():
            if name not in vars(cls):
                setattr(cls, name, method)
    return cls


def part(name: str) -> Callable[[_Class], _Class]:
    """Let a private class be stored inside public objects, as `name`. Stored pickles hold that name."""

    def register(cls: _Class) -> _Class:
        _PART_CLASSES[name] = stored_as(name, cls)
        return cls

    return register


def stored_as(name: str, cls: _Class) -> _Class:
    """Store a class's instances as the part `name`, whichever class that part is read back as."""
    _PART_NAMES[cls] = name
    return cls


def pack(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the state that a pickle holds. Only attributes with private names may hold parts."""
    return {_FORMAT_KEY: FORMAT, **_with_private(attributes, _to_plain)}


def unpack(state: Mapping[str, Any]) -> dict[str, Any]:
    """Return the attributes in a state of any format. A part that has no class now comes as a dict."""
    if _FORMAT_KEY not in state:
        state = pack({_RENAMED_SINCE_FORMAT_1.get(name, name): value for name, value in state.items()})
    attributes = dict(state)
    stored_format = attributes.pop(_FORMAT_KEY)
    if stored_format > FORMAT:
        raise ValueError(
            f"this pickle has format {stored_format}, but this lightkern reads only up to {FORMAT}; "
            "upgrade lightkern"
        )
    return _with_private(attributes, _from_plain)


def _get_state(self: object) -> dict[str, Any]:
    return pack(vars(self))


def _set_state(self: object, state: Mapping[str, Any]) -> None:
    vars(self).update(unpack(state))


def _shallow_copy(self: object) -> object:
    """Share the parts, which `copy.copy` would otherwise take apart and rebuild."""
    twin = object.__new__(type(self))
    vars(twin).update(vars(self))
    return twin


def _with_private(attributes: Mapping[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    return {name: convert(value) if name.startswith("_") else value for name, value in attributes.items()}


def _to_plain(value: Any) -> Any:
    if type(value) not in _PART_NAMES:
        return _with_items(value, _to_plain)
    # A part leaves out what it can work out again by defining __getstate__.
    attributes = value._asdict() if hasattr(value, "_asdict") else value.__getstate__() or {}
    return {_PART_KEY: _PART_NAMES[type(value)], **_with_items(attributes, _to_plain)}


def _from_plain(value: Any) -> Any:
    converted = _with_items(value, _from_plain)
    if type(value) is not dict or _PART_KEY not in value:
        return converted
    cls = _PART_CLASSES.get(converted.pop(_PART_KEY))
    if cls is None:
        return converted
    if issubclass(cls, tuple):
        return cls(**converted)
    restored = object.__new__(cls)
    vars(restored).update(converted)
    return restored


def _with_items(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Convert what a list, tuple or dict holds. Anything else stays as it is."""
    if type(value) is dict:
        return {key: convert(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(convert, value))
    return value
