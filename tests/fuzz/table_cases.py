"""Damaged and odd tables in every format, read by `read_table` and now and then by the commands."""

import bz2
import datetime
import decimal
import gzip
import io
import json
import lzma
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from mutations import DTYPES, FLOATS, INTEGERS, mutate_bytes, mutate_number, mutate_tree
from verdicts import run_command, unless_refused

import lightkern as lk

ODD_CELLS = [
    *["", " ", "?", "NA", "-", ".", "#", "# x", "Total", "a note here", "key:", '"', '""', "'", "\\", "=1+1"],
    *[",", ";", "\t", "|", "\n", "\r", "\0", "\x1a", "\x85", "\u2028", "\ufeff", "é", "猫", "😀", "x" * 3000],
    *["inf", "-Infinity", "ınf", "nan", "1e999", "1e308", "-1e308", "5e-324", "1_0", "0x1f", "١٢", "²", "１"],
    *["1,5", "1.234", "1,234.5", "1.234,5", "(5)", "((5", "5%", "%", "$", "€ 3", "−2", "1e", "9" * 19],
    *[
        "9" * 5000,
        "0000-00-00",
        "0001-01-01",
        "9999-12-31",
        "2024-02-30",
        "31/12/99",
        "01/02/2024",
        "2024-13",
    ],
    *["2024-01-01T00:00:00+99:99", "2024-01-01 01:02:03.123456789", "1 Mayhem 20", "99:99", "13:00 pm"],
    *["1:02:03,5", "1:02:03." + "1" * 30, "١:٣٠", "٢٠٢٤-٠١-٠٢", "1.2.3", "True"],
]
COLUMNS = [
    lambda rng, row: row,
    lambda rng, row: round(rng.gauss(0, 1000), 2),
    lambda rng, row: rng.choice(["red", "thé, vert", "blue sky"]),
    lambda rng, row: datetime.datetime(2024, 1, 13) + datetime.timedelta(rng.randrange(99)),
    lambda rng, row: f"{rng.randint(1, 28)}/{rng.randint(1, 12)}/2024",
    lambda rng, row: f"{rng.randrange(24)}:{rng.randrange(60):02}",
    lambda rng, row: f"{rng.uniform(0, 1e5):,.2f}".translate(str.maketrans(",.", ".,")),
    lambda rng, row: rng.choice(ODD_CELLS),
]
ARROW_COLUMNS = [
    (pa.int64(), [0, 1, 2**63 - 1, -(2**63)]),
    (pa.uint64(), [0, 2**64 - 1]),
    (pa.float64(), FLOATS),
    (pa.float32(), [0.5, 1.5, 2.5]),
    (pa.float16(), [np.float16(1), np.float16(6e4)]),
    (pa.bool_(), [True, False]),
    (pa.string(), ODD_CELLS),
    (pa.binary(), [b"a", b"\xff"]),
    (pa.dictionary(pa.int8(), pa.string()), ["a", "b"]),
    (pa.decimal128(30, 2), [decimal.Decimal("1.25"), decimal.Decimal(10**27)]),
    (pa.date32(), [0, 19_000, -700_000, 2**31 - 1]),
    (pa.timestamp("ms", "Asia/Tokyo"), [0, 10**12, 2**62]),
    (pa.timestamp("ns"), [0, 2**63 - 1, 1 - 2**63]),
    (pa.duration("s"), [0, 5, 2**62]),
    (pa.time32("s"), [0, 86_399]),
    (pa.list_(pa.int8()), [[], [1, 2]]),
    (pa.struct([("a", pa.int8())]), [{"a": 1}]),
    (pa.null(), [None]),
]
ARRAY_TYPES = [*DTYPES, ">f8", "g", "c8", "U3", "S3", "V4", "O", "M8[D]", "M8[Y]", "M8[as]", "m8[s]", "m8[M]"]
ARRAY_TYPES += ["i4,>f4", "i4,(2,)f4", "c8,S2", [("a", [("b", "i2")])]]
ENCODINGS = ["utf-8"] * 8 + ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252", "cp1251", "shift_jis"]
OPTIONS = {
    "header": [True, False],
    "delimiter": [",", " ", "tab", ";", '"', "\n", "é"],
    "decimal": [".", ","],
    "date_order": ["dmy", "mdy"],
    "encoding": ["utf-8", "utf-16", "latin-1", "utf-7", "unicode_escape"],
    "missing": [["0"], ["red", "inf"]],
    "names": [["a", "a"], ["", "1", "x"]],
    "ignore": [["1"], ["c0"]],
}


