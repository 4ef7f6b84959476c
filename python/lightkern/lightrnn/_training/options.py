"""All that one call of `fit` or `fine_tune` is told, besides its texts."""

from __future__ import annotations

import dataclasses
import math
import sys

from lightkern._checks import check_flag, check_integer, check_number, is_word
from lightkern._text import FilePath
from lightkern.lightrnn._arguments import Arguments


@dataclasses.dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The model's arguments and the call's own, checked."""

    arguments: Arguments
    n_threads: int
    progress: bool | str
    max_steps: int | None
    max_minutes: float | None
    checkpoint: FilePath | None
    resume: bool
    encoding: str | None
    errors: str

    def __post_init__(self) -> None:
        if check_flag("resume", self.resume) and self.checkpoint is None:
            raise ValueError("resume=True needs checkpoint=, the file that the first run saved to")
        if self.max_steps is not None:
            check_integer("max_steps", self.max_steps)
        if self.max_minutes is not None:
            check_number("max_minutes", self.max_minutes, above=0)

    @property
    def last_step(self) -> float:
        return math.inf if self.max_steps is None else int(self.max_steps)

    @property
    def max_seconds(self) -> float:
        return math.inf if self.max_minutes is None else 60 * float(self.max_minutes)

    @property
    def shows_progress(self) -> bool:
        if is_word(self.progress, "auto"):
            return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        return bool(self.progress)
