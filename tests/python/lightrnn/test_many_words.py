"""Nothing but `vocabulary_` makes a Python object for each word."""

import pickle
import sys
import tracemalloc

import numpy as np
import pytest

import lightkern as lk
from lightkern.cli import main
from lightkern.lightrnn._text import vocabulary
from lightkern.lightrnn._text.corpus import read_training_corpus
from lightkern.lightrnn._text.sources import Reader
from lightkern.lightrnn._text.tokenizers import Tokenizer
from lightkern.lightrnn._text.vocabulary import Vocabulary

N_WORDS = 120_000


@pytest.fixture(scope="module")
def words():
    """They differ within their first eight bytes or only later, and some start others."""
    stems = ["", "é", "a-long-shared-start", "猫"]
    return [f"{stems[n % 4]}{n // 4:x}" for n in np.random.default_rng(0).permutation(N_WORDS).tolist()]


@pytest.fixture(scope="module")
def lines(words):
    return [" ".join(words[start : start + 20]) for start in range(0, N_WORDS, 20)]


def test_a_large_vocabulary_gives_back_its_words(words):
    listed = ["</s>", "<unk>", *words]
    built = Vocabulary.of(listed)
    for found in (built, pickle.loads(pickle.dumps(built))):
        assert found.words == tuple(listed)
        assert found.ids([*listed, "a-long", "éé"]).tolist() == [*range(len(listed)), 1, 1]
        assert found.words_of(range(0, len(listed), 97)) == listed[::97]


def test_words_that_no_trie_file_may_hold_still_pickle(monkeypatch):
    monkeypatch.setattr(vocabulary, "_MOST_WORDS_PICKLED_AS_STRINGS", 0)
    listed = ("</s>", "<unk>", *("x" * 10_000 + str(number) for number in range(2500)))
    assert pickle.loads(pickle.dumps(Vocabulary.of(listed))).words == listed


def test_reading_takes_less_than_a_string_for_each_word(words, lines):
    tracemalloc.start()
    _, stream = read_training_corpus(lines, Reader(Tokenizer()), max_vocabulary=N_WORDS // 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert stream.n_replaced == N_WORDS // 2 + 2
    assert peak < sys.getsizeof(words) + sum(map(sys.getsizeof, words))


def test_a_model_is_trained_stored_and_used_without_listing_its_words(
    words, lines, tmp_path, monkeypatch, capsys
):
    monkeypatch.delattr(Vocabulary, "words")
    text, path = tmp_path / "text", tmp_path / "model"
    text.write_text("\n".join(lines), encoding="utf-8")
    options = ["--hidden-size", "8", "--allocation", "random", "--reallocations", "0", "--max-steps", "1"]
    assert main(["train", str(text), "--output", str(path), *options]) == 0
    assert main(["inspect", str(path), "--word", words[0]]) == 0
    assert "".join(capsys.readouterr()).count(f"{N_WORDS + 2:,}") >= 2

    model = lk.LightRNN.load(path)
    twin = pickle.loads(pickle.dumps(model))
    monkeypatch.delattr(Vocabulary, "to_bytes")
    best = model.predict_next(words[0], 10, starts_with="猫a")
    assert len(best) == 10
    assert twin.predict_next(words[0], 10, starts_with="猫a") == best
    assert twin.evaluate([f"{words[-1]} new"]).n_unknown == 1
