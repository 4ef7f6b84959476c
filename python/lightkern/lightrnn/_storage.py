"""Checksummed, versioned safetensors files, written atomically. See docs/file-format.md."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import stat
from collections.abc import Mapping
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from lightkern._checks import check_integer, require_memory
from lightkern._text import FilePath, check_path

if TYPE_CHECKING:
    from numpy.typing import NDArray

FORMAT_VERSION = 1
TOO_LARGE = "use a machine with more memory, or a smaller model"
_KEY = "lightkern"
_BLANK_CHECKSUM = "0" * 64
_CHECKSUM = re.compile("[0-9a-f]{64}")
_LENGTH_BYTES = 8
_MAX_HEADER_BYTES = 100_000_000  # The limit of safetensors itself.


def write_tensors(path: FilePath, tensors: Mapping[str, NDArray[Any]], metadata: Mapping[str, Any]) -> None:
    """Write arrays and JSON-able metadata. Whatever happens, `path` is the old file or the new."""
    envelope = {"sha256": _BLANK_CHECKSUM, "version": FORMAT_VERSION, "content": metadata}
    arrays = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    blank = safetensors.numpy.save(arrays, {_KEY: json.dumps(envelope)})
    checksum = hashlib.sha256(blank).hexdigest()
    _replace(path, blank.replace(_BLANK_CHECKSUM.encode(), checksum.encode(), 1))


def read_tensors(path: FilePath) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    """The arrays and metadata that `write_tensors` was given, or a ValueError that says why not."""
    name = check_path(path)
    if os.path.isdir(name):
        raise IsADirectoryError(f"{name} is a folder, not a lightkern model file")
    with open(name, "rb") as file:
        data = _read_header(file, name)
        envelope = _envelope(data[_LENGTH_BYTES:], name)
        require_memory(3 * os.fstat(file.fileno()).st_size, f"reading {name}", TOO_LARGE)
        data += file.read()
    checksum = envelope["sha256"]
    blank = data.replace(checksum.encode(), _BLANK_CHECKSUM.encode(), 1)
    if hashlib.sha256(blank).hexdigest() != checksum:
        raise ValueError(f"{name} is damaged or cut short (its checksum differs): copy it again")
    try:
        return safetensors.numpy.load(data), envelope["content"]
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise ValueError(f"{name} is damaged: {error}") from None


def peek(path: FilePath) -> dict[str, Any]:
    """The unverified metadata of a file about to be replaced. Empty if it is absent or not lightkern's."""
    name = check_path(path)
    try:
        with open(name, "rb") as file:
            return dict(_envelope(_read_header(file, name)[_LENGTH_BYTES:], name)["content"])
    except (OSError, ValueError):
        return {}


def check_writable(path: FilePath) -> None:
    """Raise now what saving to `path` would raise after hours of training."""
    name = check_path(path)
    target = os.path.realpath(name)
    folder = os.path.dirname(target)
    if os.path.isdir(target) or name.endswith(os.sep):
        raise IsADirectoryError(f"cannot write {name}: it is a folder; name a file in it")
    if os.path.exists(target) and not os.path.isfile(target):
        raise OSError(f"cannot write {name}: it is not a regular file")
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"cannot write {name}: there is no folder {folder}")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise PermissionError(f"cannot write {name}: the folder {folder} is read-only")


def _read_header(file: IO[bytes], name: str) -> bytes:
    data = file.read(_LENGTH_BYTES)
    header_bytes = int.from_bytes(data, "little")
    if not 0 < header_bytes <= _MAX_HEADER_BYTES:
        raise ValueError(f"{name} is not a lightkern model file")
    data += file.read(header_bytes)
    if len(data) < _LENGTH_BYTES + header_bytes:
        raise ValueError(f"{name} is cut short, or is not a lightkern model file")
    return data


def _envelope(header: bytes, name: str) -> dict[str, Any]:
    try:
        envelope: dict[str, Any] = json.loads(json.loads(header)["__metadata__"][_KEY])
        version = envelope["version"]
        is_newer = check_integer("version", version) > FORMAT_VERSION
        if not (
            is_newer or (_CHECKSUM.fullmatch(envelope["sha256"]) and isinstance(envelope["content"], dict))
        ):
            raise TypeError
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ValueError(f"{name} is not a lightkern model file, or is damaged") from None
    if is_newer:
        raise ValueError(
            f"{name} has format version {version}, newer than the version {FORMAT_VERSION} that "
            "this lightkern reads: upgrade lightkern"
        )
    return envelope


def _replace(path: FilePath, data: bytes) -> None:
    check_writable(path)
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".lightkern-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            with contextlib.suppress(OSError):
                os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(draft)
