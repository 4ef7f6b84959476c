"""The training loop, the context start and reallocation, on a language whose word classes are known."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import lightkern as lk
from kneser_ney import kneser_ney_perplexity
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._text.corpus import TokenStream
from lightkern.lightrnn._training.placing.losses import placement_losses
from lightkern.lightrnn._training.placing.start import new_network
from lightkern.lightrnn._training.recipe import choose_shape

N_CLASSES, CLASS_SIZE = 10, 12
PAPER = {"allocation": "random", "dedicated_words": 0, "tied": False, "word_bias": False}


def class_sentences(count, seed):
    """A random walk over classes, two ways on from each; the word is any of its class."""
    rng = np.random.default_rng(seed)
    classes = np.cumsum(rng.integers(1, 3, (count, 30)), axis=1) % N_CLASSES
    return [[f"{kind}_{rng.integers(CLASS_SIZE):x}xxxx" for kind in line] for line in classes]


TRAIN, VALID = class_sentences(400, 0), class_sentences(60, 1)


def row_purity(model):
    """The share of words that belong to their row's commonest class."""
    rows = [[model.vocabulary_[word][0] for word in row if word > 1] for row in model.table_]
    return sum(max(map(row.count, row), default=0) for row in rows) / (N_CLASSES * CLASS_SIZE)


def entries(model, event):
    return [entry for entry in model.history_ if entry["event"] == event]


def test_the_context_start_puts_a_class_in_a_row():
    def purity(allocation):
        return row_purity(lk.LightRNN(8, allocation=allocation, dedicated_words=2).fit(TRAIN, max_steps=1))

    assert purity("context") > 0.75
    assert purity("random") < 0.4


def test_reallocation_lowers_perplexity_and_is_recorded():
    still, moved = (lk.LightRNN(16, epochs=6, reallocations=n, **PAPER).fit(TRAIN, VALID) for n in (0, 3))
    assert moved.evaluate(VALID).perplexity < 0.92 * still.evaluate(VALID).perplexity
    rounds = entries(moved, "reallocation")
    assert len(rounds) == 3
    assert sum(entry["words_moved"] for entry in rounds) > 0
    assert all(entry["loss_before"] > 0 and entry["loss_after"] > 0 for entry in rounds)
    assert [entry["epoch"] for entry in entries(moved, "epoch")] == [1, 2, 3, 4, 5, 6]
    assert moved.history_[-1]["event"] == "epoch"


def test_the_defaults_beat_a_trigram_and_not_the_true_entropy():
    model = lk.LightRNN().fit(TRAIN, VALID)
    index = {word: number for number, word in enumerate(model.vocabulary_)}
    train, valid = (
        np.array([index[word] for line in text for word in [*line, "</s>"]]) for text in (TRAIN, VALID)
    )
    true = (2 * CLASS_SIZE) ** (30 / 31)  # 30 words of a line are uniform over 24, and its end is certain
    assert true < model.evaluate(VALID).perplexity < kneser_ney_perplexity(train, valid, len(index))


def test_the_best_validated_model_is_kept():
    model = lk.LightRNN(64, epochs=40, dropout=0, weight_decay=0).fit(TRAIN[:25], VALID)
    curve = [entry["valid_perplexity"] for entry in entries(model, "epoch")]
    assert len(curve) == 40
    assert curve[-1] > 1.05 * min(curve)
    assert model.evaluate(VALID).perplexity == pytest.approx(min(curve), rel=1e-4)


def test_automatic_epochs_stop_once_validation_worsens():
    model = lk.LightRNN(64).fit(TRAIN[:25], [line[::-1] for line in VALID])
    assert model.history_[-1]["epoch"] < model.history_[0]["settings"]["epochs"]


def test_a_time_limit_ends_a_run_of_endless_epochs():
    model = lk.LightRNN(8, epochs=10**8, reallocations=1).fit(TRAIN, max_minutes=0.01)
    assert model.history_[-1]["event"] == "epoch"
    assert np.isfinite(model.evaluate(VALID).perplexity)


def test_auto_dropout_follows_the_epochs_that_fit_in_the_time():
    def dropout(**limit):
        return lk.LightRNN(8).fit(TRAIN, max_steps=1, **limit).history_[0]["settings"]["dropout"]

    assert dropout(max_minutes=1e-9) == 0 < dropout(max_minutes=1e3) == dropout()


