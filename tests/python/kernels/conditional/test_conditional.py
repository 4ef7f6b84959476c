"""The conditional test on awkward input, and against plain NumPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BSpline

import lightkern as lk
from lightkern._native import core
from lightkern.kernels._conditional.least_squares import LeastSquares, linear_regressors, stored_if_small

run = lk.conditional_independence_test


def confounded(n_rows=600, n_columns=3, shared=0.0, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n_rows, n_columns))
    mean = np.sin(z.sum(axis=1)) + shared * rng.normal(size=n_rows)
    return mean + rng.normal(size=n_rows), mean + rng.normal(size=n_rows), z


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(-1000, 1000), min_size=2, max_size=12, unique=True))
def test_splines_equal_scipys(knots):
    knots = sorted(map(float, knots))
    values = np.linspace(knots[0], knots[-1], 41)
    splines = core.conditional.splines(values, knots)
    ours = core.conditional.fitted_values([splines], np.eye(splines.width), np.empty((splines.width, 0)), 1)
    expected = BSpline.design_matrix(values, knots[:1] * 3 + knots + knots[-1:] * 3, 3).toarray()
    np.testing.assert_allclose(ours[:, :-1], expected, atol=1e-10)


@pytest.mark.parametrize("n_values", [0, 10**9])
def test_a_grown_regression_equals_one_projection(n_values):
    values, targets = np.split(np.random.default_rng(0).normal(size=(300, 42)), [40], axis=1)
    regression = LeastSquares(300, 1e-12, 2)
    for columns in (values[:, :27], values[:, 25:]):
        regression.add(stored_if_small([linear_regressors(columns)], n_values, 2))
        fitted = regression.fit(targets.copy())
    design = np.column_stack([np.ones(300), values])
    hat = design @ np.linalg.pinv(design)
    np.testing.assert_allclose(fitted, hat @ targets, atol=1e-7)
    np.testing.assert_allclose(regression.leverage, np.diag(hat), atol=1e-7)


def test_strata_share_one_bound_on_stored_regressors(monkeypatch):
    monkeypatch.setattr("lightkern.kernels._conditional.least_squares._MOST_STORED_VALUES", 20_000)
    store, widths = core.conditional.columns, []

    def counting(values):
        widths.append(values.shape[1])
        return store(values)

    monkeypatch.setattr(core.conditional, "columns", counting)
    x, y, z = np.random.default_rng(0).normal(size=(3, 2000))
    run(x[:200], y[:200], z[:200])
    assert widths
    widths.clear()
    run(x, y, z, strata=np.arange(2000) % 10)
    assert not widths


def test_the_statistic_is_the_exact_kernels_within_the_levels_of_a_binary_z():
    rng = np.random.default_rng(0)
    z, x = rng.integers(2, size=(2, 400))
    y = x ^ (rng.random(400) < 0.3 + 0.1 * z)
    result = run(x, y, z, gamma=0.1, n_components=30)
    centring = np.eye(400) - (z[:, None] == z) / np.bincount(z)[z]
    k, m = (centring @ np.exp(-0.1 * np.subtract.outer(v, v) ** 2 / v.var()) @ centring for v in (x, y))
    assert result.statistic == pytest.approx((k * m).sum() / 400**2, rel=0.05)


@pytest.mark.parametrize("z", [None, [], np.empty((600, 0)), np.full(600, 3.0), ["a"] * 600])
def test_nothing_to_condition_on_gives_the_unconditional_test(z):
    x, y, _ = confounded()
    assert tuple(run(x, y, z)) == tuple(lk.hsic_test(x, y))


@pytest.mark.parametrize("regression", ["adaptive", "published"])
def test_a_constant_gives_one_with_a_warning(regression):
    x, _, z = confounded()
    with pytest.warns(UserWarning, match="constant"):
        assert tuple(run(x, np.full(600, 0.1), z, regression=regression)) == (0, 1)


@pytest.mark.parametrize("n_columns", [1, 3])
@pytest.mark.parametrize("function", [lambda v: 2 * v + 1, np.sin, np.abs, np.sign, np.exp, np.round])
def test_functions_of_z_leave_nothing_to_test(function, n_columns):
    z = confounded(1000, n_columns)[2]
    with pytest.warns(UserWarning, match="function of z"):
        assert run(function(z[:, 0]), function(z[:, 0]), z).pvalue == 1


def test_a_smooth_function_that_is_fitted_almost_exactly_is_recognised():
    for z in np.random.default_rng(0).normal(size=(8, 1000, 3)):
        with pytest.warns(UserWarning, match="function of z"):
            assert run(np.sin(z[:, 0]), np.sin(z[:, 0]), z).pvalue == 1


def test_faint_noise_is_still_tested():
    x, y, z = confounded(shared=1)
    assert run(z[:, 0] + 1e-3 * x, z[:, 1] + 1e-3 * y, z).pvalue < 1e-6


def test_rows_sorted_by_x_do_not_pass_for_a_function_of_z():
    x, y, z = confounded(shared=1)
    group = z[:, 0] > 0
    order = np.argsort(x)
    assert run((x + 20 * group)[order], y[order], group[order], serial=False).pvalue < 1e-6


@pytest.mark.parametrize(
    "change", [lambda v: v * 1e4, lambda v: v + 1e9, lambda v: v * 1e-200, lambda v: v * 1e200]
)
@pytest.mark.parametrize("which", range(3))
def test_units_do_not_matter(which, change):
    data = list(confounded())
    expected = run(*data).pvalue
    data[which] = change(data[which])
    assert run(*data).pvalue == pytest.approx(expected, rel=1e-3)


def test_the_same_call_gives_the_same_result_on_any_number_of_threads():
    x, y, z = confounded(3000)
    assert tuple(run(x, y, z, n_threads=1)) == tuple(run(x, y, z, n_threads=3))
    assert run(y, x, z).pvalue == pytest.approx(run(x, y, z).pvalue, rel=1e-3)
    assert run(x, y, z, random_state=1).pvalue != run(x, y, z).pvalue


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("which", range(3))
def test_values_that_differ_by_rounding_are_ties(which, dtype):
    rng = np.random.default_rng(0)
    quantity = rng.integers(1, 50, 600).astype(dtype)
    price = rng.choice([0.19, 0.07], 600, p=[0.8, 0.2]).astype(dtype)
    recovered = price * quantity / quantity
    assert (recovered != price).any()
    others = [quantity, quantity % 7 + rng.normal(size=600)]
    clean, rounded = (run(*others[:which], each, *others[which:]) for each in (price, recovered))
    assert tuple(rounded) == pytest.approx(tuple(clean), rel=1e-4)


def test_the_ladder_of_bandwidths_finds_fine_structure():
    z, x, noise = np.random.default_rng(0).normal(size=(3, 1000))
    y = z + np.sin(5 * x) + noise / 2
    assert run(x + z, y, z, gamma="auto").pvalue < 1e-6 < 1e-3 < run(x + z, y, z).pvalue


def test_the_unbiased_statistics_are_about_zero_under_the_null():
    results = [run(*confounded(100, 1, seed=seed)) for seed in range(30)]
    assert abs(np.mean([each.unbiased for each in results])) < 0.3 * np.mean(
        [each.statistic for each in results]
    )
    x, _, z = confounded()
    assert run(x, x, z).unbiased_normalized == pytest.approx(1, abs=0.03)


def test_layouts_and_float32_give_the_clean_result():
    x, y, z = (values.astype(np.float32) for values in confounded())
    expected = run(x.astype(float), y.astype(float), z.astype(float))
    z.flags.writeable = False
    assert tuple(run(list(x), pd.Series(y), np.asfortranarray(z))) == tuple(expected)


def test_labels_are_one_hot_whatever_their_order():
    rng = np.random.default_rng(0)
    group = rng.integers(4, size=600)
    x, y, z = confounded()
    x, y = x + 3 * (group == 2), y + 3 * (group == 2)
    results = [
        run(x, y, pd.DataFrame(z).assign(group=pd.Categorical(np.array(list(labels))[group]))).pvalue
        for labels in ("abcd", "dbac")
    ]
    assert results[0] == results[1] > 0.01
    assert run(x, y, z).pvalue < 1e-6


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_missing_values_are_named_or_dropped(bad):
    x, y, z = confounded()
    z[17, 1] = bad
    with pytest.raises(ValueError, match=r"z.*17"):
        run(x, y, z)
    result = run(x, y, z, nan_policy="omit")
    assert tuple(result) == tuple(run(*(np.delete(values, 17, axis=0) for values in (x, y, z))))
    assert (result.n_samples, result.n_omitted) == (599, 1)


def test_rows_must_line_up_and_be_enough():
    x, y, z = confounded()
    with pytest.raises(ValueError, match="599"):
        run(x, y, z[1:])
    with pytest.raises(ValueError, match="index"):
        run(pd.Series(x), y, pd.DataFrame(z)[::-1])
    with pytest.raises(ValueError, match="10"):
        run(x[:5], y[:5], z[:5])


@pytest.mark.parametrize(
    "option",
    [
        {"method": "kci"},
        {"regression": 1},
        {"n_components": 0},
        {"gamma": -1},
        {"ridge": 0},
        {"n_threads": 0},
        {"nan_policy": "drop"},
        {"serial": "yes"},
        {"clusters": [1, 2]},
        {"clusters": np.arange(600) % 3},
        {"serial": True, "clusters": np.arange(600) // 6},
        {"random_state": "a"},
    ],
)
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        run(*confounded(), **option)


def test_very_strong_dependence_gives_a_tiny_pvalue():
    x, _, z = confounded(5000)
    assert 0 <= run(x, x, z).pvalue < 1e-50


def test_one_wild_value_hides_nothing():
    x, y, z = confounded(shared=1)
    x[0] = z[0, 0] = z[1, 1] = 1e12
    assert run(x, y, z).pvalue < 1e-6


def test_rcit_sees_dependence_whose_sign_follows_z():
    x, noise, z = np.random.default_rng(0).normal(size=(3, 2000))
    y = np.sign(z) * x + 3 * noise
    assert run(x, y, z, method="rcit").pvalue < 1e-6 < 1e-3 < run(x, y, z).pvalue


def test_the_published_settings_are_the_papers():
    data = confounded()
    spelled_out = run(*data, regression="published", n_components=5, z_components=100, ridge=1e-10)
    assert tuple(run(*data, regression="published")) == tuple(spelled_out)
    assert spelled_out.n_components == (5, 5)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(10, 260),
    st.integers(1, 12),
    st.sampled_from([1, 2, 3, 20, 10**6]),
    st.integers(1, 9),
    st.booleans(),
)
def test_any_shape_gives_a_probability(n_rows, n_columns, n_levels, n_strata, rcit):
    rng = np.random.default_rng(n_rows)
    table = rng.integers(n_levels, size=(n_rows, n_columns + 4)) ** 3
    strata = rng.integers(n_strata, size=n_rows)
    result = run(table[:, :3], table[:, 3], table[:, 4:], strata=strata, method="rcit" if rcit else "rcot")
    assert 0 <= result.pvalue <= 1
    assert 0 <= result.statistic < np.inf
