"""Checks of scalar arguments."""

import contextlib
import importlib
import math
import numbers
from collections.abc import Collection
from types import ModuleType

import numpy as np


def check_integer(name: str, value: object, minimum: int = 1, maximum: int = 2**63 - 1) -> int:
    """Return `value` as an int, if it is a whole number within the inclusive bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}, not {value!r}")
    if int(value) > maximum:
        raise ValueError(f"{name} must be at most {maximum:,}, not {int(value):,}")
    return int(value)


def is_count(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 1


def is_word(value: object, word: str) -> bool:
    """Compare an argument with a word such as "auto", even if it is an array."""
    return isinstance(value, str) and value == word


def check_count_or_auto(name: str, value: object) -> int | None:
    """Return `value` as a positive int, or None for "auto"."""
    if is_word(value, "auto"):
        return None
    if not is_count(value):
        raise ValueError(f"{name} must be a positive integer or 'auto', not {value!r}")
    return check_integer(name, value)


def check_number(
    name: str,
    value: object,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    below: float = math.inf,
    at_most: float = math.inf,
    or_else: str = "",
) -> float:
    """Return `value` as a float, if it is finite and within the bounds. `or_else` names its other forms."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        with contextlib.suppress(OverflowError):  # an int beyond float64
            number = float(value)
            if above < number < below and at_least <= number <= at_most:
                return number
    bounds = {"above": above, "of at least": at_least, "below": below, "of at most": at_most}
    wanted = " and".join(f" {words} {bound:g}" for words, bound in bounds.items() if math.isfinite(bound))
    wanted += f", or {or_else}" if or_else else ""
    raise ValueError(f"{name} must be a finite number{wanted}, not {value!r}")


def check_flag(name: str, value: object, *, or_else: str = "") -> bool:
    """Return `value`, if it is True or False. Any word, even "no", would otherwise count as true."""
    if not isinstance(value, bool | np.bool_):
        wanted = f"True, False or {or_else}" if or_else else "True or False"
        raise ValueError(f"{name} must be {wanted}, not {value!r:.80}")
    return bool(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value`, if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package, command = module.partition(".")[0], f'pip install ".[{extra}]"'
        raise ImportError(f"this needs {package}; in lightkern's folder, run: {command}") from error
