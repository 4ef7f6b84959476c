"""Integer arithmetic: single steps beside ONNX Runtime, score_batch beside float32, and its perplexity.

Everything runs on one thread. Without --model, each default model trains for a few hundred steps. The
environment variable LIGHTKERN_INT8=avx2 measures a CPU that has VNNI without it. With --earlier, score_batch
also races an earlier lightkern, which must be able to open the model.
"""

import argparse
import contextlib
import functools
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import lightkern as lk
from harness import data_path, race, report
from lightkern._native import core
from lightkern._text import read_line_batches
from onnx_lightrnn import OnnxScorer

CORPORA = {
    "ptb": ("ptb/ptb.train.txt", "ptb/ptb.valid.txt"),
    "ruslit": ("ruslit/train.txt.gz", "ruslit/valid.txt.gz"),
}
N_SENTENCES, N_STEPS, TRAINING_STEPS = 1000, 3000, 300

# Reads the sentences, and then scores them again for each line that it is sent.
SCORE_ON_DEMAND = """
import json, sys, lightkern
model, sentences = lightkern.LightRNN.load(sys.argv[1], n_threads=1), json.loads(input())
for _ in sys.stdin:
    print(model.score_batch(sentences).sum(), flush=True)
"""


def step_through(model: lk.LightRNN, words: list[str]) -> float:
    total, state = 0.0, model.start_state()
    for word in words:
        log10, state = model.advance(state, word)
        total += log10
    return total


def race_steps(name: str, model: lk.LightRNN, sentences: list[str]) -> None:
    """Both sides are called from Python, once for each word. The peer is the faster of its two graphs."""
    words = [word for word in " ".join(sentences).split() if word in model and word != "<unk>"][:N_STEPS]
    peers = [functools.partial(OnnxScorer(model, fused_lstm).score, words) for fused_lstm in (False, True)]
    for peer in peers:
        np.testing.assert_allclose(peer(), step_through(model, words), rtol=0.01)
    ours, *theirs = race(functools.partial(step_through, model, words), *peers, repeats=5)
    report(
        f"advance in int8, {name}",
        "ONNX Runtime in int8",
        ours / len(words),
        min(theirs) / len(words),
        target=2,
    )


def race_batches(
    name: str, integers: lk.LightRNN, sentences: list[str], peer: str, score_in_peer: Callable[[], object]
) -> None:
    ours, theirs = race(functools.partial(integers.score_batch, sentences), score_in_peer, repeats=5)
    kernels = core.lightrnn.int8_kernels()
    n_tokens = sum(len(line.split()) + 1 for line in sentences)
    work = f"score_batch in int8 ({kernels}), {name}, {n_tokens:,} tokens"
    target = 2.5 if "vnni" in kernels else 1.6
    report(work, peer, ours, theirs, target=target)


@contextlib.contextmanager
def scorer_in(python: Path, path: Path, sentences: list[str]) -> Iterator[Callable[[], float]]:
    """A function that scores `sentences` with the lightkern of another Python."""
    command = [str(python), "-I", "-c", SCORE_ON_DEMAND, str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print(json.dumps(sentences), file=process.stdin)

        def score() -> float:
            assert process.stdout is not None
            print(file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield score


def check_agreement(name: str, model: lk.LightRNN, sentences: list[str]) -> None:
    together = model.score_batch(sentences)
    apart = [model.score(line) for line in sentences]
    stepped = [step_through(model, [*line.split(), "</s>"]) for line in sentences]
    gap = np.abs(together - np.array([apart, stepped])).max()
    print(f"score, score_batch and advance in int8, {name}: at most {gap:.1e} apart in a sentence's log10")


def measure(name: str, path: Path, earlier: Path | None = None) -> None:
    floats, integers = (lk.LightRNN.load(path, n_threads=1, precision=each) for each in ("float32", "int8"))
    valid = data_path(CORPORA[name][1])
    sentences = [line for lines in read_line_batches(valid) for line in lines][:N_SENTENCES]
    race_steps(name, integers, sentences)
    race_batches(name, integers, sentences, "float32", functools.partial(floats.score_batch, sentences))
    if earlier:
        with scorer_in(earlier, path, sentences) as score:
            np.testing.assert_allclose(score(), integers.score_batch(sentences).sum(), rtol=0.01)
            race_batches(name, integers, sentences, "the earlier lightkern", score)
    check_agreement(name, integers, sentences[:200])
    exact, rounded = (model.evaluate(valid).perplexity for model in (floats, integers))
    print(f"perplexity, {name}: {rounded:.2f} in int8; {exact:.2f} in float32; {rounded / exact - 1:+.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", choices=CORPORA, help="default: both")
    parser.add_argument("--model", type=Path, help="a float32 model of that corpus, of the default shape")
    parser.add_argument("--earlier", type=Path, metavar="PYTHON", help="a Python with an earlier lightkern")
    arguments = parser.parse_args()
    if arguments.earlier and not arguments.model:
        parser.error("--earlier needs --model")
    if arguments.model:
        corpus = arguments.corpus or parser.error("--model needs --corpus")
        return measure(corpus, arguments.model, arguments.earlier)
    for name in [arguments.corpus] if arguments.corpus else CORPORA:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model.lk"
            model = lk.LightRNN(allocation="random")
            model.fit(data_path(CORPORA[name][0]), max_steps=TRAINING_STEPS).save(path)
            measure(name, path)


if __name__ == "__main__":
    main()
