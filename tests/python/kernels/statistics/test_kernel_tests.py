"""hsic_test and mmd_test: level, power and awkward input."""

import dataclasses
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lightkern as lk
import problems

TESTS = [lk.hsic_test, lk.mmd_test]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_valid(pvalues):
    assert (
        stats.binomtest(
            int(np.sum(np.array(pvalues) <= 0.05)), len(pvalues), 0.05, alternative="greater"
        ).pvalue
        > 0.003
    )


@pytest.mark.filterwarnings("ignore:.*constant")
@pytest.mark.parametrize("test", TESTS)
def test_false_positives(rng, test):
    pooled = []
    for draw, n in [
        (problems.normal, 20),
        (problems.heavy_tailed, 100),
        (problems.tied, 100),
        (problems.categorical, 60),
        (problems.rare, 100),
        (problems.normal, 5),
    ]:
        pvalues = [test(draw(rng, n), draw(rng, n), n_components=32).pvalue for _ in range(50)]
        assert_valid(pvalues)
        pooled += pvalues
    assert_valid(pooled)
    assert stats.kstest(pooled[:100], "uniform").pvalue > 0.01


@pytest.mark.parametrize("test", TESTS)
def test_more_columns_than_rows(rng, test):
    assert_valid([test(*rng.normal(size=(2, 50, 225))).pvalue for _ in range(25)])
    x = rng.normal(size=(50, 225))
    assert test(x, x + 0.3).pvalue < 0.01


def test_many_float32_rows_give_uniform_pvalues(rng):
    for test in TESTS:
        pvalues = [test(*rng.random((2, 100_000), np.float32) + 50, n_components=8).pvalue for _ in range(20)]
        assert stats.kstest(pvalues, "uniform").pvalue > 0.01
        x, y = rng.random((2, 1_000_000), np.float32)
        double = test(x.astype(float), y.astype(float), n_components=8).pvalue
        assert test(x, y, n_components=8).pvalue == pytest.approx(double, rel=1e-2)


@pytest.mark.parametrize(
    ("test", "problem"), [(lk.hsic_test, problems.weak_square), (lk.mmd_test, problems.heavier_tails)]
)
def test_power_is_the_exact_kernels(rng, test, problem):
    data = [problem(rng, 200) for _ in range(40)]
    ours, exact = (
        np.mean([test(*pair, exact=exact).pvalue <= 0.05 for pair in data]) for exact in (False, True)
    )
    assert ours >= exact - 0.05 > 0.2


@pytest.mark.parametrize("options", [{}, {"null": "permutation", "n_permutations": 199}])
def test_several_bandwidths_find_fine_structure(rng, options):
    x = rng.uniform(-1, 1, 400)
    y = np.sin(6 * np.pi * x) * (1 - x**2) + 0.7 * rng.normal(size=400)
    single, several = lk.hsic_test(x, y, **options), lk.hsic_test(x, y, gamma="multi", **options)
    assert several.pvalue < 0.02 < single.pvalue
    assert several.gamma[0] > single.gamma[0]
    assert_valid([lk.mmd_test(*rng.normal(size=(2, 40)), gamma="multi", **options).pvalue for _ in range(40)])


def test_strata_remove_subject_effects(rng):
    subject = np.arange(200) % 10
    data = [rng.normal(size=(2, 10))[:, subject] + 0.1 * rng.normal(size=(2, 200)) for _ in range(60)]
    assert_valid([lk.hsic_test(x, y, strata=subject).pvalue for x, y in data])
    assert np.mean([lk.hsic_test(x, y).pvalue < 0.05 for x, y in data[:10]]) > 0.8
    x, y = data[0]
    for options in (
        {},
        {"exact": True, "n_permutations": 199},
        {"null": "permutation", "n_permutations": 199},
    ):
        result = lk.hsic_test(x, y + x, strata=[f"s{s}" for s in subject], **options)
        assert result.pvalue < 0.01
        assert result.n_strata == 10


@pytest.mark.parametrize("exact", [False, True])
def test_a_function_of_the_stratum_is_constant(rng, exact):
    subject = np.arange(600) % 7
    with pytest.warns(UserWarning, match="constant within each stratum"):
        assert tuple(lk.hsic_test(subject / 3, rng.normal(size=600), strata=subject, exact=exact)) == (0, 1)


