"""`lightkern evaluate`: a model's perplexity on a text."""

import argparse

from lightkern.cli._model_options import (
    add_decoding,
    add_field,
    add_model,
    add_precision,
    add_threads,
    corpus_of,
    load_model,
)
from lightkern.cli._output import to_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("text", metavar="TEXT", help="a file with a sentence a line; - is standard input")
    parser.add_argument(
        "--context",
        choices=["running", "sentence"],
        default="running",
        help="whether the state crosses lines, as in published figures (the default), or restarts on each",
    )
    parser.add_argument("--adapt", action="store_true", help="learn from the text as it is read")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_field(parser)
    add_decoding(parser)
    add_precision(parser)
    add_threads(parser)


def run(arguments: argparse.Namespace) -> None:
    result = load_model(arguments).evaluate(
        corpus_of([arguments.text], arguments),
        context=arguments.context,
        adapt=arguments.adapt,
        encoding=arguments.encoding,
        errors=arguments.errors,
    )
    if arguments.json:
        print(to_json(result))
        return
    print(f"perplexity                    {result.perplexity:.2f}")
    print(f"perplexity excluding unknown  {result.perplexity_excluding_unknown:.2f}")
    print(f"tokens                        {result.n_tokens:,}")
    print(f"unknown                       {result.n_unknown:,} ({result.n_unknown / result.n_tokens:.2%})")
    print(f"bits a word, with spelling    {result.bits_per_word:.3f}")
