import bz2
import csv
import datetime
import decimal
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lightkern as lk
from lightkern._tables import delimited

CLEAN = pd.DataFrame(
    {
        "price": [1234.5, 0.25, -3.0, 1000000.75, 12.125, 7.5],
        "café": ["crème", "thé, vert", "crème", "None", "thé, vert", "l'été"],
        "count": [1, 20, 300, 4000, 5, 6],
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")


def respelled(spell, sep):
    cells = CLEAN.assign(price=CLEAN["price"].map(spell), count=CLEAN["count"].map(spell))
    return cells.to_csv(index=False, sep=sep, lineterminator="\n")


def continental(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


SAVED = {
    "comma": (TEXT, ""),
    "semicolon": (CLEAN.to_csv(index=False, sep=";"), ""),
    "tab": (CLEAN.to_csv(index=False, sep="\t"), ""),
    "bar": (CLEAN.to_csv(index=False, sep="|"), ""),
    "decimal commas": (CLEAN.to_csv(index=False, sep=";", decimal=","), ""),
    "quoted decimal commas": (CLEAN.to_csv(index=False, decimal=","), ""),
    "quoted thousands": (respelled("{:,}".format, ","), ""),
    "continental thousands": (respelled(continental, ";"), ""),
    "spaced thousands": (respelled(lambda n: f"{n:,}".replace(",", "\u202f").replace("-", "−"), ";"), ""),
    "accounting": (respelled(lambda n: f"${n:,}" if n > 0 else f"(${-n:,})", ","), ""),
    "all quoted": (CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL), ""),
    "cp1252": (TEXT.encode("cp1252"), "read it as cp1252"),
    "utf-8 with a mark": (TEXT.encode("utf-8-sig"), ""),
    "utf-16": (TEXT.encode("utf-16"), ""),
    "decomposed accents": (TEXT.replace("é", "e\u0301"), ""),
    "crlf": (TEXT.replace("\n", "\r\n"), ""),
    "gzip": (gzip.compress(TEXT.encode()), ""),
    "bzip2": (bz2.compress(TEXT.encode()), ""),
    "title": ("Sales; all shops\nExported:,2024-01-31\n\n" + TEXT, "skipped row 1 and 1 more, as a title"),
    "padded title": ("Sales,,\n,,\n" + TEXT, "skipped row 1, as a title"),
    "comment": ("# one, two, three\n" + TEXT, "as a title"),
    "empty rows": ("\n" + TEXT.replace("\n", "\n,,\n\n"), ""),
    "empty columns": ("".join(f",{line},,\n" for line in TEXT.splitlines()), ""),
    "spaces round names": (TEXT.replace("price,café,count", " price , café\u00a0,count "), ""),
    "total": (TEXT + "Total,,4332\nSource: the till\n", "row 8 and 1 more, as a total or a footnote"),
    "second header": (TEXT.replace("7.5,", "price,café,count\n7.5,"), "row 7, as a second header"),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_table(read, form):
    content, note = SAVED[form]
    frame = read(content)
    pd.testing.assert_frame_equal(frame, CLEAN, check_exact=True)
    assert note in frame.attrs["notes"]
    assert bool(note) == bool(frame.attrs["notes"])


@pytest.mark.filterwarnings("ignore:.*count as two labels")
@given(
    st.lists(st.tuples(st.floats(allow_nan=False), st.text('ab,;|" \n', max_size=5)), min_size=2, max_size=9),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ",")]),
)
def test_what_pandas_writes_comes_back(tmp_path_factory, rows, marks):
    frame = pd.DataFrame([(0.5, "a"), *rows], columns=["number", "label"]).assign(
        label=lambda f: "x" + f.label + "x"
    )
    path = tmp_path_factory.mktemp("tables") / "table.csv"
    frame.to_csv(path, index=False, sep=marks[0], decimal=marks[1], quoting=csv.QUOTE_ALL)
    pd.testing.assert_frame_equal(lk.read_table(path), frame, check_exact=True)


def test_workbook_with_a_title_and_a_cover_sheet(read):
    pytest.importorskip("openpyxl")
    data = io.BytesIO()
    with pd.ExcelWriter(data, engine="openpyxl") as book:
        pd.DataFrame({"about": ["sales"]}).to_excel(book, sheet_name="cover", index=False)
        CLEAN.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
        book.sheets["data"]["A1"] = "Sales"
    frame = read(data.getvalue())
    pd.testing.assert_frame_equal(frame, CLEAN)
    assert "the largest sheet, 'data'" in frame.attrs["notes"]
    assert read(data.getvalue(), sheet="cover").columns.tolist() == ["about"]
    with pytest.raises(ValueError, match="its sheets are 'cover', 'data'"):
        read(data.getvalue(), sheet="third")


