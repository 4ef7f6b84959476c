"""Ctrl-C while a table is read or tested."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest

import lightkern as lk
from lightkern.cli import main


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(500, 200)).round(3)).add_prefix("c")


@pytest.mark.parametrize("after", [0.1, 0.6])
def test_ctrl_c_stops_reading_text(frame, tmp_path, interrupt, after):
    (tmp_path / "table").write_text(frame.to_csv(header=False, index=False) * 100)
    interrupt(lambda: lk.read_table(tmp_path / "table"), after)


def test_ctrl_c_stops_reading_a_workbook(tmp_path, interrupt):
    small = io.BytesIO()
    pytest.importorskip("openpyxl").Workbook().save(small)
    rows = b"<sheetData>" + b"<row><c><v>1</v></c></row>" * 500_000
    with zipfile.ZipFile(small) as parts, zipfile.ZipFile(tmp_path / "table", "w") as large:
        for name in parts.namelist():
            large.writestr(name, parts.read(name).replace(b"<sheetData>", rows))
    interrupt(lambda: lk.read_table(tmp_path / "table"))


def test_ctrl_c_stops_reading_parquet(tmp_path, interrupt):
    pytest.importorskip("pyarrow")
    labels = pd.Categorical.from_codes(np.arange(10**6) % 2, ["yes", "no"])
    pd.DataFrame(dict.fromkeys("abcd", labels)).to_parquet(tmp_path / "table")
    interrupt(lambda: lk.read_table(tmp_path / "table"))


@pytest.mark.parametrize("words", [["independence", "table.npy"], ["compare", "table.npy", "table.npy"]])
def test_ctrl_c_ends_a_command_with_status_130(frame, tmp_path, interrupt, monkeypatch, words):
    def run():
        assert main(words) == 130
        raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    np.save("table.npy", np.tile(frame, (4, 2)))
    interrupt(run, after=0.5)
