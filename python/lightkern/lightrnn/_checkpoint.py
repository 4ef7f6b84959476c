"""The file from which training resumes, tied to the run that wrote it."""

from __future__ import annotations

import contextlib
import json
import os
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._checks import check_integer, check_number
from lightkern._text import FilePath
from lightkern.lightrnn._corpus import TokenStream
from lightkern.lightrnn._file_checks import blaming, check_fields, check_history
from lightkern.lightrnn._network import MAX_WEIGHT, Network, is_within
from lightkern.lightrnn._recipe import Recipe, require_room
from lightkern.lightrnn._run_state import Record, RunState
from lightkern.lightrnn._storage import check_writable, peek, read_tensors, write_tensors

_LARGEST_NUMBER = 2**60
_WEIGHTS = ("weights", "average", "best_weights")


def check_checkpoint_path(path: FilePath, resume: bool) -> None:
    """Refuse to write over a model, and say so before writing over a run that could still go on."""
    check_writable(path)
    name, content = os.fspath(path), peek(path)
    if content.get("kind") == "model":
        raise ValueError(
            f"{name} is a model, not a checkpoint; to train a model on, use fine_tune (--fine-tune)"
        )
    with contextlib.suppress(KeyError, TypeError):
        if not resume and not content["state"]["record"]["finished"]:
            warnings.warn(
                f"{name} holds an unfinished run, which this one will replace; "
                "to go on with it, stop now and pass resume=True (--resume)",
                stacklevel=4,
            )


class Checkpoint:
    """Keeps the trainer's arrays and state, and hands them back only to the same run.

    `settings` and `inputs` identify the run: arguments by their values, and texts and starting
    weights by their fingerprints.
    """

    def __init__(
        self,
        path: FilePath,
        text: TokenStream,
        *,
        resume: bool,
        settings: Mapping[str, Any],
        inputs: Mapping[str, str | None],
    ) -> None:
        self._path = os.fspath(path)
        self._text = text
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
        with blaming(self._path, "checkpoint"):
            differences = self._differences(content)
        if differences:
            raise ValueError(
                f"cannot resume from {self._path}: {'; '.join(differences)}. "
                "Repeat the first run's arguments, or start afresh without resume"
            )
        with blaming(self._path, "checkpoint"):
            recipe = Recipe.from_dict(content["state"]["recipe"])
            _check_state(recipe, Record(**content["state"]["record"]), tensors, self._text)
        require_room(recipe, 1)
        with blaming(self._path, "checkpoint"):
            # The native trainer checks the other arrays, and the native model the best table.
            trial = RunState.restore(tensors, content["state"], self._text, 1)
            if best := trial.best:
                Network.from_named(best.shape, best.table, best.named_weights())
        if trial.record.finished:
            warnings.warn(f"the run in {self._path} has finished, so nothing is left to train", stacklevel=2)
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


def _check_state(
    recipe: Recipe, record: Record, tensors: Mapping[str, NDArray[Any]], text: TokenStream
) -> None:
    shape, step, n_tokens = recipe.shape, recipe.step, len(text.ids)
    for part in (recipe, step, record):
        check_fields(part, _LARGEST_NUMBER)
    for name in ("epochs", "steps_per_epoch"):
        check_integer(name, getattr(recipe, name))
    check_integer("segment_length", step.segment_length, 1, n_tokens)
    check_integer("the batch's size", step.n_lanes * step.n_steps, 1, 4 * n_tokens)
    for name in ("input_dropout", "hidden_dropout", "recurrent_dropout", "beta2", "average_rate"):
        check_number(name, getattr(step, name), at_most=1)
    if shape.n_words != len(text.counts):
        raise ValueError("its vocabulary has another size than the text's")
    if check_history(record.history)[0]["event"] != "start":
        raise ValueError("its history has no start")
    table, flat = ((shape.n_rows, shape.n_columns), np.int32), ((shape.n_parameters,), np.float32)
    forms: dict[str, object] = {"table": table, "best_table": table, "counters": ((2,), np.int64)}
    forms |= dict.fromkeys(_WEIGHTS, flat)
    for name, array in tensors.items():
        if name in forms and (array.shape, array.dtype) != forms[name]:
            raise ValueError(f"its array {name!r} has the wrong shape or type")
        if not is_within(array, MAX_WEIGHT if name in _WEIGHTS else _LARGEST_NUMBER):
            raise ValueError(f"its array {name!r} holds a number that is out of range")
