"""Training's progress, on standard error."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from lightkern._progress import UnfailingStream


class ProgressBar:
    """One bar for the run, and a line for each entry of the history."""

    def __init__(self, enabled: bool) -> None:
        from tqdm import tqdm

        enabled = enabled and sys.stderr is not None
        self._enabled = enabled
        self._stream: Any = UnfailingStream(sys.stderr)
        self._bar = tqdm(
            total=1.0,
            file=self._stream,
            dynamic_ncols=True,
            disable=not enabled,
            leave=False,
            mininterval=0.2 if enabled and sys.stderr.isatty() else 30,  # a log file wants few lines
            miniters=0,
            bar_format="{percentage:3.0f}%|{bar}| {desc}, {remaining} left",
            desc="starting",
        )

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def update(self, share_done: float, epoch: float, words_a_second: float, perplexity: float) -> None:
        text = f"epoch {epoch:.1f}, {words_a_second:,.0f} tokens/s, perplexity {perplexity:,.1f}"
        self._bar.set_description_str(text, refresh=False)
        self._bar.update(min(share_done, 1.0) - self._bar.n)

    def show_task(self, task: str) -> None:
        self._bar.set_description_str(task)

    def announce(self, entry: Mapping[str, Any]) -> None:
        if not self._enabled:
            return
        if entry["event"] == "reallocation":
            news = f"moved {entry['words_moved']:,} words"
        else:
            news = f"training perplexity {entry['train_perplexity']:,.1f}"
            if entry["valid_perplexity"] is not None:
                news += f", validation {entry['valid_perplexity']:,.1f}"
        self._bar.write(f"epoch {entry['epoch']:.4g}: {news} ({entry['seconds']:.1f} s)", file=self._stream)
