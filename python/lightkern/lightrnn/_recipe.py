"""The user's training arguments, and the recipe that they become for one corpus."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from lightkern._checks import check_choice, check_flag, check_integer, check_number, require_memory
from lightkern.lightrnn._network import Shape

Auto = Literal["auto"]
_T = TypeVar("_T")

MAX_WIDTH = 16_384
MAX_LAYERS = 16

_USEFUL_EPOCHS = 14
_LEAST_STEPS = 200  # a tiny text needs more epochs than that
_TOKEN_BUDGET = 20_000_000  # tokens read, over all epochs, when no time limit is given
_SEGMENT_WORDS = 400  # between resets of the state, which teach the model to score a lone sentence


_CHECKS: dict[str, Callable[[str, object], object]] = {
    "hidden_size": lambda name, value: check_integer(name, value, 1, MAX_WIDTH),
    "embedding_size": lambda name, value: check_integer(name, value, 1, MAX_WIDTH),
    "num_layers": lambda name, value: check_integer(name, value, 1, MAX_LAYERS),
    "tied": lambda name, value: check_flag(name, value, or_else="'auto'"),
    "word_bias": lambda name, value: check_flag(name, value, or_else="'auto'"),
    "epochs": lambda name, value: check_integer(name, value, 1, 10**9),
    "batch_size": check_integer,
    "bptt": check_integer,
    "dropout": lambda name, value: check_number(name, value, at_least=0, below=1),
    "learning_rate": lambda name, value: check_number(name, value, above=0),
    "weight_decay": lambda name, value: check_number(name, value, at_least=0),
    "allocation": lambda name, value: check_choice(name, value, ("auto", "context", "random")),
    "reallocations": lambda name, value: check_integer(name, value, 0, 100),
    "dedicated_words": lambda name, value: check_integer(name, value, 0),
    "random_state": lambda name, value: None if value is None else check_integer(name, value, 0),
}


@dataclasses.dataclass(frozen=True)
class Settings:
    """LightRNN's training arguments, checked."""

    hidden_size: int | Auto = "auto"
    embedding_size: int | Auto = "auto"
    num_layers: int = 1
    tied: bool | Auto = "auto"
    word_bias: bool | Auto = "auto"
    epochs: int | Auto = "auto"
    batch_size: int | Auto = "auto"
    bptt: int | Auto = "auto"
    dropout: float | Auto = "auto"
    learning_rate: float | Auto = "auto"
    weight_decay: float | Auto = "auto"
    allocation: str = "auto"
    reallocations: int | Auto = "auto"
    dedicated_words: int | Auto = "auto"
    random_state: int | None = 0

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if not (isinstance(value, str) and value == field.default):
                object.__setattr__(self, field.name, _CHECKS[field.name](field.name, value))


@dataclasses.dataclass(frozen=True)
class Step:
    """What the native trainer does in each step. `n_steps` counts symbols, not words."""

    n_lanes: int
    n_steps: int
    segment_length: int
    input_dropout: float
    hidden_dropout: float
    recurrent_dropout: float
    weight_decay: float
    max_gradient_norm: float
    beta2: float
    word_bias_rate: float
    average_rate: float
    seed: int


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Every choice of one run. A checkpoint stores it, so later defaults cannot change a resumed run."""

    shape: Shape
    step: Step
    steps_per_epoch: int
    epochs: int
    stops_early: bool
    learning_rate: float
    allocation: str
    reallocations: int

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Recipe:
        parts: dict[str, Any] = {"shape": Shape(**fields["shape"]), "step": Step(**fields["step"])}
        return cls(**fields | parts)

    def as_arguments(self) -> dict[str, Any]:
        """What each of LightRNN's arguments came to."""
        return {
            "hidden_size": self.shape.hidden_size,
            "embedding_size": self.shape.embedding_size,
            "tied": self.shape.tied,
            "word_bias": self.shape.word_bias,
            "dedicated_words": self.shape.n_dedicated,
            "epochs": self.epochs,
            "batch_size": self.step.n_lanes,
            "dropout": self.step.hidden_dropout,
            "learning_rate": self.learning_rate,
            "weight_decay": self.step.weight_decay,
            "allocation": self.allocation,
            "reallocations": self.reallocations,
        }


def _given(value: _T | Auto, default: _T) -> _T:
    return default if value == "auto" else value


def _by_size(n_tokens: int, *values: float) -> float:
    """Interpolate between the values for 10⁴, 10⁵, 10⁶ and 10⁷ tokens."""
    return float(np.interp(math.log10(n_tokens), [4, 5, 6, 7], values))


