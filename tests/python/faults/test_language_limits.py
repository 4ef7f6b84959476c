"""Models, sentences and tables that cannot fit are refused at once, with their size."""

import gzip
import re

import numpy as np
import pytest

import lightkern as lk
from lightkern.lightrnn._files.storage import read_tensors, write_tensors
from lightkern.lightrnn._weights import Shape

SETUP = """
import itertools, time, lightkern as lk
os.chdir({folder!r})
model = lk.LightRNN(256, epochs=1).fit(["a b"])
lk.read_table
"""
TRIAL = """
for request in {requests!r}:
    start = time.process_time()
    try:
        eval(request)
    except ValueError as error:
        print(time.process_time() - start, error)
"""


def model_of_many_cells(path):
    """A valid file of 3 MB whose 200,000 dedicated words have 1,700 columns each."""
    lk.LightRNN(1, epochs=1).fit(["a"]).save(path)
    shape = Shape(200_000, 200_000, 1700, 200_000, 1, 1, 1, tied=True, word_bias=False)
    words = "\0".join(["</s>", "<unk>", *map(str, range(199_998))])
    tensors = shape.split(np.zeros(shape.n_parameters, np.float32)) | {
        "vocabulary": np.frombuffer(words.encode(), np.uint8),
        "dedicated": np.arange(200_000, dtype=np.int32),
        "table": np.empty((0, 1700), np.int32),
    }
    write_tensors(path, tensors, read_tensors(path)[1] | {"shape": vars(shape)})


def test_what_cannot_fit_is_refused_within_a_second(run_capped, tmp_path):
    model_of_many_cells(tmp_path / "cells.lk")
    for name, start in (("large.lk", (tmp_path / "cells.lk").read_bytes()), ("large.csv", b"a,b\n1,2\n")):
        with open(tmp_path / name, "wb") as file:
            file.write(start)
            file.truncate(2 * 10**9)  # a hole, which takes no space
    (tmp_path / "large.gz").write_bytes(gzip.compress(b"1,2\n" * 10**6) * 1000)
    (tmp_path / "wide.csv").write_text("," * 10**5 + "\n" + "1,2\n" * 10**5)
    least_gigabytes = {
        # The corpus has no end, so the refusal must come before the reading.
        "lk.LightRNN(16_384, num_layers=16).fit(itertools.repeat('a b'))": 4 * 16 * 8 * 16_384**2 / 1e9,
        "lk.LightRNN(256, batch_size=1000, bptt=1000).fit(['a b ' * 500] * 500)": 4 * 4 * 256 * 5e5 / 1e9,
        "model.loss_and_gradients(['a b ' * 250_000])": 4 * 4 * 256 * 5e5 / 1e9,
        "lk.LightRNN.load('large.lk')": 2,
        "lk.LightRNN.load('cells.lk').table_": 4 * 200_000 * 1700 / 1e9,
        "lk.read_table('large.csv')": 2,
        "lk.read_table('large.gz')": 0.1,
        "lk.read_table('wide.csv')": 8 * 1e10 / 1e9,
    }
    trial = TRIAL.format(requests=list(least_gigabytes))
    lines = run_capped(trial, SETUP.format(folder=str(tmp_path)), spare_bytes=2**29).splitlines()
    for line, least in zip(lines, least_gigabytes.values(), strict=True):
        assert float(line.split()[0]) < 1, line
        assert float(re.search(r"would need ([\d,.]+) GB", line)[1].replace(",", "")) >= least, line


@pytest.mark.parametrize(
    ("name", "most"), [("hidden_size", 16_384), ("embedding_size", 16_384), ("num_layers", 16)]
)
def test_the_largest_sizes(name, most):
    assert getattr(lk.LightRNN(**{name: most}), name) == most
    with pytest.raises(ValueError, match=f"{name} must be at most {most:,}"):
        lk.LightRNN(**{name: most + 1})


def test_the_longest_word_that_a_corpus_keeps_whole(tmp_path):
    word = "x" * 262_144
    (tmp_path / "text").write_text("a " * 131_000 + f"{word} b " * 4)
    model = lk.LightRNN(4, min_count=1, allocation="random").fit(tmp_path / "text", max_steps=1)
    assert set(model.vocabulary_[2:]) == {"a", "b", word}


def test_the_longest_cell(tmp_path):
    (tmp_path / "table").write_text(f"a,b\n1,{'x' * 131_072}\n")
    assert len(lk.read_table(tmp_path / "table")["b"][0]) == 131_072
    (tmp_path / "table").write_text(f"a,b\n1,{'x' * 131_073}\n")
    with pytest.raises(ValueError, match="131072"):
        lk.read_table(tmp_path / "table")
