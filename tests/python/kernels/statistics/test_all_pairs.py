import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.feature_selection import SelectKBest

import lightkern as lk
from lightkern.kernels._statistics import all_pairs as _all_pairs


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    a, noise, other = rng.normal(size=(3, 600))
    return pd.DataFrame(
        {"a": a, "sign": np.where(a + 5 * noise > 0, "up", "down"), "square": a**2, "other": other}
    )


@pytest.mark.parametrize("strata", [None, np.arange(600) % 3])
def test_each_entry_is_the_pairs_own_test(table, strata):
    result = lk.hsic_matrix(table, strata=strata)
    for a, b in itertools.permutations(table, 2):
        single = lk.hsic_test(table[a], table[b], strata=strata)
        assert result.statistic.loc[a, b] == pytest.approx(single.statistic, rel=1e-6)
        assert result.normalized.loc[a, b] == pytest.approx(single.normalized, rel=1e-6)
        assert np.log(result.pvalue.loc[a, b]) == pytest.approx(np.log(single.pvalue), rel=0.02)
    pairs = np.triu_indices(4, 1)
    expected = stats.false_discovery_control(result.pvalue.to_numpy()[pairs])
    np.testing.assert_allclose(result.adjusted_pvalue.to_numpy().T[pairs], expected)
    assert (np.diag(result.normalized) == 1).all()


def test_rows_drop_pair_by_pair(table):
    table.loc[:99, "a"] = np.nan
    table.loc[50:199, "sign"] = None
    with pytest.raises(ValueError, match=r"column 'a' .* row 0"):
        lk.hsic_matrix(table)
    options = {"nan_policy": "omit", "gamma": 0.5, "standardize": False, "strata": np.arange(600) // 150}
    result = lk.hsic_matrix(table, **options)
    assert result.n_samples.loc["a"].tolist() == [500, 400, 500, 500]
    single = lk.hsic_test(table["a"], table["other"], **options)
    assert result.statistic.loc["a", "other"] == pytest.approx(single.statistic, rel=1e-6)


def test_strata_may_name_a_column(table):
    named = lk.hsic_matrix(table, strata="sign")
    assert named.pvalue.equals(lk.hsic_matrix(table.drop(columns="sign"), strata=table["sign"]).pvalue)
    with pytest.raises(ValueError, match="'batch'"):
        lk.hsic_matrix(table, strata="batch")


def test_untestable_columns_get_one_warning(table):
    with pytest.warns(UserWarning, match="'same', 'blank'") as caught:
        result = lk.hsic_matrix(table.assign(same=3, blank=np.nan), nan_policy="omit")
    assert len(caught) == 1
    assert (result.pvalue[["same", "blank"]] == 1).all(axis=None)
    assert (result.statistic[["same", "blank"]] == 0).all(axis=None)


def test_a_table_beyond_the_memory_budget_gives_the_same_result(table, monkeypatch):
    expected = lk.hsic_matrix(table).pvalue
    monkeypatch.setattr(_all_pairs, "_KEPT_BYTES", 100_000)
    assert lk.hsic_matrix(table).pvalue.equals(expected)


def test_batches_fake_no_dependence_in_the_sachs_data(data_dir):
    proteins = pd.read_csv(data_dir / "sachs" / "sachs.tsv", sep="\t").to_numpy()
    experiment = np.repeat(np.arange(9), [853, 902, 911, 723, 810, 799, 848, 913, 707])
    rng = np.random.default_rng(0)
    shuffled = np.vstack([rng.permuted(proteins[experiment == e], axis=0) for e in range(9)])
    pairs = np.triu_indices(11, 1)
    assert (lk.hsic_matrix(shuffled, serial=False).pvalue[pairs] < 0.05).sum() > 50
    assert (lk.hsic_matrix(shuffled, strata=experiment).pvalue[pairs] < 0.05).sum() <= 7


def test_scores_select_what_correlation_misses():
    X = np.random.default_rng(1).normal(size=(400, 5))
    y = np.where(X[:, 1] ** 2 + X[:, 3] ** 2 > 1.4, "out", "in")
    selector = SelectKBest(lk.hsic_scores, k=2).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [1, 3]
    single = lk.hsic_test(X[:, 0], y)
    assert (selector.scores_[0], selector.pvalues_[0]) == pytest.approx(
        (single.normalized, single.pvalue), rel=1e-4
    )
    np.testing.assert_allclose(lk.hsic_scores(sparse.csr_array(X), y)[0], selector.scores_)
