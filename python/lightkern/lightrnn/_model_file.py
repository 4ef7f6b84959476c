"""A trained model as tensors and metadata, and back. See docs/file-format.md."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lightkern._checks import check_choice
from lightkern.lightrnn._network import Network, Shape
from lightkern.lightrnn._storage import read_tensors, write_tensors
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
        if quantize and weights.ndim == 2 and weights.size:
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
    try:
        vocabulary = Vocabulary.from_bytes(tensors.pop("vocabulary").tobytes())
        table = _whole_table(tensors.pop("dedicated"), tensors.pop("table"), len(vocabulary))
        weights = {name: _to_float(name, tensors) for name in tensors if not name.endswith(_SCALE)}
        network = Network.from_named(Shape(**content["shape"]), table, weights)
        history = [dict(record) for record in content["history"]]
        trained = Trained(network, vocabulary, Tokenizer(**content["tokenizer"]), history)
        return trained, dict(content["arguments"])
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{os.fspath(path)} is not a valid lightkern model: {cause}") from None


def _whole_table(dedicated: NDArray[Any], shared: NDArray[Any], n_words: int) -> NDArray[Any]:
    """Give each dedicated word back its row, whose empty cells the file leaves out."""
    if dedicated.ndim != 1 or shared.ndim != 2 or len(dedicated) + np.count_nonzero(shared >= 0) != n_words:
        raise ValueError("its table does not fit its vocabulary")
    if not 1 <= shared.shape[1] <= 4 * math.sqrt(n_words):
        raise ValueError(f"its table claims {shared.shape[1]:,} columns for {n_words:,} words")
    return np.vstack(
        [np.pad(dedicated[:, None], [(0, 0), (0, shared.shape[1] - 1)], constant_values=-1), shared]
    )


def _to_int8(weights: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Symmetric rounding, with a scale for each row."""
    scale = np.maximum(np.abs(weights).max(axis=1) / _INT8_LIMIT, np.finfo(np.float32).tiny)
    return np.rint(weights / scale[:, None]).astype(np.int8), scale


def _to_float(name: str, tensors: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    stored = tensors[name]
    if stored.dtype != np.int8:
        return stored
    scale = tensors[name + _SCALE]
    if stored.ndim != 2 or scale.shape != stored.shape[:1]:
        raise ValueError(f"{name} needs one scale for each row")
    return np.asarray(stored * scale[:, None])