def test_trained_matrices_are_rounded_to_16_bits_and_no_further():
    weights = lk.LightRNN(12, epochs=2).fit(TRAIN).get_weights()["lstm0_recurrent"]
    steps = 2.0 ** (np.floor(np.log2(np.abs(weights).max(axis=1, keepdims=True))) - 14)
    assert set(np.unique(weights / steps % 2)) == {0, 1}


def test_training_repeats_for_a_seed_and_differs_between_seeds():
    first, again, other = (
        lk.LightRNN(12, epochs=2, reallocations=1, random_state=seed, n_threads=2).fit(TRAIN).get_weights()
        for seed in (3, 3, 4)
    )
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not np.array_equal(first["input_rows"], other["input_rows"])


def test_compact_losses_give_the_optimum_of_the_dense_ones():
    """Each word's loss in each row and column, summed token by token in PyTorch, and solved by SciPy."""
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    ids = rng.integers(0, 25, 400).astype(np.int32)
    text = TokenStream(ids, np.bincount(ids, minlength=25), "test")
    start = new_network(choose_shape(Arguments(6, **PAPER), 25, len(ids)), "random", text, None, 0, 1)
    network = type(start)(start.shape, start.table, rng.normal(size=start.weights.size).astype(np.float32))
    twin = pytest.importorskip("torch_lightrnn").TorchLightRNN(network.named_weights(), network.table, 0)
    with torch.no_grad():
        symbols = twin.sentence_symbols(ids)[:-1]
        features = twin.features(symbols)[0][:, 0]
        of_rows = -twin.row_logits(features[::2]).log_softmax(1).numpy()
        of_columns = -twin.column_logits(features[1::2], symbols[1::2, 0]).log_softmax(1).numpy()
    dense = np.zeros((25, 5, 5))
    np.add.at(dense, ids, of_rows[:, :, None] + of_columns[:, None, :])

    losses = placement_losses(network, text, np.arange(25, dtype=np.int32), 2)
    placed = lk.assign_table(
        losses.features @ losses.row_vectors.T, losses.features @ losses.column_vectors.T
    )
    optimum = dense.reshape(25, 25)[linear_sum_assignment(dense.reshape(25, 25))].sum()
    assert dense[np.arange(25), placed.rows, placed.columns].sum() == pytest.approx(optimum, rel=1e-5)
    assert placed.cost == pytest.approx(optimum, rel=1e-4)


@given(
    n_words=st.integers(1, 30),
    n_tokens=st.integers(1, 200),
    dedicated_words=st.integers(0, 12),
    allocation=st.sampled_from(["random", "context"]),
    sizes=st.tuples(st.integers(1, 11), st.integers(1, 11), st.integers(1, 2)),
    batch=st.tuples(st.integers(1, 20), st.integers(1, 9)),
    switches=st.tuples(st.booleans(), st.booleans()),
)
def test_any_small_model_trains_to_a_distribution(
    n_words, n_tokens, dedicated_words, allocation, sizes, batch, switches
):
    words = [f"w{index}" for index in np.random.default_rng(0).integers(n_words, size=n_tokens)]
    names = ("hidden_size", "embedding_size", "num_layers", "batch_size", "bptt", "tied", "word_bias")
    options = dict(zip(names, itertools.chain(sizes, batch, switches), strict=True))
    model = lk.LightRNN(
        epochs=2, reallocations=1, dedicated_words=dedicated_words, allocation=allocation, **options
    )
    model.fit([words[start : start + 7] for start in range(0, n_tokens, 7)])
    assert np.array_equal(np.sort(model.table_[model.table_ >= 0]), np.arange(len(model.vocabulary_)))
    assert np.exp(model.next_word_log_probs("w0")).sum() == pytest.approx(1, abs=1e-5)


def test_a_run_cut_at_a_reallocation_resumes_to_the_unbroken_model(tmp_path):
    whole = lk.LightRNN(12, epochs=3, reallocations=2, **PAPER).fit(TRAIN, VALID)
    cut = lk.LightRNN(12, epochs=3, reallocations=2, **PAPER)
    cut.fit(TRAIN, VALID, max_steps=entries(whole, "reallocation")[0]["step"], checkpoint=tmp_path / "run")
    assert not entries(cut, "reallocation")
    cut.fit(TRAIN, VALID, checkpoint=tmp_path / "run", resume=True)
    assert np.array_equal(cut.table_, whole.table_)
    assert np.array_equal(cut.get_weights()["lstm0_recurrent"], whole.get_weights()["lstm0_recurrent"])
