"""The recipe that the user's arguments become for one corpus, with each "auto" filled in.

The rules for batches, epochs and rates are in cpp/lightrnn/training/recipe.cpp, as C fine-tunes by them too.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Any, TypeVar

import numpy as np

from lightkern._native import core
from lightkern._resources import require_memory
from lightkern.lightrnn._arguments import Arguments, Auto
from lightkern.lightrnn._text.training_text import TrainingText
from lightkern.lightrnn._weights import Shape

_T = TypeVar("_T")

# The latest, their average, two moments, two packed for products, and five in networks that are being
# validated or kept. Each thread adds a gradient.
_COPIES_OF_WEIGHTS = 11
_COPIES_OF_TABLE = 3  # the trainer's, the best network's, and that of the one being validated

_MOST_EXACT_COLUMNS = 500  # a quarter of a million words; past them, the softmaxes are most of a step
_LEAST_SAMPLED = 256
_OPTIMISER_SHARE = 0.25  # of the cost of a batch's gradient, beyond which a larger batch pays
_SWEEP_COST = 64  # the multiply-adds that would take as long as updating one weight
_LEAST_STEPS = 4000  # that a larger batch must leave in a run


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
    widest_rotated: int = 0  # the first checkpoints lack it, and go on with plain AdamW
    n_sampled: int = 0  # rows or columns in a sampled softmax; 0 is the exact one, as in older checkpoints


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
    bptt: int | None = None  # only for the record, and the first checkpoints lack it
    reallocates_exhaustively: bool = True  # as the runs in older checkpoints do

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
            "bptt": self.bptt,
        }


def _given(value: _T | Auto, default: _T) -> _T:
    return default if value == "auto" else value


def _by_size(n_tokens: int, *values: float) -> float:
    """Interpolate between the values for 10⁴, 10⁵, 10⁶ and 10⁷ tokens."""
    return float(np.interp(math.log10(n_tokens), [4, 5, 6, 7], values))


def round_width(width: float) -> int:
    """The nearest multiple of 16, which fills the processor's vectors."""
    return 16 * round(width / 16)


def choose_shape(arguments: Arguments, n_words: int, n_tokens: int) -> Shape:
    """Size a new network for a corpus."""
    hidden = _given(arguments.hidden_size, round_width(_by_size(n_tokens, 128, 176, 272, 352)))
    narrow = round_width(_by_size(n_tokens, 64, 96, 128, 128))
    embedding = _given(arguments.embedding_size, narrow if arguments.hidden_size == "auto" else hidden)
    # Each dedicated word lowers perplexity, but costs a vector and a logit at every word.
    usual_dedicated = round(min(20 * math.sqrt(n_words), 4096, n_words / 3))
    n_dedicated = min(_given(arguments.dedicated_words, usual_dedicated), n_words)
    n_shared = n_words - n_dedicated
    n_columns = max(1, math.ceil(math.sqrt(n_shared)))
    return Shape(
        n_words=n_words,
        n_rows=n_dedicated + math.ceil(n_shared / n_columns),
        n_columns=n_columns,
        n_dedicated=n_dedicated,
        embedding_size=embedding,
        hidden_size=hidden,
        n_layers=arguments.num_layers,
        # Without a projection between them, tied vectors and the LSTM's output pull at each other's scale.
        tied=_given(arguments.tied, embedding != hidden),
        # A bias for each word must stay a small part of the model, whose size is to grow as √V.
        word_bias=_given(arguments.word_bias, n_dedicated > 0 and n_words <= n_dedicated * embedding / 2),
    )


def measure_text(text: TrainingText, shape: Shape) -> core.lightrnn.TextSize:
    """The text's size under a new table, which dedicates the commonest words."""
    n_shared = len(text.counts) - shape.n_dedicated
    rarest = np.partition(text.counts, max(n_shared - 1, 0))[:n_shared]
    return core.lightrnn.TextSize(text.n_tokens, n_symbols=text.n_tokens + int(rarest.sum()))


