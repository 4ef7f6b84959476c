import shutil
from pathlib import Path

import numpy as np
import pytest

import lightkern as lk
from lightkern.lightrnn._files.storage import read_tensors, write_tensors
from lightkern.lightrnn._training.checkpoint import Checkpoint


def new_model(**options):
    defaults = {"epochs": 5, "allocation": "random", "reallocations": 1, "dropout": 0.1, "n_threads": 1}
    return lk.LightRNN(12, **defaults | options)


def interrupt_after(monkeypatch, n_saves):
    """Make Ctrl-C arrive just after a checkpoint is written."""
    save, saves = Checkpoint.save, []

    def save_and_stop(*arguments):
        save(*arguments)
        saves.append(None)
        if len(saves) == n_saves:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_stop)


def assert_same(model, other):
    assert np.array_equal(model.table_, other.table_)
    assert all(
        np.array_equal(array, other.get_weights()[name]) for name, array in model.get_weights().items()
    )


@pytest.mark.parametrize("n_saves", [1, 2, 4])
@pytest.mark.parametrize("with_valid", [False, True])
def test_a_resumed_run_ends_as_an_unbroken_one(chain_text, tmp_path, monkeypatch, n_saves, with_valid):
    texts = (chain_text[:500], chain_text[500:] if with_valid else None)
    interrupt_after(monkeypatch, n_saves)
    stopped = new_model()
    with pytest.raises(KeyboardInterrupt):
        stopped.fit(*texts, checkpoint=tmp_path / "run")
    assert np.isfinite(stopped.score("w1"))
    resumed = new_model().fit(*texts, checkpoint=tmp_path / "run", resume=True)
    assert_same(resumed, new_model().fit(*texts))
    assert [record["event"] for record in resumed.history_].count("epoch") == 5
    with pytest.warns(UserWarning, match="nothing is left to train"):
        assert_same(resumed, new_model().fit(*texts, checkpoint=tmp_path / "run", resume=True))


def test_a_checkpoint_of_format_1_still_resumes(tmp_path):
    path = shutil.copy(Path(__file__).with_name("format-1.checkpoint"), tmp_path)
    saved = read_tensors(path)[1]["state"]["record"]["history"]
    text = ["the cat sat on the mat", "a café is open"] * 20
    model = lk.LightRNN(4, epochs=6, allocation="random", n_threads=1)
    model.fit(text, text[:2], checkpoint=path, resume=True)
    assert model.history_[: len(saved)] == saved
    assert model.history_[-1]["epoch"] == 6
    best_before = min(record["valid_perplexity"] for record in saved if record["event"] == "epoch")
    assert model.evaluate(text[:2]).perplexity < best_before


def test_fine_tuning_resumes_too(chain_text, tmp_path, monkeypatch):
    unbroken = new_model().fit(chain_text).fine_tune(chain_text[:200], epochs=3)
    model = new_model().fit(chain_text)
    interrupt_after(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        model.fine_tune(chain_text[:200], epochs=3, checkpoint=tmp_path / "run")
    assert_same(
        model.fine_tune(chain_text[:200], epochs=3, checkpoint=tmp_path / "run", resume=True), unbroken
    )


def test_resuming_another_run_names_the_difference(chain_text, tmp_path):
    run = {"checkpoint": tmp_path / "run", "resume": True}
    with pytest.warns(UserWarning, match="starts afresh"):
        model = new_model().fit(chain_text, **run)
    with pytest.raises(ValueError, match="training corpus"):
        new_model().fit(chain_text[1:], **run)
    with pytest.raises(ValueError, match="validation corpus"):
        new_model().fit(chain_text, ["w1"], **run)
    with pytest.raises(ValueError, match=r"dropout was 0\.1 and is now 0\.3"):
        new_model(dropout=0.3).fit(chain_text, **run)
    with pytest.raises(ValueError, match="needs checkpoint="):
        new_model().fit(chain_text, resume=True)
    with pytest.raises(ValueError, match="checkpoint, not a model"):
        lk.LightRNN.load(tmp_path / "run")
    model.save(tmp_path / "run")
    with pytest.raises(ValueError, match="model, not a checkpoint"):
        new_model().fit(chain_text, **run)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda arrays, content: content.update(settings=3),
        lambda arrays, content: content["state"].pop("record"),
        lambda arrays, content: content["state"]["record"].update(history=[]),
        lambda arrays, content: content["state"]["record"].update(seconds="1"),
        lambda arrays, content: content["state"]["recipe"].update(steps_per_epoch=0),
        lambda arrays, content: content["state"]["recipe"]["step"].update(n_steps=10**12),
        lambda arrays, content: content["state"]["recipe"]["step"].update(seed=2**64),
        lambda arrays, content: arrays.pop("states"),
        lambda arrays, content: arrays.pop("eigenbases"),
        lambda arrays, content: arrays.update(eigenbases=arrays["eigenbases"][1:]),
        lambda arrays, content: arrays.update(lanes=arrays["lanes"] + 10**6),
        lambda arrays, content: arrays.update(average=arrays["average"] * np.nan),
        lambda arrays, content: arrays.update(counters=arrays["counters"][None]),
        lambda arrays, content: arrays.update(best_table=arrays["best_table"] * 0),
    ],
)
def test_a_checkpoint_with_a_true_checksum_and_false_content_is_refused(chain_text, tmp_path, spoil):
    texts, path = (chain_text[:20], chain_text[:2]), tmp_path / "run"
    new_model().fit(*texts, checkpoint=path)
    arrays, content = read_tensors(path)
    spoil(arrays, content)
    write_tensors(path, arrays, content)
    with pytest.raises(ValueError, match="run is not a valid lightkern checkpoint"):
        new_model().fit(*texts, checkpoint=path, resume=True)


def test_an_old_checkpoint_is_ignored_without_resume(chain_text, tmp_path):
    new_model(random_state=5).fit(chain_text, checkpoint=tmp_path / "run")
    assert_same(new_model().fit(chain_text, checkpoint=tmp_path / "run"), new_model().fit(chain_text))


def test_divergence_stops_clearly_and_keeps_the_last_good_checkpoint(chain_text, tmp_path):
    new_model().fit(chain_text, checkpoint=tmp_path / "run")
    good = (tmp_path / "run").read_bytes()
    with pytest.raises(ValueError, match="learning_rate"):
        new_model(learning_rate=1e4).fit(chain_text, checkpoint=tmp_path / "run")
    assert (tmp_path / "run").read_bytes() == good
