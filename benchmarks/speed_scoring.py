"""Using a LightRNN: scoring beside PyTorch, and the start-up of `lightkern score`.

Scoring takes the same time however good the weights are, so each default model trains for one step.
Name some of MODELS as arguments to run only those.
"""

import functools
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import lightkern as lk
from harness import THREADS, data_path, race, report
from lightkern._text import read_line_batches
from torch_lightrnn import State, TorchLightRNN

PEER = "the same model in PyTorch"
# The training text, the text to score, and how many of its lines.
MODELS = {
    "ptb": ("ptb/ptb.train.txt", "ptb/ptb.valid.txt", 1000),
    "ruslit": ("ruslit/train.txt.gz", "ruslit/valid.txt.gz", 450),
}


class TorchScorer:
    """The same model and the same work, from strings to log10 probabilities."""

    def __init__(self, model: lk.LightRNN) -> None:
        n_dedicated = model.history_[0]["settings"]["dedicated_words"]
        self.net = net = TorchLightRNN(model.get_weights(), model.table_, n_dedicated).eval()
        self.spellings = {word: net.spell([index]) for index, word in enumerate(model.vocabulary_)}
        self.start = self.spellings["</s>"][-1]
        # Single steps skip nn.LSTM's overhead, and look up all that does not depend on the state.
        self.weights = named = {name: weights.detach() for name, weights in net.named.items()}
        self.vectors = torch.cat([named["input_rows"], named["input_columns"]])[:, None].unbind()
        self.row_bias = named["row_bias"] + net.row_mask
        self.column_bias = (named["column_bias"] + net.cell_mask + named["word_bias"][net.table]).unbind()

    def score_batch(self, sentences: list[str], batch_size: int) -> np.ndarray:
        net, unknown = self.net, self.spellings["<unk>"]
        lanes = [
            [self.start, *(s for word in (*line.split(), "</s>") for s in self.spellings.get(word, unknown))]
            for line in sentences
        ]
        order = np.argsort(
            [len(lane) for lane in lanes]
        )  # Like lengths go together, to waste little padding.
        scores = np.empty(len(lanes))
        for first in range(0, len(order), batch_size):
            members = order[first : first + batch_size]
            padded = np.full((len(lanes[members[-1]]), len(members)), -1)
            for column, member in enumerate(members):
                padded[: len(lanes[member]), column] = lanes[member]
            inputs, targets = torch.from_numpy(padded[:-1].clip(0)), torch.from_numpy(padded[1:])
            features, _ = net.features(inputs)
            is_column = targets >= net.n_rows
            is_row = (targets >= 0) & ~is_column
            losses = torch.zeros(targets.shape)
            losses[is_row] = functional.cross_entropy(
                net.row_logits(features[is_row]), targets[is_row], reduction="none"
            )
            logits = net.column_logits(features[is_column], inputs[is_column])
            losses[is_column] = functional.cross_entropy(
                logits, targets[is_column] - net.n_rows, reduction="none"
            )
            scores[members] = losses.sum(dim=0).numpy()
        return -scores / math.log(10)

    def read(self, symbol: int, state: State) -> State:
        named = self.weights
        return torch.lstm_cell(
            self.vectors[symbol], state, named["lstm0_input"], named["lstm0_recurrent"], named["lstm0_bias"]
        )

    def log_probs(self, state: State, vectors: str, bias: torch.Tensor) -> torch.Tensor:
        features = state[0][0]
        if "projection" in self.weights:
            features = self.weights["projection"].mv(features)
        return torch.addmv(bias, self.weights[vectors], features).log_softmax(0)

    def branch(self, words: list[str], width: int) -> float:
        """As `branch` below. A state's row softmax is computed once here too."""
        zeros = torch.zeros(1, self.net.lstm.hidden_size)
        total, state = 0.0, (zeros, zeros)
        last = self.start
        for first in range(0, len(words), width):
            ready = self.read(last, state)
            of_row = self.log_probs(ready, "input_rows", self.row_bias)
            for word in words[first : first + width]:
                row, *columns = self.spellings.get(word) or self.spellings["<unk>"]
                total += of_row[row].item()
                state, last = ready, row
                for last in columns:
                    state = self.read(row, ready)
                    total += self.log_probs(state, "input_columns", self.column_bias[row])[
                        last - self.net.n_rows
                    ].item()
        return total / math.log(10)


def branch(model: lk.LightRNN, words: list[str], width: int) -> float:
    """Try `width` words after a state, as a beam search does, and go on from the last of them."""
    total, state = 0.0, model.start_state()
    for first in range(0, len(words), width):
        shared = state
        for word in words[first : first + width]:
            log10, state = model.advance(shared, word, unknown_penalty=0)
            total += log10
    return total


def race_scoring(name: str, model: lk.LightRNN, sentences: list[str]) -> None:
    peer = TorchScorer(model)
    np.testing.assert_allclose(
        peer.score_batch(sentences, 64), model.score_batch(sentences, unknown_penalty=0), 1e-4
    )
    peers = [functools.partial(peer.score_batch, sentences, size) for size in (32, 96, 256)]
    ours, *theirs = race(lambda: model.score_batch(sentences), *peers, repeats=4)
    n_tokens = sum(len(line.split()) + 1 for line in sentences)
    chart = f"score_batch, {len(model.vocabulary_):,} words"
    report(f"score_batch, {name}, {n_tokens:,} tokens", PEER, ours, min(theirs), target=2, chart=chart)

    def peer_branch(width: int, n_threads: int) -> float:
        torch.set_num_threads(n_threads)
        return peer.branch(words, width)

    words = " ".join(sentences).split()[:4000]
    for width in (1, 10):
        np.testing.assert_allclose(peer_branch(width, 1), branch(model, words, width), 1e-4)
        peers = [functools.partial(peer_branch, width, n_threads) for n_threads in (1, THREADS)]
        ours, *theirs = race(functools.partial(branch, model, words, width), *peers)
        work = f"advance, {name}, {width} to a state"
        chart = f"advance, {len(model.vocabulary_):,} words" if width == 1 else None
        report(work, PEER, ours / len(words), min(theirs) / len(words), target=5, chart=chart)


def race_start_up(name: str, model: lk.LightRNN, sentence: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        model.save(path, quantize="int8")
        run = functools.partial(subprocess.run, input=sentence.encode(), check=True, capture_output=True)
        ours, numpy = race(
            lambda: run([sys.executable, "-m", "lightkern", "score", path]),
            lambda: run([sys.executable, "-c", "import numpy"]),
            repeats=5,
        )
        work = f"lightkern score, {name}, a file of {path.stat().st_size / 1e6:.2f} MB"
    report(work, "import numpy", ours, numpy, target=1 / 3)


def main() -> None:
    torch.set_num_threads(THREADS)
    for name in sys.argv[1:] or MODELS:
        train, valid, n_lines = MODELS[name]
        model = lk.LightRNN(allocation="random").fit(data_path(train), max_steps=1)
        sentences = [line for lines in read_line_batches(data_path(valid)) for line in lines][:n_lines]
        with torch.inference_mode():
            race_scoring(name, model, sentences)
        race_start_up(name, model, sentences[0])


if __name__ == "__main__":
    main()
