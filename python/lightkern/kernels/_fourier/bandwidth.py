"""Choosing a kernel's gamma from the data."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lightkern._checks import check_number, is_word
from lightkern._native import core
from lightkern.kernels._samples.ties import are_tied, epsilon_of, merge_ties

# It leaves room to multiply gamma by a squared distance or a bandwidth's factor.
_LARGEST_GAMMA = 1e280
_PAIR_COORDINATES = 16_000_000
_FEWEST_ROWS, _MOST_ROWS = 256, 1000
_CHUNK_COLUMNS = 2048
_CHUNK_VALUES = 1 << 20
_ROUNDING_AT_MOST = 1e-6  # of a value, in any dtype


def subsample(x: Any, rng: np.random.Generator, size: int) -> Any:
    """Return ``size`` random rows of a dense or CSR matrix (all, if it has fewer), as float64."""
    if x.shape[0] > size:
        x = x[np.sort(rng.choice(x.shape[0], size, replace=False))]
    return x.astype(np.float64)


def resolve_gamma(gamma: object, x: Any, kernel: str, rng: np.random.Generator | int) -> float:
    """Return the number that the argument ``gamma`` stands for on ``x``."""
    if is_word(gamma, "median"):
        return median_gamma(x, kernel, rng)
    if is_word(gamma, "scale"):
        return _scale_gamma(x)
    return check_gamma(gamma, "'median' or 'scale'")


def check_gamma(gamma: object, words: str) -> float:
    """Return a gamma that was given as a number; `words` are the rules that it might have named."""
    return check_number("gamma", gamma, above=0, below=_LARGEST_GAMMA, or_else=words)


def median_gamma(x: Any, kernel: str, rng: np.random.Generator | int) -> float:
    """Return 1/(2m²), or 1/m for the Laplacian, m being the median non-zero distance of rows."""
    # Wide rows cost more to compare, but their distances concentrate, so fewer are enough.
    affordable = max(_FEWEST_ROWS, math.isqrt(2 * _PAIR_COORDINATES // x.shape[1]))
    size = min(_MOST_ROWS, affordable)
    if x.shape[0] <= size:
        median = _median_distance(_without_rounding(x.astype(np.float64), x.dtype), kernel)
    else:
        median = _sampled_median_distance(x, kernel, np.random.default_rng(rng), size)
    if median is None:
        return _gamma_at_zero_distance(x)
    return _representable(1 / median if kernel == "laplacian" else 0.5 / median / median)


def _sampled_median_distance(x: Any, kernel: str, rng: np.random.Generator, size: int) -> float | None:
    median = _median_distance(_without_rounding(subsample(x, rng, size), x.dtype), kernel)
    if median is not None:
        return median
    # The subsample may have missed a few rows that differ from all the rest.
    return _median_distance(_without_rounding(subsample(x[_extreme_rows(x)], rng, size), x.dtype), kernel)


def _without_rounding(sample: Any, given_as: np.dtype[Any]) -> Any:
    """Rows that differ by rounding are at distance zero, so that their distance is never the median."""
    if isinstance(sample, np.ndarray):
        return merge_ties(sample, epsilon_of(given_as))
    sample.data = merge_ties(sample.data[:, None], epsilon_of(given_as))[:, 0]
    return sample


def _extreme_rows(x: Any) -> NDArray[np.intp]:
    return np.union1d(np.ravel(x.argmin(axis=0)), np.ravel(x.argmax(axis=0)))


def _median_distance(sample: Any, kernel: str) -> float | None:
    is_l1, is_dense = kernel == "laplacian", isinstance(sample, np.ndarray)
    used = sample if is_dense else sample[:, np.unique(sample.indices)].tocsc()
    distances = np.zeros(math.comb(sample.shape[0], 2))
    for start in range(0, used.shape[1], _CHUNK_COLUMNS):
        chunk = used[:, start : start + _CHUNK_COLUMNS]
        points = np.ascontiguousarray(chunk if is_dense else chunk.toarray(order="C"))
        core.features.add_pair_distances(points, is_l1, distances)
    middle = core.features.positive_medians(distances)
    if middle is None:
        return None
    lower, upper = middle if is_l1 else map(math.sqrt, middle)
    return (lower + upper) / 2


def _scale_gamma(x: Any) -> float:
    """Return scikit-learn's 1/(columns × variance), with no float64 copy of all of ``x``."""
    n_values = x.shape[0] * x.shape[1]
    stored = x if isinstance(x, np.ndarray) else x.data[:, None]
    step = max(1, _CHUNK_VALUES // stored.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        mean = stored.sum(dtype=np.float64) / n_values
        squares = (n_values - stored.size) * mean**2
        for start in range(0, len(stored), step):
            squares += np.square(stored[start : start + step].astype(np.float64) - mean).sum()
        may_be_rounding = squares <= n_values * (_ROUNDING_AT_MOST * mean) ** 2
        if squares == 0 or (may_be_rounding and are_tied(x.min(), x.max(), epsilon_of(x.dtype))):
            return _gamma_at_zero_distance(x)
        return _representable(float(x.shape[0] / squares))


def _gamma_at_zero_distance(x: Any) -> float:
    """Return 1 if all rows are tied. If not, their differences vanished when they were squared."""
    lowest, highest = x.min(axis=0), x.max(axis=0)
    if not isinstance(x, np.ndarray):
        lowest, highest = lowest.toarray(), highest.toarray()
    return _representable(1.0 if are_tied(lowest, highest, epsilon_of(x.dtype)).all() else math.inf)


def _representable(gamma: float) -> float:
    if not 0 < gamma < _LARGEST_GAMMA:
        raise ValueError(
            "the distances between rows are too large or too small to square in float64, "
            "so gamma cannot be chosen; rescale the data"
        )
    return gamma
