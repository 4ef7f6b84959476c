"""The native network and optimiser beside a PyTorch twin."""

import dataclasses

import numpy as np
import pytest

from lightkern._native import core
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._text.corpus import TokenStream
from lightkern.lightrnn._training.placing.start import new_network
from lightkern.lightrnn._training.recipe import choose_recipe, choose_shape, measure_text
from lightkern.lightrnn._training.run_state import RunState
from lightkern.lightrnn._weights import Network

torch = pytest.importorskip("torch")
TorchLightRNN = pytest.importorskip("torch_lightrnn").TorchLightRNN

N_WORDS = 47
PAPER = Arguments(19, tied=False, word_bias=False, dedicated_words=0, dropout=0)
ADDITIONS = Arguments(
    21, embedding_size=10, num_layers=2, tied=True, word_bias=True, dedicated_words=5, dropout=0
)
pytestmark = pytest.mark.parametrize("settings", [PAPER, ADDITIONS], ids=["paper", "additions"])


def stream(sentences):
    ids = np.concatenate(sentences).astype(np.int32)
    return TokenStream(ids, np.bincount(ids, minlength=N_WORDS), "test")


def random_sentences(lengths):
    rng = np.random.default_rng(0)
    return [[*rng.integers(1, N_WORDS, length), 0] for length in lengths]


def networks(settings, text):
    shape = choose_shape(settings, N_WORDS, len(text.ids))
    table = new_network(shape, "random", text, None, 0, 1).table
    network = Network(
        shape, table, np.random.default_rng(1).normal(0, 0.3, shape.n_parameters).astype(np.float32)
    )
    return network, TorchLightRNN(network.named_weights(), table, shape.n_dedicated)


def test_every_next_word_has_the_same_log_probability(settings):
    (prefix,) = random_sentences([6])
    sentences = [[*prefix[:-1], word, 0][: 7 if word == 0 else 8] for word in range(N_WORDS)]
    network, twin = networks(settings, stream(sentences))
    by_line = core.lightrnn.Context.lines
    ours = np.array([network.native.word_losses(stream([each]).ids, by_line, 1)[6] for each in sentences])
    with torch.no_grad():
        before = twin.loss(twin.sentence_symbols(prefix[:-1]))[0]
        theirs = [float(twin.loss(twin.sentence_symbols(each[:7]))[0] - before) for each in sentences]
    np.testing.assert_allclose(ours, theirs, atol=2e-5)
    assert np.exp(-ours).sum() == pytest.approx(1, abs=1e-5)


def test_loss_and_gradients_match(settings):
    sentences = random_sentences([3, 0, 17, 8, 8, 400])
    network, twin = networks(settings, stream(sentences))
    loss, gradients = network.loss_and_gradients(stream(sentences).ids)
    expected = sum(twin.loss(twin.sentence_symbols(sentence))[0] for sentence in sentences)
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-5)
    for name, weight in twin.named.items():
        np.testing.assert_allclose(gradients[name], weight.grad, rtol=1e-3, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("n_threads", [1, 2])
def test_ten_training_losses_match(settings, n_threads):
    # Every lane reads the same sentence over and over, so the deal of segments does not matter.
    (sentence,) = random_sentences([29])
    text = stream([sentence])
    network, twin = networks(settings, text)
    symbols = twin.sentence_symbols(sentence)
    recipe = choose_recipe(settings, network.shape, measure_text(text, network.shape))
    step = dataclasses.replace(
        recipe.step,
        n_lanes=8,
        n_steps=len(symbols) - 1,
        segment_length=10**9,
        weight_decay=0.3,
        max_gradient_norm=0.5,
        widest_rotated=0,
    )
    run = RunState.begin(dataclasses.replace(recipe, step=step), network, text, n_threads)

    groups = [
        {
            "params": [weight],
            "weight_decay": 0.0 if name.endswith("bias") else 0.3,
            "lr": 0.02 * (step.word_bias_rate if name == "word_bias" else 1),
        }
        for name, weight in twin.named.items()
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.999))
    train_step = pytest.importorskip("torch_lstm").train_step
    for _ in range(10):
        run.record.epoch_loss = 0
        run.take_steps(np.array([0.02], np.float32))
        expected, _ = train_step(twin, optimiser, symbols, None, len(sentence), max_norm=0.5)
        assert run.record.epoch_loss / 8 == pytest.approx(expected, rel=2e-4)
