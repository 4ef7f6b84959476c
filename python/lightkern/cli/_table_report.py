"""How `independence` and `compare` print."""

import unicodedata
from collections.abc import Sequence

from lightkern._text import printable


def format_pvalue(pvalue: float) -> str:
    return f"{pvalue:.2g}" if pvalue >= 1e-300 else "<1e-300"


def p_equals(pvalue: float) -> str:
    return f"p = {format_pvalue(pvalue)}".replace("= <", "< ")


def print_rows(rows: Sequence[Sequence[str]], alignments: str) -> None:
    """Print columns, each aligned left ("<") or right (">"). Wide letters take two places."""

    def width(text: str) -> int:
        return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        pads = (" " * (full - width(cell)) for cell, full in zip(row, widths, strict=True))
        parts = zip(row, pads, alignments, strict=True)
        print("  ".join(cell + pad if side == "<" else pad + cell for cell, pad, side in parts).rstrip())