class Target:
    def __init__(self, folder):
        self.path, self.clean = folder / "case", folder / "clean"
        self.clean.write_text("c0,c1\n" + "".join(f"{row % 5},{row % 7}.5\n" for row in range(30)))
        assert self.use(self.clean.read_bytes(), {"commands": True})

    def make(self, rng):
        data = rng.choices([_text, _workbook, _parquet, _array], [5, 2, 2, 2])[0](rng)
        if rng.random() < 0.25:
            data = mutate_bytes(rng, data)
        if rng.random() < 0.1:
            data = rng.choice([_gzip, lambda data: bz2.compress(data, 1), _xz])(data)
            data = mutate_bytes(rng, data) if rng.random() < 0.6 else data
        if rng.random() < 0.15:
            return data, {"commands": True}
        return data, {name: rng.choice(values) for name, values in OPTIONS.items() if rng.random() < 0.05}

    def use(self, data, options):
        self.path.write_bytes(data)
        reading = {name: value for name, value in options.items() if name != "commands"}
        frame = unless_refused(lk.read_table, self.path, **reading)
        if frame is None:
            return False
        assert not frame.empty
        assert frame.columns.is_unique
        for name, column in frame.items():
            assert isinstance(name, str)
            assert column.dtype.kind in "iufM" or all(isinstance(cell, str) for cell in column.dropna())
        if "commands" in options and frame.shape[1] < 10:
            unless_refused(run_command, "independence", self.path, "--json")
            unless_refused(run_command, "compare", self.path, self.path, "--json")
            unless_refused(run_command, "compare", self.path, self.clean)
        return True


def _gzip(data):
    return gzip.compress(data, mtime=0)


def _xz(data):
    return lzma.compress(data, preset=0)


def _rows(rng):
    """A header and rows of typed cells, with odd cells and ragged rows among them."""
    columns = rng.choices(COLUMNS, k=rng.randint(1, 5))
    rows = [[f"c{place}" for place in range(len(columns))]] if rng.random() < 0.8 else []
    rows += [[make(rng, row) for make in columns] for row in range(rng.choice([1, 2, 3, 8, 30]))]
    for _ in range(rng.choice([0, 1, 1, 2, 6])):
        row, cell, chance = rng.choice(rows), rng.choice(ODD_CELLS), rng.random()
        if chance < 0.5 and row:
            row[rng.randrange(len(row))] = cell
        elif chance < 0.6:
            row[rng.randint(0, len(row)) :] = [cell] * rng.choice([0, 1, 40])
        elif chance < 0.75:
            place = rng.randrange(len(columns))
            for each in rows[rng.randrange(2) :]:
                each[place : place + 1] = [cell]
        else:
            extra = rng.choice([[], [cell], [cell, 1], list(rows[0])])
            rows.insert(rng.choice([0, len(rows), rng.randrange(len(rows))]), extra)
    return rows


def _text(rng):
    delimiter, line_end = rng.choice(",,;\t| "), rng.choice(["\n", "\n", "\r\n", "\r"])
    is_quoted = rng.random() < 0.8

    def spell(cell):
        needs_quotes = is_quoted and re.search(f'["\r\n{delimiter}]', cell)
        return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell

    text = "".join(delimiter.join(spell(str(cell)) for cell in row) + line_end for row in _rows(rng))
    return text.encode(rng.choice(ENCODINGS), "replace")


