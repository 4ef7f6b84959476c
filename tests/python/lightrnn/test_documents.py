"""A document's figures are those of its lines, however it is written and whatever is beside it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lightkern as lk
from lightkern.lightrnn import _documents

LINES = st.lists(st.sampled_from(["w1", "w8", "w7", "zebra", "<unk>"]), max_size=5).map(" ".join)


@given(st.lists(st.lists(LINES, max_size=4), max_size=5), st.sampled_from(["\n", "\r\n", "\r", "\n \n"]))
def test_figures_are_sums_over_the_lines_that_have_words(shared_model, documents, line_end):
    scores = shared_model.score_documents(line_end.join(lines) for lines in documents)
    assert len(scores.score) == len(documents)
    for position, lines in enumerate(documents):
        triples = [triple for line in lines if line for triple in shared_model.full_scores(line)]
        total = sum(log10 for log10, _, _ in triples)
        assert scores.score[position] == pytest.approx(total)
        assert scores.n_tokens[position] == len(triples)
        assert scores.n_unknown[position] == sum(is_unknown for _, _, is_unknown in triples)
        words = " ".join(lines).split()
        has_text = bool(words) and words.count("<unk>") <= max(2, len(words) / 2)
        assert scores.perplexity[position] == pytest.approx(
            10 ** (-total / len(triples)) if has_text else np.inf
        )


def test_batches_change_nothing(model, chain_text, monkeypatch):
    documents = ["\n".join(chain_text[start : start + start % 4]) for start in range(60)]
    whole = model.score_documents(documents)
    monkeypatch.setattr(_documents, "_BATCH_CHARACTERS", 50)
    np.testing.assert_equal(vars(model.score_documents(pd.Series(documents))), vars(whole))
    np.testing.assert_equal(vars(pickle.loads(pickle.dumps(whole))), vars(whole))


def test_junk_is_worse_than_text_even_where_unknown_words_are_common(chain_text):
    model = lk.LightRNN(16, epochs=3, max_vocabulary=8, allocation="random", n_threads=1).fit(chain_text)
    documents = ["w1 w8 w1", "xqj zzvk wkkp"]
    text, junk = model.score_documents(documents).perplexity
    assert junk > 10 * text
    assert model.score_documents(documents, unknown_penalty=0).perplexity[1] < 10


@pytest.mark.parametrize("adapt", [False, True])
def test_a_document_of_literal_unknown_marks_passes_no_filter(model, adapt):
    doubtful, fair = (
        ["<unk> " * 50, "<unk>\n" * 3, "<unk> w1 <unk> w2 <unk>"],
        ["<unk> <unk>", "<unk> w1 " * 9],
    )
    scores = model.score_documents(doubtful + fair, adapt=adapt)
    assert np.isinf(scores.perplexity).tolist() == [True] * 3 + [False] * 2
    assert np.isfinite(scores.score).all()


def test_a_line_that_the_tokenizer_empties_is_blank():
    model = lk.LightRNN(8, epochs=1, tokenizer="words", split_sentences=True, n_threads=1).fit(["A b"])
    assert model.score_documents(["* * *", "A bee. A bee\n---"]).n_tokens.tolist() == [0, 6]


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ("w1 w8", "in a list"),
        (pd.DataFrame({"text": ["w1"]}), "a column"),
        ({"text": "w1"}, "a list"),
        (["w1", None], "position 1 is None"),
        ([["w1", "w8"]], "join a list"),
    ],
)
def test_what_is_no_list_of_documents_is_refused(model, documents, message):
    with pytest.raises(TypeError, match=message):
        model.score_documents(documents)
