"""Data for the calibration study. Each function takes a generator and a number of rows."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from harness import data_path

Pair = tuple[Any, Any]
Problem = Callable[[Generator, int], Pair]


@functools.cache
def adult_columns() -> list[pd.Series]:
    table = pd.read_csv(data_path("adult/adult-train.csv"), header=None)
    return [column if column.dtype.kind == "i" else column.astype("category") for _, column in table.items()]


def normal(rng: Generator, n: int) -> Any:
    return rng.standard_normal((n, 3), np.float32)


def heavy_tailed(rng: Generator, n: int) -> Any:
    return rng.standard_cauchy(n)


def tied(rng: Generator, n: int) -> Any:
    """Four values in five are 0, and the rest are small counts."""
    return (rng.random(n) < 0.2) * rng.geometric(0.5, n)


def categorical(rng: Generator, n: int) -> Any:
    """Eight labels, each half as common as the one before."""
    return pd.Categorical.from_codes(np.minimum(rng.geometric(0.5, n), 8) - 1, list("abcdefgh"))


def real(rng: Generator, n: int) -> Any:
    """Rows drawn at random from a random column of the Adult census table."""
    column = adult_columns()[rng.integers(len(adult_columns()))]
    return column.array[rng.integers(len(column), size=n)]


def rare(rng: Generator, n: int) -> Any:
    return rng.random(n) < 0.03


def many_labels(rng: Generator, n: int) -> Any:
    return pd.Categorical(rng.integers(40, size=n))


def wide(rng: Generator, n: int) -> Any:
    return rng.standard_normal((n, 225))


def subjects(rng: Generator, n: int) -> tuple[Any, Any, Any]:
    """Twenty rows a subject. A subject has its own mean in x and in y, and one spread in both."""
    subject = np.arange(n) // 20
    means, spread = rng.normal(size=(2, subject[-1] + 1)), rng.uniform(0.05, 1, subject[-1] + 1)
    x, y = means[:, subject] + spread[subject] * rng.normal(size=(2, n))
    return x, y, subject


# The three problems of Zhang, Filippi, Gretton and Sejdinovic (2018).
def linear(rng: Generator, n: int, noise: float = 1.0) -> Pair:
    x = rng.normal(size=(n, 10))
    return x, x[:, 0] + noise * rng.normal(size=n)


def sine(rng: Generator, n: int) -> Pair:
    x = rng.normal(size=(n, 2))
    return x, 20 * np.sin(4 * np.pi * np.square(x).sum(axis=1)) + rng.normal(size=n)


def signs(rng: Generator, n: int, d: int = 50) -> Pair:
    x, z = rng.normal(size=(n, d)), rng.normal(size=(n, d // 2 + 1))
    return x, np.sqrt(2 / d) * (np.sign(x[:, ::2] * x[:, 1::2]) * np.abs(z[:, 1:])).sum(axis=1) + z[:, 0]


# These effects shrink as 1/√n, which keeps power away from 0 and 1, where all tests agree.
def weak_linear(rng: Generator, n: int) -> Pair:
    return linear(rng, n, noise=np.sqrt(n) / 4)


def weak_square(rng: Generator, n: int) -> Pair:
    x = rng.normal(size=n)
    return x, 3.5 / np.sqrt(n) * x**2 + rng.normal(size=n)


def weak_spread(rng: Generator, n: int) -> Pair:
    x = rng.normal(size=(n, 5))
    return x, np.exp(4 / np.sqrt(n) * x[:, :2]) * rng.normal(size=(n, 2))


def weak_signs(rng: Generator, n: int) -> Pair:
    x, y = signs(rng, n, d=4)
    return x, y + np.sqrt(n) / 20 * rng.normal(size=n)


def shifted(rng: Generator, n: int, d: int, size: float) -> Pair:
    x, y = rng.standard_normal((2, n, d), np.float32)
    return x, y + np.float32(size / np.sqrt(n * d))


def stretched(rng: Generator, n: int, d: int, size: float) -> Pair:
    x, y = rng.standard_normal((2, n, d), np.float32)
    return x, y * np.float32(1 + size / np.sqrt(n))


def heavier_tails(rng: Generator, n: int) -> Pair:
    return rng.normal(size=n), np.where(rng.random(n) < 3 / np.sqrt(n), 3, 1) * rng.normal(size=n)


# These differ only at a scale far below the median distance.
def mixture(rng: Generator, n: int, deviation: float) -> Pair:
    """Four unit Gaussians at (±20, ±20). In y, one has another deviation (Biggs, Schrab and Gretton 2023)."""
    corners = rng.choice([-20.0, 20.0], (2, n, 2))
    noise = rng.normal(size=(2, n, 2))
    noise[1, (corners[1] > 0).all(axis=1)] *= deviation
    x, y = corners + noise
    return x, y


def blobs(rng: Generator, n: int) -> Pair:
    """Nine unit Gaussians, 10 apart on a grid. In y, each has a correlation of 0.6."""
    noise = rng.normal(size=(2, n, 2))
    noise[1, :, 1] = 0.6 * noise[1, :, 0] + 0.8 * noise[1, :, 1]
    x, y = 10 * rng.integers(3, size=(2, n, 2)) + noise
    return x, y


def ripple(rng: Generator, n: int, frequency: float) -> Pair:
    x = rng.normal(size=n)
    return x, 0.5 * np.sin(frequency * x) + rng.normal(size=n)
