"""gamma="auto": a quick subset of benchmarks/bandwidths.py."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lightkern as lk
import problems


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_one_changed_cluster_is_found(rng):
    pairs = [problems.mixture(rng, 500, deviation) for deviation in (2, 0.6) for _ in range(10)]
    assert sum(lk.mmd_test(x, y, gamma="auto").pvalue < 0.05 for x, y in pairs) >= 17


def test_the_distance_between_clusters_does_not_matter(rng):
    x, y = (side + 1e6 * np.sign(side) for side in problems.mixture(rng, 500, 2))
    assert lk.mmd_test(x, y, gamma="auto").pvalue < 0.01


def test_a_plain_shift_loses_little(rng):
    pairs = [problems.shifted(rng, 100, d=1, size=4.5) for _ in range(20)]
    ratios = [lk.mmd_test(x, y, gamma="auto").pvalue / lk.mmd_test(x, y).pvalue for x, y in pairs]
    assert np.median(ratios) < 1.5


@pytest.mark.filterwarnings("ignore:.*constant")
def test_false_positives(rng):
    pvalues = np.array(
        [
            test(draw(rng, 60), draw(rng, 60), gamma="auto", n_components=24).pvalue
            for test in (lk.hsic_test, lk.mmd_test)
            for draw in (problems.normal, problems.heavy_tailed, problems.tied)
            for _ in range(30)
        ]
    )
    assert stats.binomtest(int((pvalues <= 0.05).sum()), len(pvalues), 0.05, "greater").pvalue > 0.01


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"exact": True},
        {"kernel": "laplacian"},
        {"null": "permutation", "n_permutations": 199},
        {"strata": np.arange(300) % 2},
        {"serial": True},
        {"clusters": np.arange(300) // 2},
    ],
)
def test_a_ripple_is_found_under_any_null(rng, options):
    x, noise = rng.normal(size=(2, 300))
    y = np.sin(9 * x) + 0.3 * noise
    assert lk.hsic_test(x, y, gamma="auto", **options).pvalue < 0.03


@pytest.mark.parametrize(
    "options", [{"serial": True}, {"paired": True}, {"clusters": tuple(np.arange(600).reshape(2, 300) // 3)}]
)
def test_a_fine_difference_is_found_in_any_design(rng, options):
    x, y, same = (20 * rng.integers(4, size=300) + scale * rng.normal(size=300) for scale in (1, 0.3, 1))
    assert lk.mmd_test(x, y, gamma="auto", **options).pvalue < 1e-3
    assert lk.mmd_test(x, y, **options).pvalue > 0.01
    assert lk.mmd_test(x, same, gamma="auto", **options).pvalue > 0.01


def test_the_statistic_is_that_of_the_reported_gamma(rng):
    x, y = problems.mixture(rng, 500, 2)
    result = lk.mmd_test(x, y, gamma="auto")
    assert result.gamma > 20 * lk.mmd_test(x, y).gamma
    assert result.statistic == pytest.approx(
        lk.mmd(x, y, gamma=result.gamma, n_components=result.n_components)
    )


def test_many_columns(rng):
    x, noise, other = rng.normal(size=(3, 400))
    table = pd.DataFrame({"x": x, "ripple": np.sin(9 * x) + 0.5 * noise, "other": other})
    usual, result = lk.hsic_matrix(table), lk.hsic_matrix(table, gamma="auto")
    assert result.adjusted_pvalue.x.ripple < 1e-4 < usual.pvalue.x.ripple
    assert result.pvalue.x.other == pytest.approx(lk.hsic_test(x, other, gamma="auto").pvalue, rel=0.05)
    assert result.unbiased_normalized.x.ripple > 2 * usual.unbiased_normalized.x.ripple
    _, pvalues = lk.hsic_regression(table[["x", "other"]], table.ripple, gamma="auto")
    assert pvalues[0] < 1e-4 < pvalues[1]


def test_what_holds_no_rows_refuses_it(rng):
    with pytest.raises(ValueError, match="gamma='auto' is only for"):
        lk.MMDAccumulator.from_sample(rng.normal(size=50), gamma="auto")
