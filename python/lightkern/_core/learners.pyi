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
    contests: NDArray[np.int64],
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
