import collections
import itertools
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import lightkern as lk

STEMS = ["walk", "talk", "jump", "play", "work", "look", "cook", "ask", "гуля", "猫"]
BOUNDARY = "\uffff"


@pytest.fixture(scope="module")
def speller_model():
    words = [
        stem + ending for stem in STEMS for ending in ("", "s", "ed", "ing") if stem + ending != "cooking"
    ]
    return lk.LightRNN(8, epochs=1, min_count=2, n_threads=1).fit([words, words, ["quizzed"]])


def spelling_log10(model, word):
    return model.score([word]) - model.score([word], unknown_penalty=0)


def stored_grams(path):
    """Each n-gram's weight and escape, by the manual."""
    stored = safetensors.numpy.load_file(path)
    ones = np.flatnonzero(np.unpackbits(stored["speller.branches"], bitorder="little"))
    alphabet = stored["speller.alphabet"]
    width = (len(alphabet) - 1).bit_length()
    bits = np.unpackbits(stored["speller.letters"], count=(len(ones) + 1) * width, bitorder="little")
    letters = alphabet[bits.reshape(-1, width) @ (1 << np.arange(width))]
    grams = [""]
    for parent, letter in zip(ones - np.arange(len(ones)), letters[1:], strict=True):
        grams.append(grams[parent] + chr(letter))
    return [
        dict(zip(grams, 2.0 ** (stored[f"speller.{name}"] / -8), strict=True))
        for name in ("weights", "escapes")
    ]


def by_the_manual(weights, escapes, vocabulary, word):
    def by_grams(before, letter):
        chance = [1 / 2 / 128, 1 / 4 / 1920, 1 / 8 / 63488, 1 / 8 / 2**20][len(letter.encode()) - 1]
        for context in (before[len(before) - n :] for n in range(min(len(before), 4) + 1)):
            if context in escapes:
                total = escapes[context] + sum(
                    w for gram, w in weights.items() if gram and gram[:-1] == context
                )
                chance = (weights.get(context + letter, 0) + escapes[context] * chance) / total
        return chance

    total = 0.0
    for n, letter in enumerate(word + BOUNDARY):
        chance = by_grams(BOUNDARY + word[:n], letter)
        if word[:n] in vocabulary:
            chance /= 1 - by_grams(BOUNDARY + word[:n], BOUNDARY)
        counts = collections.Counter(known[n] for known in vocabulary if known[n:] and known[:n] == word[:n])
        if counts:
            chance = (counts[letter] + 2 * len(counts) * chance) / (counts.total() + 2 * len(counts))
        total += math.log10(chance)
    return total


@pytest.mark.parametrize("compact", [False, True])
def test_a_new_word_pays_what_the_manual_says(speller_model, tmp_path, compact):
    speller_model.save(tmp_path / "model.lk", compact=compact)
    grams = stored_grams(tmp_path / "model.lk")
    models = speller_model, lk.LightRNN.load(tmp_path / "model.lk"), pickle.loads(pickle.dumps(speller_model))
    for word in ["cooking", "walkings", "wal", "x", "гулял", "猫猫", "𐐨ing", "quizzed"]:
        expected = by_the_manual(*grams, speller_model.vocabulary_, word)
        assert [spelling_log10(model, word) for model in models] == pytest.approx([expected] * 3, abs=1e-9)


def test_new_words_share_the_unknown_word_between_them():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(["a", "b"], rng.geometric(0.3))) for _ in range(400)]
    model = lk.LightRNN(8, epochs=1, min_count=3, n_threads=1).fit([words])
    strings = ("".join(letters) for n in range(1, 14) for letters in itertools.product("ab", repeat=n))
    new = [word for word in strings if word not in model]
    total = np.sum(10 ** (model.score_batch(new) - model.score("<unk>")))
    assert 0.75 < total <= 1  # the rest goes to longer words and to other letters


def test_likely_spellings_cost_less(speller_model):
    costs = [-spelling_log10(speller_model, word) for word in ("cooking", "kicoong", "ж9q%7vé")]
    assert costs == sorted(costs)
    # A word that is too rare for the vocabulary still teaches its letters.
    assert spelling_log10(speller_model, "zz") > spelling_log10(speller_model, "vv") + 1
    assert -math.inf < spelling_log10(speller_model, "walk\ud800\0\uffff" * 5000) < -10_000


def test_a_number_is_still_a_flat_penalty_and_a_literal_unknown_spells_nothing(speller_model):
    free = speller_model.score("walk xyz <unk>", unknown_penalty=0)
    assert speller_model.score("walk xyz <unk>", unknown_penalty=2) == pytest.approx(free - 4)
    assert speller_model.score("walk <unk> <unk>") == free


def test_every_way_to_score_spells_alike(speller_model):
    words = ["walk", "cooking", "<unk>", "xq", "cooking"]
    state, total = speller_model.start_state(), 0.0
    for word in [*words, "</s>"]:
        log10, state = speller_model.advance(state, word)
        total += log10
    assert speller_model.score(words) == pytest.approx(total, abs=1e-5)
    result = speller_model.evaluate([words])
    assert result.bits_per_word == pytest.approx(-total * math.log2(10) / 6, abs=1e-5)
    assert result.perplexity == pytest.approx(
        10 ** (-speller_model.score(words, unknown_penalty=0) / 6), rel=1e-5
    )


def test_the_speller_outlasts_new_weights(speller_model):
    model = pickle.loads(pickle.dumps(speller_model))
    model.fine_tune(["walk talks"] * 20, max_steps=2).set_weights(model.get_weights())
    assert spelling_log10(model, "cooking") == pytest.approx(spelling_log10(speller_model, "cooking"))


def test_a_model_of_the_first_release_keeps_its_flat_penalty():
    model = lk.LightRNN.load(Path(__file__).with_name("format-1.safetensors"))
    assert spelling_log10(model, "zebra") == pytest.approx(-6)
    assert spelling_log10(model, "<unk>") == pytest.approx(-6)
