"""The one place where a user's data becomes a checked array."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lightkern._frames import as_numpy_or_pandas
from lightkern._resources import require_memory, row_major_copy, unique

FloatArray = NDArray[np.floating]
Doubles = NDArray[np.float64]
RandomSeed = int | np.random.Generator | np.random.RandomState | None

_FLOATS = (np.float64, np.float32)
_CHUNK_VALUES = 1 << 17


def make_generator(random_state: object) -> np.random.Generator:
    """Turn a `random_state` argument into a generator; one that is passed in is advanced."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1, size=4))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    if isinstance(random_state, numbers.Integral) and int(random_state) >= 0:
        return np.random.default_rng(int(random_state))
    raise ValueError(
        f"random_state must be a non-negative integer, a NumPy generator or None, not {random_state!r}"
    )


def row_major(name: str, x: NDArray[Any], dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Return `x` as C++ reads it: aligned, contiguous and of that dtype. It is copied only if it must be."""
    wanted: np.dtype[Any] = x.dtype if dtype is None else np.dtype(dtype)
    if x.dtype == wanted and x.flags.c_contiguous and x.flags.aligned:
        return x
    require_memory(x.size * wanted.itemsize, f"a row-major {wanted} copy of {name}", "pass fewer rows")
    return row_major_copy(x, wanted)


@contextlib.contextmanager
def converting(name: str) -> Iterator[None]:
    """Name the argument whose integers NumPy cannot make floats of."""
    try:
        yield
    except OverflowError:
        raise ValueError(f"{name} holds an integer too large for float64; rescale it") from None


def require_finite(name: str, x: Any) -> None:
    """Raise an error that names the first row of an array or CSR matrix with NaN or infinity."""
    values = x if isinstance(x, np.ndarray) else x.data
    step = max(1, _CHUNK_VALUES * len(values) // max(1, values.size))
    for start in range(0, len(values), step):
        finite = np.isfinite(values[start : start + step])
        if not finite.all():
            place = tuple(np.argwhere(~finite)[0])
            fault = "NaN" if np.isnan(values[start:][place]) else "infinity"
            row = start + place[0]
            if values is not x:
                row = np.searchsorted(x.indptr, row, side="right") - 1
            raise ValueError(
                f"{name} contains {fault}, first in row {row}; impute or drop such rows"
            ) from None


@contextlib.contextmanager
def naming_non_finite(name: str, x: Any) -> Iterator[None]:
    """Add the row to the error of native code that checks `x` as it reads it, which saves a pass."""
    try:
        yield
    except ValueError:
        require_finite(name, x)
        raise


def float_matrix(name: str, x: object) -> NDArray[np.float64]:
    """Return `x` as a finite, dense, two-dimensional float64 array."""
    from sklearn.utils import check_array

    x = _unwrapped(name, x)
    with converting(name):
        checked: NDArray[Any] = check_array(x, dtype=np.float64, ensure_all_finite=False, input_name=name)
    require_finite(name, checked)
    return checked


def estimator_input(
    estimator: Any, X: object, *, reset: bool, check_finite: bool = True, min_rows: int = 1
) -> Any:
    """Return `X` as a float array or CSR matrix, and record or compare its width and column names."""
    from sklearn.utils.validation import validate_data

    X = _unwrapped("X", X)
    with converting("X"):
        x = validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=_FLOATS,
            ensure_all_finite=False,
            ensure_min_samples=min_rows,
        )
    if not isinstance(x, np.ndarray) and not x.has_canonical_format:
        x = x.copy()  # SciPy would otherwise tidy the caller's matrix in place
        x.sum_duplicates()
    if check_finite:
        require_finite("X", x)
    return x


def regression_targets(y: object, n_rows: int) -> NDArray[np.float64]:
    """Return `y` as a finite float64 array of one or two dimensions."""
    from sklearn.utils import check_array

    y = _targets(y)
    with converting("y"):
        targets: NDArray[np.float64] = check_array(
            y,
            dtype=np.float64,
            ensure_2d=False,
            ensure_all_finite=False,
            ensure_min_samples=0,
            input_name="y",
        )
    _require_rows("y", targets, n_rows)
    require_finite("y", targets)
    return targets


def class_labels(y: object, n_rows: int) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Return the sorted classes in `y`, and each row's index into them."""
    from sklearn.utils import column_or_1d
    from sklearn.utils.multiclass import check_classification_targets

    y = _targets(y)
    labels = column_or_1d(y, warn=True)
    _require_rows("y", labels, n_rows)
    if labels.dtype.kind == "f":
        require_finite("y", labels)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple) and any(label != label for label in y):
        labels = np.array(y, object)  # NumPy has written a missing label as "nan"
    try:
        # Hashing first spares sorting every row's text.
        candidates = np.fromiter(set(labels), object) if labels.dtype == object else labels
        classes = unique(candidates)
    except TypeError:
        raise ValueError(
            "y has missing labels, or mixes text and numbers; give every row a label of one type"
        ) from None
    check_classification_targets(classes if len(classes) <= 20 else labels)
    return classes, np.searchsorted(classes, labels).astype(np.int64, copy=False)


def real_array(name: str, x: object) -> NDArray[Any]:
    """Return `x` as an array of booleans, integers or floats, of any shape."""
    x = _unwrapped(name, x)
    with converting(name):
        try:
            array = np.asarray(x)
            array = array.astype(np.float64) if array.dtype == object else array
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be a dense array of real numbers ({error})") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def row_weights(sample_weight: object, n_rows: int) -> NDArray[np.float64]:
    """Return one finite, non-negative weight for each row; ones for None."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = real_array("sample_weight", sample_weight).astype(np.float64, copy=False)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must have one dimension, but its shape is {weights.shape}")
    _require_rows("sample_weight", weights, n_rows)
    require_finite("sample_weight", weights)
    if (weights < 0).any():
        raise ValueError(
            f"sample_weight is negative in row {np.argmax(weights < 0)}; use 0 to leave a row out"
        )
    return weights


def _targets(y: object) -> Any:
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    return _unwrapped("y", y)


def _require_rows(name: str, values: NDArray[Any], n_rows: int) -> None:
    count = len(values) if values.ndim else 1
    if values.ndim == 0 or count != n_rows:
        raise ValueError(f"inconsistent numbers of samples: X has {n_rows:,} rows, but {name} has {count:,}")


def _unwrapped(name: str, x: object) -> Any:
    """Return `x` in a form that NumPy and scikit-learn read rightly. They would ignore a mask."""
    if isinstance(x, np.ma.MaskedArray) and np.any(x.mask):
        raise ValueError(f"{name} has masked values; impute or drop such rows")
    return as_numpy_or_pandas(x)
