"""Replicas on one machine's threads, their shares of the text, and the merge itself."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markov_text import markov_lines

import lightkern as lk
from lightkern.lightrnn._files.storage import read_tensors, write_tensors
from lightkern.lightrnn._training.merging import threads
from lightkern.lightrnn._training.merging.merger import Merger, MergeRules
from lightkern.lightrnn._training.merging.rounds import Change
from lightkern.lightrnn._training.merging.shares import Deal

TRAIN, VALID = markov_lines(2400, seed=0), markov_lines(200, seed=1)
SMALL = {"hidden_size": 24, "epochs": 8, "batch_size": 4, "bptt": 12, "dedicated_words": 52}
STORED = Path(__file__).with_name("replicas-1.checkpoint")


def epochs(model):
    return [entry for entry in model.history_ if entry["event"] == "epoch"]


@pytest.fixture(scope="module")
def merged():
    return lk.LightRNN(**SMALL, n_threads=16).fit(TRAIN, VALID)


def test_many_threads_merge_to_about_one_trainers_model(merged):
    alone = lk.LightRNN(**SMALL, n_threads=1).fit(TRAIN, VALID)
    assert "replicas" not in epochs(alone)[-1]
    assert epochs(merged)[-1]["replicas"] == 4
    assert epochs(merged)[-1]["step"] == epochs(alone)[-1]["step"]
    assert "reallocation" in [entry["event"] for entry in merged.history_]
    assert alone.evaluate(VALID).perplexity < len(alone.vocabulary_) / 4
    assert merged.evaluate(VALID).perplexity == pytest.approx(alone.evaluate(VALID).perplexity, rel=0.04)


def test_a_short_run_is_not_split():
    assert "replicas" not in lk.LightRNN(**SMALL | {"epochs": 1}, n_threads=16).fit(TRAIN).history_[-1]


def test_a_resumed_run_gives_the_unbroken_runs_weights(merged, tmp_path):
    model, checkpoint = lk.LightRNN(**SMALL, n_threads=16), tmp_path / "run"
    model.fit(TRAIN, VALID, checkpoint=checkpoint, max_steps=epochs(merged)[1]["step"])
    model.fit(TRAIN, VALID, checkpoint=checkpoint, resume=True)
    for name, weights in merged.get_weights().items():
        np.testing.assert_array_equal(model.get_weights()[name], weights)


def resume_stored(path):
    model = lk.LightRNN(4, epochs=80, batch_size=2, bptt=8, learning_rate=0.1, n_threads=8)
    return model.fit(
        [f"the cat {index % 3} sat on the mat" for index in range(60)], checkpoint=path, resume=True
    )


def test_a_stored_checkpoint_goes_on(tmp_path):
    model = resume_stored(shutil.copy(STORED, tmp_path))
    stored = read_tensors(STORED)[1]["state"]["record"]["history"]
    assert model.history_[: len(stored)] == stored
    assert (model.history_[-1]["epoch"], model.history_[-1]["replicas"]) == (80, 2)
    assert model.history_[-1]["train_perplexity"] < 1.5


@pytest.mark.parametrize(
    "name", ["velocity", "table", "replica_1.first_moment", "replica_0.lanes", "merging"]
)
def test_a_damaged_checkpoint_is_blamed(name, tmp_path):
    tensors, content = read_tensors(STORED)
    if name == "merging":
        content["state"]["merging"]["gain_power"] = 7
    else:
        tensors[name] = tensors[name] + 999 if name in ("table", "replica_0.lanes") else tensors[name][1:]
    write_tensors(tmp_path / "run", tensors, content)
    with pytest.raises(ValueError, match="not a valid lightkern checkpoint"):
        resume_stored(tmp_path / "run")


@pytest.mark.parametrize(("n_threads", "n_replicas"), [(2, 1), (12, 1), (16, 2), (32, 4), (64, 8)])
def test_replicas_take_the_threads_that_one_batch_cannot(n_threads, n_replicas):
    recipe = SimpleNamespace(step=SimpleNamespace(n_lanes=40), epochs=1, steps_per_epoch=100_000)
    assert threads.count_replicas(recipe, n_threads) == n_replicas


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(9, 5000), st.integers(1, 9), st.sampled_from([0, 0.002, 0.1, 1]))
def test_a_deal_gives_each_token_to_one_share_and_leaves_none_empty(seed, n_tokens, n_shares, share_of_ends):
    rng = np.random.default_rng(seed)
    ids = np.where(rng.random(n_tokens) < share_of_ends, 0, 1 + np.arange(n_tokens)).astype(np.int32)
    cuts = np.sort(rng.integers(n_tokens + 1, size=3))
    pieces, deal = list(zip(np.split(ids, cuts), [0, *cuts], strict=True)), Deal(n_tokens, n_shares)
    shares = [
        np.concatenate(
            [block for piece, offset in pieces for block in deal.blocks(piece, range(i, i + 1), offset)]
        )
        for i in range(n_shares)
    ]
    np.testing.assert_array_equal(np.sort(np.concatenate(shares)), np.sort(ids))
    assert min(map(len, shares)) > 0


def test_each_share_holds_whole_lines_from_all_over_the_text():
    lines = np.repeat(1 + np.arange(20_000, dtype=np.int32), 7).reshape(-1, 7)
    lines[:, -1] = 0
    for index in range(4):
        share = np.concatenate(list(Deal(lines.size, 4).blocks(lines.ravel(), range(index, index + 1))))
        dealt = share.reshape(-1, 7)
        np.testing.assert_array_equal(dealt, lines[dealt[:, 0] - 1])
        np.testing.assert_allclose(np.histogram(dealt[:, 0], 4, (0, 20_000))[0], 1250, rtol=0.1)


def test_the_merge_is_nesterovs_rule_and_a_lost_round_changes_nothing():
    changes = iter([Change(np.float32([4]), 1.0, 2), None, Change(np.float32([-8]), 1.0, 2)])
    team = SimpleNamespace(assemble=lambda: 4, train=lambda _: next(changes))
    arrays = {name: np.zeros(1, np.float32) for name in ("table", "weights", "average", "velocity")}
    arrays["counters"] = np.zeros(2, np.int64)
    recipe = SimpleNamespace(steps_per_epoch=10, step=SimpleNamespace(average_rate=0.1))
    merger = Merger(recipe, MergeRules(fewest_steps=2, gain_power=1), team, arrays)
    states = []
    for _ in range(3):
        merger.run(np.ones(merger.prepare_round(), np.float32))
        states.append((arrays["counters"][0], arrays["weights"][0]))
    # The momentum is 1 − 2/4. The mean changes are 1 and −2, and so the velocities 1 and −1.5.
    assert states == [(8, 1.5), (8, 1.5), (16, 1.5 - 2 - 0.75)]
