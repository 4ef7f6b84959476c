"""A model among threads, forks and PyTorch, and over many calls."""

import copy
import importlib.util
import itertools
import multiprocessing
import pickle
import subprocess
import sys

import numpy as np
import pytest

import lightkern as lk

TEXT = [" ".join(f"w{word}" for word in row) for row in np.random.default_rng(0).zipf(1.3, (300, 8)) % 200]
BESIDE_TORCH = """
{first}
{second}
for _ in range(2):
    matrix = torch.ones(300, 300, requires_grad=True)
    (matrix @ matrix).sum().backward()
    assert (matrix.grad == 600).all()
    model = lk.LightRNN(16, batch_size=8, epochs=30, n_threads=2).fit(["the cat sat"] * 200)
    assert model.generate("the", temperature=0) == "cat sat"
    x = torch.linspace(-1, 1, 5000)
    assert lk.hsic_test(x.numpy(), (x**2).numpy(), n_threads=2).pvalue < 1e-9
    assert lk.linear_sum_assignment(1 - torch.eye(3).flip(0))[1].tolist() == [2, 1, 0]
    # Training flushes tiny numbers to zero, and must not leave the CPU in that mode.
    assert torch.tensor(1e-40) * 2 > 0
"""


def train(seed=0):
    return lk.LightRNN(16, epochs=2, batch_size=8, random_state=seed, n_threads=2).fit(TEXT)


@pytest.fixture(scope="module")
def model():
    return train()


def use(model, state, index):
    sentences = TEXT[index::8]
    return (
        [model.score(sentence) for sentence in sentences],
        model.score_batch(sentences).tolist(),
        [model.advance(state, word) for word in sentences[0].split()],
        [model.predict_next(sentence, 3, starts_with="w1") for sentence in sentences],
        model.generate(random_state=index),
        model.evaluate(sentences),
        model.loss_and_gradients(sentences)[1]["row_bias"].tolist(),
    )


def test_eight_threads_on_one_model_and_one_state_get_the_serial_results(model, in_eight_threads):
    # Copies have built nothing yet, so the threads also race for what is made on first use.
    shared, state = pickle.loads(pickle.dumps((model, model.start_state())))
    together = in_eight_threads(lambda index: use(shared, state, index))
    assert together == [use(model, model.start_state(), index) for index in range(8)]


def test_eight_threads_train_the_models_that_one_does(in_eight_threads):
    together = in_eight_threads(lambda index: train(index % 2).score(TEXT[0]))
    assert together == [train(seed).score(TEXT[0]) for seed in (0, 1)] * 4


def work_in_child(model, sender):
    sender.send((use(model, model.start_state(), 0), train().score(TEXT[0])))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_after_use_scores_and_trains(model):
    expected = use(model, model.start_state(), 0), model.score(TEXT[0])
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=work_in_child, args=(model, sender), daemon=True)
    child.start()
    sender.close()
    assert receiver.poll(300)
    assert receiver.recv() == expected
    child.join()
    assert use(model, model.start_state(), 0) == expected[0]


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
@pytest.mark.parametrize("order", [1, -1], ids=["torch first", "lightkern first"])
def test_both_halves_work_beside_pytorch(order):
    first, second = [
        "import torch; torch.set_num_threads(2); torch.ones(300, 300) @ torch.ones(300, 300)",
        "import lightkern as lk; lk.LightRNN(8, batch_size=8, epochs=1, n_threads=2).fit(['a b'] * 99)",
    ][::order]
    subprocess.run([sys.executable, "-c", BESIDE_TORCH.format(first=first, second=second)], check=True)


def test_memory_does_not_grow_with_new_words_and_states(model, memory_growth):
    model = copy.copy(model)
    model.n_threads = 1
    numbers, state = itertools.count(), model.start_state()

    def call():
        nonlocal state
        number = next(numbers)
        sentence = f"w{number % 199} new{number} w{number % 97}"
        model.score(sentence)
        model.predict_next(sentence, 3, starts_with=f"w{number}" * (number % 2))
        state = model.advance(state, f"w{number * number % 199}" if number % 3 else f"new{number}")[1]

    assert memory_growth(call) < 400_000
