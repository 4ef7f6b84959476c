"""These tests need `make runtime web`, and Chromium. `make test-devices` builds and runs them."""

import random

import pytest

import lightkern as lk
from world_text import random_lines

ENGLISH = ["The cat sat on the mat.", "The dog sat on the rug.", "A cat saw the small dog."]
# What a page must show as text, even when a model offers it as a word.
MARKUP = "<img/src=x/onerror=document.title='run'>"

MODELS = {
    "whitespace": ({}, {}),
    "punctuation": (
        {"tokenizer": "punctuation", "lowercase": True, "split_sentences": True, "dedicated_words": 3},
        {"quantize": "int8", "compact": True},
    ),
    "words": ({"tokenizer": "words", "num_layers": 2, "embedding_size": 10}, {"quantize": "int8"}),
    "char": ({"tokenizer": "char", "max_vocabulary": 500}, {"compact": True}),
}


@pytest.fixture(scope="session")
def lines():
    """Lines in many scripts, of which the models have seen the first half."""
    return [line.replace("\n", " ") for line in random_lines(80, seed=5)] + ENGLISH + [""]


@pytest.fixture(scope="session")
def model_files(tmp_path_factory, lines):
    folder = tmp_path_factory.mktemp("models")
    text = lines[:40] * 2 + ENGLISH * 100 + [f"danger {MARKUP}"] * 50
    random.Random(0).shuffle(text)
    for name, (arguments, form) in MODELS.items():
        model = lk.LightRNN(37, epochs=8, min_count=1, random_state=0, progress=False, **arguments)
        model.fit(text).save(folder / f"{name}.lk", **form)
    return {name: folder / f"{name}.lk" for name in MODELS}


@pytest.fixture(params=[*MODELS, "format 1"])
def model_file(request, model_files):
    if request.param == "format 1":
        return request.config.rootpath / "tests/python/lightrnn/format-1.safetensors"
    return model_files[request.param]


@pytest.fixture(scope="session")
def markup():
    return MARKUP