def test_mostly_zeros(rng):
    x = (rng.random(500) < 0.1) * rng.normal(size=500)
    assert 0.01 < lk.hsic_test(x, rng.normal(size=500)).pvalue <= 1
    assert lk.hsic_test(x, np.abs(x)).pvalue < 1e-3


def test_rare_values_are_not_taken_for_a_constant_and_are_permuted():
    x = np.zeros(20_000)
    x[[5, 77]] = 1
    result = lk.hsic_test(x, x, n_permutations=99)
    assert result.null == "permutation"
    assert 1 / math.comb(20_000, 2) <= result.pvalue < 1e-4  # below the permutations' floor, and still valid


@pytest.mark.parametrize("options", [{}, {"exact": True}, {"null": "permutation"}, {"gamma": "multi"}])
def test_constant_input(rng, options):
    with pytest.warns(UserWarning, match="y is constant"):
        assert tuple(lk.hsic_test(rng.normal(size=600), np.full(600, 0.1), **options)) == (0, 1)
    with pytest.warns(UserWarning, match="constant"):
        assert tuple(lk.mmd_test(["a"] * 9, ["a"] * 5, **options)) == (0, 1)
    assert lk.mmd_test(np.zeros(20), np.ones(20), **options).pvalue < 0.01


@pytest.mark.parametrize("options", [{}, {"exact": True}, {"null": "permutation"}])
@pytest.mark.parametrize("shape", [(12, 2), (300, 2)])
def test_a_sample_against_itself(rng, options, shape):
    x = rng.normal(size=shape)
    statistic, pvalue = lk.mmd_test(x, x, **options)
    assert 0 <= statistic < 1e-20
    assert pvalue == 1


def test_one_row_against_fifty(rng):
    result = lk.mmd_test([40.0], rng.normal(size=50))
    assert result.null == "permutation"
    assert result.pvalue == pytest.approx(1 / 51, rel=0.3)


@pytest.mark.parametrize(("factor", "offset"), [(1e4, 0), (1, 1e9), (1e-200, 0), (1e200, 0)])
def test_units_do_not_matter(rng, factor, offset):
    x, y = rng.normal(size=(2, 800))
    assert lk.hsic_test(x, y * factor + offset).pvalue == pytest.approx(lk.hsic_test(x, y).pvalue, rel=1e-4)
    moved = lk.mmd_test(x * factor + offset, y * factor + offset)
    assert moved.pvalue == pytest.approx(lk.mmd_test(x, y).pvalue, rel=1e-4)


@pytest.mark.parametrize("options", [{}, {"exact": True}, {"null": "permutation", "n_permutations": 19}])
def test_threads_do_not_change_the_result(rng, options):
    x, y = rng.standard_normal((2, 1100, 2), np.float32)
    for test in TESTS:
        assert test(x, y, n_threads=1, **options) == test(x, y, n_threads=3, **options)


def test_very_strong_dependence(rng):
    x = rng.normal(size=20_000)
    assert 0 < lk.hsic_test(x, x).pvalue < 1e-300
    assert 0 < lk.hsic_test(x[:100], x[:100]).pvalue < 1e-10
    assert 0 < lk.mmd_test(x, x + 100).pvalue < 1e-300


@pytest.mark.parametrize("exact", [False, True])
def test_tied_permutations_count(exact):
    x = [0, 0, 0, 1, 1, 1]
    result = lk.hsic_test(x, x, null="permutation", n_permutations=9999, exact=exact)
    assert result.pvalue == pytest.approx(0.1, abs=0.01)
    assert result.n_permutations == 9999
    assert lk.hsic_test(x, x, exact=exact).pvalue == pytest.approx(0.1, abs=0.025)


def test_labels_are_one_hot_whatever_their_names(rng):
    codes, number, y = rng.integers(3, size=200), rng.normal(size=200), rng.normal(size=200)
    frame = pd.DataFrame({"label": np.array(["a", "b", "c"])[codes], "number": number})
    renamed = frame.assign(label=pd.Categorical(np.array(["z", "m", "a"])[codes], ["unused", "m", "z", "a"]))
    assert lk.hsic_test(frame, y) == lk.hsic_test(renamed, y) == lk.hsic_test(frame.to_numpy().tolist(), y)
    one_hot = np.column_stack([number, np.eye(3)[codes]])
    options = {"exact": True, "standardize": False}
    assert lk.hsic(frame, y, **options) == pytest.approx(lk.hsic(one_hot, y, **options))


