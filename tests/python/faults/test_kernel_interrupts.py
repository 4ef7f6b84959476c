"""Ctrl-C stops every long call within a second."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import traceback
from functools import partial

import numpy as np
import pytest

import lightkern as lk
from lightkern._resources import interruptibly

ONE = {"n_threads": 1}
TWO = {"n_threads": 2}


def rows(n_rows, n_columns=1):
    return np.random.default_rng(n_columns).random((n_rows, n_columns))


def pair(function, n_rows, **options):
    x = rows(n_rows)
    return partial(function, x, x[::-1].copy(), **options)


def alike_words():
    """They outbid one another for a long time, and are not so alike that sorting would place them."""
    return rows(22_500, 2) @ rows(2, 150)


def counting(kind):
    return pair(kind.from_sample(rows(50), rows(50), n_components=1024).update, 200_000)


def projecting(estimator, method):
    """Wide rows, which take long to map but little room once they are mapped."""
    x = np.zeros((40_000, 2000), np.float32)
    return partial(getattr(estimator.fit(rows(4, 2000), [0, 1, 0, 1]), method), x)


def conditional(n_rows, z_columns, **options):
    x, y = rows(n_rows, 2).T
    return partial(lk.conditional_independence_test, x, y, rows(n_rows, z_columns), **options)


def products(size):
    return np.multiply.outer(np.arange(size, dtype=float), np.arange(size))


# Each gives a call that takes seconds at least.
CALLS = {
    "transform": lambda: projecting(lk.RandomFourierFeatures(4096, sampling="iid", **ONE), "transform"),
    "drawing frequencies": lambda: partial(lk.RandomFourierFeatures(8_000_000).fit, rows(2)),
    "median of wide rows": lambda: partial(lk.RandomFourierFeatures(2).fit, np.eye(256, 120_000)),
    "hsic": lambda: pair(lk.hsic, 200_000, n_components=1024, **TWO),
    "mmd": lambda: pair(lk.mmd, 1_000_000, n_components=8192),
    "exact hsic": lambda: pair(lk.hsic, 200_000, exact=True, **TWO),
    "exact mmd_test": lambda: pair(lk.mmd_test, 100_000, exact=True),
    "permuted features": lambda: pair(lk.hsic_test, 10_000, null="permutation", n_permutations=10**5, **TWO),
    "permuted matrices": lambda: pair(lk.mmd_test, 300, exact=True, null="permutation", n_permutations=10**6),
    "many strata": lambda: partial(
        lk.hsic_test, *[rows(8000, 9)] * 2, strata=np.arange(8000) // 2, n_components=64, null="asymptotic"
    ),
    "hsic_matrix": lambda: partial(lk.hsic_matrix, rows(1000, 500)),
    "hsic_scores": lambda: partial(lk.hsic_scores, rows(500, 5000), rows(500)),
    "HSICAccumulator": lambda: counting(lk.HSICAccumulator),
    "MMDAccumulator": lambda: counting(lk.MMDAccumulator),
    "conditional, many rows": lambda: conditional(200_000, 3, z_components=2000),
    "conditional, ranks": lambda: partial(lk.conditional_independence_test, *[rows(8_000_000)] * 3),
    "conditional, eigenvalues": lambda: conditional(12, 1, n_components=56),
    "conditional, factorisation": lambda: conditional(12, 3, regression="published", z_components=4000),
    "ridge, sums": lambda: partial(lk.FourierRidge(1024).fit, rows(500_000), rows(500_000)),
    "ridge, eigenvectors": lambda: partial(lk.FourierRidge(2600).fit, rows(9), rows(9)),
    "svc": lambda: partial(
        lk.FourierSVC(256, C=1e6, tol=1e-9, **TWO).fit, rows(30_000, 9), np.arange(30_000) % 3
    ),
    "predict": lambda: projecting(lk.FourierSVC(4096, sampling="iid"), "predict"),
    "decorrelation_weights": lambda: partial(lk.decorrelation_weights, rows(5000, 300).cumsum(axis=1)),
    "OnlineDecorrelator": lambda: partial(lk.OnlineDecorrelator().update, rows(5000, 300).cumsum(axis=1)),
    "linear_sum_assignment": lambda: partial(lk.linear_sum_assignment, products(3000)),
    "assign_table": lambda: partial(lk.assign_table, *[alike_words()] * 2),
}
# Ctrl-C must come during the long part, and these first have other work to do.
SLOW_TO_START = {
    "median of wide rows",
    "many strata",
    "conditional, ranks",
    "conditional, eigenvalues",
    "conditional, factorisation",
    "ridge, eigenvectors",
}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", CALLS)
def test_ctrl_c(name, interrupt):
    # Modules load before the clock starts, and only once.
    lk.FourierRidge(2), lk.FourierSVC(2), lk.conditional_independence_test(*rows(30, 3).T)

    def in_child():
        # Its end also ends whatever an interrupted call has left to finish on another thread.
        try:
            interrupt(CALLS[name](), after=0.3 if name in SLOW_TO_START else 0.1)
        except BaseException:
            traceback.print_exc(file=sys.stderr)
            os._exit(1)
        os._exit(0)

    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join(300)
    child.kill()
    assert child.exitcode == 0


def test_an_interrupted_update_counts_no_row(interrupt):
    x = rows(200_000)
    total = lk.HSICAccumulator.from_sample(x[:500], x[:500], n_components=512).update(x[:500], x[500:1000])
    ridge = lk.FourierRidge(512, alpha=1).partial_fit(x[:500], x[:500, 0])
    before = total.test(), ridge.predict(x[:5]).tolist()
    interrupt(lambda: total.update(x, x), after=0.05)
    interrupt(lambda: ridge.partial_fit(x, x[:, 0]), after=0.05)
    assert (total.test(), ridge.predict(x[:5]).tolist()) == before


ABANDON_A_JOB = """
import _thread, os, sys, time
from lightkern._resources import interruptibly

def job():
    time.sleep(0.05)
    _thread.interrupt_main()
    time.sleep({seconds})
    print("job", flush=True)

try:
    interruptibly(job, 1e12)
except KeyboardInterrupt:
    {handling}
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    ("handling", "seconds", "status", "printed"),
    [
        ("raise", 1000, -signal.SIGINT, []),
        ("sys.exit(3)", 1, 3, ["job"]),
        ("os.fork() and print('fork')", 1, 0, ["job", "fork"]),
    ],
)
def test_only_ctrl_c_itself_ends_or_forks_a_process_under_a_running_job(handling, seconds, status, printed):
    program = ABANDON_A_JOB.format(handling=handling, seconds=seconds)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout.split()) == (status, printed)


def test_a_costly_job_passes_on_its_result_and_its_error():
    assert interruptibly(threading.current_thread, 1e12) is not threading.current_thread()
    with pytest.raises(np.linalg.LinAlgError):
        interruptibly(lambda: np.linalg.cholesky([[-1.0]]), 1e12)
