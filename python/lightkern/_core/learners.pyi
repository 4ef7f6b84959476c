import numpy as np
from numpy.typing import NDArray

from .features import _Rows

ALL_OTHER_CLASSES: int

class SvmSettings:
    def __init__(
        self, squared_hinge: bool, tolerance: float, max_passes: int, mean_square: float, seed: int
    ) -> None: ...

def weighted_gram(
    rows: _Rows,
    shift: NDArray[np.float64],
    targets: NDArray[np.float64],
    weights: NDArray[np.float64],
    n_threads: int,
    /,
) -> NDArray[np.float64]: ...
def fit_svms(
    rows: _Rows,
    shift: NDArray[np.float64],
    storage: NDArray[np.float32],
    labels: NDArray[np.int64],
    costs: NDArray[np.float64],
    class_pairs: NDArray[np.int64],
    settings: SvmSettings,
    n_threads: int,
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int64], NDArray[np.bool]]: ...
def weighted_dependence(
    rows: _Rows,
    n_columns: int,
    threshold: float,
    drift_cost: float,
    plain_mean: NDArray[np.float64],
    weights: NDArray[np.float64],
    moments: NDArray[np.float64],
    n_threads: int,
) -> tuple[float, NDArray[np.float64]]: ...

class NetworkShape:
    def __init__(
        self,
        column_sizes: NDArray[np.int32],
        coordinate_columns: NDArray[np.int32],
        term_starts: NDArray[np.int32],
        term_coordinates: NDArray[np.int32],
        n_outputs: int,
        /,
    ) -> None: ...
    def outputs(
        self, parameters: NDArray[np.float32], positions: NDArray[np.float32], n_threads: int, /
    ) -> NDArray[np.float32]: ...
    def features(
        self, parameters: NDArray[np.float32], positions: NDArray[np.float32], features: NDArray[np.int32]
    ) -> _Rows: ...
    def shuffle_effects(
        self, parameters: NDArray[np.float32], positions: NDArray[np.float32], weights: NDArray[np.float32], /
    ) -> NDArray[np.float64]: ...

class StepRule:
    def __init__(
        self, begin: int, end: int, rate: float, decay: float, sharing: float, shrink: float, /
    ) -> None: ...

class DescentSettings:
    def __init__(
        self,
        rules: list[StepRule],
        smoothing: list[float],
        blocks_per_step: int,
        averaging: float,
        seed: int,
        /,
    ) -> None: ...

class NetworkDescent:
    def __init__(
        self,
        shape: NetworkShape,
        parameters: NDArray[np.float32],
        positions: NDArray[np.float32],
        targets: NDArray[np.float32],
        weights: NDArray[np.float32],
        is_classes: bool,
        training: NDArray[np.intp],
        held_out: NDArray[np.intp],
        settings: DescentSettings,
    ) -> None: ...
    def average(self) -> NDArray[np.float32]: ...

def descend(descents: list[NetworkDescent], n_steps: int, n_threads: int, /) -> list[float]: ...
