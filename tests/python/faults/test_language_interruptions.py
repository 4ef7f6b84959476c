"""Ctrl-C in each long call, and an exception in the user's iterator."""

import copy
import gc
import itertools
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import lightkern as lk
from lightkern.cli import main
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._text.corpus import TokenStream
from lightkern.lightrnn._text.vocabulary import Vocabulary
from lightkern.lightrnn._training.placing.reallocation import reallocate
from lightkern.lightrnn._training.placing.start import new_network
from lightkern.lightrnn._training.recipe import choose_shape

TEXT = [" ".join(f"w{word}" for word in row) for row in np.random.default_rng(0).integers(0, 99, (9000, 9))]
LONG_SENTENCE = " ".join(TEXT)


def wide_model():
    """Left alone, each call below would keep it busy for several seconds."""
    return lk.LightRNN(768, embedding_size=16, allocation="random", epochs=99, n_threads=2)


@pytest.fixture(scope="module")
def model():
    model = wide_model().fit(TEXT[:99], max_steps=1)
    weights = model.get_weights()
    weights["row_bias"][model.position("</s>")[0]] = -1000  # so that no sentence ends
    model.set_weights(weights)
    return model


CALLS = {
    "reading a corpus": lambda model: lk.LightRNN().fit(itertools.cycle(TEXT)),
    "reading one long line": lambda model: lk.LightRNN(tokenizer="punctuation").fit([LONG_SENTENCE * 99]),
    "fit": lambda model: wide_model().fit(TEXT),
    "one huge step": lambda model: lk.LightRNN(768, batch_size=8, bptt=1000, n_threads=2).fit(TEXT),
    "fine_tune": lambda model: copy.copy(model).fine_tune([LONG_SENTENCE], epochs=99),
    "evaluate": lambda model: model.evaluate(TEXT),
    "evaluate by sentence": lambda model: model.evaluate(TEXT, context="sentence"),
    "score_batch": lambda model: model.score_batch(TEXT),
    "score": lambda model: model.score(LONG_SENTENCE),
    "advance": lambda model: model.advance(model.start_state(), LONG_SENTENCE),
    "predict_next": lambda model: model.predict_next(LONG_SENTENCE),
    "generate": lambda model: model.generate(max_words=10**6),
    "loss_and_gradients": lambda model: model.loss_and_gradients(TEXT),
}


@pytest.mark.parametrize("name", CALLS)
def test_ctrl_c_stops_a_call_and_leaves_the_model_usable(model, interrupt, name):
    before = model.score(TEXT[0])
    interrupt(lambda: CALLS[name](model))
    assert model.score(TEXT[0]) == before


@pytest.fixture(scope="module")
def large_stream():
    ids = np.random.default_rng(0).integers(0, 100_000, 2_000_000, np.int32)
    return TokenStream(ids, np.bincount(ids, minlength=100_000), "")


def start(stream, allocation):
    shape = choose_shape(Arguments(hidden_size=32), len(stream.counts), len(stream.ids))
    return new_network(
        shape, allocation, stream, Vocabulary.of(["</s>", "<unk>", *map(str, range(2, shape.n_words))]), 0, 2
    )


def test_ctrl_c_stops_the_context_start(large_stream, interrupt):
    interrupt(lambda: start(large_stream, "context"), after=0.5)


def test_ctrl_c_stops_a_reallocation(large_stream, interrupt):
    network = start(large_stream, "random")
    # On a busy machine, the timer misses the time of threads that often sleep, and would fire late.
    interrupt(lambda: reallocate(network, large_stream, 1))


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    model.save(folder / "model")
    (folder / "text").write_text("\n".join(TEXT))
    return folder


@pytest.mark.parametrize(
    "words",
    [
        ["demo"],
        ["train", "text", "--output", "out", "--hidden-size", "768"],
        ["evaluate", "model", "text"],
        ["score", "model", "text"],
        ["predict", "model", LONG_SENTENCE],
        ["generate", "model", "--max-words", "1000000"],
    ],
    ids=lambda words: words[0],
)
def test_ctrl_c_ends_a_command_with_status_130(folder, interrupt, monkeypatch, words):
    def run():
        assert main(words) == 130
        raise KeyboardInterrupt

    monkeypatch.chdir(folder)
    interrupt(run, after=0.3)


class UsersError(OSError):
    """An OSError, as code that handles a file's errors might swallow one."""


def failing(sentences):
    yield from sentences
    raise UsersError


def files_in(folder):
    """Temporary files have no name, so look among this process's open files and maps too."""
    links = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    held = [name for name in links + Path("/proc/self/maps").read_text().split() if f"{folder}/" in name]
    return held + os.listdir(folder)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize(
    "call",
    [
        lambda model, text: model.fit(text),
        lambda model, text: model.fit(TEXT[:9], text),
        lambda model, text: model.fit(TEXT[:9], vocabulary=text),
        lambda model, text: model.fit([text]),
        lambda model, text: model.fine_tune(text),
        lambda model, text: model.evaluate(text),
        lambda model, text: model.score_batch(text),
        lambda model, text: model.score(text),
        lambda model, text: model.predict_next(text),
        lambda model, text: model.word_vectors(text),
        lambda model, text: model.loss_and_gradients(text),
    ],
)
def test_the_users_exception_passes_and_leaves_nothing_behind(model, tmp_path, monkeypatch, call):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    changed = copy.copy(model)
    gc.disable()  # The files must go at once, and not at some later collection.
    try:
        with pytest.raises(UsersError):
            call(changed, failing(TEXT))
        assert files_in(tmp_path) == []
    finally:
        gc.enable()
    assert changed.score(TEXT[0]) == model.score(TEXT[0])
