"""The standard streams, any of which may be closed, full, or the very file that a command reads."""

import io
import os
import stat
import sys
from typing import TextIO

from lightkern._text import STANDARD_INPUT, display_name


def prepare_output() -> None:
    """Refuse to work for nobody, and write UTF-8 whatever the locale, as commands read it."""
    if sys.stdout is None:
        raise ValueError("standard output is closed; to discard the results, send them to /dev/null")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def check_not_output(path: str) -> None:
    """Refuse to answer line by line into the file that is being read, which would never end."""
    try:
        source = os.fstat(sys.stdin.fileno()) if path == STANDARD_INPUT else os.stat(path)
        output = os.fstat(sys.stdout.fileno())
    except (OSError, ValueError, AttributeError):  # Reading will report it, or the stream is no file.
        return
    if stat.S_ISREG(output.st_mode) and os.path.samestat(source, output):
        raise ValueError(f"{display_name(path)} is also the output; write the results to another file")


def flush_or_discard(stream: TextIO | None) -> None:
    """Drop what cannot be written. Python would try again at exit, and then change the exit status."""
    if stream is None:
        return
    try:
        stream.flush()
    except OSError:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