def test_workbook_with_merged_labels_and_a_formula_never_calculated(read):
    pytest.importorskip("openpyxl")
    frame = pd.DataFrame({"site": list("aaabbc"), "plot": [1, 2, 3, 1, 2, 1], "crop": [5, 6, 7, 8, 9, 4]})
    merged, formula = io.BytesIO(), io.BytesIO()
    frame.set_index(["site", "plot"]).to_excel(merged)
    frame.assign(twice="=2*C2").to_excel(formula, index=False, engine="openpyxl")
    pd.testing.assert_frame_equal(read(merged.getvalue()), frame)
    assert "no stored result, such as D2" in read(formula.getvalue()).attrs["notes"]


def test_parquet_keeps_its_types_and_its_named_index(read):
    pytest.importorskip("pyarrow")
    pd.testing.assert_frame_equal(read(CLEAN.set_index("price").to_parquet()), CLEAN)
    typed = pd.DataFrame({"day": [datetime.date(2024, 1, 2)], "sum": [decimal.Decimal("1.5")], "is": [True]})
    assert read(typed.to_parquet()).iloc[0].tolist() == [pd.Timestamp("2024-01-02"), 1.5, "True"]


def test_numpy_files(read):
    values = np.random.default_rng(0).normal(size=(9, 2))
    binary, text, objects = io.BytesIO(), io.BytesIO(), io.BytesIO()
    np.save(binary, values.astype(">f8"))
    np.savetxt(text, values, header="a b")
    np.save(objects, np.array([{}]))
    pd.testing.assert_frame_equal(read(binary.getvalue()), pd.DataFrame(values, columns=["1", "2"]))
    pd.testing.assert_frame_equal(read(text.getvalue()), pd.DataFrame(values, columns=["a", "b"]))
    with pytest.raises(ValueError, match="not a readable array"):
        read(objects.getvalue())


@pytest.mark.parametrize(
    ("content", "options", "columns", "n_rows"),
    [
        ("1.5, a\n2.5, b\n3, a\n", {}, ["1", "2"], 3),
        ("1,5;2,5\n3,5;4,5\n", {}, ["1", "2"], 2),
        ("yes,no\nno,no\nyes,yes\n", {}, ["1", "2"], 3),
        ("smokes,coughs\nno,no\nyes,yes\n", {}, ["smokes", "coughs"], 2),
        ("0,1\n0.5,0.25\n1.5,2.5\n", {}, ["0", "1"], 2),
        ("0,1\n1,1\n0,0\n", {}, ["1", "2"], 3),
        ("land,2019,2020\nChad,1.5,2\nPeru,2,3.5\n", {}, ["land", "2019", "2020"], 2),
        (",a\n0,5\n1,6\n", {}, ["1", "a"], 2),
        ('"a" "b"\n"1" 2.5 3\n"2" 1.5 4\n"3" 1.5 4\n', {}, ["1", "a", "b"], 3),
        ("a\tb\tc\tdd\nx\t1\t2\t3\t4\ny\t5\t6\t7\t8\n", {}, ["1", "a", "b", "c", "dd"], 2),
        ("a,b,\nx,1,2\ny,3,4\nz,5,6\n", {}, ["a", "b", "3"], 3),
        ("g,n\na,1\na,2\nSubtotal,3\nb,4\nb,5\nb Total,9\nTotal,12\n", {}, ["g", "n"], 4),
        ("g,n\nNet total,1\nTax,2\nNet total,3\nTax,4\n", {}, ["g", "n"], 4),
        ("```csv\ng,n\na,1\nb,2\na,3\n```\n", {}, ["g", "n"], 3),
        ("a,a\n1,2\n", {}, ["a", "a (2)"], 1),
        ("height\n1.5\n2.5\n", {}, ["height"], 2),
        ("height\n1,5\n2,5\n3,5\n", {"delimiter": ";"}, ["height"], 3),
        ("a,b\n1,2\n", {"names": ["x", "y"]}, ["x", "y"], 1),
        ("1,2\n3,4\n", {"names": ["x", "y"]}, ["x", "y"], 2),
        ("5,9\n3,4\n", {"header": True}, ["5", "9"], 1),
        ("a,b\n1,2\n3,oops\n5,6\n", {"ignore": ["B"]}, ["a"], 3),
    ],
)
def test_headers(read, content, options, columns, n_rows):
    frame = read(content, **options)
    assert (frame.columns.tolist(), len(frame)) == (columns, n_rows)


