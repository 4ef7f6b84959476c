"""`fit_language_model` and `lightkern train --scheduler` against one machine, on worker processes."""

import json
import os
import pickle
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from markov_text import markov_lines

import lightkern as lk
from lightkern.cli import main
from lightkern.integrations import dask
from lightkern.integrations._cluster import sources, team, workers
from lightkern.lightrnn._files.storage import read_tensors

distributed = pytest.importorskip("distributed")
db = pytest.importorskip("dask.bag")

TRAIN, VALID = markov_lines(2400, seed=0), markov_lines(200, seed=1)
SMALL = {"hidden_size": 24, "epochs": 3, "batch_size": 16, "bptt": 12, "dedicated_words": 52, "n_threads": 1}
SMALL["learning_rate"] = 0.05
STORED = Path(__file__).with_name("cluster-1.checkpoint")


@pytest.fixture(scope="module", autouse=True)
def client():
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def alone():
    return lk.LightRNN(**SMALL).fit(TRAIN, VALID)


@pytest.fixture(scope="module")
def together(client):
    return dask.fit_language_model(lk.LightRNN(**SMALL), bag(), VALID)


def bag(lines=TRAIN, n_partitions=3):
    return db.from_sequence(lines, npartitions=n_partitions)


def perplexity(model):
    return model.evaluate(VALID).perplexity


def epochs(model):
    return [entry for entry in model.history_ if entry["event"] == "epoch"]


def briefly(train, **options):
    return dask.fit_language_model(lk.LightRNN(**SMALL), train, max_steps=8, **options)


def write_parts(folder, n_parts):
    paths = [folder / f"part-{index:03}.txt" for index in range(n_parts)]
    for path, lines in zip(paths, np.array_split(TRAIN, n_parts), strict=True):
        path.write_text("\n".join(lines), encoding="utf-8")
    return paths


def at_round(monkeypatch, number, action):
    """Do something just before that round is sent out."""
    train, rounds = team.ClusterTeam.train, iter(range(10**9))

    def hooked(self, start):
        if next(rounds) == number:
            action()
        return train(self, start)

    monkeypatch.setattr(team.ClusterTeam, "train", hooked)


