import numpy as np
from numpy.typing import NDArray

SIGNAL_RUN: int
LARGEST_DEVIATION: float

class RowSignals:
    def __init__(
        self,
        centre: NDArray[np.float64],
        scale: NDArray[np.float64],
        memory: NDArray[np.float32],
        gain: NDArray[np.float32],
        lowest: NDArray[np.float32],
        highest: NDArray[np.float32],
        frequencies: NDArray[np.float32],
        /,
    ) -> None: ...
    def map(self, numbers: NDArray[np.float64], labels: NDArray[np.int32], /) -> NDArray[np.float32]: ...

class ControlChart:
    def __init__(
        self,
        means: NDArray[np.float32],
        rates: NDArray[np.float32],
        upper: NDArray[np.float32],
        lower: NDArray[np.float32],
        /,
    ) -> None: ...
    def watch(
        self,
        signals: RowSignals,
        limits: NDArray[np.float32],
        threshold: float,
        numbers: NDArray[np.float64],
        labels: NDArray[np.int32],
        previous: NDArray[np.float32],
        averages: NDArray[np.float32],
        /,
    ) -> tuple[int, float, NDArray[np.float32], NDArray[np.float32]]: ...
    def simulate(
        self,
        reference: NDArray[np.float32],
        n_streams: int,
        n_rows: int,
        block_rows: int,
        seed: int,
        n_threads: int,
        /,
    ) -> NDArray[np.float32]: ...
