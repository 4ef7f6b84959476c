"""Series, clusters and pairs. benchmarks/dependent_rows.py measures each cell; here they are pooled."""

import pickle
import subprocess
import sys
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import dependent_problems as problems
import dependent_rows as study
import lightkern as lk
from dependent_problems import autoregression

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def rejected(test, cells, trials, **options):
    rng = np.random.default_rng(0)
    return np.mean(
        [study.run(test, {**cell(rng), **options})[0] <= 0.05 for cell in cells for _ in range(trials)]
    )


@pytest.mark.parametrize("test", [lk.hsic_test, lk.mmd_test])
def test_unrelated_series_are_rejected_at_the_level(test):
    draws = (
        autoregression(0.9),
        problems.cycle(12, 0.9),
        problems.stochastic_volatility,
        problems.counts,
        problems.with_gaps,
    )
    cells = [partial(study.unrelated, draw, 200) for draw in draws]
    assert rejected(test, cells, 6, serial=False, nan_policy="omit") > 0.3
    assert 0.01 <= rejected(test, cells, 40, serial=True, nan_policy="omit") <= 0.09


def test_narrow_kernels_hold_their_level_on_series():
    cells = [partial(study.unrelated, autoregression(0.9), 200)]
    assert rejected(lk.mmd_test, cells, 120, serial=True, gamma=300, null="asymptotic") <= 0.085


def test_panels_are_rejected_at_the_level():
    cells = [partial(study.panel, *shape) for shape in [(3, 150, 0), (40, 8, 0), (10, 60, 1)]]
    assert rejected(lk.hsic_test, cells, 40, serial=True) <= 0.1


def test_calendar_months_as_strata_remove_a_shared_season():
    assert rejected(lk.hsic_test, [partial(study.months, 486)], 50, serial=True) <= 0.1


def test_clusters_and_pairs_are_rejected_at_the_level():
    linked = [
        partial(study.linked_clusters, 20, kind, False) for kind in ("rows", "curves", "x is the cluster's")
    ]
    assigned = [partial(study.assigned_clusters, size, "half", False) for size in (20, 30)]
    others = [partial(study.crossed_clusters, 30), partial(study.pairs, 30, False)]
    assert rejected(lk.mmd_test, assigned, 10, clusters=None) > 0.3
    assert rejected(lk.hsic_test, linked, 35, n_permutations=199) <= 0.1
    assert rejected(lk.mmd_test, assigned + others, 35, n_permutations=199) <= 0.1


def test_the_designs_keep_their_power():
    assert (
        rejected(lk.hsic_test, [study.as_arguments(problems.squared_link, 2000, 0.9)], 20, serial=True) >= 0.8
    )
    assert (
        rejected(lk.mmd_test, [study.as_arguments(problems.mean_shift, 2000, 0.9)], 30, serial=True) >= 0.75
    )
    linked = [partial(study.linked_clusters, 30, "rows", True)]
    assert rejected(lk.hsic_test, linked, 40, n_permutations=199) >= 0.7
    cells = [partial(study.assigned_clusters, 30, "half", True), partial(study.pairs, 40, True)]
    assert rejected(lk.mmd_test, cells, 20) >= 0.75


@pytest.fixture
def follower():
    """y follows x by 7 steps."""
    x, noise = autoregression(0.6, columns=2)(np.random.default_rng(1), 1507).T
    return x[7:], np.abs(x[:-7]) + noise[7:] / 2


def test_lags_find_the_delay_and_its_direction(follower):
    x, y = follower
    result = lk.hsic_test(x, y, lags=12)
    assert (result.lag, result.null, result.lags) == (7, "shift", tuple(range(-12, 13)))
    assert result.pvalue == min(result.lag_pvalues) < 1e-8
    assert result.lag_pvalues[0] > 0.01
    assert result.normalized == max(result.lag_normalized)
    assert result.statistic == pytest.approx(lk.hsic(x[:-7], y[7:]), rel=0.05)
    assert lk.hsic_test(y, x, lags=[-7, 0, 7]).lag == -7
    assert lk.hsic_test(x, y, serial=True).lag is None