def test_dates_and_nullable_columns_are_numbers(rng):
    days, y = rng.integers(1000, size=100), rng.normal(size=100)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    for column in (
        dates,
        dates.tz_localize("UTC"),
        dates.date,
        dates.to_numpy(),
        dates - dates[0],
        pd.array(days, "Int64"),
    ):
        assert lk.hsic(column, y) == pytest.approx(lk.hsic(days, y))


def test_two_tables_match_by_name_and_label(rng):
    x = pd.DataFrame({"a": rng.normal(size=90), "b": rng.choice(["u", "v"], 90)})
    y = x.iloc[::-1][["b", "a"]]
    assert lk.mmd(x, y) < 1e-20
    assert lk.mmd_test(x, y.assign(b="new")).pvalue < 1e-6
    with pytest.raises(ValueError, match="only one has 'b', 'c'"):
        lk.mmd(x, y.rename(columns={"b": "c"}))
    with pytest.raises(ValueError, match="'b' holds labels in x but numbers in y"):
        lk.mmd(x, y.assign(b=1))
    with pytest.raises(ValueError, match="not 2 and 1"):
        lk.mmd(x, np.ones(4))


@pytest.mark.parametrize("hole", [np.nan, np.inf, None, pd.NA])
@pytest.mark.parametrize("test", TESTS)
def test_missing_values(rng, test, hole):
    x, y = rng.normal(size=(2, 60)).tolist()
    y[7] = y[20] = hole
    with pytest.raises(ValueError, match=r"^y has .* row 7\b"):
        test(x, y)
    kept = np.delete(np.arange(60), [7, 20])
    expected = test(np.array(x)[kept] if test is lk.hsic_test else x, [y[row] for row in kept])
    assert test(x, y, nan_policy="omit") == dataclasses.replace(expected, n_omitted=2)


def test_missing_labels_strata_and_masks(rng):
    x = np.ma.masked_array(rng.normal(size=40), np.arange(40) == 0)
    labels, strata = ["a", "b"] * 20, [1] * 20 + [2] * 20
    labels[1] = strata[2] = None
    assert lk.hsic_test(x, labels, strata=strata, nan_policy="omit").n_samples == 37


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": np.arange(9)}, "x has 10, y has 9"),
        ({"strata": [1, 2]}, "strata has 2"),
        ({"x": pd.Series(range(10)), "y": pd.Series(range(10))[::-1]}, "indexes of x and y differ"),
        ({"x": [1, 2, 3], "y": [1, 2, 3]}, "at least 4 rows, not 3"),
        ({"x": np.ones((10, 0))}, "at least one column"),
        ({"x": np.ones((10, 2, 2))}, "1-D or 2-D"),
        ({"x": None}, "1-D or 2-D"),
        ({"x": [[1]] * 9 + [[1, 2]]}, "same length"),
        ({"x": [*range(9), "oops"]}, "'oops' in row 9"),
        ({"x": np.arange(10) * 1j}, "complex"),
        ({"x": [str(i) for i in range(5000)], "y": range(5000)}, "identifier"),
        ({"gamma": -1}, "gamma"),
        ({"gamma": "mean"}, "gamma"),
        ({"gamma": (1, 2, 3)}, "pair"),
        ({"kernel": "cosine"}, "kernel"),
        ({"kernel": "matern", "nu": 1.0, "exact": True}, "nu of"),
        ({"null": "gamma"}, "null"),
        ({"nan_policy": "ignore"}, "nan_policy"),
        ({"n_permutations": 0}, "n_permutations"),
        ({"n_permutations": 10**7 + 1}, "at most"),
        ({"n_components": 0}, "n_components"),
        ({"exact": "no"}, "True or False"),
        ({"exact": True, "strata": [0] * 10, "null": "asymptotic"}, "no asymptotic null"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        lk.hsic_test(**{"x": np.arange(10), "y": np.arange(10), **arguments})


def test_the_result_is_frozen_and_pickles(rng):
    result = lk.hsic_test(*rng.normal(size=(2, 100)))
    assert pickle.loads(pickle.dumps(result)) == result
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.pvalue = 0
