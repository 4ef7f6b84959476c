"""The unbiased statistics, against their published formulas and against all permutations."""

import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import dependent_problems as problems
import lightkern as lk

PLAIN = {"gamma": 0.3, "standardize": False}


def kernel(a, b):
    return np.exp(-0.3 * cdist(a, b, "sqeuclidean"))


def song(x, y):
    n = len(x)
    a, b = (kernel(values, values) - np.eye(n) for values in (x, y))
    total = np.vdot(a, b) + a.sum() * b.sum() / ((n - 1) * (n - 2)) - 2 * (a @ b).sum() / (n - 2)
    return total / (n * (n - 3))


@pytest.mark.parametrize(
    ("n", "options", "tolerance"),
    [
        (30, {"exact": True}, 1e-9),
        (30, {"exact": True, "strata": np.zeros(30)}, 1e-9),
        (30, {"n_components": 2000}, 0.01),
        (300, {"n_components": 256}, 0.01),
    ],
)
def test_hsic_is_songs_estimate(n, options, tolerance):
    x, noise = np.random.default_rng(0).exponential(size=(2, n, 1))
    y = np.sqrt(x) + noise / 2
    result = lk.hsic_test(x, y, **PLAIN, **options)
    assert result.unbiased == pytest.approx(song(x, y), rel=tolerance)
    assert result.unbiased_normalized == pytest.approx(
        song(x, y) / np.sqrt(song(x, x) * song(y, y)), rel=tolerance
    )


@pytest.mark.parametrize(
    ("options", "tolerance"), [({"exact": True}, 1e-9), ({"n_components": 2000}, 0.01), ({}, 0.03)]
)
def test_mmd_is_grettons_estimate(options, tolerance):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(20, 1)), rng.normal(1, 2, size=(70, 1))
    within = [(kernel(a, a).sum() - len(a)) / (len(a) * (len(a) - 1)) for a in (x, y)]
    result = lk.mmd_test(x, y, **PLAIN, **options)
    assert result.unbiased == pytest.approx(sum(within) - 2 * kernel(x, y).mean(), rel=tolerance)
    assert result.unbiased_normalized is None


def test_the_mean_over_all_permutations_within_strata_is_zero():
    x, y = np.random.default_rng(2).exponential(size=(2, 10))
    strata = np.repeat(range(4), [4, 3, 2, 1])
    orders = itertools.product(*(itertools.permutations(np.flatnonzero(strata == s)) for s in range(4)))
    options = {**PLAIN, "strata": strata, "n_components": 4, "null": "permutation", "n_permutations": 1}
    values = [lk.hsic_test(x, y[np.concatenate(order)], **options).unbiased for order in orders]
    assert abs(np.mean(values)) < 1e-9 * np.std(values)


def test_sums_stored_features_and_the_matrix_agree():
    x, noise = np.random.default_rng(3).exponential(size=(2, 500))
    y = x + 3 * noise
    expected = lk.hsic_test(x, y)
    halves = lk.HSICAccumulator.from_sample(x, y).update(x[:100], y[:100]).update(x[100:], y[100:]).test()
    assert halves.unbiased == pytest.approx(expected.unbiased, rel=1e-8)
    matrix = lk.hsic_matrix(np.column_stack([x, y]))
    assert matrix.unbiased[1, 0] == pytest.approx(expected.unbiased, rel=1e-6)
    assert matrix.unbiased_normalized[0] == pytest.approx([1, expected.unbiased_normalized], rel=1e-6)


def test_wide_noise_and_many_labels_score_nothing():
    rng = np.random.default_rng(4)
    wide = lk.hsic_test(*rng.normal(size=(2, 100, 768)))
    assert wide.normalized > 0.8
    assert abs(wide.unbiased_normalized) < 0.06
    target, noise = rng.normal(size=(2, 600))
    labels, real = (
        lk.hsic_test(rng.integers(200, size=600).astype(str), target),
        lk.hsic_test(target + 5 * noise, target),
    )
    assert labels.normalized > real.normalized
    assert labels.unbiased_normalized < real.unbiased_normalized


def test_dependent_rows_leave_no_bias():
    rng = np.random.default_rng(5)
    series, labels = problems.autoregression(0.8), problems.cluster_labels(rng, 30)
    for test, draw, design in [
        (lk.hsic_test, lambda: series(rng, 300), {"serial": True}),
        (lk.mmd_test, lambda: series(rng, 300), {"serial": True}),
        (lk.hsic_test, lambda: problems.clustered(rng, labels, 0.6), {"clusters": labels}),
        (lk.mmd_test, lambda: problems.clustered(rng, labels, 0.6), {"clusters": (labels, labels + 30)}),
    ]:
        results = [test(draw(), draw(), null="asymptotic", **design) for _ in range(60)]
        assert abs(sum(each.unbiased for each in results)) < 0.45 * sum(each.statistic for each in results)
