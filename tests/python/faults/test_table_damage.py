"""One file of each kind that the fuzzer has found to trip the table reader."""

import io
import json
import zipfile

import numpy as np
import pytest

import lightkern as lk
from lightkern.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def read(tmp_path):
    def read(data, **options):
        (tmp_path / "table").write_bytes(data)
        return lk.read_table(tmp_path / "table", **options)

    return read


def array_file(array, old=b"", new=b""):
    """A .npy file, with a change to its header that takes the place of some padding."""
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue().replace(old + b" " * (len(new) - len(old)), new, 1)


def workbook(last_row):
    book, plain, changed = pytest.importorskip("openpyxl").Workbook(), io.BytesIO(), io.BytesIO()
    for row in (["a", "b"], [1, 2], [3, 4]):
        book.active.append(row)
    book.save(plain)
    with zipfile.ZipFile(plain) as parts, zipfile.ZipFile(changed, "w") as archive:
        for name in parts.namelist():
            archive.writestr(name, parts.read(name).replace(b"</sheetData>", last_row + b"</sheetData>"))
    return changed.getvalue()


def parquet(values, kind, metadata=None):
    arrow, file = pytest.importorskip("pyarrow"), io.BytesIO()
    table = arrow.table({"a": arrow.array(values, kind)}, metadata=metadata)
    pytest.importorskip("pyarrow.parquet").write_table(table, file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: array_file(np.ones(3), b"(3,), }", b"(1000000000000000,), }"), "not a readable array"),
        (lambda: array_file(np.ones(3), b"(3,), }", b"((3,), }"), "not a readable array"),
        (lambda: array_file(np.ones((0, 10**9))), "is empty"),
        (lambda: array_file(np.ones(3, "i4,(2,)f4")), "a table has rows and columns"),
        (lambda: array_file(np.ones((3, 2), "i4,f4")), "a table has rows and columns"),
        (lambda: array_file(np.array([2**40], "M8[D]")), "column '1'.*outside the years"),
        (lambda: array_file(np.array([57, 2**31], "u4").view("U2")), "not Unicode"),
        (lambda: array_file(np.array([1, 57, 2**21], "u4").view("u4,U2")), "not Unicode"),
        (lambda: parquet([2**31 - 1], "date32"), "column 'a'.*outside the years"),
        (lambda: parquet([1], "int8", {"pandas": '{"index_columns": 1}'}), "not a readable Parquet"),
        (lambda: workbook(b'<row r="1000000000000"/>'), "over 1,048,576 rows"),
        (lambda: workbook(b'<row r="9"><c r="XFD9"><v>1</v></c></row>'), "row 9: '1' lies beyond"),
    ],
)
def test_a_damaged_file_is_named(read, make, message):
    with pytest.raises(ValueError, match=f"table.*{message}"):
        read(make())


def test_a_codec_whose_errors_go_by_another_name(read):
    with pytest.raises(ValueError, match=r"line 2: .* is not valid unicode_escape"):
        read(b"a,b\n1,\\N2\n", encoding="unicode_escape")


def test_other_digits_and_half_characters_are_labels(read):
    assert read("a,b\n1,١:٣٠\n2,١:٣١\n".encode())["b"].tolist() == ["١:٣٠", "١:٣١"]
    assert read(rb"a,b\n1,\ud800", encoding="unicode_escape")["b"].tolist() == [r"\ud800"]
    assert read(array_file(np.array([b"ab", b"\xff"])))["1"].tolist() == ["ab", r"\xff"]


@pytest.mark.parametrize("delimiter", ["\n", '"', "é", ""])
def test_an_impossible_delimiter_is_refused(read, delimiter):
    with pytest.raises(ValueError, match="delimiter must be"):
        read(b"a,b\n1,2\n", delimiter=delimiter)


@pytest.mark.parametrize(("last", "unit"), [("2250-01-01", "ns"), ("9999-12-31", "s")])
def test_compare_takes_times_that_span_centuries(tmp_path, capsys, last, unit):
    path = str(tmp_path / "times.npy")
    np.save(path, np.array(["1700-01-01", last] * 10, f"M8[{unit}]"))
    assert main(["compare", path, path, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["moved"] == []
