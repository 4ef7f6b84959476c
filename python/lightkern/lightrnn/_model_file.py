"""A trained model as tensors and metadata, and back. See docs/file-format.md."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lightkern._checks import check_choice, require_memory
from lightkern.lightrnn._file_checks import blaming, check_history
from lightkern.lightrnn._network import EMPTY, MAX_WEIGHT, Network, Shape
from lightkern.lightrnn._storage import TOO_LARGE, read_tensors, write_tensors
from lightkern.lightrnn._tokenizers import Tokenizer
from lightkern.lightrnn._trained import Trained
from lightkern.lightrnn._vocabulary import Vocabulary

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from lightkern._text import FilePath

_SCALE = ".scale"
_INT8_LIMIT = 127


def write_model(path: FilePath, trained: Trained, arguments: Mapping[str, Any], quantize: str | None) -> None:
    """Save a model, with the constructor's `arguments` that trained it."""
    if quantize is not None:
        check_choice("quantize (or None)", quantize, ("int8",))
    table, n_dedicated = trained.network.table, trained.network.shape.n_dedicated
    tensors: dict[str, NDArray[Any]] = {
        "vocabulary": np.frombuffer(trained.vocabulary.to_bytes(), np.uint8),
        "dedicated": table[:n_dedicated, 0],
        "table": table[n_dedicated:],
    }
    for name, weights in trained.network.named_weights().items():
        if quantize and weights.ndim == 2:
            tensors[name], tensors[name + _SCALE] = _to_int8(weights)
        else:
            tensors[name] = weights
    content = {
        "kind": "model",
        "shape": dataclasses.asdict(trained.network.shape),
        "tokenizer": dataclasses.asdict(trained.tokenizer),
        "arguments": arguments,
        "history": trained.history,
    }
    write_tensors(path, tensors, content)


def read_model(path: FilePath) -> tuple[Trained, dict[str, Any]]:
    """The model and the arguments that `write_model` was given."""
    tensors, content = read_tensors(path)
    if content.get("kind") == "checkpoint":
        raise ValueError(f"{os.fspath(path)} is a training checkpoint, not a model: resume training from it")
    with blaming(path, "model"):
        if content["kind"] != "model":
            raise ValueError(f"its kind is {content['kind']!r}")
        shape, tokenizer = Shape(**content["shape"]), Tokenizer(**content["tokenizer"])
        history, arguments = check_history(content["history"]), dict(content["arguments"])
        vocabulary = Vocabulary.from_bytes(tensors.pop("vocabulary").tobytes())
        dedicated, shared = tensors.pop("dedicated"), tensors.pop("table")
        _check_table(dedicated, shared, shape, len(vocabulary))
        weights = {name: _to_float(name, tensors) for name in tensors if not name.endswith(_SCALE)}
        shape.check_weights(weights)
    # The file leaves out the empty cells of dedicated rows, and each symbol's product with the first layer.
    n_derived = 3 * shape.n_rows * shape.n_columns + 4 * shape.hidden_size * (shape.n_rows + shape.n_columns)
    require_memory(4 * (3 * shape.n_parameters + n_derived), f"the model in {os.fspath(path)}", TOO_LARGE)
    with blaming(path, "model"):
        own_rows = np.pad(dedicated[:, None], [(0, 0), (0, shape.n_columns - 1)], constant_values=EMPTY)
        network = Network.from_named(shape, np.vstack([own_rows, shared]), weights)
    return Trained(network, vocabulary, tokenizer, history), arguments


def _check_table(dedicated: NDArray[Any], shared: NDArray[Any], shape: Shape, n_words: int) -> None:
    expected = (shape.n_dedicated,), (shape.n_rows - shape.n_dedicated, shape.n_columns)
    if (dedicated.shape, shared.shape) != expected or n_words != shape.n_words:
        raise ValueError("its table or its vocabulary has another size than its header gives")
    if not dedicated.dtype == shared.dtype == np.int32:
        raise ValueError("its table must hold 32-bit integers")
    if shape.n_columns > 4 * math.sqrt(n_words):
        raise ValueError(f"its table claims {shape.n_columns:,} columns for {n_words:,} words")


def _to_int8(weights: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Symmetric rounding, with a scale for each row."""
    scale = np.maximum(np.abs(weights).max(axis=1) / _INT8_LIMIT, np.finfo(np.float32).tiny)
    # With 8 bits in a scale, a restored weight has 15, so the core's NarrowMatrix can hold it.
    fraction, exponent = np.frexp(scale)
    scale = np.ldexp(np.ceil(256 * fraction), exponent - 8)
    # Rounding must not carry a weight past the largest that loads.
    most = MAX_WEIGHT // np.maximum(scale[:, None], 1)
    return np.rint(weights / scale[:, None]).clip(-most, most).astype(np.int8), scale


def _to_float(name: str, tensors: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    stored = tensors[name]
    if stored.dtype != np.int8:
        return stored
    scale = tensors[name + _SCALE]
    if stored.ndim != 2 or scale.shape != stored.shape[:1]:
        raise ValueError(f"{name} needs one scale for each row")
    with np.errstate(all="ignore"):  # A weight that is not finite is refused with the others.
        return np.asarray(stored * scale[:, None])