def choose_shape(settings: Settings, n_words: int, n_tokens: int) -> Shape:
    """Size a new network for a corpus."""
    hidden = _given(settings.hidden_size, 16 * round(_by_size(n_tokens, 128, 176, 272, 352) / 16))
    narrow = 16 * round(_by_size(n_tokens, 64, 96, 128, 128) / 16)
    embedding = _given(settings.embedding_size, narrow if settings.hidden_size == "auto" else hidden)
    # Each dedicated word lowers perplexity, but costs a vector and a logit at every word.
    side = math.sqrt(n_words)
    n_dedicated = min(_given(settings.dedicated_words, round(min(20 * side, 4096, n_words / 3))), n_words)
    n_shared = n_words - n_dedicated
    n_columns = max(1, math.ceil(math.sqrt(n_shared)))
    return Shape(
        n_words=n_words,
        n_rows=n_dedicated + math.ceil(n_shared / n_columns),
        n_columns=n_columns,
        n_dedicated=n_dedicated,
        embedding_size=embedding,
        hidden_size=hidden,
        n_layers=settings.num_layers,
        # Without a projection between them, tied vectors and the LSTM's output pull at each other's scale.
        tied=_given(settings.tied, embedding != hidden),
        # A bias for each word must stay a small part of the model, whose size is to grow as √V.
        word_bias=_given(settings.word_bias, n_dedicated > 0 and n_words <= n_dedicated * embedding / 2),
    )


def choose_bptt(settings: Settings, n_tokens: int) -> int:
    """Words in one lane of a batch."""
    return min(_given(settings.bptt, round(_by_size(n_tokens, 12, 16, 24, 24))), n_tokens)


def choose_recipe(
    settings: Settings,
    shape: Shape,
    counts: NDArray[np.int64],
    dedicated: NDArray[np.integer],
    *,
    fine_tuning: bool,
    epochs_in_time: float | None,
) -> Recipe:
    """Fill in each "auto" for a text with these word counts. With no time limit, `epochs_in_time` is None."""
    n_tokens = int(counts.sum())
    n_symbols = 2 * n_tokens - int(counts[dedicated].sum())
    bptt = choose_bptt(settings, n_tokens)
    n_lanes = _given(settings.batch_size, 8 * round(_by_size(n_tokens, 1, 2, 4, 5)))
    n_lanes = min(n_lanes, math.ceil(n_tokens / bptt))
    n_steps = round(bptt * n_symbols / n_tokens)
    steps_per_epoch = math.ceil(n_symbols / (n_lanes * n_steps))

    useful_epochs = max(_USEFUL_EPOCHS, math.ceil(_LEAST_STEPS / steps_per_epoch))
    if epochs_in_time is None:
        useful_epochs = min(useful_epochs, math.ceil(_TOKEN_BUDGET / n_tokens))
    epochs = _given(settings.epochs, useful_epochs)
    # Overfitting takes both room and repetition.
    n_repeats = max(0, min(epochs, math.inf if epochs_in_time is None else epochs_in_time) - 1)
    room, repetition = math.sqrt(shape.n_parameters / n_tokens), min(1, n_repeats / 8)
    dropout = _given(settings.dropout, round(min(0.17 * room, 0.35) * repetition, 3))
    usual_rate = round(min(0.1 / math.sqrt(shape.hidden_size), 0.02), 4)
    learning_rate = _given(settings.learning_rate, usual_rate / 3 if fine_tuning else usual_rate)
    # Left alone, a weight would shrink by a third in an epoch.
    usual_decay = round(min(max(0.4 / (usual_rate * steps_per_epoch), 0.03), 0.2), 3)
    allocation = _given(settings.allocation, "context")
    usual_rounds = min(3 if allocation == "random" else 1, epochs // 2)
    return Recipe(
        shape=shape,
        step=Step(
            n_lanes=n_lanes,
            n_steps=n_steps,
            segment_length=min(_SEGMENT_WORDS, math.ceil(n_tokens / n_lanes)),
            input_dropout=dropout,
            hidden_dropout=dropout,
            recurrent_dropout=dropout,
            weight_decay=_given(settings.weight_decay, 0.0 if fine_tuning else usual_decay),
            max_gradient_norm=1.0,
            beta2=0.999,
            word_bias_rate=0.02,  # at the full rate, Adam drives rare words' biases far too low
            average_rate=min(1.0, max(2 / steps_per_epoch, 0.002)),
            seed=int(np.random.SeedSequence(settings.random_state).generate_state(1)[0]),
        ),
        steps_per_epoch=steps_per_epoch,
        epochs=epochs,
        stops_early=settings.epochs == "auto",
        learning_rate=learning_rate,
        allocation=allocation,
        reallocations=0 if fine_tuning else _given(settings.reallocations, usual_rounds),
    )


def require_room(recipe: Recipe, n_threads: int) -> None:
    """Refuse a run whose weights, optimiser state and activations cannot fit."""
    shape, step = recipe.shape, recipe.step
    activations = step.n_lanes * step.n_steps * shape.hidden_size * (7 * shape.n_layers + 10)
    n_floats = (11 + min(n_threads, step.n_lanes)) * shape.n_parameters + activations
    require_memory(
        4 * n_floats, "training this model", "lower hidden_size, dedicated_words, batch_size or bptt"
    )
