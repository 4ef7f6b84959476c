"""Which rows are the header, which are data, and which are neither."""

import io

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("country,1990,2000,2010,2020", "Chad,5,8,11,16\nPeru,22,26,29,33"),
        ("country,2020,2019,2018", "Chad,5.5,8,11\nPeru,22,26,29"),
        ("country,2018,2019,2020", "Chad,5,,11\nPeru,22,,29"),
        ("country,1975,1990,2023", "Chad,500,1900,4000\nPeru,2500,3000,1850"),
        ("country,1990,2000,2010", "Chad,1850,1900,2100\nPeru,2050,1999,1850"),
        ("country,area,1990,2000,2005", "Chad,1,5,8,11\nPeru,2,22,26,29"),
        ("country,2020", "Chad,16\nPeru,33"),
        ("shop,2024-01,2024-02", "north,5,8\nsouth,22,26"),
        ("shop,31/01/2024,29/02/2024", "north,5,8\nsouth,22,26"),
        ("shop,09:00,10:00", "north,5,8\nsouth,22,26"),
    ],
)
def test_years_and_dates_may_name_the_columns(read, header, rows):
    frame = read(f"{header}\n{rows}\n")
    assert (list(frame), len(frame), frame.attrs["notes"]) == (header.split(","), 2, "")


@pytest.mark.parametrize(
    "text", ["Ada,1815,1852\nAlan,1912,1954\nJohn,1903,1957\n", "2001,5\n2002,7\n2003,6\n"]
)
def test_years_above_years_are_data(read, text):
    assert len(read(text)) == 3


@pytest.mark.parametrize(
    "text",
    [
        "rating,score\nPoor,1\nGood,8\nAverage,5\n",
        "rating,score\nPoor,1\nGood,9\nAverage,5\n",
        "firm,staff\nShell,90\nBP,70\nTotal,100\n",
        "city,area,people\nParis,105,2\nRome,1285,3\nNew York,,\n",
        "city,area,people\nParis,105,2\nRio de Janeiro,,\nSt. John's,,\n",
        "step,time\nSum,1\nSort,2\nSum,3\n",
    ],
)
def test_a_last_row_that_may_be_data_is_kept(read, text):
    pd.testing.assert_frame_equal(read(text), pd.read_csv(io.StringIO(text)))


def test_a_total_that_does_not_add_up_gets_a_note_with_the_way_to_drop_it(read):
    text = "firm,staff\nShell,90\nBP,70\nTotal,100\n"
    assert "kept row 4, which may be a total" in read(text).attrs["notes"]
    frame = read(text, skip_rows=[4])
    assert (frame["firm"].tolist(), frame.attrs["notes"]) == (["Shell", "BP"], "")


@pytest.mark.parametrize(
    "footer",
    [
        "Total;66,0",
        "Average;5,5",
        "Sum;66\nMean;5,5",
        "________\n1 Provisional\nAsk the office",
        "--------;\n* estimated;",
        "Source: the till",
        "All figures are rounded.",
    ],
)
def test_totals_that_add_up_and_footnotes_are_skipped(read, footer):
    frame = read("shop;sales\n" + "".join(f"s{n};{n},0\n" for n in range(12)) + footer)
    assert frame["sales"].tolist() == list(range(12))
    assert "skipped row 14" in frame.attrs["notes"]
    assert "--no-guess-layout" in frame.attrs["notes"]


def test_a_rule_of_underscores_below_numbers_is_no_stray(read):
    assert read("year,gas\n2001,5\n2002,7\n______\n1 Provisional\n")["year"].tolist() == [2001, 2002]


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("New York,,\nParis,1,2\nRome,3,4\n", False),
        ("g,n\na,1\nb,2\nSubtotal,3\nc,4\nd,5\ne,6\nTotal,18\nSource: us,\n", None),
        ("g,h\na,b\ng,h\n", None),
        ("1,2\n3,4\n,\n5,6\n", None),
        ("n\n1\n\n3\n", None),
    ],
)
def test_one_switch_keeps_every_row(read, text, header):
    frame = read(text, guess_layout=False, header=header)
    expected = pd.read_csv(io.StringIO(text), header=None if header is False else 0, skip_blank_lines=False)
    pd.testing.assert_frame_equal(frame, expected.set_axis(frame.columns, axis=1))
    assert frame.attrs["notes"] == ""


def test_a_skipped_row_does_not_come_back_as_an_empty_one(read):
    assert read("n\n1\nkg\n\n3\n", guess_layout=False, skip_rows=[3])["n"].fillna(0).tolist() == [1, 0, 3]


@pytest.mark.parametrize(
    ("above", "names"),
    [
        ("# Site A\n# checked in 2002\n# year gas wind\n", ["year", "gas", "wind"]),
        ("#year gas wind\n", ["year", "gas", "wind"]),
        ("Readings from the mast at site A, checked in 2002\n\nyear gas wind\n", ["year", "gas", "wind"]),
        ("Three word title\nyear   gas  wind \n", ["year", "gas", "wind"]),
        ('Readings from the 5" mast at site A\n', ["1", "2", "3"]),
        ("Gas readings\n", ["1", "2", "3"]),
        ("# Site A\n#\n", ["1", "2", "3"]),
    ],
)
def test_numbers_between_spaces_read_as_numpy_reads_them(read, above, names):
    numbers = "2001 1.5 -3\n 2002  2.5 4 \n# the mast was moved on this day\n2003 1e-2 5\n2004 7 6\n# end\n"
    frame = read(above + numbers)
    np.testing.assert_array_equal(frame, np.loadtxt(io.StringIO(numbers)))
    assert list(frame) == names


def test_a_second_header_of_text_gets_a_note(read):
    answers = "yes,often\nno,never\nyes,never\nno,often\nyes,often\n"
    survey = "Q1,Q2\nDo you smoke?,Do you run?\n" + answers
    assert "kept row 2, which may be a second header (--skip-rows 2" in read(survey).attrs["notes"]
    pd.testing.assert_frame_equal(read(survey, skip_rows=[2]), read("Q1,Q2\n" + answers))
    assert read("Q1,Q2\n" + answers).attrs["notes"] == ""
    assert read("name,town\nAda,Bath\nBo,York\nCy,Hull\nDi,Rye\n").attrs["notes"] == ""


def test_a_row_of_units_is_refused_with_the_way_to_drop_it(read):
    text = "mass,length\nkg,m\n1,2\n3,4\n5,6\n"
    with pytest.raises(ValueError, match="--skip-rows 2"):
        read(text)
    assert read(text, skip_rows=[2])["mass"].tolist() == [1, 3, 5]


@pytest.mark.parametrize(
    "text",
    [
        "a\x01b\n1\x01x, y\n2\x01z, w\n",
        "\x1b[1ma\x1b[0m,b\n\x1b[31m1\x1b[0m,x\n2,y\n",
        "a,b\r\n1,x\r\n2,y\r\n\x1a",
        "a\tb\n1\tx\n2\ty\n______\n(a) Revised, twice\n(b) Provisional, as yet\nAsk the office\n",
        "a,b\n1,x;y;z\n2,y;z;w\n",
        "Sales, by shop\nMade by us, today\na;b\n1;x, y\n2;z, w\n",
    ],
)
def test_delimiters_and_control_characters(read, text):
    frame = read(text)
    assert (list(frame), frame["a"].tolist()) == (["a", "b"], [1, 2])
