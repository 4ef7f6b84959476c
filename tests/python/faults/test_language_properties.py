"""Any argument gives a right answer or a clear error: in LightRNN, the CTC scorer, plots and read_table."""

import copy
import dataclasses
import inspect
import math
import pickle
import runpy
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lightkern as lk
from lightkern import plots
from lightkern.integrations import ctc

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

is_deliberate = runpy.run_path(str(Path(__file__).parents[2] / "fuzz" / "verdicts.py"))["is_deliberate"]

TEXT = ["the cat sat on the mat", "a café is open", "猫 sat"] * 2
QUICK = {"hidden_size": 4, "epochs": 1, "allocation": "random", "n_threads": 1}
ODD_VALUES = [
    *[None, True, 0, 1, -1, 2**31, 2**63, 10**400, 0.5, 5e-324, 1e308, math.inf, math.nan, 1j, np.int8(3)],
    *["", "auto", "no", "a b", "\0", "\ud800", b"a", Path("absent"), object(), len],
    *[[], [None], [[]], ["a", 1], [["a"]], [b"a"], ("a",), {"a": 1}, {"a"}, range(2)],
    *[np.array(1.0), np.array("a"), np.array([1, 2]), np.array(["a", "b"]), np.empty((0, 2))],
    *[pd.Series(["a", None]), pd.DataFrame({"a": ["b"]}), pd.NA],
]
PIECES = [
    "the",
    "cat",
    "cafe\u0301",
    " ",
    "\n",
    "\r",
    "\u00a0",
    "\ufeff",
    "</s>",
    "<s>",
    "<unk>",
    ". A",
    "İ",
    "ß",
]
texts = st.lists(st.sampled_from(PIECES) | st.text(st.characters(), max_size=3), max_size=12).map("".join)
sentences = texts | st.lists(texts, max_size=4)


@pytest.fixture(scope="module")
def model():
    return lk.LightRNN(**QUICK).fit(TEXT)


@pytest.fixture(scope="module", params=["whitespace", "punctuation", "words", "char"])
def any_model(request):
    extras = dict.fromkeys(["lowercase", "split_sentences"], request.param == "punctuation")
    return lk.LightRNN(**QUICK, tokenizer=request.param, **extras).fit(TEXT)


