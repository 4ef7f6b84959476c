"""A user's files and a run's work survive mistakes, signals, full disks and broken streams."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import lightkern as lk
from lightkern.cli import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals, limits and /dev/full")

TEXT = ["the cat sat on the mat", "the café is open", "a cat ran"] * 60
SMALL = "--hidden-size 16 --allocation random --n-threads 1"
TRAIN = f"train text {SMALL} --epochs 3"
COMMAND = f"{sys.executable} -m lightkern"


@pytest.fixture(scope="module")
def model():
    return lk.LightRNN(16, epochs=3, allocation="random", n_threads=1).fit(TEXT)


@pytest.fixture(autouse=True)
def workspace(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text").write_text("\n".join(TEXT), encoding="utf-8")
    model.save("model")


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def shell(line):
    done = subprocess.run(["bash", "-c", line], capture_output=True, text=True, timeout=120, check=False)
    return done.returncode, done.stderr.splitlines()


@pytest.mark.parametrize(
    "line",
    ["train -o notes text", "train - -o text", "train text -o out --checkpoint notes", "train text -o x"],
)
def test_training_replaces_no_file_of_the_users(line, capsys):
    Path("notes").write_text("a,b\n1,2\n")
    Path("x.checkpoint").write_bytes(b"\x80\x04 another program's")
    before = files()
    assert main(line.split()) == 2
    assert "would be overwritten" in capsys.readouterr().err
    assert files() == before


@pytest.mark.parametrize("method", ["fit", "fine_tune"])
@pytest.mark.parametrize("resume", [False, True])
def test_a_checkpoint_replaces_no_file_of_the_users(method, resume):
    def unread():
        pytest.fail("the refusal must come before any work")
        yield

    before = files()
    with pytest.raises(ValueError, match="would be overwritten"):
        getattr(lk.LightRNN.load("model"), method)(unread(), checkpoint="text", resume=resume)
    assert files() == before


def test_training_does_replace_an_empty_file_and_an_older_model():
    Path("empty").touch()
    for output in ("empty", "model"):
        assert main(f"{TRAIN} -o {output} --random-state 7 --no-checkpoint".split()) == 0
        assert lk.LightRNN.load(output).random_state == 7
    assert set(files()) == {"text", "model", "empty"}


@pytest.fixture
def as_a_user(monkeypatch):
    """Root may write anything, so answer by the owner's permission bits, as for anyone else."""
    if os.geteuid() == 0:
        monkeypatch.setattr(os, "access", lambda path, mode: os.stat(path).st_mode >> 6 & mode == mode)


@pytest.mark.parametrize(
    ("line", "locked"),
    [
        (f"{TRAIN} -o model", "model"),
        (f"{TRAIN} -o folder/out", "folder"),
        ("inspect absent --plot p.png", "p.png"),
        ("inspect absent --plot folder/p.png", "folder"),
    ],
)
def test_what_is_read_only_is_refused_before_the_work(as_a_user, capsys, line, locked):
    Path("folder").mkdir()
    Path("p.png").write_bytes(b"old")
    Path(locked).chmod(0o555)
    before = files()
    assert main(line.split()) == 2
    assert "read-only" in capsys.readouterr().err
    assert files() == before


def test_a_picture_that_cannot_be_written_leaves_the_old_one():
    pytest.importorskip("matplotlib.pyplot")  # which also writes its cache of fonts, while it still can
    Path("p.png").write_bytes(b"old")
    before = files()
    assert shell(f"ulimit -f 4; {COMMAND} inspect model --plot p.png") == (
        2,
        ["lightkern: p.png: file too large"],
    )
    assert files() == before


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-", "2>&1 | true"])
def test_training_outlives_its_progress_bar(model, redirection):
    assert shell(f"{COMMAND} {TRAIN} -o out --progress {redirection}") == (0, [])
    assert lk.LightRNN.load("out").score(TEXT[0]) == model.score(TEXT[0])


