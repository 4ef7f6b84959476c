import errno
import hashlib
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import assume, given
from hypothesis import strategies as st

import lightkern as lk

BLANK = "0" * 64


@pytest.fixture(scope="module")
def saved(shared_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.lk"
    shared_model.save(path)
    return path


@pytest.fixture(scope="module")
def compact(shared_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.lk"
    shared_model.save(path, quantize="int8", compact=True)
    return path


def opened(path):
    """A file's tensors and metadata, by the safetensors package."""
    with safetensors.safe_open(path, "np") as file:
        return safetensors.numpy.load_file(path), json.loads(file.metadata()["lightkern"])


def sealed(tensors, metadata, change_header=lambda header: None):
    """A file with a true checksum, by the safetensors package."""
    data = safetensors.numpy.save(tensors, {"lightkern": json.dumps(metadata | {"sha256": BLANK})})
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:end])
    change_header(header)
    text = json.dumps(header).encode()  # Unpadded, so the tensors are seldom aligned.
    data = len(text).to_bytes(8, "little") + text + data[end:]
    return data.replace(BLANK.encode(), hashlib.sha256(data).hexdigest().encode(), 1)


def load_bytes(data, folder):
    (folder / "other.lk").write_bytes(data)
    return lk.LightRNN.load(folder / "other.lk")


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


@pytest.mark.parametrize("is_compact", [False, True])
def test_the_tokenizer_and_odd_words_are_stored(tmp_path, is_compact):
    words = ["new york", "a\nb", "=1+1", "𝄞", " "]
    lk.LightRNN(np.int64(8), epochs=1, tokenizer="words", lowercase=True).fit([words]).save(
        tmp_path / "m", compact=is_compact
    )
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


@pytest.mark.parametrize("is_compact", [False, True])
def test_the_largest_weights_still_load_from_int8(saved, tmp_path, is_compact):
    model = lk.LightRNN.load(saved)
    weights = {name: np.where(array < 0, -1e6, 1e6) for name, array in model.get_weights().items()}
    model.set_weights(weights)
    model.save(tmp_path / "small", quantize="int8", compact=is_compact)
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
    with pytest.raises(ValueError, match=r"is damaged|cut short|not a lightkern model|newer than"):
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


def test_a_newer_file_asks_for_an_upgrade(saved, tmp_path):
    tensors, metadata = opened(saved)
    with pytest.raises(ValueError, match=r"version 3.*upgrade"):
        load_bytes(sealed(tensors, metadata | {"version": 3}), tmp_path)
    metadata["content"]["tokenizer"]["rules"] = 3
    with pytest.raises(ValueError, match=r"text rules are newer.*upgrade"):
        load_bytes(sealed(tensors, metadata), tmp_path)


def test_a_file_says_which_text_rules_it_has(tmp_path):
    lk.LightRNN(8, epochs=1).fit(["regierung a"]).save(tmp_path / "new.lk")
    tensors, metadata = opened(tmp_path / "new.lk")
    assert metadata["content"]["tokenizer"].pop("rules") == 2
    assert "regie\u00adrung" in lk.LightRNN.load(tmp_path / "new.lk")
    load_bytes(sealed(tensors, metadata), tmp_path).save(tmp_path / "old.lk", compact=True)
    assert "regie\u00adrung" not in lk.LightRNN.load(tmp_path / "old.lk")


def test_another_writers_file_loads_even_with_more_keys(saved, compact, chain_text, tmp_path):
    for path in (saved, compact):
        tensors, metadata = opened(path)
        metadata["content"]["author"] = {"tool": 6}
        other = load_bytes(sealed(tensors, metadata), tmp_path)
        assert other.score(chain_text[0]) == lk.LightRNN.load(path).score(chain_text[0])


def test_a_compact_file_holds_the_same_model(model, saved, compact, chain_text, tmp_path):
    model.save(tmp_path / "floats", compact=True)
    assert (opened(saved)[1]["version"], opened(tmp_path / "floats")[1]["version"]) == (1, 2)
    other = lk.LightRNN.load(tmp_path / "floats")
    assert np.array_equal(other.score_batch(chain_text), model.score_batch(chain_text))
    assert other.start_state() == model.start_state()
    other.save(tmp_path / "plain")
    assert (tmp_path / "plain").read_bytes() == saved.read_bytes()

    model.save(tmp_path / "integers", quantize="int8")
    plain = lk.LightRNN.load(tmp_path / "integers")
    for name, array in lk.LightRNN.load(compact).get_weights().items():
        error = 2**-14 * np.abs(array).max() if name == "word_bias" else 0
        np.testing.assert_allclose(array, plain.get_weights()[name], rtol=0, atol=error)
    plain.save(tmp_path / "converted", quantize="int8", compact=True)
    assert (tmp_path / "converted").read_bytes() == compact.read_bytes()


@pytest.fixture(scope="module")
def twelve_words(tmp_path_factory):
    path = tmp_path_factory.mktemp("words") / "model.lk"
    lk.LightRNN(4, epochs=1, n_threads=1).fit(["a b c d e f g h i j"]).save(path)
    return path


