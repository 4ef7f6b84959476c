"""A mixture against its two models, each asked on its own."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lightkern as lk
from lightkern.integrations import ctc
from lightkern.integrations.kenlm import Mixture

kenlm = pytest.importorskip("kenlm")

# The network alone knows "mat", and the n-gram model alone "moat".
UNIGRAMS = {"<unk>": 0.01, "</s>": 0.29, "the": 0.3, "cat": 0.1, "sat": 0.1, "moat": 0.1, "rare": 0.1}
SENTENCES = st.lists(st.sampled_from(["the", "cat", "sat", "mat", "moat", "zebra", "<unk>"]), max_size=6)


def write_arpa(path, case=str):
    def spelled(word):
        return word if word.startswith("<") else case(word)

    lines = ["\\data\\", f"ngram 1={len(UNIGRAMS) + 1}", "ngram 2=2", "", "\\1-grams:", "-99\t<s>\t-0.146128"]
    for word, probability in UNIGRAMS.items():
        lines.append(f"{math.log10(probability)}\t{spelled(word)}\t{-0.255273 * (word == 'the')}")
    lines += ["", "\\2-grams:", f"-0.30103\t<s> {case('the')}", f"-0.30103\t{case('the moat')}"]
    path.write_text("\n".join([*lines, "", "\\end\\", ""]))
    return path


@pytest.fixture(scope="module")
def model():
    text = ["the cat sat", "the mat"] * 100
    return lk.LightRNN(16, epochs=8, allocation="random", lowercase=True, n_threads=1).fit(text)


@pytest.fixture(scope="module")
def ngram(tmp_path_factory):
    return kenlm.Model(str(write_arpa(tmp_path_factory.mktemp("ngram") / "2-gram.arpa")))


@given(SENTENCES, st.booleans(), st.booleans(), st.sampled_from([0, 0.3, 1]))
def test_each_word_gets_the_weighted_mean_of_two_probabilities(model, ngram, words, bos, eos, weight):
    line, mixture = " ".join(words), Mixture(model, ngram, weight)
    pairs = zip(
        model.full_scores(line, bos, eos, unknown_penalty=2), ngram.full_scores(line, bos, eos), strict=True
    )
    expected = [
        (math.log10((1 - weight) * 10**ours + weight * 10 ** (theirs - 2 * is_new)), is_new and is_unknown)
        for (ours, _, is_unknown), (theirs, _, is_new) in pairs
    ]
    found = list(mixture.full_scores(line, bos, eos, unknown_penalty=2))
    assert [log10 for log10, _, _ in found] == pytest.approx([log10 for log10, _ in expected], abs=1e-5)
    assert [flag for _, _, flag in found] == [flag for _, flag in expected]
    assert mixture.score(line.upper(), bos, eos, unknown_penalty=2) == pytest.approx(sum(t[0] for t in found))


@given(SENTENCES, st.sampled_from([0, 0.3, 1]))
def test_every_way_to_score_agrees(model, ngram, words, weight):
    line, mixture = " ".join(["the", *words]), Mixture(model, ngram, weight)
    total, state = 0.0, mixture.start_state()
    for word in [*line.split(), "</s>"]:
        log10, state = mixture.advance(state, word)
        total += log10
    assert mixture.score_batch(["cat", line])[1] == pytest.approx(total, abs=1e-4)
    assert mixture.score_documents([f"{line}\n\n{line}"]).score[0] == pytest.approx(2 * total, abs=1e-4)
    assert mixture.score(f"{line} </s> {line}") == pytest.approx(2 * total, abs=1e-4)
    assert mixture.perplexity(line) == pytest.approx(10 ** (-total / (len(words) + 2)), rel=1e-4)


@pytest.mark.filterwarnings("ignore:.*unknown to the model")
@pytest.mark.parametrize("context", ["running", "sentence"])
def test_evaluation_runs_from_the_networks_to_the_ngram_models(model, ngram, context):
    text = ["the cat sat", "", "the zebra sat <unk>", "the mat"]
    alone = Mixture(model, ngram, 0).evaluate(text, context=context)
    assert vars(alone) == pytest.approx(vars(model.evaluate(text, context=context)), rel=1e-4)
    # "mat" gets a millionth of the n-gram model's P(<unk>), or the vocabulary would sum to more than 1.
    total = sum(ngram.score(line) for line in text if line) - 6
    assert Mixture(model, ngram, 1).evaluate(text, context=context).perplexity == pytest.approx(
        10 ** (-total / 12)
    )


def test_the_fitted_weight_is_the_best_on_the_validation_text(model, ngram, tmp_path):
    valid = ["the cat sat"] * 2 + ["the moat", "sat cat"]
    (tmp_path / "valid").write_text("\n".join(valid))
    weights = np.linspace(0, 1, 101)
    best = weights[np.argmax([Mixture(model, ngram, weight).score_batch(valid).sum() for weight in weights])]
    assert 0.1 < best < 0.9
    assert Mixture(model, ngram, valid=tmp_path / "valid").weight == pytest.approx(best, abs=0.01)


def test_an_ngram_model_in_capitals_scores_the_same(model, ngram, tmp_path):
    capitals = Mixture(model, write_arpa(tmp_path / "upper.arpa", str.upper))
    assert capitals.score("the moat") == Mixture(model, ngram).score("the moat")
    assert [word in capitals for word in ("Moat", "mat", "zebra", "<unk>", "\ud800")] == [True] * 2 + [
        False
    ] * 3
    assert pickle.loads(pickle.dumps(capitals)).score("the moat") == capitals.score("the moat")
    with pytest.warns(UserWarning, match="knows only 0 of"):
        Mixture(model, write_arpa(tmp_path / "other.arpa", lambda words: words.replace("t", "x")))


def test_a_respelled_unknown_word_stands_for_all_that_the_ngram_model_lacks(model, ngram):
    mixture = Mixture(model, ngram, 1, ngram_unknown="rare")
    assert mixture.score("<unk> zebra", unknown_penalty=0) == pytest.approx(ngram.score("rare rare"))


def test_a_decoder_finds_a_word_of_the_ngram_models_and_saves_both(model, ngram, tmp_path):
    pytest.importorskip("pyctcdecode")
    labels = ["", " ", *"ACEHMOST"]
    logits = np.array([[20.0 * (label == heard) for label in labels] for heard in "THE MOAT"])
    logits[5, 0] = 19.5
    assert ctc.build_decoder(labels, model).decode(logits) == "THE MAT"
    decoder = ctc.build_decoder(labels, Mixture(model, ngram, 0.6), unigrams=["MOAT", "THE", "<s>"])
    decoder.save_to_dir(tmp_path / "decoder")
    loaded = ctc.load_decoder(tmp_path / "decoder")
    assert loaded.decode(logits) == "THE MOAT"
    assert loaded.decode_beams(logits)[0][-1] == decoder.decode_beams(logits)[0][-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": 1.5}, "weight must"),
        ({"weight": 0.5, "valid": ["the"]}, "leave it out"),
        ({"valid": [""]}, "is empty"),
        ({"ngram_unknown": "absent"}, "ngram_unknown must"),
        ({"ngram": "absent.bin"}, "absent.bin"),
        ({"ngram": 5}, "kenlm.Model"),
    ],
)
def test_bad_arguments_are_named(model, ngram, options, message):
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        Mixture(model, **{"ngram": ngram} | options)