def test_training_outlives_its_checkpoint(model):
    kilobytes = os.path.getsize("model") // 1024 + 2
    status, (warning,) = shell(f"ulimit -f {kilobytes}; {COMMAND} {TRAIN} -o out")
    assert status == 0
    assert "cannot save the checkpoint" in warning
    assert lk.LightRNN.load("out").score(TEXT[0]) == model.score(TEXT[0])
    assert set(files()) == {"text", "model", "out"}


def test_a_text_that_cannot_be_stored_names_the_temporary_folder(tmp_path):
    Path("Temp").mkdir()
    status, (message,) = shell(f"ulimit -f 1; TMPDIR={tmp_path}/Temp {COMMAND} {TRAIN} -o out")
    assert status == 2
    assert all(part in message for part in ("temporary", f"{tmp_path}/Temp", "TMPDIR"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_stopped_run_spares_the_finished_model_and_leaves_a_checkpoint(stop):
    Path("long").write_text("\n".join(TEXT * 1000), encoding="utf-8")
    Path("model.partial").write_text("the user's own")
    before = files()
    line = f"{COMMAND} train long {SMALL} --batch-size 1 --bptt 1 --epochs 1 -o model --progress"
    # The first epoch is far from over, so nothing has been saved when the signal comes.
    with subprocess.Popen(line.split(), stderr=subprocess.PIPE) as process:
        process.stderr.read(1)
        time.sleep(0.3)
        process.send_signal(stop)
        message = process.communicate()[1].decode()
    assert process.returncode == 128 + stop
    assert before.items() <= files().items()
    assert "model.partial-2" in message
    assert "--resume" in message
    assert np.isfinite(lk.LightRNN.load("model.partial-2").score(TEXT[0]))
    assert main([*line.split()[3:-1], "--resume", "--max-steps", "1"]) == 0
    assert lk.LightRNN.load("model").history_[-1]["step"] > 1


def test_a_run_stopped_while_reading_promises_nothing(monkeypatch, capsys):
    def press_ctrl_c(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("xopen.xopen", press_ctrl_c)
    before = files()
    assert main(f"{TRAIN} -o model".split()) == 130
    assert capsys.readouterr().err == "lightkern: stopped\n"
    assert files() == before


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("score model text >> text", "text is also the output"),
        ("score model < text >> text", "standard input is also the output"),
        ("predict model < text >> text", "standard input is also the output"),
        ("score model <&-", "standard input is closed"),
        ("score model text >&-", "standard output is closed"),
        ("score model text > /dev/full", "no space left"),
    ],
)
def test_a_stream_that_cannot_work_is_one_line_and_status_2(line, cause):
    before = files()
    status, (message,) = shell(f"ulimit -f 200; {COMMAND} {line}")
    assert status == 2
    assert cause in message
    assert files() == before


def test_json_lines_get_a_warning_and_an_answer_for_each_line(capsys):
    Path("records").write_text("".join(json.dumps({"id": 1, "text": line}) + "\n" for line in TEXT))
    assert main(["score", "model", "records"]) == 0
    out, err = capsys.readouterr()
    assert (len(out.splitlines()), err.count("JSON Lines")) == (len(TEXT), 1)


def test_training_in_too_little_address_space_says_so():
    """OpenBLAS, left to itself, hangs or exits in a band of limits just above what importing takes."""
    probe = "import lightkern.cli._train; print(open('/proc/self/statm').read().split()[0])"
    imported = (
        int(subprocess.check_output([sys.executable, "-c", probe])) * os.sysconf("SC_PAGE_SIZE") // 1024
    )
    for spare_megabytes in (40, 80, 120, 160, 220):
        limits = f"ulimit -t 10; ulimit -v {imported + 1024 * spare_megabytes}"
        status, lines = shell(
            f"{limits}; {COMMAND} train text --hidden-size 8 --epochs 2 --n-threads 1 -o out"
        )
        assert status == 0 or (status == 2 and len(lines) == 1 and "memory" in lines[0]), lines
