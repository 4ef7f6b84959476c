"""Words with a speller against 32,000 BPE pieces, on ruslit. Every word gets a probability on each side.

python benchmarks/subwords.py words --minutes 3     # LightRNN on words, with its speller
python benchmarks/subwords.py pieces --minutes 3    # LightRNN on pieces
python benchmarks/subwords.py kenlm                 # KenLM's 5-gram on pieces

The networks train on one thread, for that much CPU time. Each run appends to build/results/subwords.jsonl.
"""

import argparse
import math
import time
from typing import Any
from unittest import mock

import sentencepiece

import lightkern as lk
from harness import RESULTS, save
from ngram_peer import five_gram, read
from perplexity import keep_usual_size

N_PIECES = 32_000
SIZES = {"hidden_size": 160, "embedding_size": 80}  # small enough to learn in minutes
Row = dict[str, Any]


def lines_of(split: str) -> list[str]:
    return [line for line in read(f"ruslit/{split}.txt.gz").splitlines() if line.strip()]


def in_pieces(lines: list[str]) -> list[str]:
    """The same lines, cut by a BPE model of the training text, which is kept in build/results."""
    path = RESULTS / f"ruslit-bpe-{N_PIECES}.model"
    if not path.exists():
        RESULTS.mkdir(parents=True, exist_ok=True)
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines_of("train")),
            model_prefix=path.with_suffix(""),
            model_type="bpe",
            vocab_size=N_PIECES,
            character_coverage=1,
            normalization_rule_name="identity",
            max_sentence_length=10**6,
            num_threads=1,
            minloglevel=2,
        )
    cutter = sentencepiece.SentencePieceProcessor(model_file=str(path), num_threads=1)
    return [" ".join(pieces) for pieces in cutter.encode(lines, out_type=str)]


def bits_a_word(log10: float, lines: list[str]) -> float:
    """As in perplexity, a line's end counts as a word."""
    return -log10 * math.log2(10) / sum(len(line.split()) + 1 for line in lines)


def lightrnn(kind: str, minutes: float) -> Row:
    words = lines_of("test")
    train, test = lines_of("train"), words
    if kind == "pieces":
        train, test = in_pieces(train), in_pieces(test)
    model = lk.LightRNN(min_count="auto" if kind == "words" else 1, n_threads=1, progress=False, **SIZES)
    keep_usual_size()  # and with it the exact softmax, on both sides
    began = time.process_time()
    # On the CPU's clock, the two networks get equal time however busy the machine is.
    with mock.patch("time.monotonic", time.process_time):
        model.fit(train, max_minutes=minutes)
    cpu_minutes = (time.process_time() - began) / 60
    path = RESULTS / f"ruslit-{kind}.lk"
    model.save(path, quantize="int8", compact=True)
    # The few pieces that training never saw get the chance of <unk>, and their letters for nothing.
    scores = model.score_batch(test, unknown_penalty="auto" if kind == "words" else 0)
    return {
        "bits_a_word": bits_a_word(float(scores.sum()), words),
        "bytes": path.stat().st_size,
        "parameters": model.n_parameters_,
        "epochs": model.history_[-1]["epoch"],
        "core_minutes": cpu_minutes,
    }


def ngram() -> Row:
    import kenlm

    words, train = lines_of("test"), "\n".join(in_pieces(lines_of("train")))
    model = kenlm.Model(str(five_gram(train, "probing")))
    return {
        "bits_a_word": bits_a_word(sum(map(model.score, in_pieces(words))), words),
        "bytes": five_gram(train, "8-bit").stat().st_size,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", choices=["words", "pieces", "kenlm"])
    parser.add_argument("--minutes", type=float, default=3)
    arguments = parser.parse_args()
    row = ngram() if arguments.model == "kenlm" else lightrnn(arguments.model, arguments.minutes)
    row = {"model": arguments.model} | row
    print(row, flush=True)
    save("subwords", row)
