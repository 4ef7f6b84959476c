"""`compare`: its verdict, its effect sizes against the exact kernel, and its report."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

import lightkern as lk
from lightkern.kernels._drift import setting
from lightkern.kernels._drift.counts import design_effects, label_test
from lightkern.kernels._drift.effect import Effect


def orders(seed, n=400):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "price": rng.lognormal(3, 0.5, n),
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.normal(40, 10, n)),
            "channel": rng.choice(["web", "app", "shop"], n, p=[0.5, 0.3, 0.2]),
        }
    )


def exact_effect(x, y):
    """The unbiased squared MMD under the kernel that the guide states."""
    winsorised = [np.clip(side, *np.quantile(side, [0.01, 0.99], axis=0)) for side in (x, y)]
    scale = np.sqrt((winsorised[0].var(axis=0) + winsorised[1].var(axis=0)) / 2)
    xx, yy, xy = (
        np.exp(-cdist(a / scale, b / scale, "sqeuclidean") / (2 * x.shape[1]))
        for a, b in ((x, x), (y, y), (x, y))
    )
    return sum((k.sum() - len(k)) / (len(k) * (len(k) - 1)) for k in (xx, yy)) - 2 * xy.mean()


def test_effects_are_those_of_the_exact_kernel():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(250, 3)), rng.normal(size=(120, 3)) * [1, 1.5, 1] + [0.8, 0, 0]
    report = lk.compare(x, y)
    assert report.effect == pytest.approx(exact_effect(x, y), rel=0.05)
    for k in range(3):
        assert report.columns.loc[k, "effect"] == pytest.approx(exact_effect(x[:, [k]], y[:, [k]]), abs=1e-3)
    assert report.interval[0] < report.effect < report.interval[1]


@pytest.mark.parametrize("shift", [0.0, 0.15, 0.6])
def test_intervals_cover_the_truth_and_the_margin_holds_its_level(shift):
    rng, sizes = np.random.default_rng(1), np.repeat([[1.0, 0.0], [0.0, 1.0]], 100, axis=1)
    deviations, truth = np.array([1.0, 0.6, 0.3, 0.3, 0.1]), shift**2
    effects = []
    for _ in range(400):
        features = deviations * rng.normal(size=(2, 200, 5))
        features[1, :, 0] += shift
        effects.append(Effect.of_sums(features * sizes[:, :, None], sizes, "independent"))
    intervals = np.array([effect.interval(0.05) for effect in effects])
    assert 0.92 <= np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) <= 0.99
    assert np.mean([effect.estimate for effect in effects]) == pytest.approx(truth, abs=0.004 + 0.06 * truth)
    assert 0.02 <= np.mean([effect.pvalue_of_exceeding(truth) <= 0.05 for effect in effects]) <= 0.08


def test_a_margin_sets_aside_a_small_change():
    first, second = orders(0, 3000), orders(1, 3000)
    second["age"] += 2.5
    second["price"] *= 1.6
    assert lk.compare(first, second).moved == ["price", "age"]
    assert lk.compare(first, second, margin=0.05).moved == ["price"]
    assert not lk.compare(first, second, margin=0.5).differ


@pytest.mark.parametrize("n_second", [400, 150])
def test_either_order_gives_one_verdict(n_second):
    first, second = orders(0), orders(1, n_second).iloc[:, ::-1]
    second["price"] *= 1.1
    forth, back = lk.compare(first, second), lk.compare(second, first)
    assert (forth.pvalue, forth.effect, forth.interval) == (back.pvalue, back.effect, back.interval)
    numbers = ["effect", "low", "high", "adjusted_pvalue"]
    pd.testing.assert_frame_equal(forth.columns[numbers], back.columns[numbers])
    np.testing.assert_allclose(forth.witness(first), -back.witness(first))
    assert forth.columns.loc["age", "missing_rates"] == back.columns.loc["age", "missing_rates"][::-1]


@pytest.mark.parametrize("as_codes", [False, True])
def test_a_rare_new_label_is_found_and_its_rows_score_highest(as_codes):
    first, second = orders(0, 1000), orders(1, 1000)
    second.loc[::33, "channel"] = "kiosk"
    if as_codes:
        for table in first, second:
            table["channel"] = table["channel"].map({"web": 0, "app": 1, "kiosk": 2, "shop": 3})
    report = lk.compare(first, second)
    assert report.moved == ["channel"]
    assert report.columns.loc["channel", "change"].endswith("0.0% → 3.1%")
    assert as_codes or set(np.argsort(-report.witness(second))[:31]) == set(range(0, 1000, 33))


def test_the_count_test_is_valid_and_allows_for_clusters():
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, 41) ** 1.5
    tables = [rng.multinomial([900, 200], shares / shares.sum()).astype(float) for _ in range(1000)]
    assert np.mean([label_test(table)[0] <= 0.05 for table in tables]) <= 0.05
    # Thirty rows of a new label are news, unless all are one customer's.
    counts = np.zeros((2, 60, 2))
    counts[0, :30, 0] = counts[1, 30:59, 0] = counts[1, 59, 1] = 30
    assert label_test(counts.sum(axis=1))[0] < 1e-8
    assert label_test(counts.sum(axis=1), design_effects(counts, "clusters"))[0] > 0.3


@pytest.mark.parametrize("spell", [lambda days: days, lambda days: days.astype(str), lambda days: days.asi8])
def test_times_that_do_not_overlap_are_left_out(spell):
    days = pd.date_range("2024-01-01", periods=800, freq="h")
    first, second = (orders(0).assign(time=spell(part)) for part in (days[:400], days[400:]))
    report = lk.compare(first, second)
    assert (report.differ, list(report.left_out)) == (False, ["time"])
    assert "do not overlap" in repr(report)
    assert lk.compare(first, second.assign(time=spell(days[200:600])), serial=False).moved == ["time"]


def test_a_series_warns_once_and_serial_widens_the_interval():
    first, second = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(2, 1000, 4)), axis=1)
    with pytest.warns(UserWarning, match="neighbouring rows are alike") as caught:
        naive = lk.compare(first, second)
    assert (len(caught), caught[0].filename) == (1, __file__)
    report = lk.compare(first, second, serial=True)
    assert (naive.differ, report.differ) == (True, False)
    assert naive.interval[0] > 0 > report.interval[0]
    assert lk.compare(first, second + 6 * np.eye(4)[0], serial=True).moved == [0]


def test_clusters_count_as_units():
    def schools(seed):
        rng, school = np.random.default_rng(seed), np.repeat(np.arange(30), 20)
        mark, town = rng.normal(size=30)[school] + rng.normal(0, 0.3, 600), rng.choice(list("abcdef"), 30)
        return pd.DataFrame({"school": school + 100 * seed, "mark": mark, "town": town[school]})

    first, second = schools(1), schools(2)
    assert lk.compare(first, second, ignore=["school"], serial=False).differ
    report = lk.compare(first, second, clusters="school")
    assert (report.differ, report.interval[0] < 0, report.whole_rows.n_clusters) == (False, True, 60)
    by_pair = lk.compare(second, first, clusters=(second["school"], first["school"]), ignore="school")
    assert by_pair.pvalue == report.pvalue
    assert lk.compare(first, second.assign(mark=second["mark"] + 2), clusters="school").moved == ["mark"]


def test_large_tables_take_a_quicker_way_to_the_same_answers(monkeypatch):
    first, second = orders(0, 2000), orders(1, 2000)
    second.loc[::10, "channel"] = "app"
    first["price"], second["price"] = first["price"] + 1e9, 1.1 * second["price"] + 1e9
    usual = lk.compare(first, second)
    monkeypatch.setattr(setting, "_LARGE_ROWS", 1000)
    quick = lk.compare(first, second)
    assert set(quick.moved) == set(usual.moved) == {"price", "channel"}
    # The quick way has fewer features. A column that has not moved has a statistic of mere noise, near 2e-4.
    np.testing.assert_allclose(quick.columns["statistic"], usual.columns["statistic"], rtol=0.05, atol=1e-5)


def test_every_chunk_of_both_tables_counts_on_any_number_of_threads(monkeypatch):
    tables = orders(0), orders(1, 150).eval("price = 2 * price")
    expected = lk.compare(*tables, n_threads=1)
    monkeypatch.setattr("lightkern.kernels._drift.rows._CHUNK_VALUES", 1)
    assert lk.compare(*tables, n_threads=2).interval == pytest.approx(expected.interval, rel=1e-6)


def test_any_frame_gives_the_same_report():
    polars = pytest.importorskip("polars")
    frames = orders(0), orders(1, 300)
    twins = (polars.DataFrame(frame.to_dict("list")) for frame in frames)
    assert repr(lk.compare(*twins)) == repr(lk.compare(*frames))


@pytest.mark.parametrize("seed", range(12))
def test_awkward_columns_give_finite_answers(seed):
    rng = np.random.default_rng(seed)

    def table(n):
        columns = {
            "constant": np.full(n, 3.5),
            "huge": rng.normal(size=n) * 1e200,
            "tiny": rng.normal(size=n) * 1e-200,
            "flag": rng.random(n) < 0.2,
            "rare": (rng.random(n) < 0.02).astype(np.uint8),
            "count": pd.array(rng.poisson(20, n), "Int64"),
            "wait": pd.to_timedelta(rng.exponential(size=n), "s"),
            "grade": pd.Categorical(rng.integers(300, size=n)),
        }
        frame = pd.DataFrame(columns)
        return frame.mask(
            rng.random(frame.shape) < rng.choice([0, 0.3, 1], frame.shape[1], p=[0.6, 0.3, 0.1])
        )

    first, second = (table(rng.choice([1, 3, 30, 300])) for _ in range(2))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*too few rows")
        report = lk.compare(first, second, serial=False)
    columns = report.columns
    assert ((columns["low"] <= columns["effect"]) & (columns["effect"] <= columns["high"])).all()
    assert 0 <= report.pvalue <= 1
    assert np.isfinite([*report.interval, *report.witness(second)]).all()


def test_the_report_pickles_and_keeps_names_as_text():
    first = orders(0).rename(columns={"price": "<b>$price"})
    report = lk.compare(first, first.assign(channel="<i>"))
    assert "&lt;b&gt;$price" in report._repr_html_()
    assert "<i>" not in report._repr_html_()
    stored = pickle.dumps(report)
    assert b"_drift" not in stored
    assert repr(pickle.loads(stored)) == repr(report)
    np.testing.assert_array_equal(pickle.loads(stored).witness(first), report.witness(first))


def test_the_plot_shows_the_shares_of_what_moved():
    pytest.importorskip("matplotlib").use("agg")
    from lightkern import plots

    first, second = orders(0), orders(1).assign(channel="web")
    channel, price = plots.drift(lk.compare(first, second.assign(price=1.3 * second["price"])))
    assert [label.get_text() for label in channel.get_yticklabels()] == ["app", "shop", "web"]
    assert [bar.get_width() for bar in channel.containers[1]] == [0, 0, 100]
    assert [steps.get_data().values.sum() for steps in price.patches] == pytest.approx([100, 100])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda frame: frame.iloc[:0], {}, "second table has no rows"),
        (lambda frame: frame.assign(price="dear"), {}, "'price' holds numbers in the first table but text"),
        (lambda frame: frame.assign(price=np.inf), {}, "'price' of the second table has an infinity"),
        (lambda frame: frame.add_prefix("new "), {}, "no column is left to compare; 'price' is only in"),
        (lambda frame: np.zeros((9, 2)), {}, "no names to match them by"),
        (lambda frame: frame, {"ignore": ["cost"]}, "ignore names 'cost'"),
        (lambda frame: frame, {"margin": -1}, "margin must be"),
        (lambda frame: frame, {"clusters": "age"}, "have no cluster"),
    ],
)
def test_mistakes_are_named(change, options, message):
    with pytest.raises(ValueError, match=message):
        lk.compare(orders(0), change(orders(1)), **options)
