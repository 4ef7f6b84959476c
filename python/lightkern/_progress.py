"""Progress on standard error."""

from __future__ import annotations

import contextlib
import sys
import time
from typing import Any, TextIO

_PATIENT_SECONDS = 3.0


class UnfailingStream:
    """A stream that drops what it cannot write: a full log or a closed pipe must not cost the model."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            self._stream.write(text)

    def flush(self) -> None:
        with contextlib.suppress(OSError):
            self._stream.flush()


class DelayedProgress:
    """A bar for each stage of a job, which appears only once the job has lasted a few seconds."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled and sys.stderr is not None
        self._start = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> DelayedProgress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def show(self, stage: str, share_done: float) -> None:
        if not self._enabled or time.monotonic() - self._start < _PATIENT_SECONDS:
            return
        if self._bar is None or self._bar.desc != stage:
            from tqdm import tqdm

            self.__exit__()
            self._bar = tqdm(
                desc=stage,
                total=1.0,
                initial=share_done,
                file=UnfailingStream(sys.stderr),
                leave=False,
                mininterval=0.2 if sys.stderr.isatty() else 30,  # a log file wants few lines
                miniters=0,
                bar_format="{percentage:3.0f}%|{bar}| {desc}, {remaining} left",
            )
        self._bar.update(max(share_done - self._bar.n, 0))
