import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lightkern as lk

SENTENCES = st.lists(st.sampled_from(["w1", "w2", "w8", "w15", "w30", "unseen", "<unk>"]), max_size=12)


def walk(model, words, bos=True):
    state, scores = model.start_state(bos), []
    for word in words:
        log10, state = model.advance(state, word)
        scores.append(log10)
    return scores


@given(words=SENTENCES, bos=st.booleans(), eos=st.booleans())
def test_every_way_to_score_agrees(shared_model, words, bos, eos):
    steps = walk(shared_model, words + ["</s>"] * eos, bos)
    triples = list(shared_model.full_scores(" ".join(words), bos, eos))
    assert [triple[0] for triple in triples] == pytest.approx(steps, abs=1e-5)
    assert [triple[1] for triple in triples] == [i + 1 + bos for i in range(len(steps))]
    assert [triple[2] for triple in triples] == [word[0] != "w" for word in words] + [False] * eos
    assert shared_model.score(words, bos, eos) == pytest.approx(sum(steps), abs=1e-4)
    batch = shared_model.score_batch(["", words, "w1", words], bos, eos)
    assert batch[[1, 3]] == pytest.approx([sum(steps)] * 2, abs=1e-4)


def test_scores_follow_the_next_word_distribution(model):
    words = ["w1", "w8", "w12", "</s>"]
    logs = [
        model.next_word_log_probs(words[:i])[model.vocabulary_.index(word)] for i, word in enumerate(words)
    ]
    assert model.score("w1 w8 w12") == pytest.approx(sum(logs) / math.log(10), abs=1e-5)
    assert model.perplexity("w1 w8 w12") == pytest.approx(math.exp(-np.mean(logs)), rel=1e-5)


def test_scores_evaluation_and_training_loss_agree(model, chain_text):
    sentences = [*chain_text[:50], "w1 unseen"]
    loss = -math.log(10) * model.score_batch(sentences, unknown_penalty=0).sum()
    result = model.evaluate(sentences, context="sentence")
    assert (result.n_tokens, result.n_unknown) == (sum(len(s.split()) + 1 for s in sentences), 1)
    assert result.perplexity == pytest.approx(math.exp(loss / result.n_tokens), rel=1e-5)
    unknown_loss = -model.next_word_log_probs("w1")[1]
    expected = math.exp((loss - unknown_loss) / (result.n_tokens - 1))
    assert result.perplexity_excluding_unknown == pytest.approx(expected, rel=1e-5)
    assert model.loss_and_gradients(sentences)[0] == pytest.approx(loss, rel=1e-5)
    assert model.evaluate(sentences).perplexity != result.perplexity
    assert model.evaluate(sentences[:1]).perplexity == pytest.approx(model.perplexity(sentences[0]), rel=1e-5)


def test_a_sentence_scores_the_same_in_any_company(model, chain_text, monkeypatch):
    alone = model.score("w1 w8")
    assert model.score("w1 w8\n") == model.score("<s> w1 w8 </s>") == model.score(["w1", "w8"]) == alone
    sentences = ["w1 w8", " ".join(chain_text[:40]), "", *chain_text, "w1 w8"]
    scores = model.score_batch(sentences)
    assert (scores[0], scores[2], scores[-1]) == (alone, model.score(""), alone)
    model.n_threads = 3
    monkeypatch.setattr("lightkern.lightrnn._scoring._BATCH_SIZE", 500)
    assert np.array_equal(model.score_batch(iter(sentences)), scores)
    assert model.score_batch([]).shape == model.score_batch([], False, False).shape == (0,)


def test_an_end_mark_inside_a_line_starts_a_new_sentence(model):
    expected = model.score("w1 w8") + model.score("w2")
    assert model.score("w1 w8 </s> w2") == pytest.approx(expected)
    assert sum(walk(model, ["w1", "w8", "</s>", "w2", "</s>\n"])) == pytest.approx(expected, abs=1e-5)


def test_an_unseen_word_is_finite_and_flagged(model):
    assert "w1" in model
    assert not any(word in model for word in ("unseen", "<unk>", None))
    assert math.isfinite(model.score("w1 unseen"))
    assert model.score("unseen", unknown_penalty=2.5) == pytest.approx(
        model.score("<unk>", unknown_penalty=0) - 2.5
    )


def test_gibberish_scores_below_a_real_sentence():
    text = ["<unk> <unk> <unk>"] * 300 + ["the cat sat", "a dog ran", "the dog sat"] * 10
    model = lk.LightRNN(16, epochs=10, n_threads=1).fit(text)
    assert model.score("zx qv kk", unknown_penalty=0) > model.score("the cat sat") > model.score("zx qv kk")


def test_states_are_immutable_and_pickle(model):
    _, state = model.advance(model.start_state(), "w1")
    first = model.advance(state, "w8")
    model.advance(state, "w2")
    assert model.advance(state, "w8") == first
    assert pickle.loads(pickle.dumps(model)).advance(pickle.loads(pickle.dumps(state)), "w8") == first
    assert len({state, first[1], model.advance(state, "w8")[1]}) == 2
    with pytest.raises(AttributeError):
        state.word = "w2"


def test_a_state_belongs_to_its_weights(model):
    state = model.start_state()
    model.set_weights({name: 0.5 * array for name, array in model.get_weights().items()})
    for wrong in (state, None):
        with pytest.raises(ValueError, match="this model's start_state"):
            model.advance(wrong, "w1")


def test_mistakes_get_clear_errors(model):
    with pytest.raises(TypeError, match="use score"):
        model.score_batch("w1 w8")
    with pytest.raises(ValueError, match="unknown_penalty"):
        model.score("w1", unknown_penalty=-1)
    with pytest.raises(ValueError, match="context"):
        model.evaluate(["w1"], context="paragraph")
    with pytest.raises(ValueError, match="call fit"):
        lk.LightRNN().score("a")
    assert not hasattr(lk.LightRNN(), "vocabulary_")


def test_sentences_mistaken_for_tokens_get_a_warning(model):
    with pytest.warns(UserWarning, match="score_batch"):
        model.score(["one sentence", "and another"])


def test_arrow_arrays_are_read_as_lists_are(model, chain_text):
    pa = pytest.importorskip("pyarrow")
    lines = chain_text[:6]
    for column in (
        pa.array(lines),
        pa.array(lines, pa.string_view()),
        pa.array(lines).dictionary_encode(),
        pa.chunked_array([lines[:2], lines[2:]]),
        pa.array([line.split() for line in lines]),
    ):
        assert np.array_equal(model.score_batch(column), model.score_batch(lines))
        assert model.evaluate(column) == model.evaluate(lines)
        assert model.loss_and_gradients(column)[0] == model.loss_and_gradients(lines)[0]
    assert model.score(pa.array(["w1", "w8"])) == model.score("w1 w8")
    with pytest.raises(TypeError, match="None"):
        model.score_batch(pa.array(["w1", None]))
