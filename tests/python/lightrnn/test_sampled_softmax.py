"""The trainer's sampled softmax, beside its definition in float64 and beside the exact softmax."""

import dataclasses

import numpy as np
import pytest
from scipy.special import expit, logsumexp

from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._text.corpus import TokenStream
from lightkern.lightrnn._training.placing.start import new_network
from lightkern.lightrnn._training.recipe import choose_recipe, choose_shape, measure_text
from lightkern.lightrnn._training.run_state import RunState
from lightkern.lightrnn._weights import EMPTY, Network

N_WORDS = 300
IDS = np.append(np.random.default_rng(0).zipf(1.2, 60) % (N_WORDS - 1) + 1, 0).astype(np.int32)
TEXT = TokenStream(IDS, np.bincount(IDS, minlength=N_WORDS), "test")
PAPER = Arguments(9, tied=False, word_bias=False, dedicated_words=0, dropout=0)
ADDITIONS = Arguments(11, embedding_size=10, tied=True, word_bias=True, dedicated_words=5, dropout=0)


@pytest.fixture(params=[PAPER, ADDITIONS], ids=["paper", "additions"])
def settings(request):
    return request.param


@pytest.fixture
def network(settings):
    shape = choose_shape(settings, N_WORDS, len(IDS))
    table = new_network(shape, "random", TEXT, [], 0, 1).table
    assert (table[shape.n_dedicated :] == EMPTY).any()
    weights = np.random.default_rng(1).normal(0, 0.3, shape.n_parameters)
    return Network(shape, table, weights.astype(np.float32))


def spelling(network, words):
    """Each symbol, as ("row" or "column", its index)."""
    for word in words:
        row, column = np.argwhere(network.table == word)[0]
        yield "row", row
        if row >= network.shape.n_dedicated:
            yield "column", column


def trained_step(settings, network, n_sampled, seed=0):
    """The loss that the trainer reports for the whole text, and the gradient that it follows."""
    recipe = choose_recipe(settings, network.shape, measure_text(TEXT, network.shape))
    step = dataclasses.replace(
        recipe.step,
        n_lanes=1,
        n_steps=len(list(spelling(network, IDS))),
        segment_length=10**9,
        max_gradient_norm=1e9,
        widest_rotated=0,
        n_sampled=n_sampled,
        seed=seed,
    )
    run = RunState.begin(dataclasses.replace(recipe, step=step), network, TEXT, 1)
    run.take_steps(np.zeros(1, np.float32))
    # After one step, Adam's first moment is a tenth of a word's mean gradient.
    return run.record.epoch_loss, 10 * len(IDS) * run.snapshot()[0]["first_moment"]


def split_mix(seed, *counters):
    for counter in counters:
        seed = (seed + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
        seed = (seed ^ seed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        seed = (seed ^ seed >> 27) * 0x94D049BB133111EB % 2**64
        seed ^= seed >> 31
    return seed


def first_samples(network, n_sampled):
    """For rows and for columns: each one's chance, and whether the first step of seed 0 draws it."""
    samples = {}
    for chunk, kind in enumerate(["row", "column"]):
        odds = np.exp(0.75 * network.named_weights()[f"{kind}_bias"].astype(float))
        odds += 0.1 * odds.mean()
        chances = n_sampled * odds / odds.sum()
        assert chances.max() < 1
        draws = np.array([split_mix(0, 1, 3, 0, chunk, index) / 2**64 for index in range(len(odds))])
        samples[kind] = chances, draws < chances
    return samples


def sampled_loss(network, weights, samples):
    named = network.shape.split(weights)
    hidden = cell = np.zeros(network.shape.hidden_size)
    *_, (last_kind, last) = spelling(network, [0])
    loss = 0
    for kind, target in spelling(network, IDS):
        gates = named["lstm0_input"] @ named[f"input_{last_kind}s"][last] + named["lstm0_bias"]
        enter, forget, candidate, output = np.split(gates + named["lstm0_recurrent"] @ hidden, 4)
        cell = expit(forget) * cell + expit(enter) * np.tanh(candidate)
        hidden = expit(output) * np.tanh(cell)
        features = named["projection"] @ hidden if "projection" in named else hidden
        vectors = named.get(f"output_{kind}s", named[f"input_{kind}s"])
        chances, is_drawn = samples[kind]
        logits = vectors @ features + named[f"{kind}_bias"] - np.log(chances)
        if kind == "column":
            words = network.table[last]
            is_drawn = is_drawn & (words != EMPTY)
            logits += named["word_bias"][words] if "word_bias" in named else 0
        loss += logsumexp(logits[is_drawn | (np.arange(len(logits)) == target)]) - logits[target]
        last_kind, last = kind, target
    return loss


def test_the_gradient_is_that_of_the_sampled_loss(settings, network):
    _, gradient = trained_step(settings, network, n_sampled=8)
    samples, rng = first_samples(network, 8), np.random.default_rng(2)
    for name in network.named_weights():
        nudge = np.zeros(len(gradient))
        block = network.shape.split(nudge)[name]
        block[...] = rng.normal(0, 1e-6, block.shape)
        above, below = (sampled_loss(network, network.weights + sign * nudge, samples) for sign in (1, -1))
        assert gradient @ nudge == pytest.approx((above - below) / 2, rel=1e-3), name


def test_a_sample_of_everything_is_the_exact_softmax(settings, network):
    exact_loss, exact_gradient = trained_step(settings, network, n_sampled=0)
    loss, gradient = trained_step(settings, network, n_sampled=N_WORDS)
    assert loss == pytest.approx(exact_loss, rel=1e-5)
    np.testing.assert_allclose(gradient, exact_gradient, atol=1e-4)


def test_the_reported_loss_estimates_the_exact_one(settings, network):
    weights = network.weights.copy()
    for name in ("row_bias", "column_bias"):
        network.shape.split(weights)[name] *= 6  # so that some classes are certain to be drawn
    skewed = Network(network.shape, network.table, weights)
    exact, _ = trained_step(settings, skewed, n_sampled=0)
    estimates = [trained_step(settings, skewed, n_sampled=10, seed=seed)[0] for seed in range(40)]
    assert np.std(estimates) > 0
    assert np.mean(estimates) == pytest.approx(exact, rel=0.01)