@given(
    st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=5),
        min_size=10,
        max_size=10,
        unique=True,
    )
)
def test_any_words_survive_the_trie(twelve_words, words):
    assume(not {"</s>", "<unk>"} & set(words))
    tensors, metadata = opened(twelve_words)
    tensors["vocabulary"] = np.frombuffer("\0".join(["</s>", "<unk>", *words]).encode(), np.uint8)
    folder = twelve_words.parent
    load_bytes(sealed(tensors, metadata), folder).save(folder / "compact.lk", compact=True)
    assert lk.LightRNN.load(folder / "compact.lk").vocabulary_[2:] == tuple(words)


def test_words_that_no_compact_file_may_hold_are_refused_in_saving(tmp_path):
    model = lk.LightRNN(4, min_count=1, allocation="random")
    model.fit([["x" * 10_000 + str(number) for number in range(2500)]], max_steps=1)
    with pytest.raises(ValueError, match="save a plain one"):
        model.save(tmp_path / "model.lk", compact=True)
    assert not list(tmp_path.iterdir())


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
        lambda tensors, content: content["history"][0].update(settings={"a": []}),
        lambda tensors, content: content.update(other=json.loads("[" * 50 + "]" * 50)),
        lambda tensors, content: content.update(other=dict.fromkeys(range(2000))),
        lambda tensors, content: content.update(other=[[]] * 10**5),
        lambda tensors, content: content.pop("tokenizer"),
        lambda tensors, content: content["tokenizer"].update(kind="syllables"),
        lambda tensors, content: content["tokenizer"].update(lowercase=1),
        lambda tensors, content: content["tokenizer"].update(stemming=True),
        lambda tensors, content: tensors.update(extra=tensors["row_bias"]),
        lambda tensors, content: tensors.pop("row_bias"),
        lambda tensors, content: tensors.pop("speller.weights"),
        lambda tensors, content: tensors.update({"memory.mixing": np.zeros((8, 3), "f4")}),
        lambda tensors, content: tensors.update({"memory.mixing": np.full((8, 18), np.nan, "f4")}),
        lambda tensors, content: tensors.update(row_bias=tensors["row_bias"].view("i4")),
        lambda tensors, content: tensors.update(row_bias=tensors["row_bias"] + np.float32(2e6)),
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
    tensors, metadata = opened(saved)
    spoil(tensors, metadata["content"])
    with pytest.raises(ValueError, match="not a valid lightkern model"):
        load_bytes(sealed(tensors, metadata), tmp_path)


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("trie.alphabet", lambda array: array[::-1], "rising order"),
        ("trie.alphabet", lambda array: array + 0xD800, "Unicode characters"),
        ("trie.alphabet", lambda array: array + 1, "start with </s>"),
        ("trie.branches", lambda array: array[::-1], "do not fit"),
        ("trie.letters", np.zeros_like, "do not fit"),
        ("trie.ends", np.zeros_like, "do not fit"),
        ("trie.ends", lambda array: array | 255, "another size"),
        ("trie.words", np.zeros_like, "a word twice"),
        ("trie.words", lambda array: array[:-1], "another number of words"),
        ("speller.branches", lambda array: array[::-1], "do not fit"),
        ("speller.escapes", lambda array: array[:-1], "another number of weights"),
        ("cells", np.zeros_like, "lacks a word"),
        ("cells", lambda array: array[:-1], "another size"),
        ("input_rows", np.ravel, "must have shape"),
        ("input_rows.scale", lambda array: array * np.nan, "finite"),
        ("input_rows.scale", lambda array: np.full_like(array, 1e4), "within ±1e"),
    ],
)
def test_a_compact_file_that_lies_is_refused(compact, tmp_path, name, spoil, cause):
    tensors, metadata = opened(compact)
    tensors[name] = np.ascontiguousarray(spoil(tensors[name]))
    with pytest.raises(ValueError, match=f"not a valid lightkern model: .*{cause}"):
        load_bytes(sealed(tensors, metadata), tmp_path)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda header: header["row_bias"].update(dtype="F4"),
        lambda header: header["row_bias"].update(data_offsets=[0, 2**63]),
        lambda header: header["row_bias"]["data_offsets"].reverse(),
        lambda header: header["row_bias"].update(shape=[2**62 + header["row_bias"]["shape"][0]]),
        lambda header: header.update({"twin": header["row_bias"]}),
        lambda header: header.pop("row_bias"),
    ],
    ids=["type", "far", "backwards", "overflow", "overlap", "gap"],
)
def test_a_header_that_misplaces_a_tensor_is_refused(saved, tmp_path, spoil):
    with pytest.raises(ValueError, match="is damaged: its tensor"):
        load_bytes(sealed(*opened(saved), spoil), tmp_path)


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


@pytest.mark.parametrize(("version", "expected"), [(1, -10.27081), (2, -10.28075)])
def test_a_file_of_each_format_still_loads(version, expected):
    path = Path(__file__).with_name(f"format-{version}.safetensors")
    assert opened(path)[1]["version"] == version
    model = lk.LightRNN.load(path)
    assert model.vocabulary_[:4] == ("</s>", "<unk>", "the", ".")
    # The value comes from the NumPy reader in docs/reference/file-format.md.
    assert model.score("The café sat on a mat.", unknown_penalty=0) == pytest.approx(expected, abs=1e-4)
