"""FourierRidge against RBFSampler + Ridge on a million rows. The peer needs about 5 GB."""

import resource
import sys

import numpy as np
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import lightkern as lk
from harness import race, report

N_ROWS, N_COLUMNS, WIDTH, GAMMA = 1_000_000, 54, 1024, 0.005


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    ours = lk.FourierRidge(WIDTH, alpha=1.0, gamma=GAMMA, random_state=0)
    # copy_X=False spares the peer a second copy of its features.
    peer = make_pipeline(RBFSampler(n_components=WIDTH, gamma=GAMMA, random_state=0), Ridge(copy_X=False))
    x = rng.standard_normal((N_ROWS + 5000, N_COLUMNS), np.float32)
    y = np.sin(x[:, 0]) + x[:, 1] + 0.1 * rng.standard_normal(len(x), np.float32)
    train, test = (x[:N_ROWS], y[:N_ROWS]), (x[N_ROWS:], y[N_ROWS:])

    before = peak_megabytes()
    ours.fit(*train)
    print(f"FourierRidge's peak memory: {peak_megabytes() - before:.0f} MB above the input (target 200)")
    peer_seconds, seconds = race(lambda: peer.fit(*train), lambda: ours.fit(*train), repeats=1)
    print(f"test R²: {ours.score(*test):.3f}; the peer's: {peer.score(*test):.3f}")
    assert ours.score(*test) > peer.score(*test) - 0.01
    report(
        f"FourierRidge, {N_ROWS:,} × {N_COLUMNS}, D = {WIDTH:,}, float32",
        "RBFSampler + Ridge",
        seconds,
        peer_seconds,
        target=1.5,
        chart=f"FourierRidge, {N_ROWS:,} × {N_COLUMNS}",
        flops=N_ROWS * WIDTH * (WIDTH + N_COLUMNS),
    )
