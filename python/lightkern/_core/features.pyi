from typing import Any

import numpy as np
from numpy.typing import NDArray

class Basis:
    def __init__(
        self,
        frequencies: NDArray[np.float64],
        phases: NDArray[np.float64],
        centre: NDArray[np.float64],
        scale: NDArray[np.float64],
        n_components: int,
        /,
    ) -> None: ...

class _Rows:
    @classmethod
    def dense(cls, basis: Basis, x: NDArray[Any]) -> _Rows: ...
    @classmethod
    def sparse(
        cls,
        frequencies: NDArray[np.float64],
        values: NDArray[Any],
        columns: NDArray[np.int64],
        row_starts: NDArray[np.int64],
        phases: NDArray[np.float64],
        n_components: int,
    ) -> _Rows: ...
    def transform(self, n_threads: int, /) -> NDArray[Any]: ...
    def project(self, coefficients: NDArray[np.float64], n_threads: int, /) -> NDArray[np.float64]: ...

class Rows32(_Rows): ...
class Rows64(_Rows): ...

def add_pair_distances(points: NDArray[np.float64], is_l1: bool, distances: NDArray[np.float64]) -> None: ...
def positive_medians(values: NDArray[np.float64]) -> tuple[float, float] | None: ...
def median_deviations(columns: NDArray[np.float64], /) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
def columns_with_near_values(columns: NDArray[np.float64], tolerance: float, /) -> list[int]: ...
