"""What a cell means: typed cells keep their values, and ambiguous text gets a message."""

import datetime
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lightkern._tables.cells import CellReader


def column(cells):
    return "k;cell\n" + "".join(f"{k};{cell}\n" for k, cell in enumerate(cells))


def workbook(rows, formats=None):
    book, file = pytest.importorskip("openpyxl").Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for place, number_format in (formats or {}).items():
        book.active[place].number_format = number_format
    book.save(file)
    return file.getvalue()


def parquet(columns, **options):
    file = io.BytesIO()
    pytest.importorskip("pyarrow.parquet").write_table(
        pytest.importorskip("pyarrow").table(columns), file, **options
    )
    return file.getvalue()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["18.00.00", "19.30.15", "09.05.01"], [64800.0, 70215.0, 32701.0]),
        (["1:30 PM", "12:00:05 am"], [48600.0, 5.0]),
        (["130:00:00", "0:00:01,5"], [468000.0, 1.5]),
        (["13.01.24", "14.01.24"], pd.to_datetime(["2024-01-13", "2024-01-14"])),
        (
            ["13.01.2024 18.00.00", "２０２４/０１/１４"],
            pd.to_datetime(["2024-01-13 18:00", "2024-01-14 00:00"]),
        ),
        (["１２．５", "－３", "１，２３４．５"], [12.5, -3, 1234.5]),
        (["$5", "7", "($2)"], [5, 7, -2]),
        (["5%", "0"], [0.05, 0]),
        (["TRUE", "false", "True"], ["True", "False", "True"]),
        (["10²", "10³"], ["10²", "10³"]),
        (["(555) 123 4567", "1 2 3"], ["(555) 123 4567", "1 2 3"]),
    ],
)
def test_text_is_read(read, cells, expected):
    frame = read(column(cells))
    assert (frame["cell"].tolist(), frame.attrs["notes"]) == (list(expected), "")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["58:30", "1:02:10"], "row 2.*'58:30' is ambiguous.*m:ss"),
        (["5%", "7"], "row 3.*'7' is ambiguous beside '5%'"),
        (["$5", "€7"], r"row 3.*'€7' is ambiguous beside '\$5'"),
        (["5 £", "7％"], "row 3.*units differ"),
        (["2024-01-02", "2024-01-03", "10:30"], "row 4.*is not a date"),
        (["1", "2", "3", "4"] * 20 + ["5+"], r"'5\+' is not a number.*--labels \(labels=\)"),
    ],
)
def test_ambiguous_text_is_refused(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read(column(cells))


@pytest.mark.parametrize("cells", [["25/03/55", "30/01/85"], ["25-Mar-55", "30 Jan 85"]])
def test_a_doubtful_century_gets_a_note(read, cells):
    frame = read(column(cells))
    assert frame["cell"].tolist() == [pd.Timestamp(1955, 3, 25), pd.Timestamp(1985, 1, 30)]
    assert "read them as 1955 to 1985" in frame.attrs["notes"]


@pytest.mark.parametrize("twin", ["New\u00a0York", "new york", "New York.", "Ｎｅｗ York", "New  York"])
def test_labels_that_nearly_match_get_a_note(read, twin):
    labels = ["New York", "Paris", twin]
    for content in (column(labels), parquet({"cell": labels})):
        assert f"column 'cell': 'New York' and {twin!r} differ only" in read(content).attrs["notes"]


def test_labels_that_differ_in_earnest_get_none(read):
    assert read(column(["A", "A-", "A+", "1.5 kg", "15 kg", "v1-2", "v12"])).attrs["notes"] == ""


@pytest.mark.parametrize(
    "labels", [["1", "2", "5+"], ["007", "7", "7.0"], ["NA", "EU", "?"], ["TRUE", "true"]]
)
def test_labels_are_kept_as_written(read, labels):
    for content in (column([*labels, ""]), parquet({"cell": [*labels, None]})):
        cells = read(content, labels=["CELL"])["cell"]
        assert (cells[:-1].tolist(), cells.isna().sum()) == (labels, 1)


def test_typed_numbers_can_be_labels(read):
    for content in (
        workbook([["site", "k"], [3, 1], [None, 2], [4.5, 3]]),
        parquet({"site": [3.0, None, 4.5]}),
    ):
        assert read(content, labels="site")["site"].fillna("gap").tolist() == ["3", "gap", "4.5"]


def test_na_among_codes_gets_a_note(read):
    assert "--labels" in read(column(["EU", "NA", "APAC"])).attrs["notes"]
    assert read(column(["yes", "NA", "no"])).attrs["notes"] == ""


def test_a_workbook_equals_the_csv_that_excel_writes_from_it(read):
    hours = [datetime.timedelta(hours=each) for each in (3, 30, 100.5)]
    rows = zip(
        [1.234, 2.125, 3.375],
        ["1,5", "2,75", "3,1"],
        [1.234, "2,5", 7],
        [True, False, True],
        hours,
        [datetime.time(9, 30), datetime.time(0, 0), datetime.time(18, 0, 5)],
        [datetime.datetime(1850, 1, 31), datetime.datetime(2024, 2, 1, 12), "13.02.2024"],
        strict=True,
    )
    text = (
        "a;b;c;d;e;f;g\n1,234;1,5;1,234;TRUE;3:00:00;9:30:00 AM;31.01.1850\n"
        "2,125;2,75;2,5;FALSE;30:00:00;12:00:00 AM;01.02.2024 12:00\n"
        "3,375;3,1;7;TRUE;100:30:00;6:00:05 PM;13.02.2024\n"
    )
    for formats in ({}, dict.fromkeys(["E2", "E3", "E4"], "h:mm:ss")):
        rows = list(rows)
        frame = read(workbook([list("abcdefg"), *rows], formats))
        pd.testing.assert_frame_equal(frame, read(text), check_exact=True)
        assert frame["a"].tolist() == [1.234, 2.125, 3.375]
        assert frame["e"].tolist() == [each.total_seconds() for each in hours]


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=9), st.sampled_from([".", ",", None]))
def test_no_decimal_mark_changes_a_typed_number(numbers, mark):
    reader = CellReader("file", np.arange(len(numbers)), (), mark, mark)
    assert reader.read("column", np.array(numbers, object)).tolist() == numbers


