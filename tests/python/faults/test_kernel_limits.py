"""A request that cannot fit is refused at once, with the size that it would need."""

import re

SETUP = """
import time
import numpy as np
from scipy import sparse
import lightkern as lk
from lightkern.integrations import pgmpy

x = np.random.default_rng(0).normal(size=(1_000_000, 3))
a, b, c = x[:300, :1], x[:300, 1], x[:300, 2]
labels = np.arange(300) % 2
wide = np.zeros((4, 100_000))
huge = np.broadcast_to(np.float32(1), (10**6, 10**6))
features = lk.RandomFourierFeatures(1000).fit(x[:9])
lk.FourierRidge(2).fit(a, b), lk.FourierSVC(2).fit(a, labels), lk.conditional_independence_test(a, b, c)
"""
TRY_EACH = """
for request in {requests!r}:
    start = time.process_time()
    try:
        eval(request)
        outcome = "accepted"
    except Exception as error:
        outcome = repr(error)
    print(f"{{time.process_time() - start:.3f}}", outcome)
"""
# Each takes n_components. The second size fits a machine of 8 GB, but not the cap.
WIDTHS = {
    "lk.RandomFourierFeatures({}).fit(a)": 4_000_000,
    "lk.FourierRidge({}).fit(a, b)": 5000,
    "lk.FourierRidge({}).partial_fit(a, b)": 5000,
    "lk.FourierSVC({}).fit(a, labels)": 500_000,
    "lk.hsic(a, b, n_components={})": 500_000,
    "lk.hsic(x, x, n_components={})": 8000,
    "lk.hsic_test(x, x, n_components={})": 4000,
    "lk.hsic_test(a, b, strata=labels, n_components={})": 500_000,
    "lk.mmd(a, b, n_components={})": 1_000_000,
    "lk.mmd_test(x, x, n_components={})": 8000,
    "lk.hsic_matrix(x[:300], n_components={})": 500_000,
    "lk.hsic_scores(a, b, n_components={})": 500_000,
    "lk.HSICAccumulator.from_sample(a, b, n_components={})": 8000,
    "lk.MMDAccumulator.from_sample(a, n_components={})": 8000,
    "lk.conditional_independence_test(a, b, c, n_components={})": 60,
    "lk.conditional_independence_test(a, b, c, z_components={})": 4000,
    "pgmpy.IndependenceTest(x, n_components={})": 60,
    "lk.decorrelation_weights(x[:300], n_components={})": 2000,
    "lk.OnlineDecorrelator(n_components={}).update(x[:300])": 2000,
}
REQUESTS = [
    *(call.format(size) for call, large in WIDTHS.items() for size in (large, 10**9, "np.int64(2**62)")),
    "features.transform(x[:200_000])",
    "lk.hsic_test(a, b, n_permutations=10**9)",
    "lk.hsic_test(x, x, null='permutation')",
    "lk.hsic_test(x, x, exact=True, null='permutation')",
    "lk.hsic_test(x[:8000], x[:8000], exact=True, strata=np.arange(8000) % 2)",
    "lk.mmd_test(x, x, null='permutation')",
    "lk.mmd_test(x, x, exact=True, null='permutation')",
    "lk.hsic(sparse.eye_array(100_000), x[:100_000])",
    "lk.hsic_matrix(wide)",
    "lk.hsic_matrix(wide[:, :5000])",
    "lk.decorrelation_weights(wide)",
    "lk.decorrelation_weights(huge[:, :2].repeat(3, axis=0))",
    "lk.conditional_independence_test(*x.T)",
    "lk.FourierSVC(70_000).fit(x[:3000], np.arange(3000) % 2)",
    "lk.FourierRidge().fit(a[:4], wide)",
    "lk.FourierSVC().fit(x[:9000], np.arange(9000) // 3)",
    "lk.linear_sum_assignment(huge)",
    "lk.linear_sum_assignment(huge[:12_000, :12_000], maximize=True)",
    "lk.assign_table(huge[:1], huge[:1])",
    "lk.assign_table(huge[:, :1000], huge[:, :1000])",
]


def test_what_cannot_fit_is_refused_within_a_second(run_capped):
    lines = run_capped(TRY_EACH.format(requests=REQUESTS), SETUP, spare_bytes=500_000_000).splitlines()
    refusal = r"0\.\d+ ValueError\(.* would need [\d,.e+]+ GB, but this process can have 0\.[0-5]\d GB; \w"
    outcomes = dict(zip(REQUESTS, lines, strict=True))
    assert not {request: line for request, line in outcomes.items() if not re.match(refusal, line)}


def test_the_largest_requests_that_are_accepted_do_fit(run_capped):
    code = """
    for call in ["lk.hsic_test(x[:2000], x[:2000], n_components=n)", "lk.FourierRidge(n, alpha=1).fit(a, b)"]:
        for n in range(2000, 0, -20):
            try:
                eval(call)
                break
            except ValueError:
                continue
        print(n)
    """
    for_hsic, for_ridge = map(int, run_capped(code, SETUP, spare_bytes=150_000_000).split())
    assert 500 < for_hsic < 2000
    assert 500 < for_ridge < 2000
