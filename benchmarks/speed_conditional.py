"""The conditional test against causal-learn's RCIT, with three and with ten columns in z."""

import numpy as np
from causallearn.utils.cit import CIT
from threadpoolctl import ThreadpoolController

import harness
import lightkern as lk
from conditional_generators import draw

POOLS = ThreadpoolController()


def ours(data: np.ndarray) -> float:
    return lk.conditional_independence_test(data[:, 0], data[:, 1], data[:, 2:]).pvalue


def theirs(data: np.ndarray, n_threads: int) -> float:
    np.random.seed(0)  # noqa: NPY002 - causal-learn draws from the global generator
    with POOLS.limit(limits=n_threads):
        return CIT(data, "rcit")(0, 1, range(2, data.shape[1]))


def compare(n_rows: int, n_columns: int, repeats: int) -> None:
    # The index model is our slower case, as its direction earns regressors of its own.
    data = np.column_stack(draw("index", n_rows, n_columns, True, np.random.default_rng(0)))
    if not (ours(data) < 0.05 and theirs(data, 1) < 0.05):
        raise SystemExit("both tests should find this dependence")
    seconds, *peer = harness.race(
        lambda: ours(data), lambda: theirs(data, 1), lambda: theirs(data, harness.THREADS), repeats=repeats
    )
    work = f"conditional test, {n_rows:,} rows, {n_columns} columns in z"
    harness.report(work, "causal-learn's RCIT", seconds, min(peer), target=1.5, chart=work)


if __name__ == "__main__":
    for n_columns in (3, 10):
        compare(1000, n_columns, repeats=9)
        compare(100_000, n_columns, repeats=3)
