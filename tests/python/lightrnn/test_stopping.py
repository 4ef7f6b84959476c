"""Ctrl-C at any moment leaves a checkpoint, from which the run ends as if it had never stopped."""

import os
import signal

import numpy as np
import pytest

import lightkern as lk
from lightkern.lightrnn._training import checkpoint, loop
from lightkern.lightrnn._training.run_state import RunState
from lightkern.lightrnn._weights import Network


def new_model(**options):
    defaults = {"epochs": 3, "allocation": "random", "reallocations": 1, "dropout": 0.1, "n_threads": 1}
    return lk.LightRNN(12, **defaults | options)


def press_ctrl_c_after(patch, owner, name, n_calls, n_presses=1):
    original, calls = getattr(owner, name), []

    def call(*arguments, **keywords):
        result = original(*arguments, **keywords)
        calls.append(None)
        if len(calls) == n_calls:
            for _ in range(n_presses):
                signal.raise_signal(signal.SIGINT)
        return result

    patch.setattr(owner, name, call)


def without_times(history):
    return [{key: value for key, value in entry.items() if key != "seconds"} for entry in history]


@pytest.mark.parametrize(
    ("owner", "name", "n_calls"),
    [
        (RunState, "take_steps", 1),
        (RunState, "take_steps", 3),
        (RunState, "move_words", 1),
        (Network, "mean_loss", 1),
        (Network, "mean_loss", 5),
        (loop, "reallocate", 1),
        (loop.Loop, "_log", 1),
    ],
)
def test_a_run_stopped_anywhere_resumes_to_the_unbroken_one(
    chain_text, tmp_path, monkeypatch, owner, name, n_calls
):
    texts, path = (chain_text[:200], chain_text[200:220]), tmp_path / "run"
    with monkeypatch.context() as patch:
        press_ctrl_c_after(patch, owner, name, n_calls)
        with pytest.raises(KeyboardInterrupt):
            new_model().fit(*texts, checkpoint=path)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert path.exists()
    resumed, unbroken = new_model().fit(*texts, checkpoint=path, resume=True), new_model().fit(*texts)
    assert np.array_equal(resumed.score_batch(chain_text), unbroken.score_batch(chain_text))
    for ours, theirs in zip(
        without_times(resumed.history_[1:]), without_times(unbroken.history_[1:]), strict=True
    ):
        assert ours == pytest.approx(theirs)


def test_a_second_ctrl_c_stops_at_once_and_saves_no_half_made_state(chain_text, tmp_path, monkeypatch):
    press_ctrl_c_after(monkeypatch, RunState, "take_steps", 1, n_presses=2)
    with pytest.raises(KeyboardInterrupt):
        new_model().fit(chain_text, checkpoint=tmp_path / "run")
    assert os.listdir(tmp_path) == []


def test_stopping_at_the_warning_keeps_the_run_that_it_warned_of(chain_text, tmp_path, monkeypatch):
    new_model().fit(chain_text, checkpoint=tmp_path / "run", max_steps=9)
    unfinished = (tmp_path / "run").read_bytes()
    press_ctrl_c_after(monkeypatch, RunState, "take_steps", 1)
    with pytest.warns(UserWarning, match="stop now"), pytest.raises(KeyboardInterrupt):
        new_model().fit(chain_text, checkpoint=tmp_path / "run")
    assert (tmp_path / "run").read_bytes() == unfinished


def test_what_checkpoints_write_grows_no_faster_than_the_epochs(tmp_path, monkeypatch):
    write, entries = checkpoint.write_tensors, []

    def count(path, tensors, content):
        entries.append(len(content["state"]["record"]["history"]))
        write(path, tensors, content)

    monkeypatch.setattr(checkpoint, "write_tensors", count)
    model = new_model(epochs=500).fit(["a b c"], checkpoint=tmp_path / "run")
    assert entries[-1] == len(model.history_) > 500
    assert sum(entries) < 20 * 500
