"""`lightkern generate`: sentences sampled from a model."""

import argparse

import numpy as np

from lightkern._checks import check_integer
from lightkern.cli._model_options import add_model, load_model
from lightkern.lightrnn._model import trained_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("prefix", nargs="*", metavar="PREFIX", help="the first words of each sentence")
    parser.add_argument(
        "-n", "--count", type=int, default=1, metavar="N", help="sentences to sample (default: 1)"
    )
    parser.add_argument(
        "--max-words", type=int, default=50, metavar="N", help="the most words to add (default: 50)"
    )
    parser.add_argument(
        "--temperature", type=float, default=1.0, metavar="X", help="0 takes the likeliest word (default: 1)"
    )
    parser.add_argument("--skip-unknown", action="store_true", help="never draw <unk>")
    parser.add_argument("--random-state", type=int, metavar="N", help="default: a new seed each run")


def run(arguments: argparse.Namespace) -> None:
    count = check_integer("--count", arguments.count)
    if arguments.random_state is not None:
        check_integer("--random-state", arguments.random_state, 0)
    model = load_model(arguments)
    generator = np.random.default_rng(arguments.random_state)
    prefix = " ".join(" ".join(arguments.prefix).split())
    for _ in range(count):
        rest = model.generate(
            prefix,
            max_words=arguments.max_words,
            temperature=arguments.temperature,
            skip_unknown=arguments.skip_unknown,
            random_state=generator,
        )
        print(trained_of(model).tokenizer.join(filter(None, [prefix, rest])), flush=True)
