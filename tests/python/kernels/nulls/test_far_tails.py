"""Small p-values, against exact enumeration."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

import far_tails
import lightkern as lk
from far_tails import Columns
from lightkern._native import core
from lightkern.kernels._nulls.far_tail import split_pvalue
from lightkern.kernels._nulls.permutation import FeaturePermuter, RareRowsPermuter, quickest_permuter
from lightkern.kernels._samples.strata import Strata

pytestmark = pytest.mark.filterwarnings("ignore:too few rows, or only rare values")


@pytest.mark.parametrize("name", far_tails.TESTS)
@pytest.mark.parametrize("columns", [Columns(1000, {1: 72}, {1: 72}), Columns(300, {1: 12, 3: 4}, {1: 20})])
def test_the_size_is_near_the_level(name, columns):
    assert 0.4 < far_tails.size_over_level(far_tails.TESTS[name], columns) <= 2


def test_the_size_with_few_rows():
    assert (
        0.4 < far_tails.size_over_level(far_tails.TESTS["hsic_test"], Columns(36, {1: 8, 2: 4}, {1: 12})) <= 2
    )


@pytest.mark.parametrize("dtype", [np.float32, bool, str])
@pytest.mark.parametrize(
    ("n", "x_ones", "y_ones", "both"), [(1000, 72, 72, 20), (900, 600, 80, 20), (5000, 4, 9, 3)]
)
def test_two_valued_columns_get_the_hypergeometric_tail(dtype, n, x_ones, y_ones, both):
    rows = np.arange(n)
    x, y = rows < x_ones, (rows >= x_ones - both) & (rows < x_ones - both + y_ones)
    law, overlaps = stats.hypergeom(n, x_ones, y_ones), np.arange(y_ones + 1)
    expected = law.pmf(overlaps)[abs(overlaps - law.mean()) >= abs(both - law.mean())].sum()
    x, y = x.astype(dtype), y.astype(dtype)
    assert lk.hsic_test(x, y, serial=False).pvalue == pytest.approx(expected, rel=1e-6, abs=0)
    assert far_tails.TESTS["HSICAccumulator"](x, y) == pytest.approx(expected, rel=1e-6, abs=0)


def test_rare_events_within_strata():
    # Each of two strata has 60 ones in 800 rows, so the statistic follows the sum of two overlaps.
    single = stats.hypergeom(800, 60, 60).pmf(np.arange(61))
    rows = np.tile(np.arange(800), 2)
    for both in (10, 14):
        x, y = rows < 60, (rows >= 60 - both) & (rows < 120 - both)
        pvalue = lk.hsic_test(x, y, strata=np.arange(1600) // 800, serial=False).pvalue
        assert 0.5 < pvalue / np.convolve(single, single)[2 * both :].sum() < 10


def test_smooth_data_keep_the_limit():
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    result = lk.hsic_test(x, x + 2 * noise)
    assert 1e-30 < result.pvalue == pytest.approx(result._null.tail(result.statistic), rel=1e-9, abs=0)


def test_a_copy_stands_out_among_many_columns_of_few_rows():
    adjusted = far_tails.copy_among_noise(np.random.default_rng(0), 24)
    assert adjusted[0, 1] < 1e-6
    assert (adjusted[np.triu_indices(40, 1)] < 0.05).sum() <= 2


@pytest.mark.parametrize("sizes", [[8], [5, 5]])
def test_splitting_against_all_permutations(sizes):
    rng, strata = np.random.default_rng(0), Strata.of_sizes(np.array(sizes))
    x = rng.normal(size=(sum(sizes), 2))
    y = x + 0.3 * rng.normal(size=x.shape)
    for values in (x, y):
        core.statistics.centre_strata(values, strata.starts)
    within = (itertools.permutations(range(rows.start, rows.stop)) for rows in strata.slices())
    orders = np.array([sum(parts, ()) for parts in itertools.product(*within)])
    statistics = np.square(x.T @ y[orders]).sum(axis=(1, 2))
    expected = np.mean(statistics >= statistics[0] * (1 - 1e-9))
    found = [split_pvalue(FeaturePermuter(x, y, strata, 1), seed) for seed in range(10)]
    assert expected < 2e-3
    assert 1 < np.mean(found) / expected < 1.7
    assert split_pvalue(FeaturePermuter(x, y, strata, 3), 0) == found[0]


def test_splitting_deep_in_a_tail_of_ties():
    # Only the identity and its mirror image separate the halves so well.
    halves = np.repeat([-1.0, 1.0], 15)[:, None]
    found = [split_pvalue(FeaturePermuter(halves, halves, Strata.single(30), 1), seed) for seed in range(10)]
    assert 0.8 < np.median(found) / (2 / math.comb(30, 15)) < 5


def test_drawing_only_the_rare_rows_gives_the_same_distribution():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(60, 3)), rng.exponential(size=(60, 2)) * (rng.random((60, 1)) < 0.2)
    full = FeaturePermuter(x - x.mean(axis=0), y - y.mean(axis=0), Strata.single(60), 2)
    quick = quickest_permuter(full)
    assert isinstance(quick, RareRowsPermuter)
    expected, found = full.statistics(1, 0, 5000), quick.statistics(2, 0, 5000)
    assert found[0] == pytest.approx(expected[0])
    assert stats.ks_2samp(found, expected).pvalue > 0.01
    assert quick.statistics(2, 37, 50) == pytest.approx(found[37:87])


def test_a_table_of_counts_draws_only_its_rare_rows(monkeypatch):
    rng, widths, draw = np.random.default_rng(0), [], RareRowsPermuter.statistics
    counts = (rng.random((300, 3)) < 0.05) * rng.integers(1, 5, (300, 3))

    def watched(self, *arguments):
        widths.append(self.partners.shape[1])
        return draw(self, *arguments)

    monkeypatch.setattr(RareRowsPermuter, "statistics", watched)
    lk.hsic_matrix(counts)
    assert len(widths) >= 3
    assert max(widths) <= 4
