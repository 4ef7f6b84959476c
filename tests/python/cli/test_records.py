"""--field: JSON Lines and Parquet in train, evaluate and score."""

import datetime
import decimal
import gzip
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

import lightkern as lk
from lightkern.cli import main

DOCUMENTS = ["the cat sat\non the mat", "the café is open", "", "a zebra\r\n\r\nran\u2028off"]
FIGURES = ["score", "perplexity", "n_tokens", "n_unknown"]
TRAIN = "--hidden-size 8 --epochs 1 --allocation random --n-threads 1 --no-checkpoint"


@pytest.fixture(scope="module")
def model():
    return lk.LightRNN(8, epochs=2, allocation="random", n_threads=1).fit(DOCUMENTS[:2] * 20)


@pytest.fixture(autouse=True)
def workspace(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model")
    Path("plain").write_text("\n".join(DOCUMENTS), encoding="utf-8", newline="")
    Path("json").write_text("".join(f"{json.dumps(record)}\n" for record in records()))


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        assert main(line.split()) == status
        out, err = capsys.readouterr()
        return (out.split("\n")[:-1], err) if status else out.split("\n")[:-1]

    return run


def records():
    return [{"id": number, "text": text} for number, text in enumerate(DOCUMENTS)]


def write_parquet(path, columns=None, **options):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    table = arrow.table(columns) if columns else arrow.Table.from_pylist(records())
    parquet.write_table(table, path, **options)
    return table


def expected(model):
    scores = model.score_documents(DOCUMENTS)
    rows = [
        record | {name: getattr(scores, name)[position].item() for name in FIGURES}
        for position, record in enumerate(records())
    ]
    rows[2]["perplexity"] = None
    return rows


@pytest.mark.parametrize("form", ["json", "windows", "gzip", "joined", "stdin", "parquet"])
def test_every_form_of_the_records_gets_the_same_figures(model, run, monkeypatch, form):
    data = "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records())
    Path("windows").write_bytes(data.replace("\n", " \r\n\r\n").rstrip().encode("utf-16"))
    Path("gzip").write_bytes(gzip.compress(data.encode()))
    Path("joined").write_bytes(data.replace("{", "\ufeff{").encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data.encode())))
    if form == "parquet":
        write_parquet(form, row_group_size=3)
    lines = run(f"score model {'-' if form == 'stdin' else form} --field text")
    assert [json.loads(line) for line in lines] == expected(model)


def test_a_records_own_fields_stay_as_written(run):
    line = '{"id":' + "9" * 5000 + ',"x":1.10,"y":1e999,"z":{"a":["\\ud800"]},"text":"the cat" }'
    Path("odd").write_text(line)
    assert run("score model odd --field text")[0].startswith(line[:-1] + ', "score": -')


@pytest.mark.parametrize("form", ["json", "parquet"])
def test_training_and_evaluation_read_what_a_plain_text_gives(run, form):
    if form == "parquet":
        write_parquet(form)
    run(f"train plain plain --valid plain -o expected {TRAIN}")
    run(f"train {form} json --valid {form} --field text -o found {TRAIN}")
    assert lk.LightRNN.load("found").vocabulary_ == lk.LightRNN.load("expected").vocabulary_
    assert run(f"evaluate found {form} --field text --json") == run("evaluate expected plain --json")


@pytest.mark.parametrize("command", ["score model", "evaluate model", f"train -o out {TRAIN}"])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "cut sh', "not valid JSON"),
        ('{"text": "a"} {"text": "b"}', "not valid JSON"),
        ('["a"]', "not a JSON object"),
        ('{"body": "a"}', "no field 'text'; the fields are 'body'"),
        ('{"text": null}', "is null"),
        ('{"text": 12}', "is a number"),
        ('{"text": ["a"]}', "is a list"),
        ('{"text": "a \\ud83d"}', "not a character"),
        pytest.param("[" * 200_000, "", id="deep"),
    ],
)
def test_a_bad_record_is_named_by_its_line(run, command, line, cause):
    Path("bad").write_text(f'{{"text": "the cat"}}\n\n{line}\n{{"text": "the"}}\n')
    answers, message = run(f"{command} bad --field text", 2)
    assert "bad, line 3: " in message
    assert cause in message
    assert len(answers) == command.startswith("score")


