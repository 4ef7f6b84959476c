"""tigramite's PCMCI with our test and with its own, on non-linear series of 5 variables and 2,000 steps.

Every test gets one thread, and times are CPU seconds. With their defaults GPDC and CMIknn take too long
to finish, so a search is stopped at --cap seconds. Each also runs in a quick form, which does finish.
"""

import argparse
import signal
import time
from collections.abc import Callable

import numpy as np
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from threadpoolctl import threadpool_limits
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

import harness
from lightkern.integrations.tigramite import ConditionalIndependence

Links = set[tuple[int, int, int]]  # cause, effect, lag
N_VARIABLES, N_LINKS, MAX_LAG = 5, 6, 2
PARENTS_LEVEL, LEVEL = 0.05, 0.01
BURN_IN = 100
# All grow no faster than a line, so that the series stay stationary.
SHAPES = [
    np.tanh,
    np.abs,
    np.cos,
    lambda v: np.sin(2 * v),
    lambda v: 2 * np.exp(-(v**2)),
    lambda v: 2 * v**2 / (1 + v**2),
]
THRESHOLDS = np.geomspace(0.001, 0.03, 30)


def gpdc(**options: object) -> object:
    from tigramite.independence_tests.gpdc import GPDC  # its import compiles, and is not timed

    return GPDC(recycle_residuals=True, **options)


def cmiknn(**options: object) -> object:
    from tigramite.independence_tests.cmiknn import CMIknn

    return CMIknn(workers=1, **options)


TESTS: dict[str, Callable[[], object]] = {
    "lightkern": lambda: ConditionalIndependence(n_threads=1),
    "parcorr": ParCorr,
    # The Gaussian process keeps one kernel, where the default searches for one in every regression.
    "gpdc-fixed-kernel": lambda: gpdc(gp_params={"kernel": RBF(1.0) + WhiteKernel(0.7), "optimizer": None}),
    # No shuffles, and so no p-values: a link is kept if its information passes a threshold.
    "cmiknn-threshold": lambda: cmiknn(knn=0.05, significance="fixed_thres"),
    "gpdc": gpdc,
    # Its automatic block length fails on NumPy 2.4.
    "cmiknn": lambda: cmiknn(sig_blocklength=1),
}


def nonlinear_series(seed: int, n_steps: int) -> tuple[np.ndarray, Links]:
    """Each variable follows its own last value, and a few follow a random function of an earlier one."""
    rng = np.random.default_rng(seed)
    memory = rng.uniform(0.2, 0.8, N_VARIABLES)
    causes, effects = np.triu_indices(N_VARIABLES, 1)
    terms = []
    for pair in rng.choice(len(causes), N_LINKS, replace=False):
        lag, shape = rng.integers(1, MAX_LAG + 1), SHAPES[rng.integers(len(SHAPES))]
        terms.append((causes[pair], effects[pair], lag, shape, rng.choice([-1, 1]) * rng.uniform(0.2, 0.7)))
    data = rng.standard_normal((BURN_IN + n_steps, N_VARIABLES))
    for step in range(MAX_LAG, len(data)):
        data[step] += memory * data[step - 1]
        for cause, effect, lag, shape, weight in terms:
            data[step, effect] += weight * shape(data[step - lag, cause])
    return data[BURN_IN:], {(int(cause), int(effect), int(lag)) for cause, effect, lag, *_ in terms}


def cross_links(kept: np.ndarray) -> Links:
    """Every test finds a variable's link to its own past, so those are not scored."""
    return {
        (cause, effect, lag) for cause, effect, lag in np.argwhere(kept).tolist() if cause != effect and lag
    }


def f1(found: Links, truth: Links) -> float:
    return 2 * len(found & truth) / (len(found) + len(truth))


def stop(*_: object) -> None:
    raise TimeoutError


def search(test: str, seed: int, n_steps: int, cap: float) -> dict[str, object]:
    data, truth = nonlinear_series(seed, n_steps)
    pcmci = PCMCI(DataFrame(data), TESTS[test]())
    by_threshold = test == "cmiknn-threshold"
    parents_level = 0.005 if by_threshold else PARENTS_LEVEL
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, cap)
    try:
        found = pcmci.run_pcmci(tau_min=1, tau_max=MAX_LAG, pc_alpha=parents_level, alpha_level=LEVEL)
    except TimeoutError:
        return {"stopped_at": cap, "tests_done": len(pcmci.cond_ind_test.cached_ci_results)}
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    seconds = time.process_time() - start
    kept = (
        [found["val_matrix"] >= each for each in THRESHOLDS] if by_threshold else [found["p_matrix"] <= LEVEL]
    )
    return {"seconds": seconds, "f1": [f1(cross_links(each), truth) for each in kept]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", nargs="+", choices=TESTS, default=list(TESTS))
    parser.add_argument("--graphs", type=int, default=5)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--cap", type=float, default=60, help="CPU seconds for one search")
    arguments = parser.parse_args()
    signal.signal(signal.SIGPROF, stop)
    for test in arguments.tests:
        runs = []
        for seed in range(arguments.graphs):
            run = search(test, seed, arguments.steps, arguments.cap)
            harness.save(
                "time_series_discovery", {"test": test, "seed": seed, "steps": arguments.steps, **run}
            )
            if "stopped_at" in run:
                print(f"{test}: stopped at {arguments.cap:g} s, after {run['tests_done']} tests", flush=True)
                break
            runs.append(run)
        else:
            # A threshold is chosen with hindsight: the one whose mean F1 is the best.
            best = np.mean([run["f1"] for run in runs], axis=0).max()
            seconds = np.mean([run["seconds"] for run in runs])
            print(f"{test}: F1 {best:.3f}, {seconds:.3g} s a search", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