def _workbook(rng):
    book, packed, repacked = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for sheet in [book.active, *(book.create_sheet() for _ in range(rng.randrange(2)))]:
        for row in _rows(rng):
            sheet.append([re.sub("[\0\x1a]", "", cell) if isinstance(cell, str) else cell for cell in row])
    book.save(packed)
    with zipfile.ZipFile(packed) as archive:
        # The properties hold the time, which must not change a case.
        parts = {name: archive.read(name) for name in archive.namelist() if "docProps" not in name}
    name = "xl/worksheets/sheet1.xml" if rng.random() < 0.7 else rng.choice(sorted(parts))
    parts[name] = _mutate_xml(rng, parts[name])
    with zipfile.ZipFile(repacked, "w") as archive:
        for name, part in parts.items():
            archive.writestr(zipfile.ZipInfo(name), part, zipfile.ZIP_DEFLATED)
    return repacked.getvalue()


def _mutate_xml(rng, xml):
    chance = rng.random()
    if chance < 0.3:
        return mutate_number(rng, xml)
    if chance < 0.4:
        return mutate_bytes(rng, xml)
    if chance < 0.7 and (found := list(re.finditer(rb'(?<==")[^"]*', xml))):
        match = rng.choice(found)
        value = rng.choice([b"", b"XFD1", b"XFD1048576", b"ZZZ9", b"A0", b"hidden", b"b", b"d", b"e", b"s"])
        return xml[: match.start()] + value + xml[match.end() :]
    if chance < 0.75:
        far = b'<row r="%d"><c r="XFD%d"><v>1</v></c></row></sheetData>' % ((rng.choice(INTEGERS),) * 2)
        return xml.replace(b"</sheetData>", far)
    return xml


def _parquet(rng):
    n_rows, kinds = rng.choice([0, 1, 3, 30, 30]), rng.choices(ARROW_COLUMNS, k=rng.randint(1, 4))
    arrays = [
        pa.array(rng.choices([*values[: rng.randint(1, 99)], *[None] * rng.randrange(2)], k=n_rows), kind)
        for kind, values in kinds
    ]
    names = [f"c{place}" if rng.random() < 0.9 else rng.choice(["c0", *ODD_CELLS]) for place in range(4)]
    table = pa.table(arrays, names[: len(arrays)])
    if rng.random() < 0.4:
        like = pd.DataFrame(0.0, pd.RangeIndex(n_rows, name="row"), [f"c{n}" for n in range(len(arrays))])
        like = like.set_index("c0") if rng.random() < 0.3 else like
        metadata = pa.Table.from_pandas(like).schema.pandas_metadata
        mutate_tree(rng, metadata)
        table = table.replace_schema_metadata({"pandas": json.dumps(metadata)})
    file = io.BytesIO()
    pq.write_table(table, file, compression=rng.choice(["none", "snappy"]), store_schema=rng.random() < 0.8)
    return file.getvalue()


def _array(rng):
    shape, kind = rng.choice([(), (0,), (5,), (0, 3), (30, 2), (30, 3), (2, 2, 2)]), rng.choice(ARRAY_TYPES)
    values = rng.choices([1, 2, 3, *INTEGERS[: rng.choice([4, -1])]], k=int(np.prod(shape)))
    with np.errstate(all="ignore"):
        array = np.array(values, np.int64).reshape(shape)
        array = np.zeros(shape, kind) if kind == "V4" else array.astype(kind, order=rng.choice("CF"))
    file = io.BytesIO()
    np.save(file, array)
    data = file.getvalue()
    if rng.random() < 0.4:
        end = data.index(b"\n", 10) + 1
        header = mutate_number(rng, data[10:end])
        data = data[:8] + len(header).to_bytes(2, "little") + header + data[end:]
    return data
