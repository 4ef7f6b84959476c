"""What every command writes besides its results as text: notes, JSON and pictures."""

import contextlib
import dataclasses
import json
import math
import sys
from pathlib import Path
from typing import Any

from lightkern._checks import import_extra
from lightkern._writing import check_writable, replacing

_PICTURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def note(message: object) -> None:
    """Write one line to standard error. If that is closed or full, the work still goes on."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError):
            print("lightkern:", *str(message).splitlines(), file=sys.stderr)


def public_fields(result: Any) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(result))
    return {name: getattr(result, name) for name in names if not name.startswith("_")}


def to_json(record: object) -> str:
    """One line of strict JSON, which has no infinity: a number that overflowed is null."""
    return json.dumps(_plain(record), ensure_ascii=False, allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return None if math.isinf(value) else value
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if dataclasses.is_dataclass(value):
        return _plain(public_fields(value))
    return (value.to_numpy() if hasattr(value, "to_numpy") else value).tolist()


def check_plot_path(path: str) -> None:
    if Path(path).suffix.lower() not in _PICTURE_SUFFIXES:
        raise ValueError(f"--plot needs a file name that ends in .png, .svg, .pdf or .jpg, not {path!r}")
    check_writable(path)
    import_extra("matplotlib", "plot").use("agg")


def save_plot(axes: Any, path: str) -> None:
    with replacing(path) as file:
        axes.figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=130, bbox_inches="tight")
    import_extra("matplotlib.pyplot", "plot").close(axes.figure)
