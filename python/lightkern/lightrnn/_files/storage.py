"""Moves models, checkpoints and memories between disk and runtime. See docs/reference/file-format.md."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from lightkern._native import core
from lightkern._resources import require_memory
from lightkern._text import FilePath, check_path
from lightkern._writing import check_writable, replacing

if TYPE_CHECKING:
    from numpy.typing import NDArray

TOO_LARGE = "use a machine with more memory, or a smaller model"


def write_tensors(path: FilePath, tensors: Mapping[str, NDArray[Any]], content: Mapping[str, Any]) -> None:
    """Write arrays and JSON-able content. Whatever happens, `path` is the old file or the new."""
    arrays = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    data = core.runtime.write_tensors(arrays, json.dumps(content))
    with replacing(path) as file:
        file.write(data)


def read_tensors(path: FilePath) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    """The arrays and content that `write_tensors` was given, or a ValueError that says why not."""
    name = check_path(path)
    tensors, metadata = core.runtime.read_tensors(read_whole(name), name)
    return tensors, json.loads(metadata)["content"]


def read_whole(name: str, kind: str = "model") -> bytes:
    """A file's bytes, if its header is lightkern's. They are not mapped, so the file may change later."""
    if os.path.isdir(name):
        raise IsADirectoryError(f"{name} is a folder, not a lightkern {kind} file")
    with open(name, "rb") as file:
        header, _ = _read_header(file, name, kind)
        require_memory(3 * os.fstat(file.fileno()).st_size, f"reading {name}", TOO_LARGE)
        return header + file.read()


def peek(path: FilePath) -> dict[str, Any]:
    """The unverified content of a file about to be replaced. Empty if it is absent or not lightkern's."""
    name = check_path(path)
    try:
        with open(name, "rb") as file:
            return dict(json.loads(_read_header(file, name)[1])["content"])
    except (OSError, ValueError):
        return {}


def check_ours_to_replace(path: FilePath) -> None:
    """Refuse now a file that training could not write, or whose content it would destroy."""
    check_writable(path)
    if not is_foreign(path):
        return
    if os.path.isfile(path) and peek(path).get("kind") == "memory":
        what = "is a memory of someone's words"
    else:
        what = "looks like a text or some other file that is not lightkern's"
    raise ValueError(
        f"{os.fspath(path)} {what}, and would be overwritten; choose another name, or delete it first"
    )


def is_foreign(path: FilePath) -> bool:
    """Whether `path` holds anything but a model or a checkpoint."""
    if not os.path.isfile(path):
        return os.path.exists(path)
    return os.path.getsize(path) > 0 and peek(path).get("kind") not in ("model", "checkpoint")


def _read_header(file: IO[bytes], name: str, kind: str = "model") -> tuple[bytes, str]:
    """The bytes before the tensors, and the metadata in them."""
    header = file.read(core.runtime.LENGTH_BYTES)
    header += file.read(core.runtime.header_end(header, name, kind) - len(header))
    return header, core.runtime.read_metadata(header, name, kind)
