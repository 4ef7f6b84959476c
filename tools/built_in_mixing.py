"""Fits the weights by which a memory is mixed with a model that has none of its own, and writes them as C++.

python tools/built_in_mixing.py ptb.lk wikitext-2.lk

The arguments are default models of Penn Treebank and of WikiText-2, as benchmarks/perplexity.py saves them.
Each reads its own validation text. The second also reads the first's, which is as foreign to it as a
person's writing may be.
"""

import os
import sys
from pathlib import Path

import lightkern as lk
from lightkern._native import core
from lightkern.lightrnn._model import trained_of
from lightkern.lightrnn._text.corpus import read_corpus
from lightkern.lightrnn._text.sources import Reader

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("LIGHTKERN_DATA", ROOT.parent / "shared" / "data"))
TARGET = ROOT / "cpp/lightrnn/runtime/memory/built_in_mixing.inc"
N_SOURCES, N_CUES = 8, 18
FIRST_LOG_GAIN = -3.0
N_ROUNDS = 2  # each starts from the last, and so moves further from the first guess


def main(ptb: str, wikitext: str) -> None:
    fit = core.runtime.MixingFit()
    for path, text, n_tokens in (
        (ptb, "ptb/ptb.valid.txt", 70_000),
        (wikitext, "wikitext-2/valid.txt.gz", 70_000),
        (wikitext, "ptb/ptb.valid.txt", 20_000),
    ):
        trained = trained_of(lk.LightRNN.load(path))
        stream = read_corpus(DATA / text, Reader(trained.tokenizer), trained.vocabulary, "validation")
        fit.read(trained.native, stream.spelled(n_tokens))
    mixing = [[FIRST_LOG_GAIN] + [0.0] * (N_CUES - 1)] * N_SOURCES
    for _ in range(N_ROUNDS):
        mixing = fit.solve(mixing)
    rows = "".join("{" + ", ".join(f"{weight:.3f}F" for weight in row) + "},\n" for row in mixing)
    heading = "// Written by tools/built_in_mixing.py: a row for each source, and a weight for each cue.\n"
    TARGET.write_text(heading + rows, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
