"""A LightRNN network: its sizes, its word table and its weights."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lightkern._native import core
from lightkern._resources import require_memory
from lightkern.lightrnn._fields import check_fields
from lightkern.lightrnn._text.vocabulary import END_ID

EMPTY = -1
# Far above any trained weight, and low enough that no logit comes near an empty cell's mask.
MAX_WEIGHT = 1e6


def is_within(array: NDArray[Any], limit: float) -> bool:
    """Whether an array holds only real numbers within ±limit. `abs` would overflow on the lowest integer."""
    return array.dtype.kind in "fiu" and -limit <= float(array.min()) and float(array.max()) <= limit


@dataclasses.dataclass(frozen=True)
class Shape:
    """The sizes that fix a network's layout. The first `n_dedicated` rows hold one word each."""

    n_words: int
    n_rows: int
    n_columns: int
    n_dedicated: int
    embedding_size: int
    hidden_size: int
    n_layers: int
    tied: bool
    word_bias: bool

    def __post_init__(self) -> None:
        check_fields(self, 2**31 - 1)

    @property
    def n_parameters(self) -> int:
        return sum(rows * columns for _, rows, columns in core.lightrnn.layout(self).values())

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        return {
            name: (rows,) if name.endswith("bias") else (rows, columns)
            for name, (_, rows, columns) in core.lightrnn.layout(self).items()
        }

    def check_weights(self, weights: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        """Return the weights as arrays, if their names, shapes and values suit this network."""
        shapes = self.weight_shapes()
        if set(weights) != set(shapes):
            missing, unknown = shapes.keys() - set(weights), map(str, set(weights) - shapes.keys())
            raise ValueError(
                "the weights must be those of get_weights(); "
                f"missing {sorted(missing)}, unknown {sorted(unknown)}"
            )
        arrays = {}
        for name, shape in shapes.items():
            try:
                array = arrays[name] = np.asarray(weights[name])
            except (ValueError, TypeError, RuntimeError) as error:
                raise ValueError(f"the weights {name!r} are not an array: {error}") from None
            if array.shape != shape:
                raise ValueError(f"the weights {name!r} must have shape {shape}, not {array.shape}")
            if np.ma.is_masked(weights[name]) or not is_within(array, MAX_WEIGHT):
                raise ValueError(f"the weights {name!r} must be finite numbers within ±{MAX_WEIGHT:g}")
        return arrays

    def split(self, flat: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
        """Named views of a flat buffer of weights or gradients."""
        shapes = self.weight_shapes()
        return {
            name: flat[offset : offset + rows * columns].reshape(shapes[name])
            for name, (offset, rows, columns) in core.lightrnn.layout(self).items()
        }


@dataclasses.dataclass(frozen=True, eq=False)
class Network:
    """Takes its arrays over, and never changes."""

    shape: Shape
    table: NDArray[np.int32]
    weights: NDArray[np.float32]

    def __post_init__(self) -> None:
        self.table.flags.writeable = self.weights.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        """For the way to a worker, without the native model."""
        return Network, (self.shape, self.table, self.weights)

    @classmethod
    def from_named(cls, shape: Shape, table: NDArray[np.int32], weights: Mapping[str, ArrayLike]) -> Network:
        """Check and copy arrays that come from a user or a file."""
        arrays = shape.check_weights(weights)
        flat = np.empty(shape.n_parameters, np.float32)
        for name, view in shape.split(flat).items():
            view[...] = arrays[name]
        network = cls(shape, np.array(table, order="C"), flat)
        _ = network.native  # checks the table
        return network

    @functools.cached_property
    def native(self) -> core.lightrnn.Model:
        return core.lightrnn.Model(self.shape, self.weights, self.table)

    def named_weights(self) -> dict[str, NDArray[np.float32]]:
        return self.shape.split(self.weights)

    def position(self, word: int) -> tuple[int, int]:
        return self.native.position(word)

    def word_vectors(self, words: NDArray[np.integer]) -> NDArray[np.float32]:
        """Each word's row vector and column vector, joined. A dedicated word has zeros for the latter."""
        rows, columns = np.array([self.position(int(word)) for word in words], np.int64).reshape(-1, 2).T
        named = self.named_weights()
        has_column = (rows >= self.shape.n_dedicated)[:, None]
        return np.hstack(
            [named["input_rows"][rows], np.where(has_column, named["input_columns"][columns], 0)]
        )

    def mean_loss(self, ids: NDArray[np.int32], n_threads: int) -> float:
        """A token's mean loss in nats, over running text that threads share in pieces."""
        return float(self.native.word_losses(ids, core.lightrnn.Context.pieces, n_threads).mean())

    def loss_and_gradients(self, ids: NDArray[np.int32]) -> tuple[float, dict[str, NDArray[np.float32]]]:
        """The summed loss of the lines in `ids`, each from the start state, and its gradient."""
        shape = self.shape
        line_lengths = np.diff(np.flatnonzero(ids == END_ID), prepend=-1)
        longest = int(line_lengths.max())
        floats_a_symbol = shape.hidden_size * (7 * shape.n_layers + 2) + 2 * shape.embedding_size + 8
        require_memory(
            4 * (3 * shape.n_parameters + 2 * longest * floats_a_symbol),
            f"the gradient through a sentence of {longest - 1:,} words",
            "split it into shorter sentences",
        )
        gradient = np.zeros_like(self.weights)
        loss = self.native.add_gradient(ids, gradient)
        if not np.isfinite(gradient).all():
            raise ValueError("the gradient overflows float32; use smaller weights or shorter sentences")
        return loss, shape.split(gradient)
