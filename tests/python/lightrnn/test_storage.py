import errno
import hashlib
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import lightkern as lk
from lightkern.lightrnn import _storage

FIXTURE = Path(__file__).with_name("format-1.safetensors")


@pytest.fixture(scope="module")
def saved(shared_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.lk"
    shared_model.save(path)
    return path


def test_a_loaded_or_unpickled_model_is_the_same(model, saved, chain_text, tmp_path):
    for other in (lk.LightRNN.load(saved, n_threads=1), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(other.score_batch(chain_text), model.score_batch(chain_text))
        assert (other.vocabulary_, other.history_, repr(other)) == (
            model.vocabulary_,
            model.history_,
            repr(model),
        )
        other.save(tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_the_tokenizer_and_odd_words_are_stored(tmp_path):
    words = ["new york", "a\nb", "=1+1", "𝄞", " "]
    lk.LightRNN(np.int64(8), epochs=1, tokenizer="words", lowercase=True).fit([words]).save(tmp_path / "m")
    model = lk.LightRNN.load(tmp_path / "m")
    assert model.vocabulary_[2:] == tuple(words)
    assert model.score("NEW, YORK!") == model.score(["new", "york"])


def test_int8_is_smaller_and_costs_under_one_percent(model, saved, chain_text, tmp_path):
    model.save(tmp_path / "small", quantize="int8")
    assert (tmp_path / "small").stat().st_size < 0.6 * saved.stat().st_size
    perplexity = lk.LightRNN.load(tmp_path / "small").evaluate(chain_text).perplexity
    assert perplexity == pytest.approx(model.evaluate(chain_text).perplexity, rel=0.01)
    with pytest.raises(ValueError, match="quantize"):
        model.save(tmp_path / "small", quantize="int4")


def test_the_largest_weights_still_load_from_int8(saved, tmp_path):
    model = lk.LightRNN.load(saved)
    weights = {name: np.where(array < 0, -1e6, 1e6) for name, array in model.get_weights().items()}
    model.set_weights(weights)
    model.save(tmp_path / "small", quantize="int8")
    for name, array in lk.LightRNN.load(tmp_path / "small").get_weights().items():
        np.testing.assert_allclose(array, weights[name], rtol=1 / 127)


def test_any_safetensors_reader_can_read_and_verify_a_file(model, saved):
    assert safetensors.numpy.load_file(saved)["vocabulary"].tobytes().decode().split("\0") == list(
        model.vocabulary_
    )
    with safetensors.safe_open(saved, "np") as file:
        checksum = json.loads(file.metadata()["lightkern"])["sha256"]
    assert hashlib.sha256(saved.read_bytes().replace(checksum.encode(), b"0" * 64)).hexdigest() == checksum


@given(where=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7), truncate=st.booleans())
def test_any_damage_is_noticed(saved, where, bit, truncate):
    data = bytearray(saved.read_bytes())
    position = int(where**3 * len(data))  # Favours the header.
    data[position] ^= 1 << bit
    saved.with_name("damaged").write_bytes(data[:position] if truncate else data)
    with pytest.raises(ValueError, match="damaged"):
        lk.LightRNN.load(saved.with_name("damaged"))


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\\data\\\nngram 1=3\n",
        pickle.dumps({"a": 1}),
        (2**62).to_bytes(8, "little") + b"{}",
        (2).to_bytes(8, "little") + b"[]",
        (10**5).to_bytes(8, "little") + b"[" * 10**5,
        safetensors.numpy.save({"weight": np.zeros(3)}),
    ],
    ids=["empty", "arpa", "pickle", "huge header", "list", "deep", "safetensors"],
)
def test_a_foreign_file_is_refused(tmp_path, data):
    (tmp_path / "other").write_bytes(data)
    with pytest.raises(ValueError, match="not a lightkern model"):
        lk.LightRNN.load(tmp_path / "other")


def test_a_newer_file_asks_for_an_upgrade(model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_storage, "FORMAT_VERSION", 2)
        model.save(tmp_path / "new")
    with pytest.raises(ValueError, match=r"version 2.*upgrade"):
        lk.LightRNN.load(tmp_path / "new")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda tensors, content: content["shape"].update(hidden_size=10**9),
        lambda tensors, content: content["shape"].update(hidden_size=10**30),
        lambda tensors, content: content["shape"].update(num_layers=10**9),
        lambda tensors, content: content["shape"].update(hidden_size="many"),
        lambda tensors, content: content["shape"].update(n_columns=10**9),
        lambda tensors, content: content.update(kind="other"),
        lambda tensors, content: content.update(history=[{"event": "epoch"}]),
        lambda tensors, content: content["history"][1].update(epoch="one"),
        lambda tensors, content: content["history"][1].update(train_perplexity=np.nan),
        lambda tensors, content: content["history"][0].update(settings=3),
        lambda tensors, content: content.pop("tokenizer"),
        lambda tensors, content: content["arguments"].update(colour=1),
        lambda tensors, content: tensors.update(table=tensors["table"] * 1000),
        lambda tensors, content: tensors.update(table=np.minimum(tensors["table"], 0)),
        lambda tensors, content: tensors.update(table=tensors["table"].ravel()),
        lambda tensors, content: tensors.update(
            dedicated=np.arange(content["shape"]["n_words"]), table=np.empty((0, 10**12), "i4")
        ),
        lambda tensors, content: tensors.update(vocabulary=tensors["vocabulary"][:-9]),
        lambda tensors, content: tensors.update(
            {k: v * np.nan for k, v in tensors.items() if v.dtype == "f4"}
        ),
    ],
)
def test_a_file_with_a_true_checksum_and_false_content_is_refused(saved, tmp_path, spoil):
    tensors, content = _storage.read_tensors(saved)
    spoil(tensors, content)
    _storage.write_tensors(tmp_path / "wrong", tensors, content)
    with pytest.raises(ValueError, match="not a valid lightkern model"):
        lk.LightRNN.load(tmp_path / "wrong")


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_earlier_file(model, tmp_path, monkeypatch, failure):
    def fail(_):
        raise failure

    (tmp_path / "model").write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        model.save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_saving_keeps_a_link_and_its_files_permissions(model, saved, tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to(tmp_path / "real")
    model.save(tmp_path / "link")
    assert (tmp_path / "real").read_bytes() == saved.read_bytes()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe")
    for path, cause in [
        (tmp_path, "a folder"),
        (tmp_path / "a" / "b", "no folder"),
        (tmp_path / "pipe", "regular"),
    ]:
        with pytest.raises(OSError, match=cause):
            model.save(path)


def test_a_file_of_the_first_format_still_loads():
    model = lk.LightRNN.load(FIXTURE)
    assert model.vocabulary_[:4] == ("</s>", "<unk>", "the", ".")
    # The value comes from the NumPy reader in docs/file-format.md.
    assert model.score("The café sat on a mat.", unknown_penalty=0) == pytest.approx(-10.27081, abs=1e-4)