def holds_nan(value):
    if isinstance(value, lk.LightRNN):
        return holds_nan(value.score("the cat")) if hasattr(value, "vocabulary_") else False
    if isinstance(value, ctc.LanguageModel):
        return holds_nan(value.score(value.get_start_state(), "new words"))
    if isinstance(value, lk.EvaluationResult):
        return holds_nan(dataclasses.astuple(value))
    if isinstance(value, dict | list | tuple | zip):
        return any(map(holds_nan, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float | np.ndarray) and bool(np.isnan(value).any())


def try_odd_values(call, usual, *others):
    """Put each odd value in each argument's place, and list the outcomes that are not clear."""
    faults = []
    for name in [*usual, *others]:
        for value in ODD_VALUES:
            try:
                assert not holds_nan(call(**usual | {name: value})), "NaN"
            except FileNotFoundError:
                pass
            except Exception as error:
                if not (isinstance(error, ValueError | TypeError | OSError) and is_deliberate(error)):
                    faults.append(f"{name}={value!r:.30}: {error!r:.100}")
    return "\n".join(faults)


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", list(inspect.signature(lk.LightRNN).parameters))
def test_odd_settings(name):
    def train(**setting):
        return lk.LightRNN(**QUICK | setting).fit(TEXT, max_steps=2)

    assert not try_odd_values(train, {}, name)


RUN_OPTIONS = ["valid", "max_steps", "max_minutes", "checkpoint", "resume", "encoding", "errors"]
METHODS = {
    "fit": ({"train": TEXT}, "vocabulary", *RUN_OPTIONS),
    "fine_tune": ({"train": TEXT, "max_steps": 1, "epochs": 1}, "learning_rate", *RUN_OPTIONS),
    "evaluate": ({"corpus": TEXT}, "context", "encoding", "errors"),
    "score": ({"sentence": "a b"}, "bos", "eos", "unknown_penalty"),
    "score_batch": ({"sentences": TEXT}, "bos", "eos", "unknown_penalty"),
    "full_scores": ({"sentence": "a b"}, "bos", "eos", "unknown_penalty"),
    "perplexity": ({"sentence": "a b"}, "unknown_penalty"),
    "start_state": ({"bos": True},),
    "__contains__": ({"word": "a"},),
    "next_word_log_probs": ({"prefix": "a"},),
    "predict_next": ({"prefix": "a"}, "k", "skip_special", "starts_with"),
    "generate": ({"random_state": 0}, "prefix", "max_words", "temperature", "skip_unknown"),
    "position": ({"word": "a"},),
    "word_vectors": ({"words": ["a"]},),
    "set_weights": ({"weights": {}},),
    "loss_and_gradients": ({"sentences": TEXT},),
    "save": ({"path": "model"}, "quantize"),
    "load": ({"path": "model"}, "n_threads"),
}


@pytest.mark.usefixtures("in_scratch_folder")
@pytest.mark.parametrize("name", METHODS)
def test_odd_arguments_of_a_method(model, name):
    model.save("model")
    assert not try_odd_values(lambda **given: getattr(copy.copy(model), name)(**given), *METHODS[name])


def test_odd_arguments_of_advance(model):
    assert not try_odd_values(model.advance, {"state": model.start_state(), "word": "b"}, "unknown_penalty")


def test_odd_weights(model):
    def score_with(**changed):
        other = copy.copy(model)
        other.set_weights(model.get_weights() | changed)
        return other

    assert not try_odd_values(score_with, {}, "row_bias", "extra")


def test_odd_arguments_of_the_ctc_scorer(model):
    options = ["alpha", "beta", "unknown_penalty", "score_boundary"]
    scorer = ctc.LanguageModel(model)
    assert not try_odd_values(ctc.LanguageModel, {"model": model}, *options)
    assert not try_odd_values(
        scorer.score, {"prev_state": scorer.get_start_state(), "word": "a"}, "is_last_word"
    )
    assert not try_odd_values(scorer.score_partial_token, {"partial_token": "a"})
    assert not try_odd_values(lambda **given: scorer.reset_params(**given) or scorer, {}, *options, "other")


@pytest.mark.usefixtures("in_scratch_folder")
def test_odd_arguments_of_read_table():
    Path("table").write_text("a\n1\n2\n")
    options = [
        "names",
        "encoding",
        "ignore",
        "missing",
        "header",
        "delimiter",
        "decimal",
        "date_order",
        "sheet",
    ]
    assert not try_odd_values(lk.read_table, {"path": "table"}, *options)


def test_odd_arguments_of_plots():
    ax = pytest.importorskip("matplotlib.figure").Figure().subplots()
    x = np.random.default_rng(0).normal(size=(20, 2))
    assert not try_odd_values(plots.dependence_heatmap, {"result": None, "ax": ax})
    assert not try_odd_values(plots.null_distribution, {"result": None, "ax": ax})
    for draw, usual, name, wrong in [
        (plots.dependence_heatmap, lk.hsic_matrix(x), "alpha", math.nan),
        (plots.dependence_heatmap, lk.hsic_matrix(x), "ax", np.array([ax, ax])),
        (plots.null_distribution, lk.hsic_test(*x.T), "random_state", "a"),
        (plots.kernel_error, x, "n_components", None),
        (plots.kernel_error, x, "n_components", [8, 0]),
        (plots.kernel_error, x, "kernel", "cubic"),
        (plots.kernel_error, x, "gamma", -1),
    ]:
        with pytest.raises((ValueError, TypeError), match=name) as caught:
            draw(usual, **{"ax": ax, name: wrong})
        assert is_deliberate(caught.value)


@given(sentence=sentences, bos=st.booleans(), eos=st.booleans())
def test_any_text_has_one_finite_score(any_model, sentence, bos, eos):
    score = any_model.score(sentence, bos, eos)
    assert -math.inf < score <= 1e-6
    assert any_model.score_batch(["the", sentence], bos, eos)[1] == score
    assert sum(triple[0] for triple in any_model.full_scores(sentence, bos, eos)) == pytest.approx(score)
    loss = any_model.loss_and_gradients([sentence])[0]
    assert loss == pytest.approx(-math.log(10) * any_model.score(sentence, unknown_penalty=0), rel=1e-4)
    assert any_model.perplexity(sentence) >= 1


@given(prefix=sentences, k=st.integers(1, 2**62), temperature=st.floats(0, allow_infinity=False))
def test_any_prefix_has_a_distribution(any_model, prefix, k, temperature):
    probabilities = np.exp(any_model.next_word_log_probs(prefix))
    assert probabilities.sum() == pytest.approx(1, abs=1e-5)
    best = [probability for _, probability in any_model.predict_next(prefix, k, skip_special=False)]
    assert best == pytest.approx(sorted(probabilities, reverse=True)[:k])
    sample = any_model.generate(prefix, max_words=1, temperature=temperature, random_state=k)
    assert sample in ("", *any_model.vocabulary_)


@given(word=texts)
def test_any_word_has_a_cell_a_vector_and_a_cost(model, word):
    spelling = unicodedata.normalize("NFC", word.replace("\ufeff", ""))
    assert model.vocabulary_[model.table_[model.position(word)]] == (spelling if word in model else "<unk>")
    assert np.array_equal(model.word_vectors(word), model.word_vectors(["the", word])[1])
    log10, state = model.advance(model.start_state(), word)
    assert -math.inf < log10 <= 1e-6
    assert pickle.loads(pickle.dumps(state)) == state
    may_be_known = any(known.startswith(spelling) for known in model.vocabulary_)
    assert (ctc.LanguageModel(model).score_partial_token(word) == 0) == may_be_known


@given(corpus=st.lists(sentences, max_size=5), tokenizer=st.sampled_from(["whitespace", "words", "char"]))
def test_any_corpus_trains_a_model_that_knows_it_and_survives_a_file(tmp_path_factory, corpus, tokenizer):
    model, path = lk.LightRNN(**QUICK, tokenizer=tokenizer), tmp_path_factory.getbasetemp() / "any.lk"
    try:
        model.fit(corpus)
    except ValueError as error:
        assert is_deliberate(error)  # noqa: PT017
        return
    model.save(path)
    loaded = lk.LightRNN.load(path)
    assert (loaded.vocabulary_, loaded.evaluate(corpus)) == (model.vocabulary_, model.evaluate(corpus))
    assert loaded.evaluate(corpus).n_unknown == 0 or "<unk>" in repr(corpus).replace("\\ufeff", "")


LAYOUTS = [
    np.asfortranarray,
    np.ndarray.tolist,
    lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    lambda array: array[::-1].copy()[::-1],
    lambda array: np.broadcast_to(array, array.shape),
    lambda array: np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape),
]


