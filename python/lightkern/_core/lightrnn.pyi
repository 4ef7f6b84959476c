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
        self, words: NDArray[np.int32], sums: NDArray[np.float32], sample: NDArray[np.float32], n_threads: int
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

def layout(shape: object, /) -> dict[str, tuple[int, int, int]]: ...
def count_neighbours(words: NDArray[np.int32]) -> NDArray[np.int64]: ...
