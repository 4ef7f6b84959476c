"""The names of columns, as files spell them and as users type them."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence

from lightkern._text import without_surrogates


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(without_surrogates(name).split()))


def fold(name: str) -> str:
    """A name without the differences of case and spacing that people do not mean."""
    return tidy(name).casefold()


def find_columns(wanted: Iterable[str], columns: Sequence[str], where: str) -> list[str]:
    """The columns that a user means, by names in any letter case or by one list with commas."""
    found: list[str] = []
    for name in wanted:
        matches = [name] if name in columns else [column for column in columns if fold(column) == fold(name)]
        if len(matches) > 1:
            raise ValueError(f"{name!r} could mean {' or '.join(map(repr, matches))}; spell it exactly")
        if not matches and "," in name:
            matches = find_columns(filter(None, name.split(",")), columns, where)
        if not matches:
            raise ValueError(f"{where} has no column {name!r}; {_hint(name, columns)}")
        found += matches
    return list(dict.fromkeys(found))


def _hint(name: str, columns: Sequence[str]) -> str:
    spelling = {fold(column): column for column in columns}
    if close := difflib.get_close_matches(fold(name), spelling):
        return f"did you mean {' or '.join(repr(spelling[near]) for near in close)}?"
    return f"it has {', '.join(map(repr, columns[:20]))}{' ...' if columns[20:] else ''}"