def test_an_echo_leaves_no_floor_under_the_p_value():
    """The shift that meets the echo stands far out of the others, so no χ² curve fits them."""
    x, noise = np.random.default_rng(14).normal(size=(2, 1000))
    assert lk.hsic_test(x, x + 0.4 * np.roll(x, 300) + noise / 2, serial=True).pvalue < 1e-4


def test_gaps_keep_their_place_in_time(follower):
    x, y = follower
    y[np.random.default_rng(2).random(len(y)) < 0.4] = np.nan
    assert lk.hsic_test(x, y, lags=12, nan_policy="omit").lag == 7
    matrix = lk.hsic_matrix(pd.DataFrame({"x": x, "y": y}), lags=[0, 7], nan_policy="omit")
    assert matrix.lag.to_numpy().tolist() == [[0, 7], [-7, 0]]


@pytest.mark.parametrize(("n_subjects", "n_steps"), [(3, 400), (60, 20)])
def test_lags_stay_within_subjects_in_any_listing(n_subjects, n_steps):
    x, noise = np.random.default_rng(3).normal(size=(2, n_steps + 2, n_subjects))
    x, y = x[2:], x[:-2] + noise[2:]
    subject = np.tile(np.arange(n_subjects), (n_steps, 1))
    by_time = lk.hsic_test(x.ravel(), y.ravel(), strata=subject.ravel(), lags=4)
    assert by_time.lag == 2
    assert by_time.pvalue < 1e-4
    assert by_time == lk.hsic_test(x.T.ravel(), y.T.ravel(), strata=subject.T.ravel(), lags=4)


@pytest.mark.parametrize("test", [lk.hsic_test, lk.mmd_test])
def test_random_walks_get_a_warning_that_their_differences_do_not(test):
    steps = np.random.default_rng(4).normal(size=(2, 1000))
    with pytest.warns(UserWarning, match="independent stretches.*differences"):
        test(*steps.cumsum(axis=1), serial=True)
    assert test(*steps, serial=True).pvalue > 0.01


def test_row_order_is_warned_of_only_where_it_matters():
    rng = np.random.default_rng(5)
    x, y = autoregression(0.7, columns=2)(rng, 400).T
    for call in (
        lk.hsic_test,
        lk.mmd_test,
        lambda *both, **options: lk.hsic_matrix(np.column_stack(both), **options),
    ):
        with pytest.warns(UserWarning, match="serial=True") as caught:
            call(x, y)
        assert [each.filename for each in caught] == [__file__]
        call(x, y, serial=False)
        for _ in range(10):
            call(rng.permutation(x), rng.permutation(y))
    noise = rng.normal(size=400)
    lk.hsic_test(x, noise)
    lk.hsic_test(np.sort(x), np.sort(x) ** 2 + noise)
    lk.mmd_test(np.sort(x), np.sort(y))
    lk.mmd_test(x, x + noise / 10, paired=True)
    subject = np.arange(400) // 4
    lk.hsic_test(*rng.normal(size=(2, 400)) + 3 * rng.normal(size=(2, 100))[:, subject], strata=subject)
    with pytest.warns(UserWarning, match="serial=True"):
        lk.hsic_test(np.arange(400), y)


def test_pairs_of_yes_and_no_give_mcnemars_test():
    before, after = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [30, 10, 2, 18], axis=1)
    result = lk.mmd_test(before, after, paired=True, serial=False, null="permutation", n_permutations=20_000)
    assert result.pvalue == pytest.approx(stats.binomtest(2, 12).pvalue, rel=0.1)


