"""The file from which training resumes, tied to the run that wrote it."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from lightkern._text import FilePath
from lightkern.lightrnn._storage import read_tensors, write_tensors


class Checkpoint:
    """Keeps the trainer's arrays and state, and hands them back only to the same run.

    `settings` and `inputs` identify the run: arguments by their values, and texts and starting
    weights by their fingerprints.
    """

    def __init__(
        self,
        path: FilePath,
        *,
        resume: bool,
        settings: Mapping[str, Any],
        inputs: Mapping[str, str | None],
    ) -> None:
        self._path = os.fspath(path)
        self._resume = resume
        self._run = json.loads(json.dumps({"settings": settings, "inputs": inputs}))

    def load(self) -> tuple[dict[str, NDArray[Any]], dict[str, Any]] | None:
        """What was last saved. None unless resuming, or if the run died before its first save."""
        if not self._resume:
            return None
        if not os.path.exists(self._path):
            warnings.warn(f"there is no checkpoint {self._path}, so training starts afresh", stacklevel=2)
            return None
        tensors, content = read_tensors(self._path)
        if content.get("kind") != "checkpoint":
            raise ValueError(f"{self._path} is a model, not a checkpoint; to train a model on, use fine_tune")
        if differences := self._differences(content):
            raise ValueError(
                f"cannot resume from {self._path}: {'; '.join(differences)}. "
                "Repeat the first run's arguments, or start afresh without resume"
            )
        return tensors, content["state"]

    def save(self, tensors: Mapping[str, NDArray[Any]], state: Mapping[str, Any]) -> None:
        """Replace the checkpoint, atomically."""
        write_tensors(self._path, tensors, {"kind": "checkpoint", **self._run, "state": state})

    def _differences(self, saved: Mapping[str, Any]) -> list[str]:
        # Text settings change the fingerprints too, so a changed setting is the cause to name.
        return [
            f"{name} was {saved['settings'].get(name)!r} and is now {value!r}"
            for name, value in self._run["settings"].items()
            if saved["settings"].get(name) != value
        ] or [
            f"the {name} differs from the checkpoint's"
            for name, fingerprint in self._run["inputs"].items()
            if saved["inputs"].get(name) != fingerprint
        ]
