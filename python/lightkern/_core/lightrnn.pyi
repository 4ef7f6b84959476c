from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

class Context:
    running: ClassVar[Context]
    lines: ClassVar[Context]
    pieces: ClassVar[Context]

class Model:
    def __init__(self, shape: object, weights: NDArray[np.float32], table: NDArray[np.int32]) -> None: ...
    def position(self, word: int, /) -> tuple[int, int]: ...
    def word_losses(
        self, words: NDArray[np.int32], context: Context, n_threads: int
    ) -> NDArray[np.float64]: ...
    def add_gradient(self, words: NDArray[np.int32], gradient: NDArray[np.float32]) -> float: ...
    def sum_features(
        self,
        words: NDArray[np.int32],
        wanted: NDArray[np.int32],
        sums: NDArray[np.float32],
        sample: NDArray[np.float32],
        n_threads: int,
    ) -> int: ...

class Trainer:
    def __init__(
        self,
        shape: object,
        words: NDArray[np.int32],
        step: object,
        state: Mapping[str, NDArray[Any]],
        n_threads: int,
    ) -> None: ...
    def run(self, learning_rates: NDArray[np.float32]) -> tuple[float, int]: ...

class TextSize:
    def __init__(self, n_tokens: int, n_symbols: int) -> None: ...

class Recipe:
    epochs: int
    steps_per_epoch: int
    bptt: int
    n_lanes: int
    n_steps: int
    segment_length: int
    dropout: float
    widest_rotated: int
    learning_rate: float
    weight_decay: float
    max_gradient_norm: float
    beta2: float
    word_bias_rate: float
    average_rate: float
    def __init__(
        self,
        shape: object,
        arguments: object,
        text: TextSize,
        is_fine_tuning: bool,
        is_validated: bool,
        epochs_in_time: float | None,
    ) -> None: ...

def measure_text(words: NDArray[np.int32], model: Model) -> TextSize: ...
def scheduled_rates(
    highest: float, first_step: int, count: int, n_steps: int, share_of_time: float
) -> NDArray[np.float32]: ...
def eigenbases_size(shape: object, widest_rotated: int) -> int: ...
def round_to_16_bits(shape: object, weights: NDArray[np.float32]) -> None: ...
def int8_kernels() -> str: ...
def layout(shape: object, /) -> dict[str, tuple[int, int, int]]: ...
def count_neighbours(words: NDArray[np.int32]) -> NDArray[np.int64]: ...