def test_pairs_are_clusters_of_two_and_drop_together():
    data = study.pairs(60, True, np.random.default_rng(6))
    x, y, subject = data["x"], data["y"], np.arange(60)
    order = np.random.default_rng(7).permutation(60)
    as_clusters = lk.mmd_test(x, y[order], clusters=(subject, subject[order]))
    assert as_clusters.pvalue == pytest.approx(lk.mmd_test(**data).pvalue, rel=1e-6)
    assert (as_clusters.n_clusters, as_clusters.statistic) == (60, pytest.approx(lk.mmd(x, y)))
    x[3] = np.nan
    result = lk.mmd_test(x, y, paired=True, nan_policy="omit")
    assert (result.pvalue, result.n_omitted) == (
        lk.mmd_test(np.delete(x, 3), np.delete(y, 3), paired=True).pvalue,
        2,
    )


def test_copies_of_rows_add_no_evidence():
    x, noise = np.random.default_rng(8).normal(size=(2, 40))
    once = lk.hsic_test(x, x / 3 + noise, clusters=np.arange(40), gamma=0.5)
    copied = lk.hsic_test(x.repeat(10), (x / 3 + noise).repeat(10), clusters=np.arange(400) // 10, gamma=0.5)
    assert copied.pvalue == pytest.approx(once.pvalue, rel=0.01)


def test_clusters_stay_within_their_strata():
    rng = np.random.default_rng(9)
    school = np.arange(600) // 10
    district = school // 3

    def draw(rng):
        scale = np.exp(rng.normal(size=20))[district]
        x, y = (scale * problems.clustered(rng, school, 0.9) + district for _ in "xy")
        return {"x": x, "y": y, "strata": district, "clusters": school}

    assert rejected(lk.hsic_test, [draw], 40) <= 0.125
    data = draw(rng)
    assert lk.hsic_test(**{**data, "y": data["x"] + data["y"] / 3}).pvalue < 1e-3


@pytest.mark.parametrize("design", ["serial", "clusters"])
def test_each_entry_of_the_matrix_is_the_pairs_own_test(design):
    rng = np.random.default_rng(10)
    table = pd.DataFrame(autoregression(0.5, columns=3)(rng, 450), columns=list("abc"))
    table["b"] += table["a"] / 4
    options = {"serial": True} if design == "serial" else {"clusters": np.arange(450) // 9}
    matrix = lk.hsic_matrix(table, **options)
    for a, b in ("ab", "ac", "bc"):
        single = lk.hsic_test(table[a], table[b], **options)
        assert matrix.pvalue.loc[a, b] == pytest.approx(single.pvalue, rel=0.02)
        assert matrix.unbiased.loc[b, a] == pytest.approx(single.unbiased, rel=1e-3)
    if design == "clusters":
        assert lk.hsic_matrix(table.assign(unit=options["clusters"]), clusters="unit").pvalue.equals(
            matrix.pvalue
        )


@pytest.mark.parametrize("gamma", ["median", "auto"])
def test_results_pickle_and_ignore_the_thread_count(follower, gamma):
    x, y = (values[:600] for values in follower)
    labels = np.arange(600) // 20
    for test, options in [
        (lk.hsic_test, {"lags": [7]}),
        (lk.hsic_test, {"clusters": labels}),
        (lk.mmd_test, {"serial": True, "paired": True}),
        (lk.mmd_test, {"clusters": (labels, labels + 30)}),
    ]:
        result = test(x, y, gamma=gamma, n_threads=1, **options)
        assert result == test(x, y, gamma=gamma, n_threads=3, **options)
        assert b"lightkern.kernels" not in pickle.dumps(result)
        assert pickle.loads(pickle.dumps(result))._null.sample(5, np.random.default_rng(0)).min() >= -1


def test_a_fresh_process_reads_each_null_of_a_pickled_result(follower):
    x, y = (values[:200] for values in follower)
    results = [test(x, y, serial=serial) for test in (lk.hsic_test, lk.mmd_test) for serial in (True, False)]
    program = "import pickle, sys; [result._null.scaled(1) for result in pickle.load(sys.stdin.buffer)]"
    subprocess.run([sys.executable, "-c", program], input=pickle.dumps(results), check=True)


ROWS = np.random.default_rng(11).normal(size=40)


@pytest.mark.parametrize(
    ("test", "options", "message"),
    [
        (lk.hsic_test, {"serial": "yes"}, "serial must be True, False or None"),
        (lk.hsic_test, {"lags": -1}, "lags must be"),
        (lk.hsic_test, {"lags": [0.5]}, "lags must be"),
        (lk.hsic_test, {"lags": 10**30}, "at most 10,001 lags"),
        (lk.hsic_test, {"lags": 21}, "lags up to 20"),
        (lk.hsic_test, {"lags": 2, "serial": False}, "time order"),
        (lk.hsic_test, {"serial": True, "clusters": np.arange(40)}, "strata= with serial=True"),
        (lk.hsic_test, {"serial": True, "null": "permutation"}, "time order"),
        (lk.hsic_test, {"clusters": np.arange(40), "exact": True}, "exact=True is for independent rows"),
        (lk.hsic_test, {"clusters": np.arange(39)}, "each of the 40 rows, not 39"),
        (lk.hsic_test, {"clusters": np.arange(40) % 3}, "at least 4 clusters"),
        (lk.hsic_test, {"clusters": [None, *range(39)]}, "clusters has a missing value"),
        (lk.mmd_test, {"clusters": np.arange(40)}, "must be a pair"),
        (lk.mmd_test, {"clusters": (ROWS, ROWS[1:])}, "clusters of y must have one label"),
        (lk.mmd_test, {"clusters": (ROWS, ROWS[::-1]), "paired": True}, "same label"),
        (lk.mmd_test, {"y": ROWS[1:], "paired": True}, "same length"),
        (lk.mmd_test, {"y": ROWS[:5], "serial": True}, "at least 8 rows"),
    ],
)
def test_bad_designs_are_refused(test, options, message):
    with pytest.raises(ValueError, match=message):
        test(**{"x": ROWS, "y": ROWS**2, **options})


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(24, 90), st.integers(1, 12), st.sampled_from([2, 3, 1000]))
def test_any_small_input_gives_a_p_value(seed, n, n_strata, n_values):
    rng = np.random.default_rng(seed)
    x, y = np.floor(n_values * rng.random((2, n)) ** 4)
    x[rng.integers(n, size=5)] = np.nan
    strata, labels = rng.integers(n_strata, size=n), np.arange(n) % rng.integers(10, n)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        for test, options in [
            (lk.hsic_test, {"lags": 1, "strata": strata}),
            (lk.hsic_test, {"clusters": labels, "strata": strata}),
            (lk.mmd_test, {"serial": True, "paired": seed % 2 == 0}),
            (lk.mmd_test, {"clusters": (labels, labels + rng.integers(n))}),
        ]:
            result = test(x, y, nan_policy="omit", n_permutations=50, **options)
            assert 0 < result.pvalue <= 1
            assert np.isfinite([result.statistic, result.unbiased]).all()


@pytest.mark.parametrize("n_components", [6, 50])
def test_small_strata_in_blocks_give_the_same_null(monkeypatch, n_components):
    rng = np.random.default_rng(12)
    strata = np.maximum(rng.integers(-200, 2000, size=1500), 0)
    x, y = rng.normal(size=(2, 1500, 3)) * np.exp(strata % 3)[:, None]
    options = {"strata": strata, "null": "asymptotic", "n_components": n_components}
    monkeypatch.setattr("lightkern.kernels._statistics.comparisons.stored.are_small", lambda x, y: False)
    whole = lk.hsic_test(x, y + x / 20, **options)
    monkeypatch.setattr("lightkern.kernels._statistics.comparisons.stored.are_small", lambda x, y: True)
    assert lk.hsic_test(x, y + x / 20, **options).pvalue == pytest.approx(whole.pvalue, rel=0.01)


def test_many_small_strata_take_little_memory():
    x, y = np.random.default_rng(13).normal(size=(2, 4000, 5))
    tracemalloc.start()
    lk.hsic_test(x, y, strata=np.arange(4000) // 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6
