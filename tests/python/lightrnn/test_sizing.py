"""The size that a time limit gives, on machines of known speed."""

import functools
import math
import pickle
import types

import numpy as np
import pytest

import lightkern as lk
from lightkern import _resources
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._training.options import FitOptions
from lightkern.lightrnn._training.recipe import training_bytes
from lightkern.lightrnn._training.sizing import plan_training
from lightkern.lightrnn._training.timing import time_step


def zipf_text(n_tokens, n_words):
    """A text that has only counts, as one on other machines does."""
    odds = 1 / np.arange(1, n_words + 1)
    counts = 1 + ((n_tokens - n_words) * odds / odds.sum()).astype(np.int64)
    return types.SimpleNamespace(counts=counts, n_tokens=int(counts.sum()))


def seconds_per_step(recipe):
    """A machine that does 10¹⁰ multiply-adds a second."""
    shape, step = recipe.shape, recipe.step
    lstm = 4 * shape.hidden_size * (shape.hidden_size + shape.embedding_size)
    softmax = (step.n_sampled or shape.n_rows) * shape.embedding_size
    return (3 * step.n_lanes * step.n_steps * (lstm + softmax) + 200 * shape.n_parameters) / 1e10


def plan(minutes, n_tokens=10**8, n_words=50_000, timer=seconds_per_step, **arguments):
    options = FitOptions(
        arguments=Arguments(**arguments),
        n_threads=1,
        progress=False,
        max_steps=None,
        max_minutes=minutes,
        checkpoint=None,
        resume=False,
        encoding=None,
        errors="strict",
    )
    return plan_training(zipf_text(n_tokens, n_words), options, timer)


def test_without_a_limit_nothing_is_timed_and_the_softmax_is_exact():
    recipe = plan(None, 10**7, 110_000, timer=None)
    shape, step = recipe.shape, recipe.step
    assert (shape.hidden_size, shape.embedding_size, shape.n_dedicated) == (352, 128, 4096)
    assert (step.n_lanes, step.n_sampled) == (40, 0)


@pytest.mark.parametrize("minutes", [3, 30, 300, 3000])
def test_the_chosen_network_reads_about_twenty_tokens_for_each_weight(minutes):
    recipe = plan(minutes)
    n_tokens = 60 * minutes / seconds_per_step(recipe) * 10**8 / recipe.steps_per_epoch
    assert 15 < n_tokens / (recipe.shape.n_parameters - recipe.shape.n_words) < 35


def test_every_size_grows_past_the_usual_as_far_as_the_text_allows():
    usual, short, long = (plan(minutes).shape for minutes in (None, 3, 3000))
    assert short.hidden_size < usual.hidden_size < long.hidden_size
    assert short.embedding_size < usual.embedding_size < long.embedding_size
    assert usual.n_dedicated < long.n_dedicated
    assert plan(10**6).shape.hidden_size == 1024


@pytest.mark.parametrize("n_tokens", [10**3, 10**5, 9 * 10**5])
def test_ample_time_for_a_small_text_changes_nothing(n_tokens):
    assert plan(10**4, n_tokens, n_tokens // 100) == plan(None, n_tokens, n_tokens // 100)


def test_given_sizes_are_kept():
    recipe = plan(3000, embedding_size=40, dedicated_words=7, batch_size=12)
    assert (recipe.shape.embedding_size, recipe.shape.n_dedicated, recipe.step.n_lanes) == (40, 7, 12)
    assert plan(1, hidden_size=500).shape == plan(None, hidden_size=500).shape


@pytest.mark.parametrize("spoiled", [0, 1, 2])
def test_few_steps_are_timed_and_one_bad_timing_matters_little(spoiled):
    timed = []

    def timer(recipe):
        timed.append(seconds_per_step(recipe))
        return timed[-1] * (2 if len(timed) == spoiled + 1 else 1)

    assert plan(60, timer=timer).shape.hidden_size == pytest.approx(plan(60).shape.hidden_size, rel=0.25)
    assert sum(timed) < 2


def test_the_network_leaves_memory_to_spare(monkeypatch):
    assert training_bytes(plan(10**6), 1) > 4e8
    monkeypatch.setattr(_resources, "_memory_limit", lambda: 4e8)
    assert 1.5e8 < training_bytes(plan(10**6), 1) <= 2e8


def test_a_huge_table_samples_its_softmax_and_grows_its_batch_where_that_pays():
    narrow, wide = (plan(None, 2 * 10**7, 10**6, hidden_size=size).step for size in (128, 1024))
    brief = plan(None, 2 * 10**6, 10**6, hidden_size=128, epochs=1).step
    assert 0 < narrow.n_sampled < wide.n_sampled
    assert brief.n_lanes <= wide.n_lanes == 40 < narrow.n_lanes


def test_a_step_can_be_timed_elsewhere():
    ids = np.arange(3000, dtype=np.int32)
    timer = pickle.loads(pickle.dumps(functools.partial(time_step, ids=ids, n_threads=1)))
    assert 0 < timer(plan(1, 10**5, 3000)) < math.inf


def test_a_sampled_run_learns_and_resumes_exactly(tmp_path):
    # Each line is one of 700 pairs, so the first word is a guess and the rest is certain.
    lines = [f"a{pair} b{pair}" for pair in np.random.default_rng(0).integers(700, size=6000)]

    def fit(**options):
        settings = {"dedicated_words": 1402, "epochs": 3, "learning_rate": 0.03, "n_threads": 2}
        return lk.LightRNN(24, **settings).fit(lines, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lightkern.lightrnn._training.recipe._MOST_EXACT_COLUMNS", 0)
        whole = fit()
        fit(max_steps=20, checkpoint=tmp_path / "run")
    resumed = fit(checkpoint=tmp_path / "run", resume=True)
    assert resumed.score(lines[0]) == whole.score(lines[0])
    assert whole.evaluate(lines).perplexity < 1.5 * 700 ** (1 / 3)
