"""A decoder's language model as files, in the folder that pyctcdecode sets aside for it."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightkern._text import FilePath
from lightkern._writing import replacing
from lightkern.integrations.kenlm import Mixture
from lightkern.lightrnn._model import LightRNN, trained_of

ALPHABET = "alphabet.json"
MODEL_FOLDER = "language_model"
SETTINGS = "lightkern.json"
_NETWORK = "model.lk"
_NGRAM = "ngram.kenlm"  # ARPA or binary, which KenLM tells apart by content
_FORMAT = 1


def network_of(model: object) -> LightRNN:
    network = model.model if isinstance(model, Mixture) else model
    if not isinstance(network, LightRNN):
        raise TypeError(
            f"model must be a LightRNN, such as LightRNN.load(path), or a Mixture, not {model!r:.80}"
        )
    return network


def write_scorer(folder: FilePath, model: LightRNN | Mixture, kind: str, options: Mapping[str, Any]) -> None:
    """`kind` names what takes the model and `options`. Each file is atomic, and the settings come last."""
    network = network_of(model)
    precision = trained_of(network).precision
    settings: dict[str, Any] = {"format": _FORMAT, "kind": kind, "options": options, "precision": precision}
    network.save(Path(folder, _NETWORK), quantize="int8" if precision == "int8" else None)
    if isinstance(model, Mixture):
        settings["mixture"] = {"weight": model.weight, "ngram_unknown": model.ngram_unknown}
        with open(os.fsdecode(model.ngram.path), "rb") as source, replacing(Path(folder, _NGRAM)) as copy:
            shutil.copyfileobj(source, copy)
    with replacing(Path(folder, SETTINGS)) as file:
        file.write(json.dumps(settings).encode())


def read_scorer(folder: FilePath, n_threads: int | None) -> tuple[LightRNN | Mixture, str, dict[str, Any]]:
    """What `write_scorer` was given."""
    path = Path(folder, SETTINGS)
    try:
        settings = json.loads(path.read_bytes())
        is_newer = settings["format"] > _FORMAT
        if not is_newer:
            kind, options, precision = settings["kind"], dict(settings["options"]), settings["precision"]
            mixture = dict(settings.get("mixture", {}))
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged ({error!r:.80}); save the decoder again") from None
    if is_newer:
        raise ValueError(f"{path} has format {settings['format']}, which is too new; upgrade lightkern")
    network = LightRNN.load(Path(folder, _NETWORK), n_threads=n_threads, precision=precision)
    return Mixture(network, Path(folder, _NGRAM), **mixture) if mixture else network, kind, options
