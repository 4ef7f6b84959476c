"""A trained model's file, which the runtime reads and writes. See docs/reference/file-format.md."""

from __future__ import annotations

import dataclasses
import json

from lightkern._checks import check_choice, check_flag
from lightkern._native import core
from lightkern._resources import require_memory
from lightkern._text import FilePath, check_path
from lightkern._writing import replacing
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._files.checks import blaming
from lightkern.lightrnn._files.storage import TOO_LARGE, read_whole
from lightkern.lightrnn._trained_model import PRECISIONS, Trained


def write_model(
    path: FilePath, trained: Trained, arguments: Arguments, *, quantize: str | None, compact: bool
) -> None:
    """Save a model, with the constructor's `arguments` that trained it."""
    if quantize is not None:
        check_choice("quantize (or None)", quantize, ("int8",))
    stored_arguments = json.dumps(dataclasses.asdict(arguments))
    data = trained.native.to_bytes(stored_arguments, quantize == "int8", check_flag("compact", compact))
    with replacing(path) as file:
        file.write(data)


def read_model(path: FilePath, precision: str) -> tuple[Trained, Arguments]:
    """The model and the arguments that `write_model` was given."""
    name = check_path(path)
    is_int8 = check_choice("precision", precision, PRECISIONS) == "int8"

    def require_room(n_bytes: int) -> None:
        require_memory(n_bytes, f"the model in {name}", TOO_LARGE)

    native = core.runtime.read_model(read_whole(name), name, is_int8, require_room)
    with blaming(name, "model"):
        return Trained(native), Arguments(**json.loads(native.arguments))
