"""The word-level PyTorch LSTM that LightRNN competes with."""

import torch
from torch import nn
from torch.nn import functional

State = tuple[torch.Tensor, torch.Tensor]
PIECE_ROWS = 112


class WordLSTM(nn.Module):
    """One layer, with a "full", "tied" or "adaptive" softmax. Word indexes go by falling count."""

    def __init__(
        self, n_words: int, size: int, softmax: str, dropout: float = 0.0, *, sparse: bool = False
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(n_words, size, sparse=sparse)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        self.lstm = nn.LSTM(size, size)
        self.dropout = nn.Dropout(dropout)
        self.is_adaptive = softmax == "adaptive"
        if self.is_adaptive:
            cutoffs = [cutoff for cutoff in (2_000, 10_000, 50_000) if cutoff < n_words]
            self.output = nn.AdaptiveLogSoftmaxWithLoss(size, n_words, cutoffs)
        else:
            self.output = nn.Linear(size, n_words)
            if softmax == "tied":
                self.output.weight = self.embedding.weight

    def loss(self, words: torch.Tensor, state: State | None = None) -> tuple[torch.Tensor, State]:
        """The summed loss of predicting each of words[1:] from those before it."""
        hidden, state = self.lstm(self.dropout(self.embedding(words[:-1])), state)
        hidden, targets = self.dropout(hidden).flatten(0, 1), words[1:].flatten()
        if self.is_adaptive:
            return -self.output(hidden, targets).output.sum(), state
        # Narrow layers are bound by memory, and run faster on pieces whose logits stay in the cache.
        piece = PIECE_ROWS if self.lstm.hidden_size < PIECE_ROWS else len(targets)
        pieces = zip(hidden.split(piece), targets.split(piece), strict=True)
        return sum(functional.cross_entropy(self.output(h), t, reduction="sum") for h, t in pieces), state


def train_step(
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    batch: torch.Tensor,
    state: State | None,
    n_words: int,
    max_norm: float = 1.0,
) -> tuple[float, State]:
    """One clipped update on the mean loss of `n_words` words. Returns the summed loss and the next state."""
    optimiser.zero_grad()
    loss, state = model.loss(batch, state)
    (loss / n_words).backward()
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    nn.utils.clip_grad_norm_(weights, max_norm, foreach=True)
    optimiser.step()
    return loss.item(), (state[0].detach(), state[1].detach())
