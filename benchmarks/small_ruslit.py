"""The run that the studies of many workers share: a small model on ruslit, for three epochs."""

from typing import Any

import lightkern as lk
from harness import data_path

ARGUMENTS: dict[str, Any] = {"hidden_size": 64, "embedding_size": 32, "dedicated_words": 256, "epochs": 3}


def texts() -> tuple[str, str]:
    """The paths of the training and the validation text."""
    return str(data_path("ruslit/train.txt.gz")), str(data_path("ruslit/valid.txt.gz"))


def new_model(**changes: Any) -> lk.LightRNN:
    return lk.LightRNN(**ARGUMENTS | {"n_threads": 1} | changes)


def epochs_of(model: lk.LightRNN) -> list[dict[str, Any]]:
    return [entry for entry in model.history_ if entry["event"] == "epoch"]
