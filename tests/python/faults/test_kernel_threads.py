"""Threads, forks and repetition change no result, and leave nothing behind."""

import multiprocessing
import os
from functools import cache

import numpy as np
import pytest
from scipy import sparse

import lightkern as lk
from lightkern.integrations.pgmpy import IndependenceTest

X = np.random.default_rng(0).normal(size=(1200, 3))
X[:, 1] += np.abs(X[:, 0])
TWO = {"n_threads": 2}


@cache
def shared():
    """Objects that all threads use at once."""
    options = {"n_components": 64, "random_state": 0, **TWO}
    return {
        "features": lk.RandomFourierFeatures(**options).fit(X),
        "ridge": lk.FourierRidge(**options).fit(X, X[:, 0] ** 2),
        "svc": lk.FourierSVC(**options).fit(X, np.digitize(X[:, 0], [-1, 1])),
        "total": lk.MMDAccumulator.from_sample(X, n_components=4),
        "reference": lk.MMDAccumulator.from_sample(X, **options).update(x=X),
    }


CALLS = {
    "transform": lambda x: shared()["features"].transform(x),
    "sparse transform": lambda x: shared()["features"].transform(sparse.csr_array(x)),
    "ridge": lambda x: shared()["ridge"].predict(x),
    "svc": lambda x: shared()["svc"].decision_function(x),
    "fitting svc": lambda x: (
        lk.FourierSVC(16, random_state=0, cache_size=0.03, **TWO).fit(x, x[:, 0] > 0).coef_
    ),
    "accumulator": lambda x: tuple(
        shared()["reference"].empty_like().merge(shared()["reference"]).update(y=x).test()
    ),
    "hsic_test": lambda x: tuple(lk.hsic_test(x[:, 0], x[:, 2], **TWO)),
    "permutations": lambda x: tuple(lk.mmd_test(x[:99], x[99:199], exact=True, null="permutation", **TWO)),
    "hsic_matrix": lambda x: lk.hsic_matrix(x, **TWO).pvalue,
    "conditional": lambda x: tuple(lk.conditional_independence_test(*x.T, **TWO)),
    "decorrelation": lambda x: lk.decorrelation_weights(x, max_iter=3, **TWO),
    "matching": lambda x: lk.linear_sum_assignment(x[:100] @ x[100:200].T),
    "table": lambda x: lk.assign_table(x[:600] @ x[:25].T, x[:600] @ x[25:50].T, **TWO).rows,
}


def assert_same(found, expected):
    # Only BLAS's rounding may differ: a conditional test on any thread holds it to one thread.
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("name", CALLS)
def test_eight_threads_get_the_serial_results(name, in_eight_threads):
    def call(index):
        return CALLS[name](X[index:])

    serial = [call(index) for index in range(8)]
    for found, expected in zip(in_eight_threads(call), serial, strict=True):
        assert_same(found, expected)


def test_eight_threads_lose_no_row_of_one_accumulator(in_eight_threads):
    total = lk.MMDAccumulator.from_sample(X, n_components=400)
    part = total.empty_like().update(x=X[:10])
    in_eight_threads(lambda _: [total.merge(part) for _ in range(50)])
    assert total.n_samples == 8 * 50 * 10


def test_pytorch_runs_beside_it(in_eight_threads):
    torch = pytest.importorskip("torch")
    features = CALLS["transform"](X)

    def call(_):
        tensor = torch.from_numpy(CALLS["transform"](X))
        return (tensor.T @ tensor).numpy()

    for product in in_eight_threads(call):
        np.testing.assert_allclose(product, features.T @ features, atol=1e-9)


def test_eight_threads_share_what_is_computed_on_first_use(in_eight_threads):
    def answers(run):
        ridge = lk.FourierRidge(64, random_state=0).partial_fit(X, X[:, 0] ** 2)
        test = IndependenceTest(X)
        return run(lambda index: [*ridge.predict(X[index : index + 2]), test(index % 2, 2, [1 - index % 2])])

    assert_same(answers(in_eight_threads), answers(lambda call: [call(index) for index in range(8)]))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_after_use_gets_the_same_results():
    before = {name: call(X) for name, call in CALLS.items()}

    def in_child():
        for name, call in CALLS.items():
            assert_same(call(X), before[name])

    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join(300)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("name", ["transform", "sparse transform", "ridge", "svc"])
def test_an_error_in_any_worker_reaches_the_caller(name):
    before = CALLS[name](X)
    # C++ finds the NaN, on whichever thread takes that block of rows.
    for row in range(0, len(X), 97):
        damaged = X.copy()
        damaged[row, 1] = np.nan
        with pytest.raises(ValueError, match=f"NaN, first in row {row};"):
            CALLS[name](damaged)
    np.testing.assert_array_equal(CALLS[name](X), before)


def refused():
    with pytest.raises(ValueError, match="infeasible"):
        lk.linear_sum_assignment([[1, np.inf], [2, np.inf]])


# The slower calls are repeated less. A leak of 100 bytes would show in 10,000 calls, and a leak of their
# features in 100.
REPEATED = {
    "transform": (10_000, lambda: shared()["features"].transform(X[:8])),
    "matching": (10_000, lambda: lk.linear_sum_assignment(X[:3])),
    "table": (10_000, lambda: lk.assign_table(X[:8], X[8:16])),
    "refusal": (10_000, refused),
    "accumulator": (10_000, lambda: shared()["total"].update(x=X[:4])),
    "permutations": (100, lambda: lk.hsic_test(*X[:100].T[:2], null="permutation", n_permutations=9)),
    "exact": (100, lambda: lk.mmd(X[:300], X[300:600], exact=True, gamma=1)),
    "conditional": (100, lambda: lk.conditional_independence_test(*X[:200].T)),
    "ridge": (100, lambda: lk.FourierRidge(32, gamma=1).fit(X[:100], X[:100, 0])),
    "svc": (100, lambda: lk.FourierSVC(32, gamma=1).fit(X[:100], X[:100, 0] > 0)),
    "decorrelation": (100, lambda: lk.decorrelation_weights(X[:300], max_iter=1)),
}


@pytest.mark.parametrize("name", REPEATED)
def test_memory_does_not_grow(name, memory_growth):
    n_calls, call = REPEATED[name]
    assert memory_growth(call, n_calls) < 1_000_000
