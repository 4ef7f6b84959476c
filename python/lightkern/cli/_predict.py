"""`lightkern predict`: the likeliest words after a prefix."""

import argparse

from lightkern._checks import check_integer
from lightkern._text import STANDARD_INPUT, read_line_batches
from lightkern.cli._model_options import add_decoding, add_model, load_model
from lightkern.cli._output import to_json
from lightkern.cli._streams import check_not_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "prefix",
        nargs="*",
        metavar="PREFIX",
        help="a sentence's first words; default: each line of standard input",
    )
    parser.add_argument("-k", "--top", type=int, default=10, metavar="N", help="words to list (default: 10)")
    parser.add_argument("--starts-with", default="", metavar="LETTERS", help="list only words that start so")
    parser.add_argument("--max-typos", type=int, default=0, metavar="N", help="in those letters: 0, 1 or 2")
    parser.add_argument("--ignore-case", action="store_true", help="match those letters in either case")
    parser.add_argument("--keep-special", action="store_true", help="list </s> and <unk> too")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each prefix")
    add_decoding(parser)


def run(arguments: argparse.Namespace) -> None:
    k = check_integer("--top (-k)", arguments.top)
    model = load_model(arguments)

    def answer(prefix: str, separator: str, gap: str) -> None:
        best = model.predict_next(
            prefix,
            k,
            skip_special=not arguments.keep_special,
            starts_with=arguments.starts_with,
            max_typos=arguments.max_typos,
            ignore_case=arguments.ignore_case,
        )
        if arguments.json:
            words = [{"word": word, "probability": probability} for word, probability in best]
            print(to_json({"words": words}), flush=True)
        else:
            print(separator.join(f"{word}{gap}{probability:.6g}" for word, probability in best), flush=True)

    if arguments.prefix:
        answer(" ".join(arguments.prefix), "\n", "\t")
        return
    check_not_output(STANDARD_INPUT)
    for lines in read_line_batches(STANDARD_INPUT, encoding=arguments.encoding, errors=arguments.errors):
        for line in lines:
            answer(line, "\t", " ")
