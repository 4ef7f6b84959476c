"""Numbers as people write them: either decimal mark, grouped thousands, a currency or a per cent sign."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from lightkern._tables.grid import CellError

# Full-width and typographic signs. Unicode's own normalisation would also turn 10² into 102.
TO_ASCII = {0xFEE0 + code: code for code in range(0x21, 0x7F)}
TO_ASCII |= str.maketrans("−’￥\u00a0\u202f\u2009", "-'¥   ")

_UNIT = re.compile(r"(?<!\d)[$€£¥₹%] ?| ?[$€£¥₹%](?!\d)")
_DEBT = re.compile(r"^\((.*)\)$|^(.*[.,]\d+)-$")  # Accounts put the minus after the cents; "12,-" is no debt.
_NUMBER = (
    r"[-+]? ?(?:(?:\d+|[1-9]\d{0,2}(?:GROUP\d{2,3})*GROUP\d{3})(?:MARK\d*)?|MARK\d+)(?:[eE][-+]?\d+)?"
    r"|[-+]?(?i:inf|infinity)"
)
_NUMBER_WITH = {
    mark: re.compile(_NUMBER.replace("MARK", f"[{mark}]").replace("GROUP", f"[{other}' ]"), re.ASCII)
    for mark, other in (".,", ",.")
}


def decimal_marks(cell: str) -> str:
    """The decimal marks with which a cell reads as a number: none, one or both."""
    bare = _bare(cell)
    return "".join(mark for mark, pattern in _NUMBER_WITH.items() if pattern.fullmatch(bare))


def usual_mark(sample: np.ndarray, delimiter: str | None) -> str | None:
    """The decimal mark that most of a file's text must have, or None if nothing tells."""
    marks = {cell: decimal_marks(cell) for cell in set(sample.flat) if isinstance(cell, str)}
    votes = Counter(marks.values())
    if votes["."] != votes[","]:
        return "." if votes["."] > votes[","] else ","
    has_commas = any("," in cell and marks[cell] for cell in marks)
    # Semicolons are what spreadsheets write where the decimal mark is a comma.
    return None if delimiter == ";" or (has_commas and delimiter != ",") else "."


def plain_numbers(cells: Sequence[Any], mark: str | None) -> np.ndarray | None:
    """The quick way, for text that is all digits, signs and `mark`. None for anything else."""
    try:
        text = "\0".join(cells)
        # Python reads 1_2 as twelve.
        if "_" in text or ("." in text and mark != "."):
            return None
        return _parse(text.replace(",", ".").split("\0") if mark == "," and cells else cells)
    except (TypeError, ValueError):
        return None


def read_numbers(cells: Sequence[Any], given_mark: str | None, usual: str | None) -> np.ndarray:
    """Typed numbers as they are, and text by the one decimal mark that suits it all."""
    marks = {cell: decimal_marks(cell) for cell in cells if isinstance(cell, str)}
    certain = Counter(found for found in marks.values() if len(found) == 1)
    mark = given_mark or (max(".,", key=certain.__getitem__) if certain else usual)
    for cell, found in marks.items():
        if mark is None and re.search("[.,]", _bare(cell)):
            raise CellError(cell, "may be a fraction or thousands; pass --decimal . or --decimal ,")
        if mark is not None and mark not in found:
            raise CellError(
                cell, f"does not have the decimal mark {mark!r}; correct it, or set the mark with --decimal"
            )
    numbers = _parse([as_python_number(cell, mark or ".") for cell in cells])
    return numbers / 100 if _common_unit(cells, numbers) == "%" else numbers


def as_python_number(cell: Any, mark: str) -> str:
    """A number in Python's spelling, less any unit."""
    if not isinstance(cell, str):
        return str(cell)
    return re.sub("[,' ]" if mark == "." else "[.' ]", "", _bare(cell)).replace(",", ".")


def _common_unit(cells: Sequence[Any], numbers: np.ndarray) -> str:
    """Accounts give the currency on some lines only, but a bare 7 beside 5% may be 7% or 700%."""
    examples: dict[str, object] = {}
    for cell, number in zip(cells, numbers, strict=True):
        if number != 0:
            examples.setdefault("".join(_UNIT.findall(str(cell).translate(TO_ASCII))).strip(), cell)
    if "%" not in examples:
        examples.pop("", None)
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise CellError(second, f"is ambiguous beside {first!r}, as their units differ; give all one unit")
    return next(iter(examples), "")


def _bare(cell: str) -> str:
    return _DEBT.sub(r"-\1\2", _UNIT.sub("", cell.translate(TO_ASCII)))


def _parse(texts: Sequence[str]) -> np.ndarray:
    try:
        return np.fromiter(map(int, texts), np.int64, len(texts))
    except (ValueError, OverflowError):
        return np.fromiter(map(float, texts), np.float64, len(texts))
