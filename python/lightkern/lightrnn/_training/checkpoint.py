"""The file from which training resumes, tied to the run that wrote it."""

from __future__ import annotations

import dataclasses
import hashlib
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._checks import check_integer, check_number
from lightkern._text import FilePath, check_path
from lightkern._warnings import warn
from lightkern.lightrnn._fields import check_fields
from lightkern.lightrnn._files.checks import blaming, check_history
from lightkern.lightrnn._files.storage import check_ours_to_replace, peek, read_tensors, write_tensors
from lightkern.lightrnn._text.tokenizers import LISTED_MARKS_RULES, UNICODE_RULES
from lightkern.lightrnn._text.training_text import TrainingText
from lightkern.lightrnn._training.options import FitOptions
from lightkern.lightrnn._training.recipe import Recipe, require_room
from lightkern.lightrnn._training.run_state import Record, RunState
from lightkern.lightrnn._training.texts import Texts
from lightkern.lightrnn._weights import MAX_WEIGHT, Network, is_within

_LARGEST_NUMBER = 2**60
_WEIGHTS = ("weights", "average", "best_weights")


def check_checkpoint_path(options: FitOptions) -> None:
    """Refuse to write over a model or a user's file, and warn before writing over a run that could go on."""
    if options.checkpoint is None:
        return
    name = check_path(options.checkpoint)
    check_ours_to_replace(name)
    if peek(name).get("kind") == "model":
        raise ValueError(
            f"{name} is a model, not a checkpoint; to train a model on, use fine_tune (--fine-tune)"
        )
    if not options.resume and holds_unfinished_run(name):
        warn(
            f"{name} holds an unfinished run, which this one will replace; "
            "to go on with it, stop now and pass resume=True (--resume)"
        )


def text_rules_for(options: FitOptions) -> int:
    """The version of the text rules for a new model: the latest, unless it resumes from an older run."""
    if options.checkpoint is None or not options.resume or not (content := peek(options.checkpoint)):
        return UNICODE_RULES
    with blaming(options.checkpoint, "checkpoint"):
        rules = content.get("text_rules", LISTED_MARKS_RULES)
        return check_integer("the version of its text rules", rules, LISTED_MARKS_RULES, UNICODE_RULES)


def holds_unfinished_run(path: str) -> bool:
    """Whether `path` is a checkpoint from which training could go on."""
    try:
        return not peek(path)["state"]["record"]["finished"]
    except (KeyError, TypeError):
        return False


class Checkpoint:
    """Keeps a run's state, and hands it back only to a run with the same arguments, texts and start."""

    def __init__(self, path: FilePath, texts: Texts, start: Network | None, options: FitOptions) -> None:
        self._path = os.fspath(path)
        self._site = texts.site
        self._has_failed = False
        self.holds_another_run = not options.resume and holds_unfinished_run(self._path)
        fingerprints = {
            "training corpus (or its vocabulary)": texts.train.fingerprint,
            "validation corpus": None if texts.valid is None else texts.valid.fingerprint,
            # Not its weights: an interrupted fine_tune has changed those, and must still resume.
            "starting model": None if start is None else hashlib.sha256(start.table.tobytes()).hexdigest(),
        }
        self._run: dict[str, Any] = {
            "settings": dataclasses.asdict(options.arguments),
            "text_rules": texts.tokenizer.rules,
            "inputs": fingerprints,
            "on_cluster": texts.site.is_cluster,
        }

    def load(self) -> RunState | None:
        """What was last saved. None if the run died before its first save."""
        if not os.path.exists(self._path):
            warn(f"there is no checkpoint {self._path}, so training starts afresh")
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
            _check_state(recipe, Record(**content["state"]["record"]), tensors, self._site.text)
        require_room(recipe, 1)
        with blaming(self._path, "checkpoint"):
            # The native trainer checks the other arrays, and the native model the best table.
            state = self._site.restore(
                {name: np.array(array) for name, array in tensors.items()}, content["state"]
            )
            if best := state.best:
                Network.from_named(best.shape, best.table, best.named_weights())
        if state.record.finished:
            warn(f"the run in {self._path} has finished, so nothing is left to train")
        return state

    def save(self, state: RunState) -> None:
        """Replace the checkpoint, atomically. A failure is no reason to give the training up."""
        tensors, fields = state.snapshot()
        try:
            write_tensors(self._path, tensors, {"kind": "checkpoint", **self._run, "state": fields})
        except OSError as error:
            if not self._has_failed:
                warn(
                    f"cannot save the checkpoint {self._path} ({error.strerror or error}); training goes on, "
                    "but could not be resumed from here"
                )
            self._has_failed = True
        else:
            self.holds_another_run = False

    def _differences(self, saved: Mapping[str, Any]) -> list[str]:
        if saved.get("on_cluster", False) != self._site.is_cluster:
            where = "one machine" if self._site.is_cluster else "a Dask cluster (--scheduler)"
            return [f"it was made on {where}, and goes on only there"]
        settings = [
            f"{name} was {saved['settings'].get(name)!r} and is now {value!r}"
            for name, value in self._run["settings"].items()
            if saved["settings"].get(name) != value
        ]
        inputs = [
            f"the {name} differs from the checkpoint's"
            for name, fingerprint in self._run["inputs"].items()
            if saved["inputs"].get(name) != fingerprint
        ]
        # A setting changes the fingerprints too, and one input those after it. So name only the cause.
        return settings or inputs[:1]


def _check_state(
    recipe: Recipe, record: Record, tensors: Mapping[str, NDArray[Any]], text: TrainingText
) -> None:
    shape, step, n_tokens = recipe.shape, recipe.step, text.n_tokens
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
    forms |= dict.fromkeys((*_WEIGHTS, "velocity"), flat)
    if tensors["counters"].min() < 0:
        raise ValueError("it has a negative counter")
    for name, array in tensors.items():
        if name in forms and (array.shape, array.dtype) != forms[name]:
            raise ValueError(f"its array {name!r} has the wrong shape or type")
        if not is_within(array, MAX_WEIGHT if name in _WEIGHTS else _LARGEST_NUMBER):
            raise ValueError(f"its array {name!r} holds a number that is out of range")
