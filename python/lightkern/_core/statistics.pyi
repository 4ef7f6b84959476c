from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .features import Basis

_Doubles: TypeAlias = NDArray[np.float64]
_Starts: TypeAlias = NDArray[np.int64]
_Traces: TypeAlias = tuple[float, float, float]

class KernelKind:
    gaussian: ClassVar[KernelKind]
    laplacian: ClassVar[KernelKind]
    matern_1_2: ClassVar[KernelKind]
    matern_3_2: ClassVar[KernelKind]
    matern_5_2: ClassVar[KernelKind]
    linear: ClassVar[KernelKind]

class ExactKernel:
    def __init__(self, points: _Doubles, kind: KernelKind, gamma: float, /) -> None: ...
    def matrix(self, n_threads: int, /) -> _Doubles: ...

def exact_traces(x: ExactKernel, y: ExactKernel, n_threads: int, /) -> tuple[float, _Traces, _Traces]: ...
def stream_moments(
    rows: Sequence[NDArray[Any]],
    bases: Sequence[Basis],
    shifts: Sequence[_Doubles],
    with_spread: bool,
    n_threads: int,
) -> tuple[list[tuple[_Doubles, _Doubles, _Doubles, float]], _Doubles]: ...
def project_features(basis: Basis, x: _Doubles, directions: _Doubles, n_threads: int, /) -> _Doubles: ...
def cross_product(a: _Doubles, b: _Doubles, n_threads: int, /) -> _Doubles: ...
def gram_matrix(a: _Doubles, n_threads: int, /) -> _Doubles: ...
def centre_strata(rows: _Doubles, starts: _Starts) -> _Doubles: ...
def stratum_scatters(a: _Doubles, starts: _Starts, n_threads: int, /) -> _Doubles: ...
def permuted_feature_statistics(
    a: _Doubles, b: _Doubles, starts: _Starts, seed: int, first: int, count: int, n_threads: int, /
) -> _Doubles: ...
def permuted_gram_statistics(
    a: _Doubles, b: _Doubles, starts: _Starts, seed: int, first: int, count: int, n_threads: int, /
) -> _Doubles: ...
