"""The assignment solvers beside SciPy and lap. Name parts to run only those; `million` must be named."""

import argparse
import math
import multiprocessing
import resource
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import repeat

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import lightkern as lk
from harness import RESULTS, THREADS, code_key, data_path, race, report, save
from lightkern._assignment import assign_factored
from lightkern.lightrnn._model import trained_of
from lightkern.lightrnn._text.corpus import read_corpus
from lightkern.lightrnn._text.sources import Reader
from lightkern.lightrnn._training.placing.losses import placement_losses

SCIPY_SECONDS = 30  # for a whole table, which may take it many minutes
# Features, row vectors and column vectors, whose products are the losses.
Factors = tuple[np.ndarray, np.ndarray, np.ndarray]


def synthetic_losses(n_words: int, width: int = 64) -> Factors:
    """Losses that scale with Zipf counts, where the words fall into topics and mostly want the same cells."""
    rng = np.random.default_rng(0)
    side = math.isqrt(n_words - 1) + 1
    counts = np.ceil(max(1e5, n_words / 3) / np.arange(1, n_words + 1, dtype=np.float32))[:, None]
    features = rng.standard_normal((n_words, width), np.float32)
    features *= 0.4 + 1 / np.sqrt(counts)
    topics = rng.standard_normal(width, np.float32) + 0.7 * rng.standard_normal((30, width), np.float32)
    features += topics[rng.zipf(1.5, n_words) % len(topics)]
    features[:, 0] = 1
    features *= counts
    rows, columns = rng.standard_normal((2, side, width), np.float32) / math.sqrt(width)
    rows[:, 0] = columns[:, 0] = math.log(side) + 1
    return features, rows, columns / 2


def trained_losses(corpus: str, n_words: int) -> Factors:
    """The losses at the first reallocation of a short training from a random table, frequent words first."""
    kept = RESULTS / f"losses_{n_words}_{code_key(__file__)}.npz"
    if not kept.exists():
        table = {"allocation": "random", "reallocations": 0, "dedicated_words": 0}
        model = lk.LightRNN(48, epochs=1, min_count=1, max_vocabulary=n_words, n_threads=THREADS, **table)
        trained = trained_of(model.fit(data_path(corpus), max_steps=2000))
        text = read_corpus(data_path(corpus), Reader(trained.tokenizer), trained.vocabulary, "training")
        words = np.arange(len(text.counts), dtype=np.int32)
        losses = placement_losses(trained.network, text, words, THREADS)
        RESULTS.mkdir(parents=True, exist_ok=True)
        np.savez(kept, losses.features, losses.row_vectors, losses.column_vectors)
    features, rows, columns = np.load(kept).values()
    return features, rows, columns


def tabulate(factors: Factors) -> tuple[np.ndarray, np.ndarray]:
    features, rows, columns = factors
    return features @ rows.T, features @ columns.T


def require_same(ours: float, theirs: float) -> None:
    if not math.isclose(ours, theirs, rel_tol=1e-12):
        raise AssertionError(f"the optimum differs: {ours!r} against {theirs!r}")


def race_dense(kind: str, costs: np.ndarray) -> None:
    import lap

    found = {}
    ours, *theirs = race(
        lambda: found.update(ours=lk.linear_sum_assignment(costs)[1]),
        lambda: found.update(SciPy=linear_sum_assignment(costs)[1]),
        lambda: found.update(lap=lap.lapjv(costs, return_cost=False)[0]),
        repeats=2,
    )
    totals = {name: costs[np.arange(len(costs)), columns].sum() for name, columns in found.items()}
    require_same(totals["ours"], totals["SciPy"])
    require_same(totals["ours"], totals["lap"])
    seconds, peer = min(zip(theirs, ("SciPy", "lap"), strict=True))
    work = f"linear_sum_assignment, 3,000 × 3,000, {kind}"
    report(work, peer, ours, seconds, target=1.2, chart=work)


def dense() -> None:
    rng = np.random.default_rng(0)
    race_dense("uniform", rng.random((3000, 3000)))
    race_dense("geometric", cdist(*rng.random((2, 3000, 2))))


def race_scipy(kind: str, costs: np.ndarray, n_calls: int = 1, *, charted: bool = False) -> None:
    def calls(solve: Callable[[np.ndarray], object]) -> Callable[[], object]:
        return lambda: deque(map(solve, repeat(costs, n_calls)), maxlen=0)

    require_same(costs[lk.linear_sum_assignment(costs)].sum(), costs[linear_sum_assignment(costs)].sum())
    ours, theirs = race(calls(lk.linear_sum_assignment), calls(linear_sum_assignment))
    work = f"linear_sum_assignment, {len(costs):,} × {costs.shape[1]:,}, {kind}"
    report(work, "SciPy", ours / n_calls, theirs / n_calls, target=1, chart=work if charted else None)


