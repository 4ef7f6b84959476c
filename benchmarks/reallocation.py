"""The default reallocation against the exhaustive one, which gives every word to the solver.

    python benchmarks/reallocation.py                         # a million words of Zipf text, a random table
    python benchmarks/reallocation.py --words 400000 --tokens 2000000 --steps 300
    python benchmarks/reallocation.py --corpus ruslit --start --hidden-size 48 --steps 1000 --more-steps 1500
    python benchmarks/reallocation.py --words 10000000 --tokens 20000000 --start --steps 100 --default-only

A model trains briefly, and each side moves its words. The gain is the fall in what a reallocation minimises:
the words' losses in their rows and columns under the frozen network, in nats a token. The network's own
loss rises at a move, so --more-steps also trains each side on, beside one that moved nothing.
"""

import argparse
import hashlib
import resource
import time
from pathlib import Path

import numpy as np

import lightkern as lk
from harness import RESULTS, THREADS, data_path, save
from lightkern._native import core
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._model import trained_of
from lightkern.lightrnn._text.corpus import TokenStream, read_corpus
from lightkern.lightrnn._text.sources import Reader
from lightkern.lightrnn._text.vocabulary import UNKNOWN_ID
from lightkern.lightrnn._training.placing.excerpt import excerpt
from lightkern.lightrnn._training.placing.losses import placement_losses
from lightkern.lightrnn._training.placing.reallocation import reallocate
from lightkern.lightrnn._training.recipe import choose_recipe, measure_text
from lightkern.lightrnn._training.run_state import RunState
from lightkern.lightrnn._weights import EMPTY, Network
from zipf_text import LINE_WORDS, held_out_lines, zipf_file

PROBE_TOKENS = 100_000


def briefly_trained(path: Path, options: argparse.Namespace) -> lk.LightRNN:
    settings = repr((path.name, options.hidden_size, options.start, options.steps))
    kept = RESULTS / f"reallocation-{hashlib.sha256(settings.encode()).hexdigest()[:12]}.lk"
    if not kept.exists():
        table = {} if options.start else {"allocation": "random", "dedicated_words": 0}
        model = lk.LightRNN(options.hidden_size, epochs=1, reallocations=0, min_count=1, **table)
        RESULTS.mkdir(parents=True, exist_ok=True)
        model.fit(path, max_steps=options.steps).save(kept)
        print(f"the start took {model.history_[0]['seconds']:.0f} s; {peak_so_far()}", flush=True)
    return lk.LightRNN.load(kept)


def peak_so_far() -> str:
    return (
        f"the process has peaked at {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB"
    )


def gain(network: Network, table: np.ndarray, ids: np.ndarray) -> float:
    """How much less these tokens lose in their words' new cells than in the old."""
    shape = network.shape
    counts = np.bincount(ids, minlength=shape.n_words)
    words = np.setdiff1d(ids, [UNKNOWN_ID, *table[: shape.n_dedicated, 0]]).astype(np.int32)
    losses = placement_losses(network, TokenStream(ids, counts, ""), words, THREADS)

    def total_loss(table: np.ndarray) -> float:
        shared = table[shape.n_dedicated :].ravel()
        cell_of_word = np.zeros(shape.n_words, np.int64)
        cell_of_word[shared[shared != EMPTY]] = np.flatnonzero(shared != EMPTY)
        rows, columns = np.divmod(cell_of_word[words], shape.n_columns)
        vectors = losses.row_vectors[rows] + losses.column_vectors[columns]
        return float((losses.features * vectors).sum(dtype=np.float64))

    return (total_loss(network.table) - total_loss(table)) / len(ids)


def trained_on(network: Network, table: np.ndarray, text: TokenStream, n_steps: int) -> Network:
    """The network after a move to `table` and some steps, over which the rate falls to zero."""
    recipe = choose_recipe(
        Arguments(epochs=1, random_state=1), network.shape, measure_text(text, network.shape)
    )
    state = RunState.begin(recipe, network, text, THREADS)
    state.move_words(table.copy())
    state.take_steps(core.lightrnn.scheduled_rates(recipe.learning_rate, 0, n_steps, n_steps, 0))
    return state.network()


def known_words_loss(network: Network, ids: np.ndarray) -> float:
    """With min_count=1, nothing has trained the unknown word."""
    losses = network.native.word_losses(ids, core.lightrnn.Context.pieces, THREADS)
    return float(losses[ids != UNKNOWN_ID].mean())


def main(options: argparse.Namespace) -> None:
    if options.corpus == "ruslit":
        train, held_out = data_path("ruslit/train.txt.gz"), data_path("ruslit/valid.txt.gz")
    else:
        train = zipf_file(options.words, options.tokens)
        held_out = held_out_lines(PROBE_TOKENS // LINE_WORDS, options.words, options.tokens)
    trained = trained_of(briefly_trained(train, options))
    network, reader = trained.network, Reader(trained.tokenizer)
    text, valid = (read_corpus(corpus, reader, trained.vocabulary, "given") for corpus in (train, held_out))
    probes = {
        name: excerpt(stream.ids, PROBE_TOKENS / stream.n_tokens)
        for name, stream in (("training", text), ("held_out", valid))
    }

    tables, rows = {"none": network.table}, {"none": {}}
    for side in ("default",) if options.default_only else ("default", "exhaustive"):
        began = time.process_time()
        tables[side], n_moved = reallocate(network, text, THREADS, exhaustive=side == "exhaustive")
        row = rows[side] = {"cpu_seconds": time.process_time() - began, "words_moved": n_moved}
        row |= {f"{name}_gain": gain(network, tables[side], ids) for name, ids in probes.items()}
        print(f"{side}: {row}; {peak_so_far()}", flush=True)
    if not options.default_only:
        for name in probes:
            share = rows["default"][f"{name}_gain"] / rows["exhaustive"][f"{name}_gain"]
            print(f"the default keeps {share:.1%} of the {name} gain", flush=True)
    if options.more_steps:
        for side, table in tables.items():
            later = trained_on(network, table, text, options.more_steps)
            losses = {f"{name}_loss": known_words_loss(later, ids) for name, ids in probes.items()}
            rows[side] |= losses
            print(f"{side}, {options.more_steps} steps later: {losses}", flush=True)
    save(
        "reallocation", {"options": vars(options), "words": network.shape.n_words, "threads": THREADS} | rows
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", choices=("zipf", "ruslit"), default="zipf")
    parser.add_argument("--words", type=int, default=1_000_000, help="distinct words of the Zipf text")
    parser.add_argument("--tokens", type=int, default=5_000_000, help="all its words")
    parser.add_argument("--hidden-size", type=int, default=128)
    parser.add_argument("--start", action="store_true", help="use the context start and dedicated words")
    parser.add_argument("--steps", type=int, default=500, help="of training before the move")
    parser.add_argument("--more-steps", type=int, default=0, help="of training after it")
    parser.add_argument("--default-only", action="store_true", help="skip the exhaustive side")
    main(parser.parse_args())