def test_a_boolean_among_numbers_is_not_one(read):
    with pytest.raises(ValueError, match="row 4, column 'a': 'True' is not a number"):
        read(workbook([["a"], [1], [2], [True], [3]]))


def test_formulas_that_xlsxwriter_stores_as_zero_read_as_empty(read):
    plain, changed = workbook([["a", "b", "c"], [1, "=A2*2", "=A2-1"], [2, "=A3*2", "=A3-1"]]), io.BytesIO()
    results = {"A2*2": 0, "A3*2": 0, "A2-1": 0, "A3-1": 1}
    with zipfile.ZipFile(io.BytesIO(plain)) as parts, zipfile.ZipFile(changed, "w") as archive:
        for name in parts.namelist():
            xml = parts.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            for formula, result in results.items():
                xml = xml.replace(f"{formula}</f><v>", f"{formula}</f><v>{result}")
            archive.writestr(name, xml)
    frame = read(changed.getvalue())
    assert (frame["b"].isna().all(), frame["c"].tolist()) == (True, [0, 1])
    assert "no stored result, such as B2" in frame.attrs["notes"]


def test_sparks_times_reach_the_year_9999(read):
    days = [datetime.datetime(9999, 12, 31), datetime.datetime(1500, 1, 1)]
    content = parquet({"day": days}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(content)["day"].tolist() == days


def test_dasks_unnamed_index_is_no_column(read):
    plain = parquet({"a": [1, 2], "__null_dask_index__": [0, 1]})
    indexed = pd.DataFrame({"a": [1, 2]}, pd.Index([5, 3], name="__null_dask_index__")).to_parquet()
    assert list(read(plain)) == list(read(indexed)) == ["a"]


def test_parquets_times_of_day_are_seconds_as_in_text(read):
    assert read(parquet({"at": [datetime.time(1, 30), None]}))["at"].fillna(-1).tolist() == [5400, -1]