def test_two_workers_learn_what_one_machine_does(alone, together):
    assert together.vocabulary_ == alone.vocabulary_
    assert perplexity(alone) < len(alone.vocabulary_) / 4
    # A run this short is held back by its steps, so the measure is what one worker's steps would give.
    half = lk.LightRNN(**SMALL | {"epochs": 2}).fit(TRAIN[: len(TRAIN) * 3 // 4])
    assert epochs(half)[-1]["step"] == pytest.approx(epochs(together)[-1]["step"] / 2, rel=0.02)
    assert perplexity(together) < min(0.98 * perplexity(half), 1.08 * perplexity(alone))
    assert [entry["event"] for entry in together.history_] == [entry["event"] for entry in alone.history_]
    assert [entry["step"] for entry in epochs(together)] == [entry["step"] for entry in epochs(alone)]
    assert {entry["replicas"] for entry in epochs(together)} == {2}


def test_the_result_is_an_ordinary_model(alone, together, tmp_path):
    together.save(tmp_path / "model")
    for copy in (lk.LightRNN.load(tmp_path / "model"), pickle.loads(pickle.dumps(together))):
        assert copy.score(VALID[0]) == together.score(VALID[0])

    def spelling(model):
        return model.score("w1 w77x") - model.score("w1 w77x", unknown_penalty=0)

    assert spelling(together) == pytest.approx(spelling(alone), abs=1e-4)


def test_files_a_pattern_and_a_bag_give_one_vocabulary(alone, tmp_path, monkeypatch):
    paths = write_parts(tmp_path, 5)
    (tmp_path / "part-empty.txt").touch()
    monkeypatch.chdir(tmp_path)  # the workers' folder stays what it was
    monkeypatch.setattr("lightkern.integrations._cluster.sources.MOST_PIECES", 2)
    tokens = bag([line.split() for line in TRAIN], 7)
    for train in (paths, [path.name for path in paths], "part-*.txt", tokens):
        assert briefly(train).vocabulary_ == alone.vocabulary_
    assert briefly(paths[0], vocabulary=["w2", "absent"]).vocabulary_ == ("</s>", "<unk>", "w2", "absent")


def test_any_piece_of_a_corpus_can_move_between_workers(client, alone, tmp_path):
    for train in (write_parts(tmp_path, 30), bag().map_partitions(iter)):
        pieces = sources.pieces_of(train, workers.Workers(1))
        assert all(client.gather(client.map(pickle.dumps, client.compute(pieces))))
        assert briefly(train).vocabulary_ == alone.vocabulary_


def test_max_minutes_ends_the_wait_for_a_worker(client, monkeypatch):
    at_round(monkeypatch, 0, lambda: monkeypatch.setattr(client, "nthreads", dict))
    model = lk.LightRNN(**SMALL | {"epochs": 1000, "allocation": "random"})
    monkeypatch.setattr(workers.Workers, "_call_roll", lambda *_: None)
    with pytest.warns(UserWarning, match="no workers|no Dask worker left") as caught:
        dask.fit_language_model(model, bag(), VALID, max_minutes=0.1)
    assert "no Dask worker left" in str(caught[-1].message)
    assert perplexity(model) < len(model.vocabulary_)


def test_only_a_sample_of_the_text_reaches_the_client(client, monkeypatch):
    n_bytes, gather = [], client.gather

    def weighing(futures):
        results = gather(futures)
        n_bytes.append(len(pickle.dumps(results)))
        return results

    monkeypatch.setattr(client, "gather", weighing)
    lines = bag(range(40), 4).map(lambda _, lines=TRAIN: lines).flatten()
    n_tokens = 40 * sum(len(line.split()) + 1 for line in TRAIN)
    briefly(lines)
    assert 0 < sum(n_bytes) < n_tokens  # as ids, the text would take four bytes a token


def test_a_killed_worker_costs_a_round_and_its_successor_joins(client, together, monkeypatch):
    victim = min(client.run(os.getpid).values())
    at_round(monkeypatch, 10, lambda: os.kill(victim, signal.SIGKILL))
    hooked = team.ClusterTeam.train
    sizes = []

    def watched(self, start):
        sizes.append(len(start.learning_rates))
        if sizes.count(1) == 3:
            client.wait_for_workers(2, timeout=120)
        return hooked(self, start)

    monkeypatch.setattr(team.ClusterTeam, "train", watched)
    monkeypatch.setattr(workers, "_SECONDS_BETWEEN_ROLL_CALLS", 0.05)
    model = dask.fit_language_model(lk.LightRNN(**SMALL), bag(), VALID)
    assert (sizes[10], sizes[11], sizes[-1]) == (2, 1, 2)
    assert epochs(model)[-1]["step"] == epochs(together)[-1]["step"]
    assert perplexity(model) == pytest.approx(perplexity(together), rel=0.05)


def test_ctrl_c_keeps_the_run_and_resuming_ends_it(client, together, tmp_path, monkeypatch):
    model, checkpoint = lk.LightRNN(**SMALL), tmp_path / "run"
    with monkeypatch.context() as patch:
        at_round(patch, 22, lambda: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            dask.fit_language_model(model, bag(), VALID, checkpoint=checkpoint)
    assert perplexity(model) < len(model.vocabulary_)
    with pytest.raises(ValueError, match="made on a Dask cluster"):
        lk.LightRNN(**SMALL).fit(TRAIN, VALID, checkpoint=checkpoint, resume=True)
    with pytest.raises(ValueError, match="training corpus"):
        dask.fit_language_model(model, bag(TRAIN[1:]), VALID, checkpoint=checkpoint, resume=True)
    before = read_tensors(checkpoint)[1]["state"]["record"]["history"]
    dask.fit_language_model(model, bag(n_partitions=5), bag(VALID), checkpoint=checkpoint, resume=True)
    assert len(before) > 1
    assert model.history_[: len(before)] == before
    assert perplexity(model) == pytest.approx(perplexity(together), rel=0.05)


def test_a_stored_checkpoint_goes_on(tmp_path):
    lines = [f"the cat {index % 3} sat on the mat" for index in range(60)]
    model = lk.LightRNN(4, epochs=6, batch_size=2, bptt=8, learning_rate=0.1, n_threads=1)
    dask.fit_language_model(model, bag(lines), checkpoint=shutil.copy(STORED, tmp_path), resume=True)
    stored = read_tensors(STORED)[1]["state"]["record"]["history"]
    assert model.history_[: len(stored)] == stored
    assert model.history_[-1]["epoch"] == 6
    assert model.history_[-1]["train_perplexity"] < epochs(model)[0]["train_perplexity"] / 2


def test_max_minutes_ends_the_schedule():
    model = dask.fit_language_model(lk.LightRNN(**SMALL | {"epochs": 10**6}), bag(), max_minutes=0.01)
    assert 0 < model.history_[-1]["epoch"] < 10**6


def test_the_cluster_is_left_empty(client):
    briefly(bag())
    for _ in range(200):
        if not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
            return
    pytest.fail(
        f"the scheduler holds {client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))}"
    )


def test_a_text_too_short_to_share():
    assert dask.fit_language_model(lk.LightRNN(4, epochs=2, n_threads=2), bag(["a"])).vocabulary_[2:] == (
        "a",
    )


@pytest.mark.parametrize(
    ("train", "error", "message"),
    [
        ("absent.txt", FileNotFoundError, "no file .*absent.txt.* on the workers"),
        (str(STORED.with_name("decoder-?")), FileNotFoundError, "no file"),  # which matches only a folder
        (["a sentence"], FileNotFoundError, "from_sequence"),
        ([["a", "b"]], TypeError, "holds a list"),
        (3, TypeError, "must be a path"),
        ([], ValueError, "no files"),
        ("-", ValueError, "standard input"),
        (bag(["", " "]), ValueError, "is empty"),
        (bag([1, 2]), TypeError, "a sentence must be"),
    ],
)
def test_a_bad_corpus_is_named(train, error, message):
    with pytest.raises(error, match=message):
        briefly(train)


def test_a_workers_errors_and_warnings_reach_the_user(tmp_path):
    path = tmp_path / "text"
    path.write_bytes("café au lait\n".encode("latin-1") * 50)
    with pytest.raises(ValueError, match="encoding"):
        briefly(path)
    assert "café" in briefly(path, encoding="latin-1")
    path.write_text('{"text": "a b"}\n' * 50)
    with pytest.warns(UserWarning, match="JSON"):
        briefly(path)
    with pytest.raises(ValueError, match="diverged"):
        dask.fit_language_model(lk.LightRNN(**SMALL | {"learning_rate": 1e6}), bag())


def test_five_workers_pass_weights_and_sums_along_a_tree(alone, monkeypatch):
    def first_steps():
        with pytest.warns(UserWarning, match="5 replicas share only"):
            return dask.fit_language_model(lk.LightRNN(**SMALL, allocation="random"), bag(), max_steps=60)

    with distributed.Client(processes=False, n_workers=5, threads_per_worker=1, dashboard_address=None):
        monkeypatch.setattr(workers, "BRANCHES", 5)
        direct = first_steps()
        monkeypatch.setattr(workers, "BRANCHES", 2)
        relayed = first_steps()
    assert direct.history_[-1]["replicas"] == 5
    assert perplexity(direct) < len(alone.vocabulary_)
    assert perplexity(relayed) == pytest.approx(perplexity(direct), rel=1e-3)


def test_the_command_trains_on_records(client, alone, tmp_path, capsys):
    records = tmp_path / "text.jsonl"
    records.write_text("".join(json.dumps({"text": line}) + "\n" for line in TRAIN))
    command = ["train", str(records), "--field", "text", "-o", str(tmp_path / "model"), "--max-steps", "8"]
    assert main([*command, "--scheduler", client.scheduler.address]) == 0
    model = lk.LightRNN.load(tmp_path / "model")
    assert model.vocabulary_ == alone.vocabulary_
    assert model.history_[-1]["replicas"] == 2
    assert main([*command, "--scheduler", "nonsense://"]) == 2
    assert "cannot reach a Dask scheduler" in capsys.readouterr().err
    assert (
        main([*command, "--scheduler", client.scheduler.address, "--fine-tune", str(tmp_path / "model")]) == 2
    )
    assert "only new models" in capsys.readouterr().err
