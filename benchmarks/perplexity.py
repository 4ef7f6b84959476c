"""Language-model quality. Each run is one command, and appends to build/results/perplexity.jsonl.

python benchmarks/perplexity.py ptb lightrnn        # the defaults
python benchmarks/perplexity.py wikitext-2 lightrnn --epochs 7
python benchmarks/perplexity.py ruslit lightrnn --minutes 40
python benchmarks/perplexity.py ruslit ngram
python benchmarks/perplexity.py ruslit adaptive-lstm --minutes 40
python benchmarks/perplexity.py ptb tied-lstm --minutes 20
python benchmarks/perplexity.py ptb parts --plain-adamw    # what each part of the method adds
"""

import argparse
import dataclasses
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import lightkern as lk
from harness import RESULTS, THREADS, data_path, save
from kneser_ney import kneser_ney_perplexity
from lightkern.lightrnn._text.corpus import read_corpus, read_training_corpus
from lightkern.lightrnn._text.sources import Reader
from lightkern.lightrnn._text.tokenizers import Tokenizer
from lightkern.lightrnn._training import sizing
from lightkern.lightrnn._training.recipe import Recipe, choose_recipe, choose_shape

FILES = {"ptb": "ptb/ptb.{}.txt", "wikitext-2": "wikitext-2/{}.txt.gz", "ruslit": "ruslit/{}.txt.gz"}
PAPER = {
    "hidden_size": 96,
    "epochs": 5,
    "dropout": 0.0,
    "tied": False,
    "word_bias": False,
    "allocation": "random",
    "dedicated_words": 0,
    "reallocations": 0,
}
PARTS = {
    "random table": PAPER,
    "random table, reallocated": PAPER | {"reallocations": 3},
    "context start": PAPER | {"allocation": "context"},
    "+ dedicated words": PAPER | {"allocation": "context", "dedicated_words": "auto"},
    "+ word bias, projection and tied vectors": {
        "hidden_size": 96,
        "embedding_size": 80,
        "epochs": 5,
        "reallocations": 0,
    },
    "+ a reallocation": {"hidden_size": 96, "embedding_size": 80, "epochs": 5, "reallocations": 1},
}
Row = dict[str, Any]


def paths(corpus: str) -> list[Path]:
    return [data_path(FILES[corpus].format(split)) for split in ("train", "valid", "test")]


def word_ids(corpus: str) -> tuple[int, list[NDArray[np.int32]]]:
    """The vocabulary's size and the three texts, exactly as LightRNN sees them."""
    train, *held_out = paths(corpus)
    reader = Reader(Tokenizer(keep_blank_lines=corpus == "wikitext-2"))
    vocabulary, text = read_training_corpus(train, reader, min_count="auto", max_vocabulary=None)
    return len(vocabulary.words), [
        text.ids,
        *(read_corpus(path, reader, vocabulary, "held-out").ids for path in held_out),
    ]


def recipe_with_plain_adamw(*arguments: Any, **options: Any) -> Recipe:
    recipe = choose_recipe(*arguments, **options)
    return dataclasses.replace(recipe, step=dataclasses.replace(recipe.step, widest_rotated=0))


def keep_usual_size() -> None:
    """A time limit then fits only the schedule. The size and the softmax are those of a run without one."""
    sizing._candidates = lambda *arguments: [choose_shape(*arguments)]
    sizing._AMPLE_EPOCHS = 0


def lightrnn(corpus: str, name: str, minutes: float | None, **settings: Any) -> Row:
    train, valid, test = paths(corpus)
    began, cpu_began = time.monotonic(), time.process_time()
    model = lk.LightRNN(keep_blank_lines=corpus == "wikitext-2", progress=True, **settings).fit(
        train, valid, max_minutes=minutes
    )
    seconds, cpu_seconds = time.monotonic() - began, time.process_time() - cpu_began
    if name == "LightRNN":
        RESULTS.mkdir(parents=True, exist_ok=True)
        model.save(RESULTS / f"{corpus}.safetensors")
    return {
        "model": name,
        "test": model.evaluate(test).perplexity,
        "test_by_sentence": model.evaluate(test, context="sentence").perplexity,
        "test_adapted": model.evaluate(test, adapt=True).perplexity,
        "valid": model.evaluate(valid).perplexity,
        "parameters": model.n_parameters_,
        "epochs": model.history_[-1]["epoch"],
        "minutes": seconds / 60,
        "core_minutes": cpu_seconds / 60,
        "placing_share": sum(entry["seconds"] for entry in model.history_ if entry["event"] != "epoch")
        / seconds,
    }


def results(
    corpus: str, model: str, minutes: float | None, epochs: int | None, parts: slice
) -> Iterator[Row]:
    if model == "lightrnn":
        yield lightrnn(corpus, "LightRNN", minutes, epochs=epochs or "auto")
    elif model == "parts":
        for name, settings in list(PARTS.items())[parts]:
            yield lightrnn(corpus, name, minutes, **settings)
    elif model == "ngram":
        n_words, (train, _, test) = word_ids(corpus)
        for order in (3, 5):
            yield {
                "model": f"Kneser–Ney {order}-gram",
                "test": kneser_ney_perplexity(train, test, n_words, order),
            }
    else:
        from rival_training import train_rival

        yield {"model": model} | train_rival(
            model.removesuffix("-lstm"), *word_ids(corpus), 60 * (minutes or 20)
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", choices=FILES)
    parser.add_argument("model", choices=["lightrnn", "parts", "ngram", "tied-lstm", "adaptive-lstm"])
    parser.add_argument("--minutes", type=float, help="fit the schedule to this time")
    parser.add_argument("--epochs", type=int, help="LightRNN's, in place of its own choice")
    parser.add_argument("--plain-adamw", action="store_true", help="train LightRNN without principal axes")
    parser.add_argument("--usual-size", action="store_true", help="do not size LightRNN to the time")
    parser.add_argument(
        "--parts",
        type=int,
        nargs=2,
        default=[0, len(PARTS)],
        metavar=("FROM", "TO"),
        help="run only these parts",
    )
    arguments = parser.parse_args()
    if arguments.plain_adamw:
        sizing.choose_recipe = recipe_with_plain_adamw
    if arguments.usual_size:
        keep_usual_size()
    parts = slice(*arguments.parts)
    for row in results(arguments.corpus, arguments.model, arguments.minutes, arguments.epochs, parts):
        row |= {"corpus": arguments.corpus, "threads": THREADS, "plain_adamw": arguments.plain_adamw}
        print(row, flush=True)
        save("perplexity", row)