@given(
    dtype=st.sampled_from(["f2", "f4", ">f4", "f8", "g", "i1", "i8", "u2"]),
    layout=st.sampled_from(LAYOUTS),
    scale=st.sampled_from([0, 1e-40, 1, 100, 1e6]),
)
def test_weights_of_any_type_and_layout_act_as_a_clean_copy(model, dtype, layout, scale):
    rng, kind = np.random.default_rng(0), np.dtype(dtype).kind
    scale = min(scale, float((np.finfo if kind == "f" else np.iinfo)(dtype).max))
    weights = {
        name: (scale * rng.uniform(-(kind != "u"), 1, array.shape)).astype(dtype)
        for name, array in model.get_weights().items()
    }
    odd, clean = copy.copy(model), copy.copy(model)
    odd.set_weights({name: layout(array) for name, array in weights.items()})
    clean.set_weights({name: array.astype(np.float32) for name, array in weights.items()})
    assert all(np.array_equal(odd.get_weights()[name], array) for name, array in clean.get_weights().items())
    assert -math.inf < odd.score(TEXT[0]) == clean.score(TEXT[0])


@pytest.mark.parametrize("wrong", [np.iinfo(np.int64).min, 1e7, math.nan, "1", 1j, np.ma.masked])
def test_a_weight_out_of_range_is_refused(model, wrong):
    weights = model.get_weights()
    weights["row_bias"] = np.ma.resize(wrong, weights["row_bias"].shape)
    with pytest.raises(ValueError, match="'row_bias' must be finite"):
        copy.copy(model).set_weights(weights)


def test_a_gradient_that_overflows_is_an_error(model):
    # A state of zero stays zero, while each step back multiplies the gradient by the recurrent weights.
    weights = {
        name: array * name.startswith(("input", "output")) for name, array in model.get_weights().items()
    }
    weights["lstm0_recurrent"] += 1000
    exploding = copy.copy(model)
    exploding.set_weights(weights)
    with pytest.raises(ValueError, match="gradient overflows"):
        exploding.loss_and_gradients(["the cat " * 50])
