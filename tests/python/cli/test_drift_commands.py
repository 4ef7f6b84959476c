"""`compare`'s options for pipelines and dependent rows, and `monitor`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import lightkern as lk

QUICK = ["--run-length", "2000"]


def orders(seed, n=600, dearer_from=None):
    rng = np.random.default_rng(seed)
    price = rng.normal(20, 4, n).round(2) + 8 * (np.arange(n) >= (n if dearer_from is None else dearer_from))
    shops = np.array(["web", 'a "b",\nc', '5" wide', None])
    return pd.DataFrame({"price": price.round(2), "shop": rng.choice(shops, n)})


def test_compare_fails_a_pipeline_only_when_asked_and_beyond_the_margin(run):
    tables = orders(0), orders(1, dearer_from=400)
    result, _ = run("compare", *tables, "--json")
    report = lk.compare(*tables, serial=False)
    assert (result["combined_pvalue"], result["effect"], result["moved"]) == (
        report.pvalue,
        report.effect,
        ["price"],
    )
    assert "The tables differ" in run("compare", *tables, "--fail-on-difference", status=1)[0]
    assert "No difference found beyond" in run("compare", *tables, "--fail-on-difference", "--margin", 0.2)[0]


def test_compare_gives_one_verdict_in_either_order(run):
    first, second = orders(0), orders(1, dearer_from=0).iloc[:, ::-1].rename(columns=str.upper)
    forth, back = (
        run("compare", *pair, "--json", "--sample", 400)[0] for pair in ((first, second), (second, first))
    )
    assert forth["combined_pvalue"] == back["combined_pvalue"] < 1
    assert (forth["statistic"], forth["effect"]) == (back["statistic"], back["effect"])


def test_compare_warns_of_order_once_and_advises_its_own_flags(run):
    walks = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(2, 800, 3)), axis=1)
    tables = [pd.DataFrame(each, columns=list("abc")) for each in walks]
    text, notes = run("compare", *tables)
    assert ("differ at" in text, notes.count("\n"), "--serial" in notes, "serial=" in notes) == (
        True,
        1,
        True,
        False,
    )
    expected, notes = run("compare", *tables, "--serial", "--json")
    assert (expected["null"], notes) == ("long-run", "")
    assert (
        expected["combined_pvalue"]
        > 1e6 * run("compare", *tables, "--no-serial", "--json")[0]["combined_pvalue"]
    )
    shuffled = [table.assign(step=range(800)).sample(frac=1, random_state=0) for table in tables]
    assert run("compare", *shuffled, "--time", "step", "--json")[0] == expected
    weeks = [table.assign(week=np.arange(800) // 50 + 100 * k) for k, table in enumerate(tables)]
    assert run("compare", *weeks, "--clusters", "week", "--json")[0]["n_clusters"] == 32


def test_compare_orders_rows_by_times_that_parquet_holds_as_text(run):
    pytest.importorskip("pyarrow")
    tables = orders(0), orders(1, dearer_from=0)
    hours = pd.date_range("2024", periods=600, freq="h").strftime("%Y-%m-%dT%H:%M:%SZ")
    for name, table in zip(("a.parquet", "b.parquet"), tables, strict=True):
        table.assign(at=hours).sample(frac=1, random_state=0).to_parquet(name, index=False)
    result, _ = run("compare", "a.parquet", "b.parquet", "--time", "at", "--json")
    expected = lk.compare(*tables, serial=True)
    assert (result["combined_pvalue"], tuple(result["interval"])) == (expected.pvalue, expected.interval)


def test_compare_draws_what_moved(run):
    pytest.importorskip("matplotlib")
    run("compare", orders(0), orders(1, dearer_from=0), "--plot", "drift.svg")
    assert "price: effect" in Path("drift.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.to_csv(path, index=False),
        lambda frame, path: frame.to_csv(path, index=False, header=False, na_rep="NULL"),
        lambda frame, path: frame.iloc[:, ::-1].rename(columns=str.upper).to_csv(path, sep="\t"),
        lambda frame, path: frame.to_json(path, orient="records", lines=True),
    ],
)
def test_monitor_finds_what_the_class_does_in_any_format(run, capsys, save):
    stream = orders(1, 200, dearer_from=100)
    save(stream, "stream.txt")
    expected = lk.DriftMonitor(orders(0), run_length=2000)
    row = expected.update(stream).row
    alarm, _ = run("monitor", orders(0), "stream.txt", *QUICK, "--json", "--fail-on-alarm", status=1)
    assert (alarm["row"], alarm["moved"], row >= 100) == (row, ["price"], True)
    assert alarm["statistic"] == expected.reset().update(stream[: row + 1]).statistic


def test_monitor_starts_afresh_after_each_alarm(run):
    stream = orders(1, 1500, dearer_from=100)[["price"]]
    text, notes = run("monitor", orders(0)[["price"]], stream, *QUICK, "--cooldown", 600)
    lines = [int(line.split()[3].rstrip(":")) for line in text.splitlines()]
    assert 102 <= lines[0] < 120
    assert all(600 < step < 620 for step in np.diff(lines))
    assert "1,500 rows, 3 alarms" in notes


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("dear,web\n", "column 'price': 'dear' is not a number"),
        ("1,2,3\n", "line 52: 3 cells"),
        ('1,"web\n', "never closed"),
    ],
)
def test_monitor_reports_the_alarms_before_a_faulty_line(run, ending, message):
    Path("stream.csv").write_text("price,shop\n" + "60,web\n" * 50 + ending)
    text, notes = run("monitor", orders(0), "stream.csv", *QUICK, status=2)
    assert ("'price'" in text, message in notes) == (True, True)


def test_monitor_says_how_to_read_a_stream_with_another_decimal_mark(run):
    orders(1, 200, dearer_from=100).to_csv("stream.csv", index=False, sep=";", decimal=",")
    assert (
        "set the mark with --stream-decimal" in run("monitor", orders(0), "stream.csv", *QUICK, status=2)[1]
    )
    assert "'price' moved" in run("monitor", orders(0), "stream.csv", *QUICK, "--stream-decimal", ",")[0]


def test_monitor_flushes_an_alarm_while_its_pipe_is_open(tmp_path):
    orders(0).to_csv(tmp_path / "reference.csv", index=False, sep=";", decimal=",")
    command = [sys.executable, "-m", "lightkern", "monitor", tmp_path / "reference.csv", "--json", *QUICK]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.stdin.write("60,5;web\n" * 20)
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["moved"][0] == "price"
        process.communicate()
    assert process.returncode == 0
