import math

import numpy as np
import pytest

import lightkern as lk
from lightkern.integrations import ctc

LABELS = ["", " ", *"acehkmnost"]


@pytest.fixture(scope="module", params=["whitespace", "char"])
def model(request):
    text = ["the cat sat on the mat", "the cat ate"] * 150
    return lk.LightRNN(24, epochs=15, tokenizer=request.param, n_threads=1).fit(text)


def frames(text, misheard):
    """Log probabilities in which each letter in `misheard` sounds a little more like another."""
    rows = []
    for position, letter in enumerate(text):
        sounds = {letter: 0.4, misheard[position]: 0.6} if position in misheard else {letter: 1.0}
        rows += [[sounds.get(label, 1e-6) for label in LABELS], [1.0] + [1e-6] * (len(LABELS) - 1)]
    return np.log(rows)


@pytest.mark.parametrize("empty_last_word", [False, True])
@pytest.mark.parametrize("boundary", [False, True])
def test_word_scores_sum_to_the_weighted_sentence_score(model, empty_last_word, boundary):
    scorer = ctc.LanguageModel(model, alpha=0.7, beta=2.0, score_boundary=boundary)
    words = ["the", "dog", "sat"] + [""] * empty_last_word
    total, state = 0.0, scorer.get_start_state()
    for position, word in enumerate(words, 1):
        score, state = scorer.score(state, word, is_last_word=position == len(words))
        total += score
    assert total == pytest.approx(
        0.7 * math.log(10) * model.score("the dog sat", boundary, boundary) + 6, abs=1e-3
    )


def test_letters_cost_only_once_they_can_be_no_word():
    scorer = ctc.LanguageModel(lk.LightRNN(8, epochs=1, lowercase=True).fit(["the cat"]))
    assert scorer.score_partial_token("CA") == scorer.score_partial_token("cat") == 0
    assert 0 > scorer.score_partial_token("cax") > scorer.score_partial_token("caxxx")


@pytest.mark.parametrize("ending", ["", " "])
@pytest.mark.parametrize("prune_history", [False, True])
def test_the_model_corrects_a_real_beam_search(model, ending, prune_history):
    pyctcdecode = pytest.importorskip("pyctcdecode")
    alphabet = pyctcdecode.Alphabet.build_alphabet(LABELS)
    logits = frames("the cat sat on the mat" + ending, {4: "k", 8: "m", 19: "c"})
    assert pyctcdecode.BeamSearchDecoderCTC(alphabet).decode(logits) == "the kat mat on the cat"
    decoder = pyctcdecode.BeamSearchDecoderCTC(alphabet, ctc.LanguageModel(model))
    assert decoder.decode_beams(logits, prune_history=prune_history)[0][0] == "the cat sat on the mat"
    decoder.reset_params(alpha=0.0)
    assert decoder.decode(logits) == "the kat mat on the cat"


@pytest.mark.parametrize("dropped", ["'", "-", "<s>"])
def test_a_word_that_the_tokenizer_drops_scores_as_unknown(dropped):
    scorer = ctc.LanguageModel(lk.LightRNN(8, epochs=1, tokenizer="words").fit(["the cat"]))
    start = scorer.get_start_state()
    assert scorer.score(start, dropped) == ctc.LanguageModel(scorer.model, unknown_penalty=6).score(
        start, "dog"
    )


def test_the_decoders_own_name_for_the_unknown_penalty(model):
    scorer = ctc.LanguageModel(model)
    scorer.reset_params(unk_score_offset=-10.0, alpha=None)
    start = scorer.get_start_state()
    assert scorer.score(start, "z") == ctc.LanguageModel(model, unknown_penalty=10).score(start, "z")
    with pytest.raises(ValueError, match="unk_score_offset"):
        scorer.reset_params(unk_score_offset=3)
