import dataclasses
import inspect
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import lightkern as lk
from lightkern.cli import _train, main

TEXT = ["the cat sat on the mat", "the café is open", "a cat ran", "=1+1 $x$"] * 60
TRAIN = ["train", "text.txt", "--hidden-size", "16", "--epochs", "12", "--n-threads", "1"]
COMMAND = [sys.executable, "-m", "lightkern"]


@pytest.fixture(scope="module")
def model():
    return lk.LightRNN(16, epochs=12, n_threads=1).fit(TEXT)


@pytest.fixture(autouse=True)
def workspace(model, tmp_path, monkeypatch):
    (tmp_path / "text.txt").write_text("\n".join(TEXT), encoding="utf-8")
    model.save(tmp_path / "model")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys, monkeypatch):
    def run(*arguments, stdin=b"", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        assert main(arguments) == status
        captured = capsys.readouterr()
        return (captured.err if status else captured.out).splitlines()

    return run


def test_every_argument_of_the_model_is_a_flag():
    assert {*_train._MODEL_FLAGS, "n_threads"} == set(inspect.signature(lk.LightRNN).parameters)


def test_training_gives_pythons_model_from_a_file_or_a_pipe(run, model):
    assert "words" in run(*TRAIN, "--output", "a")[0]
    run("train", "-", *TRAIN[2:], "--output", "b", stdin="\n".join(TEXT).encode())
    assert (
        lk.LightRNN.load("a").score(TEXT[0]) == lk.LightRNN.load("b").score(TEXT[0]) == model.score(TEXT[0])
    )


def test_an_old_model_is_continued_only_when_asked(run, model, tmp_path):
    run(*TRAIN, "--output", "out", "--random-state", "4")
    assert "random_state was 4 and is now 0" in run(*TRAIN, "--output", "out", "--resume", status=2)[0]
    run(*TRAIN, "--output", "out")
    assert lk.LightRNN.load("out").score(TEXT[0]) == model.score(TEXT[0])
    (tmp_path / "text.txt").write_text("other words")
    assert "training corpus" in run(*TRAIN, "--output", "out", "--resume", status=2)[0]


def test_fine_tuning_and_a_given_vocabulary(run, model, tmp_path):
    (tmp_path / "new.txt").write_text("mat the on\n" * 200)
    run(
        "train", "new.txt", "--fine-tune", "model", "--output", "tuned", "--epochs", "5", "--quantize", "int8"
    )
    assert lk.LightRNN.load("tuned").score("mat the on") > model.score("mat the on")
    run(*TRAIN, "--vocabulary", "new.txt", "--output", "few")
    assert set(lk.LightRNN.load("few").vocabulary_[2:]) == {"mat", "the", "on"}


def test_a_compact_file_scores_in_either_precision(run, model, tmp_path):
    run(*TRAIN, "--output", "small", "--compact")
    assert b"trie.words" in (tmp_path / "small").read_bytes()
    exact, rounded = (
        json.loads(run("evaluate", "small", "text.txt", "--json", "--precision", precision)[0])["perplexity"]
        for precision in ("float32", "int8")
    )
    assert exact == pytest.approx(model.evaluate("text.txt").perplexity)
    assert rounded == pytest.approx(exact, rel=0.02)
    assert rounded != exact


@pytest.fixture
def notes(capsys):
    def notes(*arguments):
        assert main(arguments) == 0
        return capsys.readouterr().err

    return notes


def test_fine_tuning_that_does_not_help_says_so(model, tmp_path, capsys):
    (tmp_path / "new.txt").write_text("mat the on\n" * 200)
    assert main(["train", "new.txt", "--valid", "text.txt", "--fine-tune", "model", "-o", "tuned"]) == 0
    out, err = capsys.readouterr()
    assert "the model is unchanged" in err
    assert float(out.split()[-1]) == pytest.approx(model.evaluate(TEXT).perplexity, abs=0.01)
    assert main(["train", "new.txt", "--valid", "new.txt", "--fine-tune", "model", "-o", "tuned"]) == 0
    assert capsys.readouterr().err == ""


def test_training_says_what_becomes_of_an_earlier_run(notes):
    assert notes(*TRAIN, "-o", "out", "--max-steps", "2") == ""
    assert "holds an unfinished run" in notes(*TRAIN, "-o", "out")
    assert "nothing is left to train" in notes(*TRAIN, "-o", "out", "--resume")
    assert notes(*TRAIN, "-o", "out") == ""


def test_training_warns_before_its_model_replaces_an_unfinished_run(notes):
    notes(*TRAIN, "-o", "out", "--max-steps", "2")
    assert "holds an unfinished run" in notes(*TRAIN, "-o", "out.checkpoint", "--max-steps", "2")


@pytest.mark.parametrize("flags", [["-o"], ["-o", "out", "--checkpoint"]])
def test_training_never_replaces_a_memory(run, model, flags):
    memory = lk.Memory(model)
    memory.learn("call Zoryana")
    memory.save("me.memory")
    assert "is a memory" in run(*TRAIN, *flags, "me.memory", status=2)[0]
    assert "Zoryana" in lk.Memory.load("me.memory", model)


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_the_manuals_filter_drops_documents_whose_perplexity_is_infinite(run):
    guide = (Path(__file__).parents[3] / "docs/guides/scoring.md").read_text(encoding="utf-8")
    [condition] = re.findall(r"jq -c '(.+)'", guide)
    records = "\n".join(json.dumps({"text": text}) for text in [TEXT[0], "", "QUJD" * 2000])
    scored = "\n".join(run("score", "model", "--field", "text", stdin=records.encode()))
    kept = subprocess.check_output(["jq", "-c", condition], input=scored, text=True)
    assert [json.loads(line)["text"] for line in kept.splitlines()] == [TEXT[0]]


def test_a_text_is_not_taken_for_the_output_or_counts_for_words(run, tmp_path):
    (tmp_path / "other.txt").write_text("the 100\ncat 50\n")
    assert "looks like a text" in run("train", "-o", "other.txt", "text.txt", status=2)[0]
    assert "lists counts" in run(*TRAIN, "-o", "out", "--vocabulary", "other.txt", status=2)[0]


def test_text_of_unknown_words_gets_a_warning(notes, tmp_path):
    (tmp_path / "other.txt").write_text("the кот сидел дома\n" * 50, encoding="utf-8")
    assert "75% of the words" in notes("evaluate", "model", "other.txt")
    assert notes("evaluate", "model", "text.txt") == ""


def test_options_may_stand_between_arguments(run):
    assert run("predict", "model", "-k", "2", "the") == run("predict", "model", "the", "-k", "2")
    assert run("score", "model", "--per-word", "text.txt") == run("score", "model", "text.txt", "--per-word")
    assert len(run("predict", "-k", "2", "model", "--", "-the")) == 2


def test_evaluate_prints_the_results_attributes(run, model):
    (line,) = run("evaluate", "model", "text.txt", "--json", "--context", "sentence")
    assert json.loads(line) == dataclasses.asdict(model.evaluate(TEXT, context="sentence"))
    assert (
        f"{model.evaluate(TEXT).perplexity:.2f}"
        in run("evaluate", "model", "text.txt", "--n-threads", "1")[0]
    )


def test_score_answers_each_line_in_order(run, model):
    lines = run("score", "model", stdin="\ufeffthe café\r\n\r\ncafé the".encode())
    assert list(map(float, lines)) == pytest.approx(model.score_batch(["the café", "", "café the"]), abs=1e-6)
    assert run("score", "model") == []
    (line,) = run("score", "model", "--perplexity", stdin=b"a cat")
    assert float(line) == pytest.approx(model.perplexity("a cat"))


def test_score_per_word(run, model):
    expected = [triple[0] for triple in model.full_scores("the dog")]
    (line,) = run("score", "model", "--per-word", stdin=b"the dog\n")
    words, scores = zip(*(field.split(" ") for field in line.split("\t")[1:]), strict=True)
    assert words == ("the", "dog", "</s>")
    assert list(map(float, scores)) == pytest.approx(expected, abs=1e-6)
    record = json.loads(run("score", "model", "--per-word", "--json", "--no-eos", stdin=b"the dog\n")[0])
    assert (record["n_tokens"], record["n_unknown"], record["score"]) == (
        2,
        1,
        pytest.approx(sum(expected[:2])),
    )
    assert [entry["is_unknown"] for entry in record["words"]] == [False, True]


def test_predict_and_generate(run, model):
    best = model.predict_next("the cat", 2)
    assert [line.split("\t")[0] for line in run("predict", "model", "the cat", "-k", "2")] == [
        w for w, _ in best
    ]
    lines = run("predict", "model", "--json", "--starts-with", "ca", stdin=b"the\n\n")
    assert [{entry["word"] for entry in json.loads(line)["words"]} for line in lines] == [{"cat", "café"}] * 2
    assert run("generate", "model", "a", "--temperature", "0") == ["a " + model.generate("a", temperature=0)]
    samples = run("generate", "model", "-n", "20", "--random-state", "1")
    assert samples == run("generate", "model", "-n", "20", "--random-state", "1")
    assert len(samples) == 20 > len(set(samples)) > 1


def test_inspect(run, model):
    assert f"{model.n_parameters_:,}" in "\n".join(run("inspect", "model"))
    report = json.loads(run("inspect", "model", "--json", "--word", "cat", "--rows", "2")[0])
    row, column = model.position("cat")
    (word,) = report["words"]
    assert (word["row"], word["column"]) == (row, column)
    assert {"cat", *word["row_mates"]} == {model.vocabulary_[i] for i in model.table_[row] if i >= 0}
    assert (report["n_parameters"], report["history"]) == (model.n_parameters_, model.history_)


def test_inspect_shows_an_unknown_word_beside_the_others(run, model):
    lines = run("inspect", "model", "--word", "dog", "cat")
    assert {"dog is not in the vocabulary, so it is read as <unk>", "cat"} <= set(lines)
    dog, cat = json.loads(run("inspect", "model", "--json", "--word", "dog", "cat")[0])["words"]
    assert (dog["is_unknown"], cat["is_unknown"]) == (True, False)
    assert (dog["row"], dog["column"]) == model.position("<unk>")


def test_a_perplexity_that_overflows_is_null_in_json(run):
    (line,) = run("score", "model", "--json", "--unknown-penalty", "1000", stdin=b"dog")
    assert json.loads(line)["perplexity"] is None


def test_the_training_plot_marks_reallocations(run, tmp_path):
    pytest.importorskip("matplotlib")
    run(*TRAIN, "--valid", "text.txt", "--allocation", "random", "--reallocations", "2", "--output", "out")
    run("inspect", "out", "--plot", "training.svg")
    assert (tmp_path / "training.svg").read_text().count('id="reallocation') == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["score", "text.txt"], "not a lightkern model"),
        (["score", "absent"], "lightkern: there is no file absent"),
        (["score", "model", "text.txt/a"], "lightkern: text.txt/a: not a directory"),
        (["score", "model"], "standard input, line 1"),
        (["evaluate", "model", "."], "is a folder"),
        (["generate", "model", "--temperature", "-1"], "temperature"),
        (["predict", "model", "a", "-k", "0"], "(-k) must be"),
        (["inspect", "model", "--plot", "picture.doc"], ".png"),
        ([*TRAIN, "--output", "text.txt"], "would be overwritten"),
        ([*TRAIN, "--output", "no/out"], "no folder"),
        ([*TRAIN, "--output", "out", "--checkpoint", "out"], "a file of its own"),
        ([*TRAIN, "--output", "out", "--valid", "absent"], "absent"),
        ([*TRAIN, "--output", "out", "--min-count", "999"], "leaves no word"),
        ([*TRAIN, "--output", "out", "--fine-tune", "model"], "leave out --hidden-size"),
        ([*TRAIN, "--output", "out", "--checkpoint", "model"], "is a model, not a checkpoint"),
        (["evaluate", "model", "-"], "decompress it"),
        (["train", "-", "--valid", "-", "--output", "out"], "only once"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(run, arguments, cause):
    (message,) = run(*arguments, stdin=b"caf\xe9\n", status=2)
    assert cause in message
    assert sorted(os.listdir()) == ["model", "text.txt"]


def test_score_answers_a_live_pipe_and_survives_its_closing(model):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    environment = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    with subprocess.Popen(
        [*COMMAND, "score", "model", "--per-word"], bufsize=0, env=environment, **pipes
    ) as process:
        for sentence in ("the café", "a cat"):
            process.stdin.write(f"{sentence}\n".encode())
            assert float(process.stdout.readline().split()[0]) == pytest.approx(
                model.score(sentence), abs=1e-6
            )
        process.stdout.close()
        process.stdin.write(b"the cat\n")
        process.stdin.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_stopped_training_resumes_to_the_unbroken_model(run, signal_name):
    train = [*TRAIN, "--epochs", "150", "--output", "out"]
    with subprocess.Popen([*COMMAND, *train], stderr=subprocess.PIPE, text=True) as process:
        while not os.path.exists("out.checkpoint") and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(getattr(signal, signal_name))
        assert "Traceback" not in process.communicate()[1]
    if signal_name == "SIGINT":
        assert np.isfinite(lk.LightRNN.load("out").score(TEXT[0]))
    run(*train, "--resume")
    unbroken = lk.LightRNN(16, epochs=150, n_threads=1).fit(TEXT)
    assert np.array_equal(lk.LightRNN.load("out").score_batch(TEXT), unbroken.score_batch(TEXT))
