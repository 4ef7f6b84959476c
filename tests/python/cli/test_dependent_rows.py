"""`independence` on time series and clusters, and its rankings."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import false_discovery_control

import lightkern as lk

pytestmark = pytest.mark.filterwarnings("always")

ONE_TEST = ["--x", "a", "--y", "b"]


def series(seed=1, size=400, phi=0.9):
    """Two unrelated autoregressions, and a third that follows the first by three steps."""
    rng = np.random.default_rng(seed)
    a, b = lfilter([1], [1, -phi], rng.normal(size=(2, size + 3)))
    columns = {"a": a[3:], "b": b[3:], "echo": a[:-3] + 0.3 * rng.normal(size=size)}
    return pd.DataFrame({"day": pd.date_range("2020-01-01", periods=size), **columns})


def test_unrelated_series_are_linked_only_if_their_order_is_ignored(run):
    plain, notes = run("independence", series(), *ONE_TEST, "--json")
    assert "pass --time COL or --serial if" in notes
    assert "=" not in notes
    assert run("independence", series(), *ONE_TEST, "--no-serial", "--json") == (plain, "")
    serial, notes = run("independence", series(), *ONE_TEST, "--serial", "--json")
    assert (plain["pvalue"] < 0.01, serial["pvalue"] > 0.05, notes) == (True, True, "")


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020-01-01", periods=400).strftime("%d/%m/%Y"),
        pd.date_range("1990-01-01", periods=400, freq="MS"),
        pd.date_range("2020-03-28", periods=400, freq="h", tz="UTC"),
        np.arange(400) / 10,
        pd.date_range("1990-01-01", periods=400, freq="MS").strftime("%b %Y"),
        pd.date_range("1990-01-01", periods=400, freq="MS").strftime("%Y%m"),
        pd.date_range("2020-01-01", periods=400).strftime("%Y%m%d"),
        pd.period_range("1920Q1", periods=400, freq="Q").strftime("%Y Q%q"),
        np.arange(200_001, 200_401),  # only looks like months at first
    ],
)
def test_time_sorts_the_rows_and_keeps_absent_steps_as_gaps(run, times):
    full = series(phi=0.3).assign(day=times)
    is_absent = np.isin(np.arange(400) % 9, [4, 5])
    saved = full[~is_absent].sample(frac=1, random_state=0)
    test = ["--x", "a", "--y", "echo", "--time", "day", "--lags", 5, "--json"]
    result, notes = run("independence", saved, *test)
    expected = lk.hsic_test(full["a"].mask(is_absent), full["echo"], lags=5, nan_policy="omit")
    assert result["lag_normalized"] == pytest.approx(expected.lag_normalized, rel=1e-4, abs=1e-6)
    assert (result["lag"], result["n_omitted"], notes.count("\n")) == (3, 0, 1)
    assert f"lacks {is_absent.sum()} of its steps" in notes


@pytest.mark.parametrize(("frequency", "step"), [("MS", "1 month"), ("QE", "3 months")])
def test_a_long_gap_is_counted_in_calendar_months(run, frequency, step):
    frame = series(phi=0.3).assign(day=pd.date_range("1920-01-01", periods=400, freq=frequency))
    notes = run("independence", frame.drop(range(100, 220)), *ONE_TEST, "--time", "day")[1]
    assert f"lacks 120 of its steps of {step}," in notes


def test_times_that_a_parquet_file_holds_as_text_order_the_rows(run, tmp_path):
    pytest.importorskip("pyarrow")
    frame = series(phi=0.3)
    frame["day"] = frame["day"].dt.strftime("%Y-%m-%dT06:00:00Z")
    frame[::-1].to_parquet(tmp_path / "t.parquet")
    test = ["--x", "a", "--y", "echo", "--time", "day", "--lags", 5, "--json"]
    assert run("independence", "t.parquet", *test)[0]["lag"] == 3


def test_the_correlation_beside_a_test_within_strata_is_within_them_too(run):
    rng = np.random.default_rng(0)
    site = np.arange(300) % 3
    a, noise = rng.normal(size=(2, 300))
    frame = pd.DataFrame({"site": site, "a": a + 5 * site, "b": a + noise - 5 * site, "area": 0.1 * site})
    within = frame - frame.groupby("site").transform("mean")
    for ranking in ([], ["--y", "b"]):
        first, *others = run("independence", frame, *ranking, "--strata", "site", "--json")[0]["pairs"]
        assert first["association"] == pytest.approx(within["a"].corr(within["b"]))
        assert {pair["association"] for pair in others} == {0}
    out, notes = run("independence", frame, "--y", "b", "--strata", "site")
    assert ("Pearson's r within site" in out, "use --clusters COL" in notes) == (True, True)


def test_an_empty_row_of_a_serial_file_keeps_its_place(run):
    frame = series(phi=0.3)[["a", "echo"]]
    frame.loc[5::4] = np.nan
    result, _ = run("independence", frame, "--serial", "--lags", 4, "--json")
    assert result["pairs"][0]["lag"] == 3
    assert result["pairs"][0]["association"] > 0.9


def test_a_wild_time_costs_no_memory(run):
    frame = series().assign(day=[*range(399), 10**15])
    assert run("independence", frame, "--time", "day", "--json")[0]["columns"] == ["a", "b", "echo"]


def test_uneven_repeated_and_missing_times_get_notes(run):
    times = np.random.default_rng(0).exponential(size=400).cumsum()
    times[[7, 20]] = times[6], np.nan
    notes = run("independence", series().assign(day=times), *ONE_TEST, "--time", "day")[1]
    for note in ("rows 8 and 9 have the same 'day'", "unevenly spaced", "no time are dropped: 1"):
        assert note in notes


def test_a_panel_needs_its_strata(run):
    panel = pd.concat(series(seed, 100, 0.3).assign(site=f"s{seed}") for seed in range(4))
    saved = panel.sort_values("day")
    assert "--strata" in run("independence", saved, "--time", "day", status=2)[1]
    test = ["--x", "a", "--y", "echo", "--strata", "site", "--lags", 4, "--json"]
    expected = lk.hsic_test(panel["a"], panel["echo"], strata=panel["site"], lags=4)
    assert run("independence", saved, *test, "--time", "day")[0]["statistic"] == pytest.approx(
        expected.statistic
    )
    assert run("independence", saved, *test, "--serial")[0]["lag"] == 3
    gapped, _ = run("independence", saved[saved.index % 5 != 2], *test, "--time", "day")
    assert (gapped["lag"], gapped["n_strata"]) == (3, 4)


def test_a_sample_of_a_series_is_one_stretch(run):
    test = [*ONE_TEST, "--time", "day", "--json"]
    assert run("independence", series(), *test, "--sample", 200) == run("independence", series()[:200], *test)


@pytest.mark.parametrize("first_id", [0, 10**19])
def test_clusters_count_as_one_observation_each(run, first_id):
    rng = np.random.default_rng(1)
    school = np.repeat(np.arange(30), 20)
    a, b, z = (rng.normal(size=(3, 30))[:, school] + 0.3 * rng.normal(size=(3, 600))).tolist()
    frame = pd.DataFrame({"school": [first_id + int(each) for each in school], "a": a, "b": b, "z": z})
    assert run("independence", frame, *ONE_TEST, "--json")[0]["pvalue"] < 1e-4
    for given in ([], ["--given", "z"]):
        result, _ = run("independence", frame, *ONE_TEST, *given, "--clusters", "school", "--json")
        assert (result["n_clusters"], result["pvalue"] > 0.05) == (30, True)
    for ranking in ([], ["--y", "a"]):
        result, _ = run("independence", frame, *ranking, "--clusters", "school", "--json")
        assert min(pair["adjusted_pvalue"] for pair in result["pairs"]) > 0.05


def predictors(size=500):
    rng = np.random.default_rng(0)
    cause, other, noise, blur = rng.normal(size=(4, size))
    codes = [f"c{code}" for code in rng.integers(200, size=size)]
    columns = {"code": codes, "other": other, "cause": cause, "proxy": cause + 0.5 * blur}
    return pd.DataFrame({**columns, "target": 0.22 * cause + noise})


def test_noise_with_many_labels_does_not_outrank_a_real_predictor(run):
    frame = predictors().drop(columns="proxy")
    for ranking in ([], ["--y", "target"]):
        first, *others = run("independence", frame, *ranking, "--json")[0]["pairs"]
        assert (first["x"], first["y"]) == ("cause", "target")
        assert max(pair["normalized"] for pair in others) > first["normalized"]


def test_y_alone_ranks_the_columns_by_their_own_tests(run):
    frame = predictors().assign(unit="kg", rare=[1, 2, 3, *[np.nan] * 497])
    result, notes = run("independence", frame, "--y", "TARGET", "--json")
    tests = {pair["x"]: lk.hsic_test(frame[pair["x"]], frame["target"]) for pair in result["pairs"]}
    assert list(tests)[:2] == ["cause", "proxy"]
    adjusted = false_discovery_control([test.pvalue for test in tests.values()])
    assert [pair["adjusted_pvalue"] for pair in result["pairs"]] == pytest.approx(adjusted, rel=1e-3)
    assert (list(result["left_out"]), "left out 'rare'" in notes) == (["unit", "rare"], True)
    assert (
        "Linked with target at level 0.05: 2 of 4 columns" in run("independence", frame, "--y", "target")[0]
    )


def test_a_ranking_counts_only_what_the_given_columns_leave(run):
    frame = predictors(1500).drop(columns="code").eval("target = target + 0.4 * other ** 2")
    first, second = run("independence", frame, "--y", "target", "--given", "cause", "--json")[0]["pairs"]
    assert (first["x"], second["x"]) == ("other", "proxy")
    assert first["adjusted_pvalue"] < 1e-6 < 0.05 < second["adjusted_pvalue"]
    assert "correlation" not in run("independence", frame, "--y", "target", "--given", "cause")[0]


def test_a_ranking_gives_each_warning_once(run):
    notes = run("independence", series(), "--y", "a", "--ignore", "day")[1]
    assert (notes.count("\n"), "'b', 'echo': neighbouring rows" in notes) == (1, True)


def test_gamma_auto_finds_what_the_median_is_too_wide_for(run):
    rng = np.random.default_rng(0)
    a = rng.uniform(-1, 1, 600)
    frame = pd.DataFrame({"a": a, "b": np.sin(25 * a) + 0.3 * rng.normal(size=600)})
    for columns in (ONE_TEST, ["--y", "b"], []):
        median, auto = (
            run("independence", frame, *columns, "--gamma", rule)[0] for rule in ("median", "auto")
        )
        assert "no dependence found" in median or "0 of 1" in median
        assert "dependent at" in auto or "1 of 1" in auto
    assert run("independence", frame, *ONE_TEST, "--gamma", 2, "--json")[0]["gamma"] == [2, 2]

    smooth, striped = frame[["a"]], pd.DataFrame({"a": np.round(rng.uniform(-1.1, 1.1, 600) * 5) / 5})
    smooth = smooth * 1.1
    assert "No difference" in run("compare", smooth, striped)[0]
    assert run("compare", smooth, striped, "--gamma", "auto", "--json")[0]["moved"] == ["a"]


@pytest.mark.parametrize(
    ("arguments", "title"),
    [([*ONE_TEST, "--lags", 3], "Strongest at lag"), (["--y", "a"], "Dependence on the target")],
)
def test_each_question_has_its_picture(run, tmp_path, arguments, title):
    with pytest.importorskip("matplotlib").rc_context({"svg.fonttype": "none"}):
        run("independence", series(), "--time", "day", *arguments, "--plot", "p.svg")
    assert title in (tmp_path / "p.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", [["independence", "absent"], ["compare", "absent", "absent"]])
def test_the_place_of_a_picture_is_checked_before_any_reading(run, tmp_path, command):
    (tmp_path / "p.png").mkdir()
    assert "cannot write p.png" in run(*command, "--plot", "p.png", status=2)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--time", "day", "--serial"], "leave out --serial"),
        (["--serial", "--clusters", "site"], "use --strata"),
        (["--lags", 2], "add --time COL or --serial"),
        (["--serial", "--lags", -1], "--lags must be"),
        ([*ONE_TEST, "--given", "echo", "--serial", "--lags", 2], "does not go with --given"),
        (["--time", "site"], "neither dates nor numbers"),
        (["--y", "day", "--time", "day"], "can be in only one of"),
        (["--y", "a", "--clusters", "site"], "at least 4 clusters"),
        (["--given", "a"], "both --x and --y"),
    ],
)
def test_a_mistake_is_one_line(run, arguments, message):
    out, notes = run("independence", series().assign(site=["n", "s"] * 200), *arguments, status=2)
    assert (out, notes.count("\n"), message in notes) == ("", 1, True), notes
