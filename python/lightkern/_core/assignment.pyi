import numpy as np
from numpy.typing import NDArray

_Indexes = NDArray[np.int64]
_Singles = NDArray[np.float32]

def dense(costs: NDArray[np.floating]) -> _Indexes: ...
def small_dense(cost_matrix: object, maximize: bool, /) -> tuple[_Indexes, _Indexes] | None: ...
def dense_batch(
    stacks: list[NDArray[np.floating]], maximize: bool, n_threads: int
) -> list[tuple[_Indexes, _Indexes]]: ...
def table(
    row_loss: NDArray[np.floating], column_loss: NDArray[np.floating], tolerance: float, n_threads: int
) -> tuple[_Indexes, float, float]: ...
def factored(
    features: _Singles,
    row_vectors: _Singles,
    column_vectors: _Singles,
    stay: tuple[_Indexes, _Indexes, _Singles] | None,
    tolerance: float,
    memory: int,
    n_threads: int,
) -> tuple[_Indexes, float, float]: ...
def greedy(
    features: _Singles,
    row_vectors: _Singles,
    column_vectors: _Singles,
    stay: tuple[_Indexes, _Indexes, _Singles] | None,
    taken: _Indexes,
    n_threads: int,
) -> _Indexes: ...
