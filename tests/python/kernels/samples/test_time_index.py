"""Serial tests go by the rows' positions, and warn where a pandas index of times disagrees."""

import datetime

import numpy as np
import pandas as pd
import pytest

import lightkern as lk

pytestmark = pytest.mark.filterwarnings("error")

TESTS = [
    lambda frame: lk.hsic_test(frame["a"], frame["b"], lags=2),
    lambda frame: lk.hsic_matrix(frame, serial=True),
    lambda frame: lk.mmd_test(frame["a"].to_numpy(), frame["b"], serial=True),
    lambda frame: lk.conditional_independence_test(frame["a"], frame["b"], frame["c"], serial=True),
]
DAYS = pd.date_range("2020-01-01", periods=120)


def noise(index):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(len(index), 3)), index, list("abc"))


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("index", [DAYS, DAYS.to_period()])
def test_gaps_and_disorder_get_a_warning(test, index):
    with pytest.warns(UserWarning, match="closes up 2 of the index's gaps") as caught:
        test(noise(index.delete([10, 11, 50])))
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="sort_index"):
        test(noise(index[::-1]))


@pytest.mark.parametrize(
    "index",
    [
        pd.bdate_range("2020-01-01", periods=120),
        pd.DatetimeIndex(pd.date_range("2020-01-01", periods=120, freq="ME").to_numpy()),
        pd.DatetimeIndex(list(pd.date_range("2020-03-01", periods=120, tz="Europe/Paris"))),
        pd.Index(np.arange(120) ** 2),
    ],
)
def test_even_steps_and_other_indexes_get_none(index):
    frame = noise(index)
    assert TESTS[0](frame).pvalue == TESTS[0](frame.reset_index(drop=True)).pvalue


def test_each_series_of_a_panel_has_its_own_time():
    panel = noise(DAYS.append(DAYS)).assign(site=np.repeat(["n", "s"], 120))
    stacked = lk.hsic_test(panel["a"], panel["b"], strata=panel["site"], serial=True)
    by_day = lk.hsic_matrix(panel.sort_index(), strata="site", serial=True)
    assert by_day.n_samples.loc["a", "b"] == stacked.n_samples
    with pytest.warns(UserWarning, match="several series"):
        lk.hsic_test(panel["a"], panel["b"], serial=True)


def test_python_dates_of_any_year_count_as_their_seconds():
    dates = [datetime.date(year, 3, 1) for year in range(1, 9999, 500)]
    seconds = [(date - datetime.date(1970, 1, 1)).total_seconds() for date in dates]
    y = np.arange(len(dates) + 1) ** 2
    found = lk.hsic(pd.Series([*dates, None]), y, nan_policy="omit")
    assert found == pytest.approx(lk.hsic([*seconds, np.nan], y, nan_policy="omit"))