def small() -> None:
    """One call at a time, as a tracker makes them."""
    rng = np.random.default_rng(0)
    for shape in ((5, 5), (20, 20), (100, 20), (100, 100)):
        race_scipy("uniform", rng.random(shape), n_calls=100_000 // shape[0], charted=shape == (5, 5))


def batch() -> None:
    rng = np.random.default_rng(0)
    for side in (5, 10, 20):
        stack = rng.random((10_000, side, side))
        ours, theirs = race(
            partial(lk.linear_sum_assignment_batch, stack, n_threads=THREADS),
            lambda stack=stack: [linear_sum_assignment(costs) for costs in stack],
            repeats=5,
        )
        report(f"10,000 problems of {side} × {side}", "SciPy in a loop", ours, theirs, target=3)


def hard() -> None:
    """Costs whose rows all prefer the same columns, and a very wide matrix."""
    rng = np.random.default_rng(0)
    points = rng.random((2, 600, 2))
    race_scipy("cost i·j", np.outer(np.arange(600.0), np.arange(600.0)))
    race_scipy("rank one", np.outer(*rng.random((2, 600))), charted=True)
    race_scipy("shifted squared distances", cdist(points[0], points[1] + 1, "sqeuclidean"))
    race_scipy("uniform", rng.random((5, 120_000)), n_calls=20)


def build_dense_costs(row_loss: np.ndarray, column_loss: np.ndarray) -> None:
    """It runs in the peer's process, off the clock."""
    global dense_costs
    dense_costs = (row_loss[:, :, None].astype(float) + column_loss[:, None, :]).reshape(len(row_loss), -1)


def dense_optimum() -> float:
    return dense_costs[linear_sum_assignment(dense_costs)].sum()


def race_exact(kind: str, factors: Factors) -> None:
    row_loss, column_loss = tabulate(factors)
    (ours,) = race(lambda: lk.assign_table(row_loss, column_loss))
    placed = lk.assign_table(row_loss, column_loss)
    require_same(placed.cost, placed.cost - placed.gap)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(build_dense_costs, (row_loss, column_loss))
        start, peer = time.perf_counter(), "SciPy"
        try:
            require_same(placed.cost, pool.apply_async(dense_optimum).get(SCIPY_SECONDS))
        except multiprocessing.TimeoutError:
            peer = "SciPy, stopped unfinished"
        theirs = time.perf_counter() - start
    report(f"assign_table, 10,000 words, exact, {kind}", peer, ours, theirs, target=10)


def time_alone(work: str, solve: Callable[[], lk.TableAssignment]) -> None:
    start = time.perf_counter()
    result = solve()
    seconds, gap = time.perf_counter() - start, result.gap / abs(result.cost)
    print(f"{work}: {seconds:.3g} s; gap {gap:.2g} of the cost", flush=True)
    save("assignment", {"work": work, "seconds": seconds, "gap": gap})


def time_table(kind: str, factors: Factors, tolerance: float) -> None:
    losses = tabulate(factors)
    work = f"assign_table, {len(losses[0]):,} words, tolerance {tolerance:g}, {kind}"
    time_alone(work, lambda: lk.assign_table(*losses, tolerance=tolerance))


def tables() -> None:
    time_table("synthetic", synthetic_losses(10_000), 0)
    for corpus, n_words in (("ptb/ptb.train.txt", 10_000), ("ruslit/train.txt.gz", 100_000)):
        time_table("synthetic", synthetic_losses(n_words), 1e-3)
        time_table("trained", trained_losses(corpus, n_words), 1e-3)


def alike() -> None:
    """Words that all rank the cells alike, and a forbidden row, each against uniform losses."""
    rng = np.random.default_rng(0)
    uniform, pattern = rng.random((2, 5000, 71)), rng.random((2, 1, 71))
    kinds = {
        "uniform": uniform,
        "identical": np.tile(pattern, (1, 5000, 1)),
        "rank one": rng.random((5000, 1)) * pattern,
        "synthetic": np.array(tabulate(synthetic_losses(5000)), float),
    }
    problems = {}
    for kind, losses in kinds.items():
        problems[kind], problems[f"{kind}, one inf"] = losses, losses.copy()
        problems[f"{kind}, one inf"][0, 0, losses[0, 0].argmin()] = np.inf
    problems["rank one, float32"] = kinds["rank one"].astype(np.float32)
    seconds = race(*(partial(lk.assign_table, *losses) for losses in problems.values()), repeats=2)
    for kind, ours in zip(list(problems)[1:], seconds[1:], strict=True):
        report(f"assign_table, 5,000 words, {kind}", "uniform losses", ours, seconds[0], target=1 / 3)


def million() -> None:
    factors = synthetic_losses(1_000_000, 260)
    time_alone(
        "1,000,000 words, 260 features, tolerance 0.01", lambda: assign_factored(*factors, tolerance=1e-2)
    )
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


PARTS = {
    "dense": dense,
    "small": small,
    "batch": batch,
    "hard": hard,
    "tables": tables,
    "alike": alike,
    "exact": lambda: race_exact("trained", trained_losses("ptb/ptb.train.txt", 10_000)),
    "million": million,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    for part in parser.parse_args().parts or [name for name in PARTS if name != "million"]:
        PARTS[part]()