@pytest.mark.parametrize("gap", ["?", " ?", "NA", "", "#N/A", "-999"])
def test_missing_cells_are_never_a_category(read, gap):
    frame = read(f"n,label,k\n1,a,1\n{gap},b,2\n3,{gap},3\n", missing=["-999"])
    assert frame.isna().to_numpy().nonzero()[1].tolist() == [0, 1]
    assert (frame["n"].sum(), frame["label"].nunique()) == (4, 2)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["2024-02-01", "2024-02-13 00:00"], {}, None),
        (["2024-02-01T02:00+02:00", "2024-02-13T00:00:00Z"], {}, None),
        (["01/02/2024", "13/02/2024"], {}, None),
        (["2/1/24", "2/13/24 12:00 AM"], {}, None),
        (["1 Feb 2024", "February 13, 2024"], {}, None),
        (
            ["01.02.2024", "02.01.2024"],
            {"date_order": "dmy"},
            [pd.Timestamp(2024, 2, 1), pd.Timestamp(2024, 1, 2)],
        ),
        (["1:30", "25:01"], {}, [5400.0, 90060.0]),
        (["50%", "12.5 %", "-"], {}, [0.5, 0.125, np.nan]),
        (["1.234", "2.500"], {"decimal": ","}, [1234, 2500]),
        (["0", "1", "3+", "3+", "2"], {}, ["0", "1", "3+", "3+", "2"]),
        (["-999.00", "2.5", "-999"], {"missing": [-999]}, [np.nan, 2.5, np.nan]),
        (["-999,0", "2,5"], {"missing": ["-999"]}, [np.nan, 2.5]),
        (["1.234,50-", "2,25", "0,5-"], {}, [-1234.5, 2.25, -0.5]),
        (["12,-", "7.-"], {}, ["12,-", "7.-"]),
        (["1_2", "3_4"], {}, ["1_2", "3_4"]),
    ],
)
def test_cells(read, cells, options, expected):
    frame = read("k;cell\n" + "".join(f"{k};{cell}\n" for k, cell in enumerate(cells)), **options)
    assert frame["cell"].equals(pd.Series(expected or [pd.Timestamp(2024, 2, 1), pd.Timestamp(2024, 2, 13)]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",,\n,,\n", "is empty"),
        ("a,b\n", "no rows of data"),
        ("a,b\n1,2\n\n3,oops\n5,6\n", "row 4, column 'b': 'oops' is not a number"),
        ("a,b\n1,01/02/2024\n2,03/02/2024\n", "row 2, column 'b'.*ambiguous day and month"),
        ("a,b\n1,13/02/2024\n2,02/13/2024\n", "row 3, column 'b'.*not a date in the order day/month"),
        ("a,b\n1,2024-02-01\n2,2024-02-30\n", "row 3, column 'b'.*not a valid date"),
        ("a;b\n1.234;1\n2.500;2\n", "row 2, column 'a'.*--decimal"),
        ("a;b\n1,5;1\n2,5;2\n3.5;3\n", "row 4, column 'a'.*decimal mark"),
        ("a,b\nx,2\ny,z,4\nx,6\nx,7\n", "row 3: '4' lies beyond the last column"),
        ('a,b\n1,"x\n2,y\n', "unclosed quote"),
        ("oops,2,3\n4,5,6\n7,8,9\n", "--header or --no-header"),
        ('{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n', "looks like JSON"),
        ('[\n  {\n    "a": 1\n  }\n]\n', "looks like JSON"),
        (b"PK\x03\x04broken", "xlsx|openpyxl"),
        (b"\xd0\xcf\x11\xe0", "save it as xlsx or CSV"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises((ValueError, ImportError), match=message):
        read(content)


@pytest.mark.parametrize("form", ["title", "blank lines", "quoted line ends"])
def test_reading_in_pieces_changes_nothing(read, monkeypatch, form):
    text = {
        "title": "Sales\n\n" + TEXT,
        "blank lines": TEXT.replace("\n", "\n" * 5),
        "quoted line ends": TEXT.replace("thé, vert", "thé,\n\nvert"),
    }[form]
    monkeypatch.setattr(delimited, "_PIECE_CELLS", 1)
    pd.testing.assert_frame_equal(read(text).replace("thé,\n\nvert", "thé, vert"), CLEAN)


@pytest.mark.filterwarnings("error:.*not Unicode")
def test_plain_ascii_gets_no_note_about_its_encoding(tmp_path):
    (tmp_path / "plants.csv").write_bytes(b"plant;height\nfern;0,5\noak;1.200,5\nmoss;?\n")
    assert lk.read_table(tmp_path / "plants.csv")["height"][1] == 1200.5