def _sample_size(shape: Shape) -> int:
    """A sample that costs a third as much as the recurrent products, or 0 if that would save little."""
    recurrent_weights = 4 * shape.hidden_size**2 * shape.n_layers
    n_sampled = max(_LEAST_SAMPLED, recurrent_weights // (3 * shape.embedding_size))
    return n_sampled if 2 * n_sampled <= shape.n_rows else 0


def _efficient_lanes(shape: Shape, usual: core.lightrnn.Recipe, n_sampled: int, epochs: float) -> int:
    """The optimiser updates every row and column, however few were sampled. More lanes share that cost."""
    matrices = {name: sizes for name, sizes in shape.weight_shapes().items() if len(sizes) == 2}
    rotation = sum(2 * rows * width**2 for rows, width in matrices.values() if width <= usual.widest_rotated)
    optimiser_cost = _SWEEP_COST * shape.n_parameters + rotation
    lstm_weights = sum(math.prod(sizes) for name, sizes in matrices.items() if name.startswith("lstm"))
    gradient_cost = 3 * usual.n_lanes * usual.n_steps * (lstm_weights + n_sampled * shape.embedding_size)
    useful_growth = optimiser_cost / (_OPTIMISER_SHARE * gradient_cost)
    allowed_growth = epochs * usual.steps_per_epoch / _LEAST_STEPS
    return usual.n_lanes * max(1, round(min(useful_growth, allowed_growth)))


def choose_recipe(
    arguments: Arguments,
    shape: Shape,
    size: core.lightrnn.TextSize,
    *,
    fine_tuning: bool = False,
    validated: bool = False,
    epochs_in_time: float | None = None,
    hurried: bool = False,
) -> Recipe:
    """Fill in each "auto" for a text of this size. With no time limit, `epochs_in_time` is None.

    A `hurried` run, like any on a huge table, learns a little less from each token so as to read many more.
    """
    chosen = core.lightrnn.Recipe(shape, arguments, size, fine_tuning, validated, epochs_in_time)
    has_huge_table = shape.n_columns > _MOST_EXACT_COLUMNS and not fine_tuning
    n_sampled = _sample_size(shape) if hurried or has_huge_table else 0
    if n_sampled and arguments.batch_size == "auto":
        epochs = chosen.epochs if epochs_in_time is None else min(chosen.epochs, epochs_in_time)
        arguments = dataclasses.replace(
            arguments, batch_size=_efficient_lanes(shape, chosen, n_sampled, epochs)
        )
        chosen = core.lightrnn.Recipe(shape, arguments, size, fine_tuning, validated, epochs_in_time)
    allocation = _given(arguments.allocation, "context")
    usual_rounds = min(3 if allocation == "random" else 1, chosen.epochs // 2)
    return Recipe(
        shape=shape,
        step=Step(
            n_lanes=chosen.n_lanes,
            n_steps=chosen.n_steps,
            segment_length=chosen.segment_length,
            input_dropout=chosen.dropout,
            hidden_dropout=chosen.dropout,
            recurrent_dropout=chosen.dropout,
            weight_decay=chosen.weight_decay,
            max_gradient_norm=chosen.max_gradient_norm,
            beta2=chosen.beta2,
            word_bias_rate=chosen.word_bias_rate,
            average_rate=chosen.average_rate,
            seed=int(np.random.SeedSequence(arguments.random_state).generate_state(1)[0]),
            widest_rotated=chosen.widest_rotated,
            n_sampled=n_sampled,
        ),
        steps_per_epoch=chosen.steps_per_epoch,
        epochs=chosen.epochs,
        stops_early=arguments.epochs == "auto",
        learning_rate=chosen.learning_rate,
        allocation=allocation,
        reallocations=0 if fine_tuning else _given(arguments.reallocations, usual_rounds),
        bptt=chosen.bptt,
        reallocates_exhaustively=False,
    )


def training_bytes(recipe: Recipe, n_threads: int) -> int:
    """About what weights, optimiser state, activations and word tables take at the height of a run."""
    shape, step = recipe.shape, recipe.step
    activations = step.n_lanes * step.n_steps * shape.hidden_size * (7 * shape.n_layers + 10)
    # An eigenbasis is packed for products too, and needs scratch space to turn.
    eigenbases = 5 * core.lightrnn.eigenbases_size(shape, step.widest_rotated)
    weights = (_COPIES_OF_WEIGHTS + min(n_threads, step.n_lanes)) * shape.n_parameters
    # A native table leaves out the dedicated rows' empty cells, and lists each word's cell too.
    tables = _COPIES_OF_TABLE * (shape.n_rows * shape.n_columns + 2 * shape.n_words)
    return 4 * (weights + activations + eigenbases + tables)


def require_room(recipe: Recipe, n_threads: int, n_replicas: int = 1) -> None:
    """Refuse a run that cannot fit in memory. The replicas share the threads."""
    require_memory(
        n_replicas * training_bytes(recipe, math.ceil(n_threads / n_replicas)),
        "training this model",
        "lower hidden_size, dedicated_words, batch_size or bptt",
    )