def test_training_names_the_line_of_what_is_no_character(run):
    Path("bad").write_text('{"text": "a"}\n{"text": "b\\u0000 c\\ud83d"}\n')
    assert "bad, line 2" in run(f"train bad --field text -o out {TRAIN}", 2)[1]
    run(f"train bad --field text -o out --errors ignore {TRAIN}")
    assert set(lk.LightRNN.load("out").vocabulary_[2:]) == set("abc")


def test_what_is_no_character_can_be_left_out_of_the_score_but_stays_in_the_record(run):
    Path("bad").write_text('{"text": "the c\\ud83dat"}\n{"text": "the cat"}\n')
    mended, clean = map(json.loads, run("score model bad --field text --errors ignore"))
    assert mended == clean | {"text": "the c\ud83dat"}


@pytest.mark.parametrize("form", ["json", "parquet"])
def test_a_clash_of_names_is_an_error_that_a_prefix_avoids(run, form):
    Path("json").write_text('{"text": "the cat", "n_tokens": 7}')
    if form == "parquet":
        write_parquet(form, {"text": ["the cat"], "n_tokens": [7]})
    assert "'n_tokens' already" in run(f"score model {form} --field text", 2)[1]
    record = json.loads(run(f"score model {form} --field text --prefix lm_")[0])
    assert (record["n_tokens"], record["lm_n_tokens"]) == (7, 3)


def test_parquet_keeps_its_types_in_parquet_and_its_values_in_json(model, run):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    values = {
        "day": datetime.date(9999, 12, 31),
        "price": decimal.Decimal("1.10"),
        "bytes": b"\xff",
        "nested": [{"x": float("inf")}],
        "id": 2**63 - 1,
    }
    columns = {name: [value] * 1200 for name, value in values.items()}
    table = write_parquet("in", columns | {"text": arrow.array(DOCUMENTS * 300).dictionary_encode()})
    assert run("score model in --field text -o out.parquet") == []
    written = parquet.read_table("out.parquet")
    assert written.drop_columns(FIGURES).to_pylist() == table.to_pylist()
    assert written.schema.types[:-4] == parquet.read_schema("in").types
    assert written["perplexity"].to_pylist() == model.score_documents(DOCUMENTS).perplexity.tolist() * 300
    record = json.loads(run("score model in --field text")[-1])
    assert [record[name] for name in values] == ["9999-12-31", "1.10", "/w==", [{"x": None}], 2**63 - 1]


def test_a_bad_parquet_file_is_named_and_replaces_nothing(run):
    write_parquet("gap", {"text": ["a"] * 700 + [None]})
    Path("cut").write_bytes(Path("gap").read_bytes()[:-20])
    Path("out.parquet").write_text("old")
    assert "gap, row 701" in run("score model gap --field text -o out.parquet", 2)[1]
    assert "not a readable Parquet" in run("score model cut --field text -o out.parquet", 2)[1]
    assert Path("out.parquet").read_text() == "old"
    for command in ("score model", "evaluate model", "train -o new"):
        assert "--field" in run(f"{command} gap", 2)[1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--field text --per-word", "--per-word"),
        ("--field text --no-eos", "--no-eos"),
        ("--field text -o out.parquet", "standard output"),
        ("--prefix lm_", "needs --field"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(run, flags, cause):
    assert cause in run(f"score model json {flags}", 2)[1]


def test_a_record_is_answered_before_the_next_arrives():
    command = [sys.executable, "-m", "lightkern", "score", "model", "--field", "text"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for number in range(2):
            print(json.dumps({"id": number, "text": "the cat"}), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["id"] == number
