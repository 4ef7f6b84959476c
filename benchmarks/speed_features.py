"""RandomFourierFeatures against RBFSampler: the transform, output allocation included."""

import functools

import numpy as np
from sklearn.kernel_approximation import RBFSampler
from sklearn.metrics.pairwise import rbf_kernel

import lightkern as lk
from harness import THREADS, race, report

N_ROWS, WIDTH = 50_000, 1024
TARGETS = {(54, "float32"): 3, (54, "float64"): 5, (784, "float32"): 1.8, (784, "float64"): 2.2}


def check_kernel_estimate(features: np.ndarray, x: np.ndarray, gamma: float) -> None:
    error = features[-300:] @ features[-300:].T - rbf_kernel(x[-300:], gamma=gamma)
    assert features.dtype == x.dtype
    assert np.sqrt(np.mean(error**2)) < 1.5 / np.sqrt(WIDTH)


def measure(n_columns: int, dtype: str, target: float) -> None:
    x = np.random.default_rng(0).standard_normal((N_ROWS, n_columns), dtype)
    gamma = 0.25 / n_columns
    ours, alone = (
        lk.RandomFourierFeatures(WIDTH, gamma=gamma, random_state=0, n_threads=n) for n in (THREADS, 1)
    )
    peer = RBFSampler(n_components=WIDTH, gamma=gamma, random_state=0)
    for side in (ours, alone, peer):
        check_kernel_estimate(side.fit_transform(x), x, gamma)

    work = f"features, {N_ROWS:,} × {n_columns} → {WIDTH:,}, {dtype}"
    seconds = race(*(functools.partial(side.transform, x) for side in (ours, peer, alone)), repeats=5)
    flops, chart = N_ROWS * n_columns * WIDTH, work if dtype == "float32" else None
    report(work, "RBFSampler", *seconds[:2], target=target, flops=flops, dtype=dtype, chart=chart)
    if THREADS > 1:
        report(f"{work}, {THREADS} threads", "one thread", seconds[0], seconds[2], target=1.7)
    seconds = race(lambda: ours.fit_transform(x), lambda: peer.fit_transform(x), repeats=2)
    report(f"{work}, with fit", "RBFSampler", *seconds)


if __name__ == "__main__":
    for (n_columns, dtype), target in TARGETS.items():
        measure(n_columns, dtype, target)
