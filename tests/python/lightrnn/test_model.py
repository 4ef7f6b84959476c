import bz2
import dataclasses
import gzip
import inspect
import lzma
import math
import subprocess
import sys
import unicodedata

import numpy as np
import pytest

import lightkern as lk
from lightkern.lightrnn._arguments import Arguments

CLEAN = "le café est chaud\nle thé est froid\nun café\n"
FORMS = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "tabs": CLEAN.replace(" ", "\t").encode(),
    "spaces": CLEAN.replace(" ", " \u00a0 ").encode(),
    "no final newline": CLEAN.rstrip().encode(),
    "blank lines": CLEAN.replace("\n", "\n\n").encode(),
    "decomposed": unicodedata.normalize("NFD", CLEAN).encode(),
    "marks": "".join(f"<s> {line} </s>\n" for line in CLEAN.splitlines()).encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


def small(**options):
    return lk.LightRNN(8, **{"epochs": 2, "n_threads": 1, **options})


@pytest.mark.parametrize("form", FORMS)
def test_a_file_in_any_form_gives_the_clean_files_model(tmp_path, form):
    path = tmp_path / "text"
    path.write_bytes(FORMS[form])
    clean, model = small().fit(CLEAN.splitlines()), small().fit(path)
    assert model.vocabulary_ == clean.vocabulary_
    assert model.evaluate(path) == clean.evaluate(CLEAN.splitlines())


def test_a_generator_gives_the_model_that_a_list_does(chain_text):
    once = small().fit((line for line in chain_text), iter(chain_text[:20]))
    assert once.evaluate(chain_text) == small().fit(chain_text, chain_text[:20]).evaluate(chain_text)


def test_validation_text_adds_no_word():
    model = small().fit(["a b"], ["a c"])
    assert model.vocabulary_ == ("</s>", "<unk>", "a", "b")
    assert model.evaluate(["a c"]).n_unknown == 1


@pytest.mark.parametrize("text", [["a"], ["a a a"] * 5, ["<unk>"], ["a b c"]])
def test_the_smallest_corpora_train_with_every_default(text):
    model = lk.LightRNN(n_threads=1).fit(text)
    assert math.isfinite(model.evaluate(text).perplexity)
    assert np.exp(model.next_word_log_probs("a")).sum() == pytest.approx(1, abs=1e-5)


def test_millions_of_distinct_words_train():
    n_words = 2_200_000
    text = (" ".join(map(str, range(start, start + 20))) for start in range(0, n_words, 20))
    model = lk.LightRNN(8, allocation="random", reallocations=0, n_threads=1).fit(text, max_steps=2)
    assert len(model.vocabulary_) == n_words + 2
    assert math.isfinite(model.score("7 2199999"))


def test_a_character_model_of_chinese():
    model = lk.LightRNN(16, tokenizer="char", n_threads=1).fit(["今天天气很好"] * 200)
    assert model.generate("今天天", temperature=0) == "气很好"


def test_scoring_reads_text_as_training_did():
    model = small(tokenizer="punctuation", lowercase=True).fit(["Hello, World!"])
    assert set(model.vocabulary_[2:]) == {"hello", ",", "world", "!"}
    assert "HELLO" in model
    assert model.score("HELLO,world") == model.score(["hello", ",", "world"])
    assert model.advance(model.start_state(), "Hello,")[0] == pytest.approx(model.score("hello ,", eos=False))


def test_fine_tuning_keeps_the_words_and_the_table(model, chain_text):
    backwards = [" ".join(reversed(line.split())) + " novel" for line in chain_text]
    words, table, weights = model.vocabulary_, model.table_, model.get_weights()
    before = model.evaluate(backwards).perplexity
    model.fine_tune(backwards, max_steps=1, learning_rate=1e-9)
    assert all(np.allclose(array, weights[name], atol=1e-6) for name, array in model.get_weights().items())
    model.fine_tune(backwards, epochs=4)
    assert model.vocabulary_ == words
    assert np.array_equal(model.table_, table)
    assert model.evaluate(backwards).perplexity < 0.8 * before


def test_positions_and_vectors_follow_the_table(model):
    assert all(model.table_[model.position(word)] == i for i, word in enumerate(model.vocabulary_))
    assert model.position("unseen") == model.position("<unk>")
    row = next(row for row in model.table_ if (row >= 0).sum() > 1)
    first, second = model.word_vectors([model.vocabulary_[i] for i in row[row >= 0][:2]]).reshape(2, 2, -1)
    assert np.array_equal(first[0], second[0])
    assert not np.array_equal(first[1], second[1])


def test_weights_are_copied_in_and_out(model):
    before, weights = model.score("w1 w8"), model.get_weights()
    for array in weights.values():
        array *= 0.5
    assert model.score("w1 w8") == before
    model.set_weights(weights)
    after = model.score("w1 w8")
    name = next(iter(weights))
    for wrong in (np.full_like(weights[name], np.nan), weights[name][:-1]):
        with pytest.raises(ValueError, match=name):
            model.set_weights(weights | {name: wrong})
    assert model.score("w1 w8") == after != before


def test_a_step_against_the_gradient_lowers_the_loss_as_it_predicts(model, chain_text):
    loss, gradients = model.loss_and_gradients(chain_text[:5])
    squared_norm = sum(float((gradient**2).sum()) for gradient in gradients.values())
    step = 0.05 / squared_norm
    model.set_weights({name: array - step * gradients[name] for name, array in model.get_weights().items()})
    assert loss - model.loss_and_gradients(chain_text[:5])[0] == pytest.approx(0.05, rel=0.05)


def test_the_constructor_has_the_trainers_defaults():
    parameters = inspect.signature(lk.LightRNN).parameters
    assert all(parameters[field.name].default == field.default for field in dataclasses.fields(Arguments))
    assert repr(lk.LightRNN(8, lowercase=True)) == "LightRNN(hidden_size=8, lowercase=True)"


@pytest.mark.parametrize(
    "options",
    [
        {"hidden_size": 0},
        {"min_count": 0},
        {"max_vocabulary": 2},
        {"tokenizer": "bpe"},
        {"lowercase": "no"},
        {"n_threads": 0},
        {"progress": "yes"},
    ],
)
def test_a_bad_argument_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        lk.LightRNN(**options)


def test_scoring_loads_no_heavy_library(model, tmp_path):
    model.save(tmp_path / "model")
    script = "import sys, lightkern as lk; lk.LightRNN.load(sys.argv[1]).score('w1'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"], text=True).split()
    assert not {"scipy", "sklearn", "pandas", "tqdm", "chardet"} & set(loaded)
