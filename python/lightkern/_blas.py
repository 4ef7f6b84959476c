"""Gets OpenBLAS its working memory while a shortage can still be reported.

NumPy and SciPy each bring an OpenBLAS. Under `ulimit -v`, one that cannot map a buffer ends the process,
or tries again for ever and ignores Ctrl-C. A buffer is kept once it is mapped, so one early call is enough.
"""

import functools
import sys

import numpy as np

_BUFFER_BYTES = 32 << 20
_STACK_BYTES = 8 << 20
_SCIPY_LIBRARY_BYTES = 80 << 20
_SMALLEST_BUFFERED_WIDTH = 128  # narrower products take a path that uses no buffer


@functools.cache
def start_numpy_blas() -> None:
    """Raise MemoryError unless NumPy's matrix products can run."""
    _require_address_space(_BUFFER_BYTES + _STACK_BYTES)
    square = np.ones((_SMALLEST_BUFFERED_WIDTH, _SMALLEST_BUFFERED_WIDTH))
    np.matmul(square, square.copy())


@functools.cache
def start_scipy_blas() -> None:
    """Load `scipy.linalg`, or raise MemoryError if it could not start its threads and run."""
    from threadpoolctl import threadpool_info

    start_numpy_blas()
    if "scipy.linalg" not in sys.modules:
        # It starts as many threads as NumPy's did.
        n_threads = max((pool["num_threads"] for pool in threadpool_info()), default=1)
        _require_address_space(_SCIPY_LIBRARY_BYTES + n_threads * (_BUFFER_BYTES + _STACK_BYTES))
    from scipy.linalg import blas

    _require_address_space(_BUFFER_BYTES + _STACK_BYTES)
    square = np.ones((_SMALLEST_BUFFERED_WIDTH, _SMALLEST_BUFFERED_WIDTH))
    blas.dgemm(1.0, square, square)


def _require_address_space(n_bytes: int) -> None:
    """The pages are never touched, so this costs no memory and no time."""
    try:
        _ = [np.empty(_STACK_BYTES, np.uint8) for _ in range(n_bytes // _STACK_BYTES)]
    except MemoryError:
        raise MemoryError(
            f"linear algebra needs {n_bytes >> 20} MiB more address space; raise `ulimit -v`"
        ) from None
