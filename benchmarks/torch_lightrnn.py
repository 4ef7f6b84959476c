"""LightRNN on PyTorch's fused LSTM: the reference for the tests, and the peer for speed."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

State = tuple[torch.Tensor, torch.Tensor]


class TorchLightRNN(nn.Module):
    """Built from `get_weights()` and `table_`. Rows are symbols 0 to R − 1, and columns follow."""

    def __init__(
        self, weights: Mapping[str, NDArray[np.float32]], table: NDArray[np.int32], n_dedicated: int
    ) -> None:
        super().__init__()
        self.n_rows, self.n_dedicated = len(table), n_dedicated
        self.named = {name: nn.Parameter(torch.tensor(array)) for name, array in weights.items()}
        n_layers = sum(name.endswith("_recurrent") for name in weights)
        self.lstm = nn.LSTM(weights["input_rows"].shape[1], weights["lstm0_recurrent"].shape[1], n_layers)
        for layer in range(n_layers):
            for ours, theirs in (("input", "weight_ih"), ("recurrent", "weight_hh"), ("bias", "bias_ih")):
                setattr(self.lstm, f"{theirs}_l{layer}", self.named[f"lstm{layer}_{ours}"])
            getattr(self.lstm, f"bias_hh_l{layer}").requires_grad_(False).zero_()
        self.table = torch.tensor(table, dtype=torch.long)
        self.cell_mask = torch.where(self.table < 0, -torch.inf, 0.0)
        self.row_mask = self.cell_mask.max(dim=1).values
        rows, columns = np.nonzero(table >= 0)
        order = np.argsort(table[rows, columns])
        self.rows, self.columns = rows[order], columns[order]

    def spell(self, words: Sequence[int]) -> list[int]:
        """The symbols of some words."""
        symbols = []
        for word in words:
            symbols.append(int(self.rows[word]))
            if self.rows[word] >= self.n_dedicated:
                symbols.append(self.n_rows + int(self.columns[word]))
        return symbols

    def features(self, symbols: torch.Tensor, state: State | None = None) -> tuple[torch.Tensor, State]:
        """What the output vectors are multiplied with, after each of steps × lanes symbols."""
        vectors = torch.cat([self.named["input_rows"], self.named["input_columns"]])
        hidden, state = self.lstm(functional.embedding(symbols, vectors), state)
        return (hidden @ self.named["projection"].T if "projection" in self.named else hidden), state

    def _logits(self, features: torch.Tensor, half: str) -> torch.Tensor:
        vectors = self.named.get(f"output_{half}s", self.named[f"input_{half}s"])
        return functional.linear(features, vectors, self.named[f"{half}_bias"])

    def row_logits(self, features: torch.Tensor) -> torch.Tensor:
        return self._logits(features, "row") + self.row_mask

    def column_logits(self, features: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        logits = self._logits(features, "column") + self.cell_mask[rows]
        return logits + self.named["word_bias"][self.table[rows]] if "word_bias" in self.named else logits

    def loss(self, symbols: torch.Tensor, state: State | None = None) -> tuple[torch.Tensor, State]:
        """The summed loss of predicting each of symbols[1:] from those before it."""
        inputs, targets = symbols[:-1], symbols[1:]
        features, state = self.features(inputs, state)
        is_column = targets >= self.n_rows
        of_rows = functional.cross_entropy(
            self.row_logits(features[~is_column]), targets[~is_column], reduction="sum"
        )
        column_logits = self.column_logits(features[is_column], inputs[is_column])
        return of_rows + functional.cross_entropy(
            column_logits, targets[is_column] - self.n_rows, reduction="sum"
        ), state

    def sentence_symbols(self, words: Sequence[int]) -> torch.Tensor:
        """One lane: the start symbol, and then the words."""
        return torch.tensor([self.spell([0])[-1], *self.spell(words)])[:, None]
