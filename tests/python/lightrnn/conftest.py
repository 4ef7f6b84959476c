import copy

import numpy as np
import pytest

import lightkern as lk


@pytest.fixture(scope="session")
def chain_text():
    """Sentences over 45 words of unequal frequency, in which a word hints at the next."""
    rng = np.random.default_rng(0)
    sentences = []
    for _ in range(600):
        words = [int(rng.zipf(1.5)) % 45]
        for _ in range(rng.integers(2, 9)):
            words.append((7 * words[-1] + int(rng.zipf(2.0))) % 45)
        sentences.append(" ".join(f"w{word}" for word in words))
    return sentences


@pytest.fixture(
    scope="session",
    params=[
        {"dedicated_words": 0, "word_bias": False, "tied": False},
        {"dedicated_words": 5, "word_bias": True, "tied": True, "num_layers": 2},
    ],
    ids=["plain", "dedicated"],
)
def shared_model(request, chain_text):
    options = {"epochs": 8, "allocation": "random", "reallocations": 0, "n_threads": 1}
    return lk.LightRNN(20, **options, **request.param).fit(chain_text)


@pytest.fixture
def model(shared_model):
    """A trained model that a test may change."""
    return copy.copy(shared_model)
