"""hsic and hsic_test against scikit-learn's features, hyppo and causal-learn.

python benchmarks/speed_statistics.py [hsic] [test] [small] [scale] [table]
"""

import functools
import math
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from sklearn.kernel_approximation import RBFSampler

import harness
import lightkern as lk

WIDTH, GAMMA = 128, 0.1


def dependent_pair(n: int, dtype: type = np.float32) -> tuple[np.ndarray, np.ndarray]:
    """Built in place, so that the peak memory so far is the input's own size."""
    x, y = np.random.default_rng(0).standard_normal((2, n, 5), dtype)
    y += x
    return x, y


def sampler_hsic(x: np.ndarray, y: np.ndarray) -> float:
    """The peer at its best: blocks that stay in cache, and centring after the product."""
    maps = [RBFSampler(gamma=GAMMA, n_components=WIDTH, random_state=seed).fit(x[:1]) for seed in (0, 1)]
    cross, sums, ones = np.zeros((WIDTH, WIDTH)), np.zeros((2, WIDTH)), np.ones(8192, x.dtype)
    for begin in range(0, len(x), len(ones)):
        a, b = (
            sampler.transform(rows[begin : begin + len(ones)])
            for sampler, rows in zip(maps, (x, y), strict=True)
        )
        cross += a.T @ b
        sums += ones[: len(a)] @ a, ones[: len(b)] @ b
    return float(np.square(cross / len(x) - np.outer(*sums / len(x))).sum())


def whole_sampler_hsic(x: np.ndarray, y: np.ndarray) -> float:
    """The peer as it is usually written, which holds all features in memory."""
    a, b = (
        RBFSampler(gamma=GAMMA, n_components=WIDTH, random_state=seed).fit_transform(rows)
        for seed, rows in enumerate((x, y))
    )
    return float(np.square(a.T @ b / len(x) - np.outer(a.mean(axis=0), b.mean(axis=0))).sum())


def statistic() -> None:
    x, y = dependent_pair(1_000_000)

    def ours(n_threads: int = harness.THREADS) -> float:
        return lk.hsic(x, y, n_components=WIDTH, gamma=GAMMA, standardize=False, n_threads=n_threads)

    # Each side draws its own features, so they agree only as closely as 128 features allow.
    assert math.isclose(ours(), sampler_hsic(x, y), rel_tol=0.25)
    seconds, two, one, blocked, whole = harness.race(
        ours, lambda: ours(2), lambda: ours(1), lambda: sampler_hsic(x, y), lambda: whole_sampler_hsic(x, y)
    )
    work, flops = "hsic, 1,000,000 × 5, D = 128, float32", 2 * len(x) * WIDTH * (WIDTH + 5)
    harness.report(work, "RBFSampler and a NumPy product", seconds, whole, target=3, flops=flops)
    harness.report(work, "RBFSampler in blocks of rows", seconds, blocked, target=3, chart=work)
    harness.report("hsic on two threads", "one thread", two, one, target=1.7)


def test() -> None:
    from causallearn.utils.KCI.KCI import KCI_UInd
    from hyppo.independence import Hsic

    x, y = dependent_pair(5000, np.float64)
    tests = {
        "lightkern": lambda x, y: lk.hsic_test(x, y).pvalue,
        "hyppo's Hsic": lambda x, y: Hsic().test(x, y).pvalue,
        "causal-learn's KCI": lambda x, y: KCI_UInd().compute_pvalue(x, y)[0],
        "KCI at the median width": lambda x, y: KCI_UInd(est_width="median").compute_pvalue(x, y)[0],
    }
    for name, run in tests.items():
        # This also warms each side up. KCI's default width is too narrow to find the dependence.
        assert run(x[:500], y[:500]) < 1e-6 or name == "causal-learn's KCI", name
    ours, hyppo, *kci = (functools.partial(run, x, y) for run in tests.values())
    work = "hsic_test, 5,000 × 5"
    seconds, *peers = harness.race(ours, *kci, repeats=8)
    harness.report(work, "causal-learn's KCI", seconds, min(peers), target=50, chart=work)
    harness.report(work, "hyppo's Hsic", seconds, *harness.race(hyppo, repeats=2), target=50)


def small_test() -> None:
    """Mostly fixed costs. Tests with one seed share their draw of frequencies, so a new seed is timed too."""
    n_calls = 200
    for n_columns in (1, 5):
        x, y = np.random.default_rng(0).standard_normal((2, 200, n_columns))
        one_seed, new_seeds = harness.race(
            lambda x=x, y=y: [lk.hsic_test(x, y) for _ in range(n_calls)],
            lambda x=x, y=y: [lk.hsic_test(x, y, random_state=seed) for seed in range(n_calls)],
            repeats=5,
        )
        print(
            f"hsic_test, 200 × {n_columns}: {1e3 * one_seed / n_calls:.2f} ms, "
            f"or {1e3 * new_seeds / n_calls:.2f} ms with a new seed each time"
        )


def time_and_memory() -> tuple[float, float, float]:
    x, y = dependent_pair(10_000_000)
    lk.hsic_test(x[:1000], y[:1000])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Ten slices against the whole, so that a busy moment is as likely to hit either.
    slices = [slice(begin, begin + 1_000_000) for begin in range(0, len(x), 1_000_000)]
    tenths, whole = harness.race(
        lambda: [lk.hsic_test(x[rows], y[rows]) for rows in slices], lambda: lk.hsic_test(x, y), repeats=2
    )
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return tenths / 10, whole, growth / (1e6 if sys.platform == "darwin" else 1e3)


def scale() -> None:
    # A new process has no earlier peak of memory to hide behind.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        tenth, whole, megabytes = pool.submit(time_and_memory).result()
    verdict = "met" if whole <= 11 * tenth and megabytes <= 100 else "MISSED"
    print(
        f"hsic_test, 10,000,000 × 5, float32: {whole:.3g} s, {whole / tenth:.1f}× the time of "
        f"1,000,000 rows, {megabytes:.0f} MB above the input (targets 11× and 100 MB: {verdict})"
    )


def table() -> None:
    if not (path := harness.DATA / "adult" / "adult-train.csv").exists():
        print(f"hsic_matrix: skipped, as {path} is missing")
        return
    adult = pd.read_csv(path, header=None, na_values="?", skipinitialspace=True)
    start = time.perf_counter()
    lk.hsic_matrix(adult, nan_policy="omit")
    print(f"hsic_matrix, Adult's 105 pairs of 32,561 rows: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    sections = {"hsic": statistic, "test": test, "small": small_test, "scale": scale, "table": table}
    if not set(sys.argv[1:]) <= set(sections):
        sys.exit(__doc__)
    for section in sys.argv[1:] or sections:
        sections[section]()
