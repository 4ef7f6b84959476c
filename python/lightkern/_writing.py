"""The one way in which lightkern writes a file: checked before the work, and then all or nothing."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO

from lightkern._text import FilePath, check_path


def check_writable(path: FilePath) -> None:
    """Raise now what writing to `path` would raise once the work is done."""
    name = check_path(path)
    target = os.path.realpath(name)
    folder = os.path.dirname(target)
    if os.path.isdir(target) or name.endswith(os.sep):
        raise IsADirectoryError(f"cannot write {name}: it is a folder; name a file in it")
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"cannot write {name}: there is no folder {folder}")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise PermissionError(f"cannot write {name}: the folder {folder} is read-only")
    try:
        existing = os.stat(name)
    except FileNotFoundError:
        return
    if not stat.S_ISREG(existing.st_mode):
        raise OSError(f"cannot write {name}: it is not a regular file")
    # Renaming over a file needs only the folder's permission, so the file's own must be asked for.
    if not os.access(target, os.W_OK):
        raise PermissionError(
            f"cannot write {name}: it is read-only; make it writable, or choose another name"
        )
    # In a shared folder such as /tmp, only root and the two owners may rename over a file.
    around = os.stat(folder)
    if around.st_mode & stat.S_ISVTX and os.geteuid() not in (0, existing.st_uid, around.st_uid):
        raise PermissionError(f"cannot write {name}: it belongs to another user; choose another name")


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A file to fill, which then takes `path`'s place. Whatever happens, `path` is the old file or the new.

    A link is followed, and the old file's permissions are kept.
    """
    check_writable(path)
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".lightkern-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            with contextlib.suppress(OSError):
                os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(draft)
