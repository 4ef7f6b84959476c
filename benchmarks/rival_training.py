"""Trains a word-level PyTorch LSTM for a given time, with the same kind of recipe as LightRNN's."""

import math
import time

import numpy as np
import torch
from numpy.typing import NDArray

from harness import THREADS
from torch_lstm import WordLSTM, train_step

LANES, STEPS = 32, 35
# The tied model has 0.76M parameters at 10,000 words, as LightRNN has.
SIZE_AND_DROPOUT = {"tied": (71, 0.1), "adaptive": (200, 0.1)}


def as_lanes(ids: NDArray[np.int32], n_lanes: int) -> torch.Tensor:
    words = torch.tensor(np.concatenate([[0], ids]), dtype=torch.long)
    return words[: len(words) // n_lanes * n_lanes].view(n_lanes, -1).T.contiguous()


@torch.no_grad()
def perplexity(model: WordLSTM, ids: NDArray[np.int32]) -> float:
    model.eval()
    words, total, state = as_lanes(ids, 1), 0.0, None
    for first in range(0, len(ids), 1000):
        loss, state = model.loss(words[first : first + 1001], state)
        total += loss.item()
    model.train()
    return math.exp(total / len(ids))


def train_rival(
    softmax: str, n_words: int, texts: list[NDArray[np.int32]], seconds: float
) -> dict[str, float]:
    """The rate falls to zero with the time left. Validation is off the clock, and picks the model."""
    torch.manual_seed(0)
    torch.set_num_threads(THREADS)
    torch.set_flush_denormal(True)
    train, valid, test = texts
    size, dropout = SIZE_AND_DROPOUT[softmax]
    model = WordLSTM(n_words, size, softmax, dropout)
    # An untied embedding of many words is far quicker to update only in the rows that a batch reads.
    model.embedding.sparse = softmax != "tied"
    dense = [
        each for each in model.parameters() if not (model.embedding.sparse and each is model.embedding.weight)
    ]
    optimiser = torch.optim.AdamW(dense, weight_decay=0.08, fused=True)
    sparse = [torch.optim.SparseAdam([model.embedding.weight])] if model.embedding.sparse else []
    lanes, spent, n_steps, best, best_weights = as_lanes(train, LANES), 0.0, 0, math.inf, {}
    while spent < seconds:
        state = None
        for first in range(0, len(lanes) - 1, STEPS):
            began, n_steps = time.monotonic(), n_steps + 1
            for each in (optimiser, *sparse):
                each.param_groups[0]["lr"] = 0.007 * min(n_steps / 100, 1, (1 - spent / seconds) / 0.7)
            _, state = train_step(model, optimiser, lanes[first : first + STEPS + 1], state, LANES * STEPS)
            for each in sparse:
                each.step()
                each.zero_grad()
            spent += time.monotonic() - began
            if spent >= seconds:
                break
        if (current := perplexity(model, valid)) < best:
            best, best_weights = current, {name: each.clone() for name, each in model.state_dict().items()}
    model.load_state_dict(best_weights)
    return {
        "test": perplexity(model, test),
        "valid": best,
        "parameters": sum(weight.numel() for weight in model.parameters()),
        "epochs": n_steps * LANES * STEPS / len(train),
        "minutes": spent / 60,
    }
