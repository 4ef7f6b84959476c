"""The true size of the tests at small levels, by exact enumeration. See docs/reference/calibration.md.

    python benchmarks/far_tails.py [sizes] [copies] [time]

Two columns of few values can pair up in few ways, each a contingency table of known probability. Running
a test on every one gives its exact chance of a false positive. The exit status is 1 if a target is missed.
"""

import functools
import itertools
import math
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

import harness
import lightkern as lk

LARGEST_LEVEL, SMALLEST_LEVEL = 0.05, 1e-8
MOST_SIZE_OVER_LEVEL = 2
MOST_SLOWDOWN = 3  # of counts against normal values
# Tables that are less likely than this are not run, and count as rejected.
NEGLIGIBLE = 1e-13


class Columns(NamedTuple):
    """How many rows hold each value of x and of y. The rest hold 0."""

    n_rows: int
    x: dict[Any, int]
    y: dict[Any, int]


CASES = [
    Columns(1000, {1: 72}, {1: 72}),
    Columns(200, {1: 40}, {1: 30}),
    Columns(20_000, {1: 25}, {1: 400}),
    Columns(1000, {1: 50, 3: 22}, {1: 72}),
    Columns(1000, {-1: 40, 1: 40}, {1: 100}),
    Columns(300, {1: 60, 9: 8}, {1: 100}),
    Columns(5000, {1: 30, 2: 15, 8: 8}, {1: 20}),
    Columns(400, {1: 10, 2: 4}, {1: 9, 5: 4}),
    Columns(60, {1: 12, 2: 6}, {1: 15}),
    Columns(24, {1: 5, 2: 3}, {1: 5, 4: 3}),
]
# Equally common labels are outside the target, and show where it ends.
LABELS = Columns(400, {"a": 100, "b": 100, "c": 100}, {1: 14})

TESTS: dict[str, Callable[[Any, Any], float]] = {
    "hsic_test": lambda x, y: lk.hsic_test(x, y, serial=False, n_threads=1).pvalue,
    "hsic_matrix": lambda x, y: lk.hsic_matrix(list(zip(x, y, strict=True)), serial=False).pvalue[0, 1],
    "mmd_test": lambda x, y: lk.mmd_test(x[y == 0], x[y != 0], serial=False, n_threads=1).pvalue,
    "HSICAccumulator": lambda x, y: lk.HSICAccumulator.from_sample(x, y).update(x, y).test().pvalue,
}


def tables(columns: Columns) -> Iterator[tuple[NDArray[np.int64], float]]:
    """Yield each contingency table with these margins, its zeros first, and its probability."""
    x, y = ([columns.n_rows - sum(side.values()), *side.values()] for side in (columns.x, columns.y))
    log_margins = gammaln(np.add(x + y, 1)).sum() - gammaln(columns.n_rows + 1)
    for cells in itertools.product(*(range(min(a, b) + 1) for a in x[1:] for b in y[1:])):
        table = np.zeros((len(x), len(y)), np.int64)
        table[1:, 1:] = np.reshape(cells, (len(x) - 1, -1))
        table[1:, 0] = x[1:] - table[1:].sum(axis=1)
        table[0] = y - table.sum(axis=0)
        if table.min() >= 0:
            yield table, math.exp(log_margins - gammaln(table + 1).sum())


def rows_of(columns: Columns, table: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[Any]]:
    x_places, y_places = np.indices(table.shape).reshape(2, -1).repeat(table.ravel(), axis=1)
    return np.array([0, *columns.x])[x_places], np.array([0, *columns.y])[y_places]


def size_over_level(test: Callable[[Any, Any], float], columns: Columns) -> float:
    """Return the largest ratio of the chance of a false positive to the level, over all levels in range."""
    pvalues, chances = np.array(
        [
            (test(*rows_of(columns, table)) if chance > NEGLIGIBLE else 0, chance)
            for table, chance in tables(columns)
        ]
    ).T
    assert math.isclose(chances.sum(), 1, rel_tol=1e-6)
    # The ratio peaks at levels that a p-value just reaches.
    levels = np.clip(pvalues, SMALLEST_LEVEL, LARGEST_LEVEL)
    return max(chances[pvalues <= level].sum() / level for level in levels)


def sizes() -> bool:
    print("| rows | x | y | " + " | ".join(f"`{name}`" for name in TESTS) + " |\n" + "|---" * 7 + "|")
    worst = 0.0
    for columns in [*CASES, LABELS]:
        ratios = {
            name: size_over_level(test, columns)
            for name, test in TESTS.items()
            if name != "mmd_test" or len(columns.y) == 1
        }
        cells = [", ".join(f"{value} ({count})" for value, count in side.items()) for side in columns[1:]]
        cells += [f"{ratios[name]:.2f}" if name in ratios else "" for name in TESTS]
        print(f"| {columns.n_rows:,} | {' | '.join(cells)} |", flush=True)
        worst = worst if columns is LABELS else max(worst, *ratios.values())
    return worst <= MOST_SIZE_OVER_LEVEL


def copy_among_noise(rng: np.random.Generator, n_rows: int, n_columns: int = 40) -> NDArray[np.float64]:
    """Return the adjusted p-values of normal columns, of which the second repeats the first."""
    table = rng.normal(size=(n_rows, n_columns))
    table[:, 1] = table[:, 0]
    return np.asarray(lk.hsic_matrix(table, serial=False).adjusted_pvalue)


def copies() -> bool:
    rng = np.random.default_rng(0)
    found = {n_rows: max(copy_among_noise(rng, n_rows)[0, 1] for _ in range(5)) for n_rows in (12, 16, 24)}
    for n_rows, pvalue in found.items():
        print(f"a copy among 40 columns of {n_rows} rows: adjusted p at most {pvalue:.1g} in 5 trials")
    return found[24] < LARGEST_LEVEL


def time_on_counts() -> bool:
    rng = np.random.default_rng(0)
    shares, normal = (0.05, 0.15, 0.4), rng.normal(size=(300, 15))
    counts = [(rng.random(normal.shape) < share) * (1 + rng.poisson(2, normal.shape)) for share in shares]
    usual, *seconds = harness.race(*(functools.partial(lk.hsic_matrix, table) for table in [normal, *counts]))
    print(f"hsic_matrix, 300 × 15 normal values: {1e3 * usual:.0f} ms")
    for share, each in zip(shares, seconds, strict=True):
        print(f"counts, {share:.0%} not zero: {1e3 * each:.0f} ms")
    return max(seconds) <= MOST_SLOWDOWN * usual


if __name__ == "__main__":
    sections = {"sizes": sizes, "copies": copies, "time": time_on_counts}
    if not set(sys.argv[1:]) <= set(sections):
        sys.exit(__doc__)
    warnings.filterwarnings("ignore", "too few rows, or only rare values")  # accumulators say so
    missed = [name for name in sys.argv[1:] or sections if not sections[name]()]
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)
