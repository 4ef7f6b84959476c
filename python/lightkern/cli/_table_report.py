"""How `independence` and `compare` print, and save a picture."""

import dataclasses
import json
import unicodedata
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightkern._checks import import_extra

_PICTURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def note(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def public_fields(result: Any) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(result))
    return {name: getattr(result, name) for name in names if not name.startswith("_")}


def print_json(record: dict[str, Any]) -> None:
    def plain(value: Any) -> Any:
        if dataclasses.is_dataclass(value):
            return public_fields(value)
        return (value.to_numpy() if hasattr(value, "to_numpy") else value).tolist()

    print(json.dumps(record, default=plain, allow_nan=False))


def format_pvalue(pvalue: float) -> str:
    return f"{pvalue:.2g}" if pvalue >= 1e-300 else "<1e-300"


def p_equals(pvalue: float) -> str:
    return f"p = {format_pvalue(pvalue)}".replace("= <", "< ")


def printable(text: str) -> str:
    """A user's text, with anything that would steer a terminal spelled out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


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


def check_plot_path(path: str) -> None:
    if Path(path).suffix.lower() not in _PICTURE_SUFFIXES:
        raise ValueError(f"--plot needs a file name that ends in .png, .svg, .pdf or .jpg, not {path!r}")
    if not Path(path).parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {Path(path).parent} does not exist")
    import_extra("matplotlib", "plot").use("agg")


def save_plot(axes: Any, path: str) -> None:
    axes.figure.savefig(path, dpi=130, bbox_inches="tight")
    import_extra("matplotlib.pyplot", "plot").close(axes.figure)


def save_null_plot(result: Any, path: str) -> None:
    from lightkern.plots import null_distribution

    save_plot(null_distribution(result), path)
