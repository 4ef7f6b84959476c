"""`DriftMonitor`: its false alarms, what it finds, and the forms that rows may take."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import lightkern as lk
from lightkern.kernels._drift.stream.chart import _limits

STORED = Path(__file__).parent / "monitor-and-report-1.pickle"


def orders(seed, n=2000):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "price": rng.lognormal(3, 0.5, n),
            "channel": rng.choice(np.array(["web", "app", "shop", None]), n, p=[0.5, 0.3, 0.15, 0.05]),
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.normal(40, 10, n)),
            "branch": np.full(n, 7),
        }
    )


def series(seed, n):
    return lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(size=(n, 3)), axis=0)


@pytest.fixture(scope="module")
def shared():
    return lk.DriftMonitor(orders(0), run_length=5000)


@pytest.fixture
def monitor(shared):
    return shared.reset()


def mean_run(monitor, stream, piece):
    n_alarms = start = 0
    while start < len(stream):
        status = monitor.reset().update(stream[start : start + piece])
        n_alarms += status.alarm
        start += status.row + 1 if status.alarm else piece
    return len(stream) / max(n_alarms, 1)


@pytest.mark.parametrize(
    ("draw", "serial"),
    [
        (orders, None),
        (lambda seed, n: np.random.default_rng(seed).lognormal(size=(n, 5)), None),
        (series, True),
    ],
)
def test_false_alarms_come_as_often_as_set(draw, serial):
    monitor = lk.DriftMonitor(draw(0, 4000), run_length=500, serial=serial)
    assert 350 < mean_run(monitor, draw(1, 60_000), 2500) < 1000


def test_the_statistic_is_that_of_a_plain_version():
    rng = np.random.default_rng(0)
    monitor = lk.DriftMonitor(series(0, 1000), run_length=500, serial=True)
    signals, chart, stream = monitor._signals, monitor._chart, 1.5 * series(1, 80)
    stream[1:][rng.random((79, 3)) < 0.1] = np.nan
    averages, previous = np.zeros((len(chart.rates), 268)), (stream[0] - signals.centre) / signals.scale
    for row in stream:
        z = (row - signals.centre) / signals.scale
        surprise = signals.gain * (z - signals.memory * previous)
        previous = np.where(np.isnan(z), signals.memory * previous, np.clip(z, -8, 8))
        u = np.clip(np.nan_to_num(surprise), -4, 4)
        angles, outside = (
            2 * np.pi * u @ signals.turns,
            (surprise < signals.lowest) | (surprise > signals.highest),
        )
        values = np.concatenate([np.sin(angles), np.cos(angles), u, u**2, outside, np.isnan(z)])
        averages += chart.rates[:, None] * (values - chart.means[:268] - averages)
        sines, cosines, own = np.split(averages, [128, 256], axis=1)
        furthest = np.maximum(own * chart.upper[:, :12], own * chart.lower[:, :12]).max(axis=1)
        scores = np.column_stack([np.linalg.norm(sines, axis=1), np.linalg.norm(cosines, axis=1), furthest])
        assert monitor.update(row).statistic == pytest.approx((scores.ravel() / chart.limits).max(), rel=1e-4)


def test_limits_extrapolate_to_rates_that_were_not_simulated():
    highest = np.random.default_rng(0).gumbel([10, 3], [1, 0.1], size=(256, 2))
    limits = _limits(highest, np.array([0.5, 0.5]), 0.01)
    assert 0.005 < np.exp(-(limits - [10, 3]) / [1, 0.1]).sum() < 0.02


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("price", lambda values: 1.5 * values),
        ("age", lambda values: 40 + 0.3 * (values - 40)),
        ("age", lambda values: values.mask(values.index % 2 == 0)),
        ("channel", lambda values: values.mask(values.index % 15 == 0, "kiosk")),
        ("branch", lambda values: values + 1),
        ("price", lambda values: values * np.inf),
    ],
)
def test_it_names_the_column_that_moved(monitor, column, change):
    assert not monitor.update(orders(1, 200)).alarm
    later = orders(2, 150)
    status = monitor.update(later.assign(**{column: change(later[column])}))
    assert (status.alarm, status.row >= 200, status.moved) == (True, True, [column])
    assert monitor.update(orders(3)).row == status.row
    assert monitor.reset().update([]) == lk.DriftStatus(False, 0.0, 1.0, None, [], 0)


def test_it_sees_a_change_of_correlation_alone_and_one_in_an_embedding():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 2200))
    rows = np.column_stack([x, np.where(np.arange(2200) < 2100, 0.8, -0.8) * x + 0.6 * noise])
    assert lk.DriftMonitor(rows[:2000], run_length=3000).update(rows[2000:]).row in range(100, 160)
    vectors = (rng.normal(size=(900, 12)) @ rng.normal(size=(12, 150))).astype(np.float32)
    vectors[800:] += vectors[0] / 2
    monitor = lk.DriftMonitor(vectors[:700], run_length=2000, standardize=False)
    assert monitor.update(vectors[700:]).row in range(100, 140)


@pytest.mark.parametrize(
    "split",
    [
        lambda frame: frame.to_dict("records"),
        lambda frame: (row for _, row in frame.iterrows()),
        lambda frame: frame.itertuples(),
        lambda frame: frame.to_numpy().tolist(),
        lambda frame: [frame.to_numpy()[:30], frame.to_dict("records")[30:]],
        lambda frame: [
            frame[:1],
            frame[:0],
            frame[1:77].iloc[:, ::-1].assign(extra=1),
            frame[77:].convert_dtypes(),
        ],
    ],
)
def test_any_form_and_any_split_give_one_result(monitor, split):
    stream = orders(1, 160)
    stream.loc[60:, "price"] *= 2
    stream.loc[5, "channel"] = "kiosk"
    expected = monitor.update(stream)
    monitor.reset()
    assert expected.alarm
    assert [monitor.update(rows) for rows in split(stream)][-1] == expected


def test_a_series_is_split_and_pickled_anywhere():
    with pytest.warns(UserWarning, match="serial=True"):
        lk.DriftMonitor(series(0, 1000), run_length=100)
    monitor, stream = lk.DriftMonitor(series(0, 3000), run_length=2000, serial=True), series(1, 300)
    stream[150:, 2] *= 3
    expected, size = monitor.update(stream), len(pickle.dumps(monitor))
    assert (expected.moved, expected.row in range(150, 200)) == ([2], True)
    monitor.reset()
    for row in stream:
        monitor = pickle.loads(pickle.dumps(monitor))
        status = monitor.update(row)
    assert status == expected
    monitor.update(series(2, 20_000))
    assert len(pickle.dumps(monitor)) < 1.05 * size
    assert b"_drift" not in pickle.dumps(monitor)


def test_stored_monitors_and_reports_go_on():
    monitor, report, status, scores = pickle.loads(STORED.read_bytes())
    rows = {"size": ["S", "XL"] * 20, "price": [9.0, 2.5] * 20}
    found = monitor.update(rows)
    assert (found.row, found.moved) == (status.row, status.moved)
    assert found.statistic == pytest.approx(status.statistic, rel=1e-4)
    assert report.witness(rows)[:2] == pytest.approx(scores, abs=1e-4)
    assert "'XL' 0.0%" in repr(report)


def test_one_column_takes_a_value_or_many():
    monitor = lk.DriftMonitor(pd.Series(["a", "b", "b"] * 100), run_length=100, serial=False)
    assert [monitor.update(rows).n_rows for rows in ("a", ["a", "b"], pd.Series(["b"] * 3))] == [1, 3, 6]


def test_times_and_ids_are_left_out():
    reference = orders(0, 300).assign(order_id=np.arange(300), placed=pd.date_range("2024", periods=300))
    with pytest.warns(UserWarning, match="left out"):
        monitor = lk.DriftMonitor(reference, run_length=100, ignore="age")
    assert (monitor.columns, list(monitor.left_out)) == (
        ["price", "channel", "branch"],
        ["order_id", "placed"],
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (orders(1, 5).drop(columns="age"), "lack the reference's column 'age'"),
        (
            {"price": "dear", "channel": "web", "age": 1, "branch": 7},
            "'price' holds numbers in the reference",
        ),
        ([1.0, "web"], "the reference's 4 values, not 2"),
        (np.zeros((3, 2)), "2 columns"),
    ],
)
def test_a_faulty_batch_is_named_and_changes_nothing(monitor, rows, message):
    before = monitor.update(orders(1, 10))
    with pytest.raises(ValueError, match=message):
        monitor.update(rows)
    assert monitor.update([]) == before


@pytest.mark.parametrize("rise", [np.full(3000, 6.0), np.linspace(0, -6, 3000)])
def test_a_persistent_series_raises_an_alarm_at_a_level_far_from_the_reference(rise):
    noise = np.random.default_rng(0).normal(0, np.sqrt(1 - 0.995**2), 15_000)
    reference, stream = np.split(lfilter([1], [1, -0.995], noise), [12_000])
    with pytest.warns(UserWarning, match=r"level may be missed while it stays between -[34]\.\d+ and [34]\."):
        monitor = lk.DriftMonitor(reference, run_length=20_000, serial=True)
    assert not monitor.update(stream).alarm
    status = monitor.reset().update(stream + rise)
    assert status.moved == [0]
    assert np.count_nonzero(abs(stream + rise)[: status.row] > 5.5) < 20


def test_a_path_points_to_read_table():
    with pytest.raises(TypeError, match=r"the reference .*read_table"):
        lk.DriftMonitor(Path("reference.csv"))
    with pytest.raises(TypeError, match=r"the first table .*read_table"):
        lk.compare("a.csv", "b.csv")


def test_a_short_reference_is_refused():
    with pytest.raises(ValueError, match="at least 100 rows"):
        lk.DriftMonitor(orders(0, 99))
